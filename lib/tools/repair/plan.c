#include "tools/repair/plan.h"

#include "base/alloc.h"
#include "container/tfrecord/explain.h"
#include "read/transfer.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

/* The highest chance of coincidence at which a bit is restored with nothing to confirm it. */
#define MAX_COINCIDENCE 1e-3
/* CRC-32C cannot tell apart bits that lie this far from each other. */
#define PERIOD_BITS (((uint64_t)1 << 31) - 1)
#define MAX_FLIP_CANDIDATES 16

/* Sums stored bytes, with one bit restored, and hands them on if there is a next sink. */
typedef struct {
    rec_sink sink;
    rec_sink *next;
    uint64_t flip; /* in bits, or REC_UNKNOWN */
    rec_shard_entry sums;
} flipper;

static rec_status hand_on(flipper *self, const uint8_t *data, size_t size, rec_error *err)
{
    self->sums.size += size;
    self->sums.crc32c = rec_crc32c(self->sums.crc32c, data, size);
    self->sums.crc64 = rec_crc64(self->sums.crc64, data, size);
    return self->next ? rec_sink_write(self->next, rec_view_of(data, size), err) : REC_OK;
}

static rec_status flipper_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    flipper *self = (flipper *)sink;
    uint64_t at = self->flip / 8 - self->sums.size;
    if (at >= bytes.size)
        return hand_on(self, bytes.data, bytes.size, err);
    uint8_t restored = bytes.data[at] ^ (uint8_t)(1U << self->flip % 8);
    REC_TRY(hand_on(self, bytes.data, (size_t)at, err));
    REC_TRY(hand_on(self, &restored, 1, err));
    return hand_on(self, bytes.data + at + 1, bytes.size - (size_t)at - 1, err);
}

static flipper flipper_of(uint64_t flip, rec_sink *next)
{
    static const rec_sink_ops ops = {.write = flipper_write};
    return (flipper){.sink.ops = &ops, .next = next, .flip = flip};
}

static bool same_sums(const rec_shard_entry *a, const rec_shard_entry *b)
{
    return a->size == b->size && a->crc32c == b->crc32c && a->crc64 == b->crc64;
}

static rec_status pass_stored(const rec_context *context, const rec_input *file, flipper *through,
                              size_t memory_bytes, rec_error *err)
{
    rec_transfer_result result;
    return rec_transfer(context, file, &(rec_transfer_options){.memory_bytes = memory_bytes},
                        &through->sink, &result, err);
}

static bool keeps_compression(const rec_shard_plan *plan, rec_compression compression)
{
    return !plan->has_codec || (plan->codec.compression == compression && plan->codec.level == 0);
}

/* The manifest's CRC-32C places a flip in a whole file, compressed or not; its CRC-64 proves it. */
static rec_status try_stored_flip(const rec_context *context, rec_shard_plan *plan,
                                  size_t memory_bytes, rec_error *err)
{
    const rec_input *source = plan->copies;
    const rec_shard_entry *listed = source->expected;
    if (plan->is_missing || source->info.size != listed->size ||
        !keeps_compression(plan, listed->compression))
        return REC_OK;
    flipper through = flipper_of(REC_UNKNOWN, NULL);
    rec_error failure = {0};
    rec_status status = pass_stored(context, source, &through, memory_bytes, &failure);
    if (status != REC_OK)
        return status == REC_UNREADABLE ? REC_OK : rec_error_copy(err, &failure);
    uint64_t window = REC_MIN(listed->size, REC_SYNDROME_PERIOD_BYTES - 1);
    rec_flip flip;
    if (!rec_locate_flip(through.sums.crc32c ^ listed->crc32c, window, &flip))
        return REC_OK;
    uint64_t last = (listed->size - window + flip.byte) * 8 + flip.bit;
    for (uint64_t i = 0; i < MAX_FLIP_CANDIDATES && i * PERIOD_BITS <= last; i++) {
        through = flipper_of(last - i * PERIOD_BITS, NULL);
        REC_TRY(pass_stored(context, source, &through, memory_bytes, err));
        if (same_sums(&through.sums, listed)) {
            plan->stored_flip = through.flip;
            plan->copies_stored = plan->is_whole = plan->flips_proven = true;
            plan->kept = listed->tally.records;
            break;
        }
    }
    return REC_OK;
}

static uint64_t count_kept(const rec_recipe *recipe)
{
    uint64_t kept = 0;
    for (size_t i = 0; i < recipe->count; i++)
        if (recipe->segments[i].intact || recipe->segments[i].mended)
            kept += recipe->segments[i].tally.records;
    return kept;
}

static size_t count_mends(const rec_recipe *recipe, rec_mend mend)
{
    size_t count = 0;
    for (size_t i = 0; i < recipe->count; i++)
        count += recipe->segments[i].mended && recipe->segments[i].mend == mend;
    return count;
}

