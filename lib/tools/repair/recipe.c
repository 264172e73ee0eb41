#include "tools/repair/recipe.h"

#include "read/scan.h"
#include "store/path.h"

#include <stdlib.h>

/* A run of zeros as long as a sector is what lost writes leave. */
#define SUSPECT_ZEROS_BYTES 512
/* How many records decide whether a file holds Examples. */
#define SAMPLED_RECORDS 16
/* With room to grow, and its line in the report. A damaged place makes two. */
#define BYTES_PER_SEGMENT 512

bool rec_batch_take_signature(rec_batch *batch, uint64_t *offset, rec_record_signature *signature)
{
    if (batch->count == 0)
        return false;
    size_t size = batch->fragment ? batch->bytes.size : rec_frame_size(batch->bytes.data);
    *offset = batch->offset;
    *signature = (rec_record_signature){batch->fragment ? batch->frame_bytes : size,
                                        rec_load32(batch->bytes.data + size - REC_FOOTER_BYTES)};
    batch->bytes = rec_view_of(batch->bytes.data + size, batch->bytes.size - size);
    batch->offset += signature->frame_bytes;
    batch->count--;
    return true;
}

static rec_repair_segment *segment_before(const rec_recipe *recipe, size_t copy, uint64_t offset)
{
    rec_repair_segment *last = recipe->count > 0 ? &recipe->segments[recipe->count - 1] : NULL;
    return last && last->copy == copy && last->offset + last->length == offset ? last : NULL;
}

void rec_recipe_add_record(rec_recipe *recipe, size_t copy, uint64_t offset,
                           rec_record_signature signature)
{
    rec_repair_segment *run = segment_before(recipe, copy, offset);
    if (!run || !run->intact) {
        run = REC_APPEND(recipe->segments, recipe->count);
        *run = (rec_repair_segment){
            .intact = true, .copy = copy, .offset = offset, .at = offset, .first = signature};
    }
    run->length += signature.frame_bytes;
    run->last = signature;
    rec_tally_add(&run->tally, signature.frame_bytes - REC_FRAMING_BYTES, signature.masked_crc);
}

rec_repair_segment *rec_recipe_add_gap(rec_recipe *recipe, uint64_t at, uint64_t length,
                                       rec_cause cause)
{
    rec_repair_segment *gap = REC_APPEND(recipe->segments, recipe->count);
    *gap = (rec_repair_segment){.offset = at, .at = at, .length = length, .cause = cause};
    return gap;
}

static void try_as_example(rec_repair_segment *gap, rec_view frame)
{
    rec_example example = {0};
    uint8_t *copy = memcpy(rec_alloc(frame.size, 1), frame.data, frame.size);
    rec_view payload = rec_view_of(copy + REC_HEADER_BYTES, frame.size - REC_FRAMING_BYTES);
    gap->parsed_before = rec_example_parse(&example, payload);
    copy[gap->flip.byte] ^= (uint8_t)(1U << gap->flip.bit);
    gap->parses_after = rec_example_parse(&example, payload);
    free(copy);
    rec_example_free(&example);
}

void rec_recipe_add_damage(rec_recipe *recipe, size_t copy, const rec_damage *damage)
{
    rec_repair_segment *gap = segment_before(recipe, copy, damage->offset);
    bool constant = damage->cause == REC_CAUSE_CONSTANT_CRC;
    if (constant && gap && gap->mend == REC_MEND_CHECKSUMS) {
        gap->length += damage->length;
        gap->tally.records++;
        return;
    }
    gap = rec_recipe_add_gap(recipe, damage->offset, damage->length, damage->cause);
    gap->copy = copy;
    gap->one_record = damage->one_record;
    gap->open_ended = damage->cause == REC_CAUSE_CUT || damage->cause == REC_CAUSE_FOREIGN;
    gap->doubtful_frames = damage->doubtful_frames;
    gap->tally.records = 1;
    gap->flip = damage->flip;
    gap->coincidence = damage->coincidence;
    if (constant) {
        gap->mend = REC_MEND_CHECKSUMS;
    } else if (damage->one_record && damage->payload_intact) {
        gap->mend = REC_MEND_HEADER;
    } else if (damage->one_record && damage->cause == REC_CAUSE_BIT_FLIP) {
        gap->mend = REC_MEND_FLIP;
        if (damage->zeros_bytes >= SUSPECT_ZEROS_BYTES)
            gap->objection = "the record holds a long run of zeros";
        if (damage->head.size >= damage->length)
            try_as_example(gap, rec_view_of(damage->head.data, (size_t)damage->length));
    }
}

void rec_recipe_free(rec_recipe *recipe)
{
    free(recipe->segments);
    *recipe = (rec_recipe){0};
}

typedef struct {
    rec_example example;
    size_t tried, parsed;
} sample;

