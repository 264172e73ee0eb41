/* Says what a shard's plan mends and what it loses. */
#include "base/alloc.h"
#include "container/tfrecord/explain.h"
#include "store/path.h"
#include "tools/repair/plan.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const rec_shard_plan *plan;
    rec_repaired_shard *shard;
    uint64_t record; /* the index in the original, while that is known */
    uint64_t typical_records;
    rec_tally intact;
    size_t uncounted; /* gaps that may hold any number of records */
    /* The records that the metadata says those gaps hold together, or REC_UNKNOWN. */
    uint64_t unplaced;
} account;

const char *rec_repair_action_name(rec_repair_action action)
{
#define NAME(name, text) text,
    static const char *const names[] = {REC_REPAIR_ACTIONS(NAME)};
#undef NAME
    return names[action];
}

static rec_repair_step *add_step(account *self, rec_repair_action action,
                                 const rec_repair_segment *segment, uint64_t records, char *message)
{
    rec_repair_step *step = REC_APPEND(self->shard->steps, self->shard->step_count);
    *step = (rec_repair_step){.action = action,
                              .record = segment ? self->record : REC_UNKNOWN,
                              .offset = segment ? segment->at : REC_UNKNOWN,
                              .length = segment ? segment->length : REC_UNKNOWN,
                              .byte = REC_UNKNOWN,
                              .bit = REC_UNKNOWN,
                              .records = records,
                              .certain = true,
                              .message = message};
    return step;
}

static void tell_flip(account *self, const rec_repair_segment *gap)
{
    uint64_t byte = gap->at + gap->flip.byte;
    bool certain = self->plan->flips_proven || gap->mend == REC_MEND_HEADER;
    rec_buf text = {0};
    rec_buf_printf(&text, "restored bit %u of byte %" PRIu64 "; ", gap->flip.bit, byte);
    if (certain)
        rec_buf_printf(&text, "confirmed by the %s checksum",
                       self->plan->flips_proven ? "manifest's" : "payload's");
    else
        rec_buf_printf(&text, "unconfirmed: other damage looks like this 1 time in %.0f",
                       1 / gap->coincidence);
    rec_repair_step *step = add_step(self, REC_REPAIR_BIT, gap, 1, rec_buf_take_text(&text));
    step->byte = byte;
    step->bit = gap->flip.bit;
    step->certain = certain;
    step->coincidence = gap->coincidence;
}

static void tell_kept(account *self, const rec_repair_segment *segment)
{
    uint64_t records = segment->tally.records;
    if (segment->mend == REC_MEND_CHECKSUMS) {
        add_step(self, REC_REPAIR_CHECKSUMS, segment, records,
                 rec_format("gave %" PRIu64 " record%s true checksums; unconfirmed: damage from "
                            "before cannot be seen",
                            records, rec_plural(records)))
            ->certain = false;
    } else if (segment->mended && segment->cause == REC_CAUSE_BIT_FLIP) {
        tell_flip(self, segment);
    } else if (segment->mended) {
        add_step(self, REC_REPAIR_HEADER, segment, 1,
                 rec_strdup("rebuilt the header; the payload's checksum proves the length"));
    } else if (segment->copy > 0) {
        char *other = rec_path_printable(self->plan->copies[segment->copy].path);
        add_step(self, REC_REPAIR_BORROWED, segment, records,
                 rec_format("took %" PRIu64 " record%s from \"%s\"", records, rec_plural(records),
                            other));
        free(other);
    }
}

static bool is_counted(const rec_repair_segment *gap)
{
    return gap->one_record && !gap->open_ended;
}

/* What stays ambiguous counts as lost, so this leans high. */
static uint64_t guess_records(const account *self, const rec_repair_segment *gap, bool is_last)
{
    const rec_shard_plan *plan = self->plan;
    uint64_t framed = rec_tally_framed_bytes(&self->intact);
    if (framed == 0)
        return REC_MAX(REC_MAX(self->typical_records, gap->doubtful_frames), 1);
    double bytes = (double)gap->length;
    uint64_t unread = is_last ? plan->survey.stored_unread : 0;
    if (unread > 0 && unread < plan->copies->info.size)
        bytes += (double)unread * (double)framed / (double)(plan->copies->info.size - unread);
    double records = bytes * (double)self->intact.records / (double)framed;
    return REC_MAX((uint64_t)(records + 0.999), REC_MAX(gap->doubtful_frames, 1));
}