static bool is_damage(const rec_recipe *recipe, size_t place)
{
    return place < recipe->count && !recipe->segments[place].intact &&
           !recipe->segments[place].speculative;
}

static void object_to_neighbours(rec_recipe *recipe)
{
    for (size_t i = 0; i < recipe->count; i++)
        if (recipe->segments[i].mend == REC_MEND_FLIP &&
            (is_damage(recipe, i + 1) || (i > 0 && is_damage(recipe, i - 1))))
            recipe->segments[i].objection = "the record next to it is damaged too";
}

/* Withdraws the flips that something speaks against: all of them, if `objection` is given. */
static void withdraw_flips(rec_shard_plan *plan, const char *objection)
{
    for (size_t i = 0; i < plan->recipe.count; i++) {
        rec_repair_segment *gap = &plan->recipe.segments[i];
        if (gap->mend != REC_MEND_FLIP)
            continue;
        if (objection)
            gap->objection = objection;
        else if (gap->coincidence >= MAX_COINCIDENCE)
            gap->objection = "in so long a record that could be coincidence";
        else if (!gap->parses_after && (gap->parsed_before || plan->survey.holds_examples))
            gap->objection = "the result would be no Example";
        gap->mended = !gap->objection;
    }
}

/* The digest is made of CRCs, which other records can share. The manifest's CRC-64 is not. */
static bool must_match_sums(const rec_shard_plan *plan)
{
    const rec_shard_entry *listed = plan->copies->expected;
    bool borrows = false;
    for (size_t i = 0; i < plan->recipe.count; i++)
        borrows |= plan->recipe.segments[i].copy > 0;
    return borrows && listed->compression == REC_PLAIN &&
           count_kept(&plan->recipe) == listed->tally.records;
}

/* What the recipe would give as a plain file; checksums only if it mends, or they must match. */
static rec_status rehearse(const rec_context *context, const rec_shard_plan *plan,
                           rec_shard_entry *entry, rec_error *err)
{
    bool mends = false;
    *entry = (rec_shard_entry){0};
    for (size_t i = 0; i < plan->recipe.count; i++) {
        mends |= plan->recipe.segments[i].mended;
        if (plan->recipe.segments[i].intact)
            rec_tally_merge(&entry->tally, &plan->recipe.segments[i].tally);
    }
    if (!mends && !must_match_sums(plan))
        return REC_OK;
    static const rec_codec plain = {REC_PLAIN, 0};
    rec_context quiet = *context;
    flipper nowhere = flipper_of(REC_UNKNOWN, NULL);
    quiet.observer = NULL;
    return rec_assemble(&quiet, plan->copies, plan->copy_count, &plan->recipe, plain, &nowhere.sink,
                        entry, err);
}

static bool is_a_sibling(const rec_shard_plan *plan, const rec_tally *tally)
{
    for (size_t i = 0; plan->siblings && tally->records > 0 && i < plan->siblings->count; i++)
        if (rec_tally_equal(&plan->siblings->shards[i].tally, tally))
            return true;
    return false;
}

/* Settles the mends. `foreign` says that the records are not those that the manifest lists. */
static rec_status settle(const rec_context *context, rec_shard_plan *plan, bool *foreign,
                         rec_error *err)
{
    const rec_shard_entry *listed = plan->copies->expected;
    rec_shard_entry result = {0};
    *foreign = false;
    for (size_t i = 0; i < plan->recipe.count; i++)
        plan->recipe.segments[i].mended = plan->recipe.segments[i].mend != REC_MEND_NONE;
    if (listed && listed->compression == REC_PLAIN && count_mends(&plan->recipe, REC_MEND_FLIP) &&
        count_kept(&plan->recipe) == listed->tally.records) {
        REC_TRY(rehearse(context, plan, &result, err));
        plan->flips_proven = same_sums(&result, listed);
        if (!plan->flips_proven)
            withdraw_flips(plan, "the manifest's checksum does not bear that out");
    } else {
        withdraw_flips(plan, NULL);
    }
    plan->kept = count_kept(&plan->recipe);
    if (!listed)
        return REC_OK;
    if (!plan->flips_proven)
        REC_TRY(rehearse(context, plan, &result, err));
    plan->is_whole = rec_tally_equal(&result.tally, &listed->tally) &&
                     (!must_match_sums(plan) || same_sums(&result, listed));
    *foreign = !plan->is_whole &&
               (plan->kept >= listed->tally.records || is_a_sibling(plan, &result.tally));
    return REC_OK;
}

static uint64_t plain_size(const rec_shard_plan *plan)
{
    const rec_input *source = plan->copies;
    if (plan->survey.compression != REC_PLAIN)
        return REC_UNKNOWN;
    return source->expected ? rec_tally_framed_bytes(&source->expected->tally) : source->info.size;
}

