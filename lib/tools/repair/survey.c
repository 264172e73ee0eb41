/* Reads the source once, and notes its runs of intact records and the gaps between them. */
#include "read/scan.h"
#include "store/path.h"
#include "tools/repair/recipe.h"

#include <stdlib.h>

/* How many records decide whether a file holds Examples. */
#define SAMPLED_RECORDS 16
/* A gap and the run after it, with room to grow, and their lines in the report. */
#define BYTES_PER_GAP 1024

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

static rec_status charge_for_gap(const rec_input *source, rec_survey *survey, rec_error *err)
{
    rec_error full = {0};
    if (rec_charge_table(&survey->charge, survey->charge.bytes + BYTES_PER_GAP, "", &full) == REC_OK)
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
        rec_record_signature mark;
        REC_TRY(rec_scan_next(scan, &event, err));
        /* The segments are read again to be written, and would come from the same bad cache. */
        if (event.finding && event.finding->id == REC_FINDING_UNSTABLE_READ)
            return rec_fail_finding(err, event.finding);
        if (event.batch.end)
            return REC_OK;
        size_t segments = recipe->count;
        if (event.finding)
            note_finding(&event, source, recipe, survey);
        if (recipe->count > segments)
            REC_TRY(charge_for_gap(source, survey, err));
        if (event.batch.count > 0)
            survey->stored_unread = 0;
        sample_batch(examples, event.batch);
        while (rec_batch_take_mark(&event.batch, &offset, &mark))
            rec_recipe_add_record(recipe, 0, offset, mark);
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