static char *explain_loss(const account *self, const rec_repair_segment *gap, uint64_t records,
                          bool certain)
{
    rec_buf text = {0};
    rec_buf_printf(&text, "lost %s%" PRIu64 " record%s", certain ? "" : "about ", records,
                   rec_plural(records));
    if (self->plan->is_missing && gap->copy == 0 && gap->cause == REC_CAUSE_FOREIGN)
        rec_buf_printf(&text, ": the shard is %s",
                       self->plan->copies->if_empty == REC_EMPTY_IS_BAD ? "empty" : "missing");
    else if (gap->mend == REC_MEND_FLIP)
        rec_buf_printf(&text, ": restoring one bit would satisfy its checksum, but %s",
                       gap->objection);
    else
        rec_buf_printf(&text, " (%s)", rec_cause_name(gap->cause));
    if (!certain && gap->open_ended && self->unplaced == REC_UNKNOWN)
        rec_buf_add_text(&text, "; without a manifest, nothing says how many more there were");
    return rec_buf_take_text(&text);
}

static uint64_t tell_gap(account *self, const rec_repair_segment *gap, bool is_last)
{
    uint64_t records = 1;
    bool certain = true;
    if (self->plan->is_whole || (gap->speculative && self->unplaced == REC_UNKNOWN)) {
        records = 0;
    } else if (!is_counted(gap) && self->unplaced == REC_UNKNOWN) {
        records = guess_records(self, gap, is_last);
        certain = false;
    } else if (!is_counted(gap)) {
        /* The sum is exact; only its share among several gaps is a guess. */
        bool takes_rest = --self->uncounted == 0;
        certain = takes_rest && self->record != REC_UNKNOWN;
        records =
            takes_rest ? self->unplaced : REC_MIN(guess_records(self, gap, false), self->unplaced);
        self->unplaced -= records;
    }
    if (records > 0)
        add_step(self, REC_REPAIR_LOST, gap, records, explain_loss(self, gap, records, certain))
            ->certain = certain;
    else if (gap->length > 0)
        add_step(self, REC_REPAIR_DROPPED, gap, 0,
                 rec_format("dropped %" PRIu64 " byte%s that held no record", gap->length,
                            rec_plural(gap->length)));
    return certain ? records : REC_UNKNOWN;
}

static void take_stock(account *self)
{
    const rec_shard_plan *plan = self->plan;
    uint64_t known = plan->kept, listed = rec_shard_plan_listed_records(plan);
    for (size_t i = 0; i < plan->recipe.count; i++) {
        const rec_repair_segment *segment = &plan->recipe.segments[i];
        if (segment->intact)
            rec_tally_merge(&self->intact, &segment->tally);
        else if (!segment->mended && is_counted(segment))
            known++;
        else if (!segment->mended)
            self->uncounted += !segment->speculative || self->uncounted == 0;
    }
    self->unplaced = listed != REC_UNKNOWN && listed >= known ? listed - known : REC_UNKNOWN;
}

static void tell_stored_flip(account *self)
{
    const rec_shard_plan *plan = self->plan;
    uint64_t byte = plan->stored_flip / 8, bit = plan->stored_flip % 8;
    rec_repair_step *step = add_step(self, REC_REPAIR_BIT, NULL, 1,
                                     rec_format("restored bit %" PRIu64 " of stored byte %" PRIu64
                                                "; confirmed by the manifest's checksum",
                                                bit, byte));
    step->byte = byte;
    step->bit = bit;
}

void rec_shard_plan_describe(const rec_shard_plan *plan, uint64_t typical_records,
                             rec_repaired_shard *shard)
{
    account self = {.plan = plan, .shard = shard, .typical_records = typical_records};
    shard->entry.tally.records = plan->kept;
    if (plan->stored_flip != REC_UNKNOWN) {
        tell_stored_flip(&self);
        return;
    }
    take_stock(&self);
    for (size_t i = 0; i < plan->recipe.count; i++) {
        const rec_repair_segment *segment = &plan->recipe.segments[i];
        uint64_t records = segment->tally.records;
        if (segment->intact || segment->mended)
            tell_kept(&self, segment);
        else if (segment->speculative && self.uncounted == 0)
            records = 0;
        else
            records = tell_gap(&self, segment, i + 1 == plan->recipe.count);
        bool known = self.record != REC_UNKNOWN && records != REC_UNKNOWN;
        self.record = known ? self.record + records : REC_UNKNOWN;
    }
    if (!plan->is_whole && self.unplaced != REC_UNKNOWN && self.unplaced > 0)
        add_step(&self, REC_REPAIR_LOST, NULL, self.unplaced,
                 rec_format("lost %" PRIu64 " more record%s than its damage accounts for",
                            self.unplaced, rec_plural(self.unplaced)));
    if (shard->step_count == 0 && !plan->copies_stored && !plan->is_missing &&
        (plan->survey.stream_is_bad || plan->recipe.count > 1) &&
        (!plan->has_codec || plan->codec.compression == plan->survey.compression))
        add_step(&self, REC_REPAIR_REWRITTEN, NULL, 0,
                 rec_strdup("every record is intact; wrote them without the damage around them"));
}