static bool has_gap(const rec_recipe *recipe)
{
    for (size_t i = 0; i < recipe->count; i++)
        if (!recipe->segments[i].intact)
            return true;
    return false;
}

/* For a shard that was swapped, or whose damage no anchor could place. */
static rec_status try_whole_copies(const rec_context *context, rec_shard_plan *plan, rec_error *err)
{
    for (size_t i = 1; i < plan->copy_count && !plan->is_whole; i++) {
        rec_shard_plan trial = *plan;
        bool foreign;
        trial.recipe = (rec_recipe){0};
        rec_recipe_add_gap(&trial.recipe, 0, 0, REC_CAUSE_FOREIGN)->open_ended = true;
        rec_status status = rec_borrow(context, plan->copies, i, REC_UNKNOWN, &trial.recipe, err);
        if (status == REC_OK)
            status = settle(context, &trial, &foreign, err);
        bool better = status == REC_OK && trial.is_whole;
        rec_recipe_free(better ? &plan->recipe : &trial.recipe);
        if (better)
            *plan = trial;
        REC_TRY(status);
    }
    return REC_OK;
}

static bool matches_manifest(const rec_shard_plan *plan)
{
    const rec_shard_entry *listed = plan->copies->expected;
    return listed && plan->recipe.count == 1 && plan->recipe.segments->intact &&
           rec_tally_equal(&plan->recipe.segments->tally, &listed->tally);
}

static rec_status make_recipe(const rec_context *context, rec_shard_plan *plan, size_t memory_bytes,
                              rec_error *err)
{
    rec_recipe *recipe = &plan->recipe;
    const rec_input *source = plan->copies;
    if (!plan->is_missing) {
        REC_TRY(rec_survey_source(context, source, memory_bytes, recipe, &plan->survey, err));
        plan->is_missing = recipe->count == 0 && source->if_empty == REC_EMPTY_IS_BAD;
    }
    if (plan->is_missing) {
        plan->survey.compression =
            source->expected ? source->expected->compression : rec_named_compression(source->path);
        rec_recipe_add_gap(recipe, 0, 0, REC_CAUSE_FOREIGN)->open_ended = true;
    }
    object_to_neighbours(recipe);
    /* A cut between two records leaves no trace, so the end is always a place to look. */
    const rec_repair_segment *last =
        recipe->count > 0 ? &recipe->segments[recipe->count - 1] : NULL;
    if (!matches_manifest(plan) && (!last || last->intact))
        rec_recipe_add_gap(recipe, last ? last->at + last->length : 0, 0, REC_CAUSE_CUT)
            ->speculative = true;
    for (size_t i = 1; i < plan->copy_count && has_gap(recipe); i++) {
        REC_TRY(rec_borrow(context, plan->copies, i, plain_size(plan), recipe, err));
        REC_TRY(rec_recipe_charge(recipe, source, &plan->survey.charge, err));
    }
    object_to_neighbours(recipe); /* those that came with the other copies */
    return REC_OK;
}

static bool is_untouched(const rec_shard_plan *plan)
{
    for (size_t i = 0; i < plan->recipe.count; i++)
        if (is_damage(&plan->recipe, i) || plan->recipe.segments[i].copy > 0)
            return false;
    return !plan->survey.stream_is_bad && !plan->is_missing;
}

rec_status rec_shard_plan_make(const rec_context *context, bool rewrite_crcs, size_t memory_bytes,
                               rec_shard_plan *plan, rec_error *err)
{
    const rec_input *source = plan->copies;
    rec_finding finding;
    bool foreign;
    plan->stored_flip = REC_UNKNOWN;
    REC_TRY(make_recipe(context, plan, memory_bytes, err));
    REC_TRY(settle(context, plan, &foreign, err));
    plan->copies_stored = is_untouched(plan) && keeps_compression(plan, plan->survey.compression);
    bool in_doubt = !plan->flips_proven && count_mends(&plan->recipe, REC_MEND_FLIP) > 0;
    if (source->expected && (!plan->is_whole || in_doubt || plan->survey.stream_is_bad))
        REC_TRY(try_stored_flip(context, plan, memory_bytes, err));
    if (source->expected && !plan->is_whole) {
        REC_TRY(try_whole_copies(context, plan, err));
        plan->copies_stored &= !plan->is_whole;
    }
    if (foreign && !plan->is_whole) {
        rec_finding_init(&finding, REC_FINDING_MANIFEST_MISMATCH, source->path,
                         "its intact records are not those that the manifest lists");
        rec_finding_hint(&finding, "give a true copy with --other; if it was changed on purpose, "
                                   "remove the manifest");
        return rec_fail_finding(err, &finding);
    }
    if (rewrite_crcs || plan->copies_stored || count_mends(&plan->recipe, REC_MEND_CHECKSUMS) == 0)
        return REC_OK;
    rec_finding_init(&finding, REC_FINDING_CONSTANT_CRC, source->path,
                     "its writer stored no payload checksums, so nothing shows that it is intact");
    rec_finding_hint(&finding, "pass --rewrite-crcs to take the records as they are");
    return rec_fail_finding(err, &finding);
}

