#include "tools/cat/selection.h"

#include "example/schema.h"
#include "stream/fan_out.h"

#include <inttypes.h>

rec_selection rec_selection_start(const rec_cat_options *options)
{
    return (rec_selection){.at = options->at, .skip = options->skip, .limit = options->limit};
}

rec_status rec_selection_open(rec_selection *selection, const rec_context *context,
                              const rec_input *file, bool whole, rec_error *err)
{
    rec_selection_close(selection);
    selection->file = file;
    if (selection->at != REC_UNKNOWN && selection->at > 0)
        REC_TRY(rec_reader_can_start_at(context, file, selection->at, &selection->jumped, err));
    rec_reader_options options = {
        .offset = selection->jumped ? selection->at : 0,
        .whole_up_to = whole ? REC_MAX_EXAMPLE_BYTES : 0,
        /* Reading far ahead would only delay a look at a few records. */
        .memory_bytes = selection->limit <= 1000 ? 0 : context->memory_bytes / 4,
        .count_progress = true,
    };
    return rec_reader_open(context, file, &options, &selection->reader, err);
}

static rec_status fail_offset(const rec_selection *selection, uint64_t before, rec_error *err)
{
    rec_error_set(err, REC_USAGE, "%s: no record starts at offset %" PRIu64, selection->file->path,
                  selection->at);
    if (before == REC_UNKNOWN)
        return rec_hint(err, "the records end before it; offsets count uncompressed bytes");
    return rec_hint(err, "it lies inside the record at offset %" PRIu64, before);
}

/* Drops what comes before --at. */
static rec_status seek(rec_selection *selection, rec_batch *batch, rec_error *err)
{
    uint64_t at = selection->at;
    if (batch->bytes.size == 0)
        return fail_offset(selection, REC_UNKNOWN, err);
    while (batch->bytes.size > 0 && batch->offset < at) {
        uint64_t size = batch->fragment ? batch->frame_bytes : rec_frame_size(batch->bytes.data);
        if (batch->offset + size > at)
            return fail_offset(selection, batch->offset, err);
        if (batch->fragment)
            *batch = (rec_batch){0};
        else
            rec_batch_take_one(batch);
    }
    if (batch->bytes.size > 0)
        selection->at = REC_UNKNOWN;
    return REC_OK;
}

static void trim(rec_selection *selection, rec_batch *batch)
{
    if (!batch->fragment) {
        selection->skip -= rec_batch_take(batch, selection->skip, REC_UNKNOWN).count;
        *batch = rec_batch_take(batch, selection->limit, REC_UNKNOWN);
    } else if (selection->skip > 0) {
        selection->skip -= batch->count;
        *batch = (rec_batch){0};
    }
    selection->limit -= batch->count;
}

rec_status rec_selection_next(rec_selection *selection, rec_batch *batch, rec_error *err)
{
    *batch = (rec_batch){0};
    while (selection->limit > 0 && batch->bytes.size == 0) {
        REC_TRY(rec_reader_next(selection->reader, batch, err));
        bool ended = batch->bytes.size == 0;
        if (selection->at != REC_UNKNOWN)
            REC_TRY(seek(selection, batch, err));
        if (ended)
            break;
        if (batch->bytes.size > 0)
            trim(selection, batch);
    }
    return REC_OK;
}

void rec_selection_close(rec_selection *selection)
{
    rec_reader_free(selection->reader);
    selection->reader = NULL;
}
