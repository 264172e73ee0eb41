/* --from raw: a file's bytes, just as they are stored, are one payload. */
#include "base/cancel.h"
#include "tools/write/source_feed.h"

#include <stdlib.h>

#define FRAGMENT_BYTES REC_MIB

struct rec_raw_reading {
    rec_open_input open;
    rec_source *source;
    rec_buf frame;
    uint64_t done; /* payload bytes handed over */
    uint32_t crc;
    bool ended;
};

rec_raw_reading *rec_raw_reading_new(rec_source_feed *self, const rec_feed_request *request)
{
    rec_raw_reading *raw = rec_alloc(1, sizeof *raw);
    raw->open.feed = self;
    raw->open.input = &self->inputs[request->piece];
    raw->open.request = *request;
    return raw;
}

/* The header comes first and holds the length, so a stream must be held whole. */
static rec_status read_stream(rec_raw_reading *raw, rec_batch *batch, rec_error *err)
{
    rec_buf *frame = &raw->frame;
    rec_buf_reserve(frame, REC_HEADER_BYTES);
    frame->size = REC_HEADER_BYTES;
    for (rec_view bytes = {.size = 1}; bytes.size > 0;) {
        REC_TRY(rec_source_next(raw->source, &bytes, err));
        if (frame->size + bytes.size > REC_MAX_EXAMPLE_BYTES) {
            rec_error_set(err, REC_LIMIT, "a payload from a pipe can have at most 2 GiB");
            return rec_hint(err, "save it as a file, which can have any size");
        }
        rec_buf_add(frame, bytes.data, bytes.size);
    }
    rec_buf_reserve(frame, REC_FOOTER_BYTES);
    rec_frame_seal(frame->data, frame->size - REC_HEADER_BYTES);
    frame->size += REC_FOOTER_BYTES;
    batch->count = 1;
    return REC_OK;
}

static rec_status read_part(rec_raw_reading *raw, rec_batch *batch, rec_error *err)
{
    uint64_t size = raw->open.input->info.size;
    size_t wanted = (size_t)REC_MIN(size - raw->done, FRAGMENT_BYTES), got;
    size_t header = raw->done == 0 ? REC_HEADER_BYTES : 0;
    bool last = raw->done + wanted == size;
    raw->frame.size = 0;
    uint8_t *frame = rec_buf_reserve(&raw->frame, wanted + REC_FRAMING_BYTES);
    /* One byte more than there should be shows a file that has grown. */
    REC_TRY(rec_source_read(raw->source, frame + header, wanted + last, &got, err));
    if (got != wanted)
        return rec_fail(err, REC_CHANGED, "its size changed while it was read");
    if (header) {
        rec_store64(frame, size);
        rec_store32(frame + 8, rec_crc_mask(rec_crc32c(0, frame, 8)));
    }
    raw->crc = rec_crc32c(raw->crc, frame + header, got);
    rec_store32(frame + header + got, rec_crc_mask(raw->crc));
    raw->frame.size = header + got + (last ? REC_FOOTER_BYTES : 0);
    batch->fragment = size > FRAGMENT_BYTES;
    batch->fragment_at = header ? 0 : REC_HEADER_BYTES + raw->done;
    batch->frame_bytes = size + REC_FRAMING_BYTES;
    batch->count = last;
    raw->done += got;
    return REC_OK;
}

rec_status rec_raw_reading_next(rec_raw_reading *raw, rec_feed_batch *batch, rec_error *err)
{
    batch->end = raw->ended;
    if (raw->ended)
        return REC_OK;
    REC_TRY(rec_cancel_check(err));
    if (raw->open.request.purpose == REC_READ_COUNT) {
        batch->batch.count = 1;
    } else {
        if (!raw->source)
            REC_TRY(rec_open_input_source(&raw->open, 0, &raw->source, err));
        bool stream = raw->open.input->info.kind == REC_STREAM;
        if ((stream ? read_stream : read_part)(raw, &batch->batch, err) != REC_OK)
            return rec_open_input_blame(&raw->open, err);
        batch->batch.bytes = rec_buf_view(&raw->frame);
    }
    raw->ended = batch->batch.count > 0;
    return REC_OK;
}

void rec_raw_reading_free(rec_raw_reading *raw)
{
    if (!raw)
        return;
    rec_source_free(raw->source);
    rec_buf_free(&raw->frame);
    free(raw);
}