static rec_status copy_stored(const rec_context *context, const rec_shard_plan *plan,
                              size_t memory_bytes, rec_sink *stored, rec_shard_entry *entry,
                              rec_error *err)
{
    const rec_input *source = plan->copies;
    if (plan->stored_flip != REC_UNKNOWN) {
        flipper through = flipper_of(plan->stored_flip, stored);
        REC_TRY(pass_stored(context, source, &through, memory_bytes, err));
        if (!same_sums(&through.sums, source->expected))
            return rec_fail_second_reading(source, REC_UNKNOWN, err);
        *entry = *source->expected;
        entry->name = NULL;
        return REC_OK;
    }
    rec_input unlisted = {.path = source->path,
                          .info = source->info,
                          .tfds_records = REC_UNKNOWN,
                          .container = source->container};
    rec_transfer_options options = {REC_CHECK_RECORDS, memory_bytes, true, true};
    rec_transfer_result result;
    REC_TRY(rec_transfer(context, &unlisted, &options, stored, &result, err));
    *entry = result.entry;
    return REC_OK;
}

rec_status rec_shard_plan_write(const rec_context *context, const rec_shard_plan *plan,
                                size_t memory_bytes, rec_sink *stored, rec_shard_entry *entry,
                                rec_error *err)
{
    rec_codec codec = plan->has_codec ? plan->codec : (rec_codec){plan->survey.compression, 0};
    if (!plan->copies_stored)
        return rec_assemble(context, plan->copies, plan->copy_count, &plan->recipe, codec, stored,
                            entry, err);
    REC_TRY(copy_stored(context, plan, memory_bytes, stored, entry, err));
    return rec_sink_finish(stored, err);
}

uint64_t rec_shard_plan_listed_records(const rec_shard_plan *plan)
{
    const rec_input *source = plan->copies;
    return source->expected ? source->expected->tally.records : source->tfds_records;
}

void rec_shard_plan_free(rec_shard_plan *plan)
{
    rec_charge_free(&plan->survey.charge);
    free(plan->copies);
    rec_recipe_free(&plan->recipe);
}

/* The rest says what a plan mends and what it loses. */

typedef struct {
    const rec_shard_plan *plan;
    rec_repaired_shard *shard;
    uint64_t record; /* the index in the original, while that is known */
    uint64_t typical_records;
    rec_tally intact;
    size_t uncounted; /* gaps that may hold any number of records */
    /* The records that the metadata says those gaps hold together, or REC_UNKNOWN. */
    uint64_t unplaced;
} description;

const char *rec_repair_action_name(rec_repair_action action)
{
#define NAME(name, text) text,
    static const char *const names[] = {REC_REPAIR_ACTIONS(NAME)};
#undef NAME
    return names[action];
}

static rec_repair_step *add_step(description *self, rec_repair_action action,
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

static void describe_flip(description *self, const rec_repair_segment *gap)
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

static void describe_kept(description *self, const rec_repair_segment *segment)
{
    uint64_t records = segment->tally.records;
    if (segment->mend == REC_MEND_CHECKSUMS) {
        add_step(self, REC_REPAIR_CHECKSUMS, segment, records,
                 rec_format("gave %" PRIu64 " record%s true checksums; unconfirmed: damage from "
                            "before cannot be seen",
                            records, rec_plural(records)))
            ->certain = false;
    } else if (segment->mended && segment->cause == REC_CAUSE_BIT_FLIP) {
        describe_flip(self, segment);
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
static uint64_t guess_records(const description *self, const rec_repair_segment *gap, bool is_last)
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

static char *explain_loss(const description *self, const rec_repair_segment *gap, uint64_t records,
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

static uint64_t describe_gap(description *self, const rec_repair_segment *gap, bool is_last)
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

static void count_unplaced(description *self)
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

static void describe_stored_flip(description *self)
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
    description self = {.plan = plan, .shard = shard, .typical_records = typical_records};
    shard->entry.tally.records = plan->kept;
    if (plan->stored_flip != REC_UNKNOWN) {
        describe_stored_flip(&self);
        return;
    }
    count_unplaced(&self);
    for (size_t i = 0; i < plan->recipe.count; i++) {
        const rec_repair_segment *segment = &plan->recipe.segments[i];
        uint64_t records = segment->tally.records;
        if (segment->intact || segment->mended)
            describe_kept(&self, segment);
        else if (segment->speculative && self.uncounted == 0)
            records = 0;
        else
            records = describe_gap(&self, segment, i + 1 == plan->recipe.count);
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
