#include "read/reader.h"

#include "base/alloc.h"
#include "container/tfrecord/sniff.h"
#include "read/scan.h"

#include <inttypes.h>
#include <stdlib.h>

struct rec_reader {
    const rec_context *context;
    rec_scan *scan;
    const rec_input *file;
    rec_reader_options options;
    bool can_restart;
};

rec_status rec_reader_open(const rec_context *context, const rec_input *file,
                           const rec_reader_options *options, rec_reader **reader, rec_error *err)
{
    rec_scan_options scan_options = {.offset = options->offset,
                                     .record = options->record,
                                     .whole_bytes = options->whole_up_to,
                                     .memory_bytes = options->memory_bytes,
                                     .count_progress = options->count_progress,
                                     .never_join = options->never_join,
                                     .first_damage_only = true};
    rec_scan *scan;
    *reader = NULL;
    REC_TRY(rec_scan_open(context, file, &scan_options, options->stored, &scan, err));
    *reader = rec_alloc(1, sizeof **reader);
    **reader = (rec_reader){.context = context, .scan = scan, .file = file, .options = *options};
    return REC_OK;
}

/* The machine returned wrong bytes; but if the true ones are damaged too, that matters more. */
static rec_status fail_unstable(rec_reader *reader, const rec_finding *first, rec_error *err)
{
    rec_finding unstable = *first;
    rec_scan_event event;
    do {
        REC_TRY(rec_scan_next(reader->scan, &event, err));
        if (event.finding && event.finding->id != REC_FINDING_UNSTABLE_READ)
            return rec_fail_finding(err, event.finding);
    } while (!event.batch.end &&
             rec_scan_get_result(reader->scan)->offset < unstable.offset + unstable.length);
    return rec_fail_finding(err, &unstable);
}

static rec_status fail_too_large(const rec_reader *reader, const rec_batch *batch, rec_error *err)
{
    rec_error_set(err, REC_LIMIT,
                  "record %" PRIu64 " of \"%s\" has %s, and must be held whole in at most %s",
                  batch->record, reader->file->path,
                  rec_size_text(rec_payload_bytes(batch->frame_bytes)).text,
                  rec_size_text(reader->options.whole_up_to).text);
    return rec_hint(err, "rec-verify, rec-cp and rec-shard take records of any size");
}

static rec_status require_as_listed(const rec_reader *reader, rec_error *err)
{
    rec_scan_result result = *rec_scan_get_result(reader->scan);
    rec_finding finding;
    bool misread;
    REC_TRY(rec_scan_find_misread(reader->context, reader->file, false, &result, &misread, &finding,
                                  err));
    if (misread || !rec_scan_is_as_listed(reader->file, &result, &finding))
        return rec_fail_finding(err, &finding);
    if (result.tally.records > 0 || reader->file->if_empty != REC_EMPTY_IS_BAD)
        return REC_OK;
    rec_describe_empty_file(reader->file, &finding);
    return rec_fail_finding(err, &finding);
}

rec_status rec_reader_next(rec_reader *reader, rec_batch *batch, rec_error *err)
{
    rec_scan_event event;
    *batch = (rec_batch){0};
    REC_TRY(rec_scan_next(reader->scan, &event, err));
    if (event.finding && event.finding->id == REC_FINDING_UNSTABLE_READ)
        return fail_unstable(reader, event.finding, err);
    if (event.finding)
        return rec_fail_finding(err, event.finding);
    if (event.batch.fragment && reader->options.whole_up_to > 0)
        return fail_too_large(reader, &event.batch, err);

    *batch = event.batch;
    reader->can_restart = event.can_restart;
    if (!batch->end || reader->options.offset > 0)
        return REC_OK;
    return require_as_listed(reader, err);
}

bool rec_reader_can_restart(const rec_reader *reader)
{
    return reader->can_restart;
}

rec_status rec_reader_can_start_at(const rec_context *context, const rec_input *file,
                                   uint64_t offset, bool *can, rec_error *err)
{
    uint8_t head[REC_SNIFF_BYTES], start[REC_FRAME_START_BYTES];
    *can = rec_input_stores_frames(file, REC_PLAIN) && file->info.size >= sizeof head &&
           offset <= file->info.size - sizeof start;
    if (!*can)
        return REC_OK;
    rec_read_options first = {0, sizeof head, .pinned = &file->info};
    rec_read_options there = {offset, sizeof start, .pinned = &file->info};
    REC_TRY(rec_store_read_range(context->input, file->path, &first, head, err));
    REC_TRY(rec_store_read_range(context->input, file->path, &there, start, err));
    *can = rec_sniff_compression(rec_view_of(head, sizeof head)) == REC_PLAIN &&
           rec_frame_checked_bytes(start) > 0;
    return REC_OK;
}

rec_compression rec_reader_compression(const rec_reader *reader)
{
    return rec_scan_get_result(reader->scan)->compression;
}

const rec_tally *rec_reader_tally(const rec_reader *reader)
{
    return &rec_scan_get_result(reader->scan)->tally;
}

void rec_reader_free(rec_reader *reader)
{
    if (reader)
        rec_scan_free(reader->scan);
    free(reader);
}