static void sample_batch(sample *self, rec_batch batch)
{
    rec_record record;
    while (!batch.fragment && self->tried < SAMPLED_RECORDS && rec_batch_next(&batch, &record)) {
        self->tried += record.payload.size > 0;
        self->parsed +=
            record.payload.size > 0 && rec_example_parse(&self->example, record.payload);
    }
}

static void note_finding(const rec_scan_event *event, const rec_input *source, rec_recipe *recipe,
                         rec_survey *survey)
{
    const rec_repair_segment *last =
        recipe->count > 0 ? &recipe->segments[recipe->count - 1] : NULL;
    survey->stream_is_bad |= !event->damage;
    if (event->damage)
        rec_recipe_add_damage(recipe, 0, event->damage);
    else if (event->loss_unknown)
        rec_recipe_add_gap(recipe, last ? last->offset + last->length : 0, 0,
                           event->finding->id == REC_FINDING_TRUNCATED ? REC_CAUSE_CUT
                                                                       : REC_CAUSE_OVERWRITTEN);
    if (!event->loss_unknown)
        return;
    recipe->segments[recipe->count - 1].open_ended = true;
    if (event->finding->stored_offset < source->info.size)
        survey->stored_unread = source->info.size - event->finding->stored_offset;
}

rec_status rec_recipe_charge(const rec_recipe *recipe, const rec_input *source, rec_charge *charge,
                             rec_error *err)
{
    rec_error full = {0};
    /* A sound shard has one segment, and costs nothing that its plan does not. */
    size_t bytes = (REC_MAX(recipe->count, 1) - 1) * BYTES_PER_SEGMENT;
    if (bytes <= charge->bytes || rec_charge_table(charge, bytes, "", &full) == REC_OK)
        return REC_OK;
    char *name = rec_path_printable(source->path);
    rec_error_set(err, REC_LIMIT, "\"%s\" is damaged in more places than fit in memory", name);
    free(name);
    return rec_hint(err,
                    "each takes 2 KiB of --memory: raise that, or repair fewer shards at once");
}

static rec_status read_through(rec_scan *scan, const rec_input *source, sample *examples,
                               rec_recipe *recipe, rec_survey *survey, rec_error *err)
{
    for (;;) {
        rec_scan_event event;
        uint64_t offset;
        rec_record_signature signature;
        REC_TRY(rec_scan_next(scan, &event, err));
        /* The segments are read again to be written, and would come from the same bad cache. */
        if (event.finding && event.finding->id == REC_FINDING_UNSTABLE_READ)
            return rec_fail_finding(err, event.finding);
        if (event.batch.end)
            return REC_OK;
        if (event.finding) {
            note_finding(&event, source, recipe, survey);
            REC_TRY(rec_recipe_charge(recipe, source, &survey->charge, err));
        }
        if (event.batch.count > 0)
            survey->stored_unread = 0;
        sample_batch(examples, event.batch);
        while (rec_batch_take_signature(&event.batch, &offset, &signature))
            rec_recipe_add_record(recipe, 0, offset, signature);
    }
}

/* A shard that seems sound is copied as it is stored, with bytes that no record's CRC covers. */
static rec_status refuse_misread(const rec_context *context, const rec_input *source,
                                 rec_scan *scan, rec_error *err)
{
    rec_scan_result result = *rec_scan_get_result(scan);
    rec_finding finding;
    bool misread = false;
    if (result.record == result.tally.records)
        REC_TRY(rec_scan_find_misread(context, source, false, &result, &misread, &finding, err));
    return misread ? rec_fail_finding(err, &finding) : REC_OK;
}

rec_status rec_survey_source(const rec_context *context, const rec_input *source,
                             size_t memory_bytes, rec_recipe *recipe, rec_survey *survey,
                             rec_error *err)
{
    rec_scan_options options = {
        .whole_bytes = REC_MEND_WHOLE_BYTES, .memory_bytes = memory_bytes, .count_progress = true};
    rec_scan *scan;
    sample examples = {0};
    if (!rec_stores_frames(source->container, REC_PLAIN))
        return rec_fail(err, REC_UNSUPPORTED, "\"%s\" is no TFRecord file", source->path);
    REC_TRY(rec_scan_open(context, source, &options, NULL, &scan, err));
    rec_status status = read_through(scan, source, &examples, recipe, survey, err);
    if (status == REC_OK)
        status = refuse_misread(context, source, scan, err);
    survey->compression = rec_scan_get_result(scan)->compression;
    survey->stream_is_bad |= rec_scan_get_result(scan)->tf_stops_at != REC_UNKNOWN;
    survey->holds_examples = examples.tried > 0 && examples.parsed == examples.tried;
    rec_example_free(&examples.example);
    rec_scan_free(scan);
    return status;
}
