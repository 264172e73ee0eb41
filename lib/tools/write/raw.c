/* --from raw: a file's bytes, just as they are stored, are one payload. */
#include "base/cancel.h"
#include "tools/write/open_input.h"
#include "tools/write/reading.h"

#include <stdlib.h>

#define FRAGMENT_BYTES REC_MIB

struct rec_raw_reading {
    rec_open_input *open;
    const rec_file_info *info;
    bool only_counts;
    const rec_write_settings *settings;
    rec_feed_request request;
    uint64_t hash;
    bool has_hash;
    rec_source *source;
    rec_buf frame;
    rec_charge charge;
    rec_batch part; /* the latest of a file */
    uint32_t crc;
    bool ended;
};

rec_raw_reading *rec_raw_reading_new(const rec_write_settings *settings,
                                     const rec_feed_request *request)
{
    rec_raw_reading *raw = rec_alloc(1, sizeof *raw);
    raw->open = rec_open_input_new(settings, request);
    raw->info = &settings->inputs.items[request->piece].info;
    raw->only_counts = request->purpose == REC_READ_COUNT;
    raw->settings = settings;
    raw->request = *request;
    return raw;
}

/* The header comes first and holds the length, so a stream must be held whole. */
static rec_status read_stream(rec_raw_reading *raw, rec_batch *batch, rec_error *err)
{
    rec_buf *frame = &raw->frame;
    size_t begun = rec_frame_begin(frame);
    for (rec_view bytes = {.size = 1}; bytes.size > 0;) {
        REC_TRY(rec_source_next(raw->source, &bytes, err));
        if (frame->size + bytes.size > REC_MAX_EXAMPLE_BYTES) {
            rec_error_set(err, REC_LIMIT, "a payload from a pipe can have at most 2 GiB");
            return rec_hint(err, "save it as a file, which can have any size");
        }
        REC_TRY(rec_charge_record(&raw->charge, frame->size + bytes.size, err));
        rec_buf_add(frame, bytes.data, bytes.size);
    }
    rec_frame_seal(frame, rec_frame_end(frame, begun).size);
    *batch = (rec_batch){.bytes = rec_buf_view(frame), .count = 1};
    return REC_OK;
}

static rec_status read_part(rec_raw_reading *raw, rec_batch *batch, rec_error *err)
{
    rec_batch *part = &raw->part;
    part->frame_bytes = rec_frame_bytes(raw->info->size);
    size_t room = (size_t)REC_MIN(part->frame_bytes, rec_frame_bytes(FRAGMENT_BYTES)), got;
    uint8_t *buffer = rec_buf_reserve(&raw->frame, room);
    rec_fragment_advance(part, buffer, room);
    rec_view payload = rec_fragment_payload(part);
    /* At the end, one byte more than there should be shows a file that has grown. */
    REC_TRY(rec_source_read(raw->source, buffer + (payload.data - buffer),
                            payload.size + part->count, &got, err));
    if (got != payload.size)
        return rec_fail(err, REC_CHANGED, "its size changed while it was read");
    rec_fragment_seal(part, buffer, &raw->crc);
    *batch = *part;
    return REC_OK;
}

/* The first fragment must name its split, so a file that comes in several is read for that first.
 */
static rec_status hash_file(rec_raw_reading *raw, rec_error *err)
{
    rec_feed_request request = raw->request;
    request.count_progress &= raw->only_counts;
    rec_open_input *open = rec_open_input_new(raw->settings, &request);
    rec_hash_stream *stream = rec_hash_stream_new(REC_SPLIT_HASH_SEED);
    rec_source *source = NULL;
    rec_status status = rec_open_input_source(open, &source, err);
    for (rec_view bytes = {.size = 1}; status == REC_OK && bytes.size > 0;) {
        if ((status = rec_source_next(source, &bytes, err)) == REC_OK) {
            rec_hash_stream_add(stream, bytes);
            status = rec_cancel_check(err);
        }
    }
    raw->hash = rec_hash_stream_take(stream);
    rec_hash_stream_free(stream);
    rec_source_free(source);
    rec_open_input_free(open);
    return status;
}

static rec_status add_hash(rec_raw_reading *raw, rec_feed_batch *batch, rec_error *err)
{
    if (!raw->only_counts && !batch->batch.fragment)
        raw->hash = rec_split_hash(rec_frame_payload(batch->batch.bytes.data));
    else if (!raw->has_hash)
        REC_TRY(hash_file(raw, err));
    raw->has_hash = true;
    batch->hashes = &raw->hash;
    return REC_OK;
}

rec_status rec_raw_reading_next(rec_raw_reading *raw, rec_feed_batch *batch, rec_error *err)
{
    batch->end = raw->ended;
    if (raw->ended)
        return REC_OK;
    REC_TRY(rec_cancel_check(err));
    if (raw->only_counts) {
        batch->batch.count = 1;
    } else {
        if (!raw->source)
            REC_TRY(rec_open_input_source(raw->open, &raw->source, err));
        bool stream = raw->info->kind == REC_STREAM;
        if ((stream ? read_stream : read_part)(raw, &batch->batch, err) != REC_OK)
            return rec_open_input_blame(raw->open, err);
    }
    raw->ended = batch->batch.count > 0;
    return raw->settings->options->split ? add_hash(raw, batch, err) : REC_OK;
}

void rec_raw_reading_free(rec_raw_reading *raw)
{
    if (!raw)
        return;
    rec_source_free(raw->source);
    rec_buf_free(&raw->frame);
    rec_charge_free(&raw->charge);
    rec_open_input_free(raw->open);
    free(raw);
}
