#include "container/seek_buffer.h"

#include "base/cancel.h"
#include "base/checksum.h"

/* Reading on is cheaper than reopening, up to this distance. */
#define NEAR_BYTES REC_MIB

static uint64_t slice_end(const rec_seek_buffer *buffer)
{
    return buffer->slice_at + buffer->slice.size;
}

static uint64_t held_end(const rec_seek_buffer *buffer)
{
    return buffer->held_at + buffer->held.size;
}

static uint64_t first_kept(const rec_seek_buffer *buffer)
{
    return buffer->held.size > 0 ? REC_MIN(buffer->held_at, buffer->slice_at) : buffer->slice_at;
}

/* Has `held` cover [from, to), which ends inside the slice and starts no earlier than is kept. */
static void hold(rec_seek_buffer *buffer, uint64_t from, uint64_t to)
{
    if (buffer->held.size == 0 || from >= buffer->slice_at) {
        buffer->held.size = 0;
        buffer->held_at = from;
    }
    size_t dead = (size_t)(from - buffer->held_at);
    if (dead > buffer->held.size / 4) {
        buffer->held.size -= dead;
        memmove(buffer->held.data, buffer->held.data + dead, buffer->held.size);
        buffer->held_at = from;
    }
    uint64_t end = held_end(buffer);
    if (to > end)
        rec_buf_add(&buffer->held, buffer->slice.data + (end - buffer->slice_at),
                    (size_t)(to - end));
}

/* Takes the next slice, first saving what is still needed of this one. */
static rec_status advance(rec_seek_buffer *buffer, uint64_t offset, rec_error *err)
{
    uint64_t end = slice_end(buffer);
    uint64_t from = offset;
    size_t reach = buffer->file ? NEAR_BYTES : REC_SEEK_BUFFER_REACH;
    if (buffer->keep_from < offset && end <= buffer->keep_from + reach)
        from = REC_MAX(buffer->keep_from, first_kept(buffer));
    hold(buffer, REC_MIN(from, end), end);
    buffer->slice_at = end;
    buffer->slice.size = 0;
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_source_next(buffer->source, &buffer->slice, err));
    if (buffer->slice.size == 0)
        buffer->size = end;
    return REC_OK;
}

static rec_status wind_to(rec_seek_buffer *buffer, uint64_t offset, rec_error *err)
{
    bool kept = buffer->source && offset >= first_kept(buffer);
    if (kept && (!buffer->file || offset <= slice_end(buffer) + NEAR_BYTES))
        return REC_OK;
    if (!buffer->file)
        return rec_fail(err, REC_IO, "cannot go back in a stream");
    rec_source_free(buffer->source);
    buffer->source = NULL;
    buffer->held.size = buffer->slice.size = 0;
    buffer->slice_at = offset;
    return buffer->file->open(buffer->file, offset, buffer->aside, &buffer->source, err);
}

/*
 * Fresh memory is slow, and one large record is often followed by another. So the room for one is
 * kept until as many bytes again have passed without another, or the end is met.
 */
static rec_status adjust_room(rec_seek_buffer *buffer, uint64_t offset, size_t want, rec_error *err)
{
    if (want > REC_LARGE_COPY_BYTES) {
        buffer->release_after = offset + 2 * (uint64_t)want;
        if (want > buffer->charge.bytes)
            return rec_charge_record(&buffer->charge, want, err);
    } else if (buffer->charge.bytes > 0 && offset >= REC_MIN(buffer->release_after, buffer->size) &&
               REC_MIN(offset, buffer->keep_from) >= buffer->slice_at) {
        rec_buf_free(&buffer->held);
        rec_charge_free(&buffer->charge);
    }
    return REC_OK;
}

rec_status rec_seek_buffer_view(rec_seek_buffer *buffer, uint64_t offset, size_t want,
                                rec_view *bytes, rec_error *err)
{
    *bytes = rec_view_of("", 0);
    REC_TRY(adjust_room(buffer, offset, want, err));
    if (offset >= buffer->size)
        return REC_OK;
    REC_TRY(wind_to(buffer, offset, err));
    while (slice_end(buffer) < REC_MIN(offset + want, buffer->size))
        REC_TRY(advance(buffer, offset, err));
    if (offset >= slice_end(buffer))
        return REC_OK;
    if (offset >= buffer->slice_at) {
        size_t skip = (size_t)(offset - buffer->slice_at);
        *bytes = rec_view_of(buffer->slice.data + skip, buffer->slice.size - skip);
        return REC_OK;
    }
    hold(buffer, buffer->held_at, REC_MIN(offset + want, slice_end(buffer)));
    *bytes = rec_view_of(buffer->held.data + (offset - buffer->held_at),
                         (size_t)(held_end(buffer) - offset));
    return REC_OK;
}

bool rec_seek_buffer_reaches(const rec_seek_buffer *buffer, uint64_t end)
{
    return buffer->file || end - buffer->keep_from <= REC_SEEK_BUFFER_REACH;
}

bool rec_seek_buffer_has(const rec_seek_buffer *buffer, uint64_t offset)
{
    return buffer->file || offset >= first_kept(buffer);
}

rec_status rec_seek_buffer_crc(rec_seek_buffer *buffer, uint64_t from, uint64_t to, uint32_t *crc,
                               rec_error *err)
{
    while (from < to) {
        rec_view bytes;
        REC_TRY(rec_seek_buffer_view(buffer, from, 1, &bytes, err));
        if (bytes.size == 0)
            break;
        size_t size = (size_t)REC_MIN(bytes.size, to - from);
        *crc = rec_crc32c(*crc, bytes.data, size);
        from += size;
    }
    return REC_OK;
}

rec_status rec_seek_buffer_meet_end(rec_seek_buffer *buffer, rec_error *err)
{
    if (buffer->source && slice_end(buffer) == buffer->size)
        REC_TRY(advance(buffer, buffer->size, err));
    return adjust_room(buffer, buffer->size, 0, err);
}

void rec_seek_buffer_drop(rec_seek_buffer *buffer)
{
    rec_source_free(buffer->source);
    buffer->source = NULL;
    buffer->slice.size = 0;
    rec_buf_free(&buffer->held);
    rec_charge_free(&buffer->charge);
}
