#include "container/tfrecord/framer.h"

#include "container/tfrecord/extent.h"

#include <assert.h>
#include <stdlib.h>

/* Searching is slower than checking, so a guess that takes longer is not worth having. */
#define GUESS_BYTES (4 * REC_MIB)
#define CHEAP_JOIN_BYTES (16 * REC_KIB)

struct rec_framer {
    rec_tally tally;
    rec_record_place next;
    uint64_t done_bytes;
    rec_container_options options;
    rec_seek_buffer buffer;
    rec_extents *extents;
    rec_damage damage;
    bool portable;
    bool miscomputed; /* the next record was reported as that, and is known to be intact */

    /* The record that is being yielded in fragments. */
    struct {
        uint64_t payload_bytes;
        uint32_t header_crc, payload_crc;
    } large;
};

rec_framer *rec_framer_new(rec_file *file, rec_source *source, const rec_container_options *options)
{
    rec_framer *framer = rec_alloc(1, sizeof *framer);
    framer->options = *options;
    framer->options.whole_bytes = REC_MAX(options->whole_bytes, REC_WHOLE_BYTES);
    framer->buffer = rec_seek_buffer_of(file, source);
    framer->extents =
        rec_extents_new(&framer->buffer, framer->options.whole_bytes, options->first_damage_only);
    return framer;
}

void rec_framer_free(rec_framer *framer)
{
    if (!framer)
        return;
    rec_seek_buffer_drop(&framer->buffer);
    rec_extents_free(framer->extents);
    free(framer);
}

rec_framer_state rec_framer_get_state(const rec_framer *framer)
{
    return (rec_framer_state){framer->tally, framer->next, framer->done_bytes};
}

void rec_framer_seek(rec_framer *framer, rec_record_place place, rec_tally so_far)
{
    rec_seek_buffer_drop(&framer->buffer);
    framer->next = place;
    framer->tally = so_far;
    framer->done_bytes = 0;
    framer->miscomputed = false;
}

rec_status rec_framer_guess(rec_framer *framer, uint64_t offset, uint64_t until, rec_error *err)
{
    rec_framer_seek(framer, (rec_record_place){0, offset}, framer->tally);
    uint64_t limit = REC_MIN(until, offset + GUESS_BYTES);
    REC_TRY(rec_find_header(&framer->buffer, &framer->next.offset, limit, err));
    if (framer->next.offset == limit)
        framer->next.offset = until;
    return REC_OK;
}

void rec_framer_distrust_cpu(rec_framer *framer, bool distrust)
{
    framer->portable = distrust;
}

/* Yields the intact records that `bytes` starts with, if there are any. */
static bool take_intact(rec_framer *framer, rec_view bytes, bool portable, rec_batch *batch)
{
    uint64_t before = framer->tally.records;
    bytes.size = portable ? rec_frames_check_portable(bytes, &framer->tally)
                          : rec_frames_check(bytes, &framer->tally);
    batch->bytes = bytes;
    batch->count = (size_t)(framer->tally.records - before);
    framer->next.offset += bytes.size;
    framer->next.index += batch->count;
    return bytes.size > 0;
}

/* Starts the report on the next record. `seen` is the read that failed, or empty. */
static rec_damage *begin_damage(rec_framer *framer, rec_failed_check failed, uint64_t payload_bytes,
                                rec_view seen)
{
    framer->damage = (rec_damage){.failed = failed,
                                  .record = framer->next.index,
                                  .offset = framer->next.offset,
                                  .payload_bytes = payload_bytes,
                                  .shift_bytes = REC_UNKNOWN,
                                  .inserted_at = REC_UNKNOWN,
                                  .head = seen,
                                  .seen_bytes = seen.size,
                                  .seen_crc = rec_crc32c(0, seen.data, seen.size)};
    return &framer->damage;
}

static rec_status end_damage(rec_framer *framer, const rec_damage **damage, rec_error *err)
{
    framer->done_bytes = 0;
    REC_TRY(rec_extent_measure(framer->extents, &framer->damage, err));
    assert(framer->damage.length > 0); /* or it would be met for ever */
    framer->next.offset += framer->damage.length;
    framer->next.index++;
    *damage = &framer->damage;
    return REC_OK;
}

static rec_status report_cut(rec_framer *framer, uint64_t payload_bytes, rec_view seen,
                             const rec_damage **damage, rec_error *err)
{
    begin_damage(framer, REC_FAILED_END, payload_bytes, seen);
    return end_damage(framer, damage, err);
}

static rec_status next_fragment(rec_framer *framer, rec_batch *batch, const rec_damage **damage,
                                rec_error *err)
{
    uint64_t length = framer->large.payload_bytes;
    uint64_t done = framer->done_bytes;
    uint64_t left = REC_HEADER_BYTES + length - done;
    size_t want = done == 0 ? REC_HEADER_BYTES : left == 0 ? REC_FOOTER_BYTES : 1;
    rec_view bytes;
    REC_TRY(rec_seek_buffer_view(&framer->buffer, framer->next.offset + done, want, &bytes, err));
    if (bytes.size < want)
        return report_cut(framer, length, rec_view_of("", 0), damage, err);

    bytes.size = left == 0 ? want : (size_t)REC_MIN(bytes.size, left);
    uint32_t crc = framer->large.payload_crc;
    if (left > 0) {
        size_t skip = done == 0 ? REC_HEADER_BYTES : 0;
        framer->large.payload_crc = (framer->portable ? rec_crc32c_portable : rec_crc32c)(
            crc, bytes.data + skip, bytes.size - skip);
        framer->done_bytes += bytes.size;
    } else if (rec_crc_mask(crc) == rec_load32(bytes.data)) {
        rec_tally_add(&framer->tally, length, rec_load32(bytes.data));
        framer->next.offset += length + REC_FRAMING_BYTES;
        framer->next.index++;
        framer->done_bytes = 0;
        batch->count = 1;
    } else {
        rec_damage *bad = begin_damage(framer, REC_FAILED_PAYLOAD, length, rec_view_of("", 0));
        bad->stored_crc = rec_load32(bytes.data);
        bad->computed_crc = rec_crc_mask(crc);
        bad->seen_bytes = length + REC_FRAMING_BYTES;
        bad->seen_crc = rec_crc32c(rec_crc32c_combine(framer->large.header_crc, crc, length),
                                   bytes.data, REC_FOOTER_BYTES);
        return end_damage(framer, damage, err);
    }
    batch->bytes = bytes;
    batch->fragment = true;
    batch->fragment_at = done;
    batch->frame_bytes = length + REC_FRAMING_BYTES;
    return REC_OK;
}

/* For one whole frame, which the fast check has refused or has not seen. */
static rec_status next_whole(rec_framer *framer, rec_view frame, rec_batch *batch,
                             const rec_damage **damage, rec_error *err)
{
    bool portable = framer->portable || framer->miscomputed;
    framer->miscomputed = false;
    if (take_intact(framer, frame, portable, batch))
        return REC_OK;

    size_t length = frame.size - REC_FRAMING_BYTES;
    const uint8_t *payload = frame.data + REC_HEADER_BYTES;
    rec_damage *bad = begin_damage(framer, REC_FAILED_PAYLOAD, length, frame);
    bad->stored_crc = rec_load32(payload + length);
    bad->computed_crc = rec_crc_mask(rec_crc32c(0, payload, length));
    if (rec_extents_is_constant(framer->extents, bad->stored_crc))
        return end_damage(framer, damage, err);

    uint32_t second_opinion = rec_crc_mask(rec_crc32c_portable(0, payload, length));
    if (second_opinion != bad->stored_crc || portable) {
        bad->computed_crc = second_opinion;
        return end_damage(framer, damage, err);
    }
    bad->cause = REC_CAUSE_MISCOMPUTED;
    framer->miscomputed = true;
    *damage = bad;
    return REC_OK;
}

/* For a record that the fast check left: it straddles two reads, is large, or is damaged. */
static rec_status next_record(rec_framer *framer, rec_view bytes, rec_batch *batch,
                              const rec_damage **damage, rec_error *err)
{
    rec_seek_buffer *buffer = &framer->buffer;
    if (bytes.size < REC_HEADER_BYTES)
        return report_cut(framer, REC_UNKNOWN, bytes, damage, err);
    rec_view header = rec_view_of(bytes.data, REC_HEADER_BYTES);
    uint32_t computed = rec_crc_mask(rec_crc32c_portable(0, header.data, 8));
    if (computed != rec_load32(header.data + 8)) {
        rec_damage *bad = begin_damage(framer, REC_FAILED_HEADER, REC_UNKNOWN, header);
        bad->stored_crc = rec_load32(header.data + 8);
        bad->computed_crc = computed;
        return end_damage(framer, damage, err);
    }

    uint64_t length = REC_MIN(rec_load64(header.data), UINT64_MAX / 4);
    if (buffer->file && length + REC_FRAMING_BYTES > buffer->size - framer->next.offset)
        return report_cut(framer, length, header, damage, err);
    bool straddles = length + REC_FRAMING_BYTES > bytes.size;
    if (length > framer->options.whole_bytes ||
        (framer->options.never_join && straddles && length > CHEAP_JOIN_BYTES)) {
        /* A stream keeps what it can of the record, in case the next one starts inside it. */
        buffer->keep_from =
            buffer->file || framer->options.first_damage_only ? REC_UNKNOWN : framer->next.offset;
        framer->large.payload_bytes = length;
        framer->large.header_crc = rec_crc32c(0, header.data, header.size);
        framer->large.payload_crc = 0;
        return next_fragment(framer, batch, damage, err);
    }
    size_t size = (size_t)length + REC_FRAMING_BYTES;
    REC_TRY(rec_seek_buffer_view(buffer, framer->next.offset, size, &bytes, err));
    if (bytes.size < size)
        return report_cut(framer, length, bytes, damage, err);
    return next_whole(framer, rec_view_of(bytes.data, size), batch, damage, err);
}

rec_status rec_framer_next(rec_framer *framer, uint64_t until, rec_batch *batch,
                           const rec_damage **damage, rec_error *err)
{
    *batch = (rec_batch){.record = framer->next.index, .offset = framer->next.offset};
    *damage = NULL;
    rec_extents_release(framer->extents);
    if (framer->done_bytes > 0)
        return next_fragment(framer, batch, damage, err);
    batch->end = framer->next.offset >= until;
    if (batch->end)
        return REC_OK;

    rec_view bytes;
    framer->buffer.keep_from = REC_UNKNOWN;
    REC_TRY(
        rec_seek_buffer_view(&framer->buffer, framer->next.offset, REC_HEADER_BYTES, &bytes, err));
    batch->end = bytes.size == 0;
    if (batch->end)
        return rec_seek_buffer_meet_end(&framer->buffer, err);
    /* However much a read brings, a batch should fit a core's cache. */
    uint64_t most = REC_MIN(until - framer->next.offset, REC_WHOLE_BYTES);
    rec_view front = rec_view_of(bytes.data, (size_t)REC_MIN(bytes.size, most));
    if (!framer->miscomputed && take_intact(framer, front, framer->portable, batch))
        return REC_OK;
    return next_record(framer, bytes, batch, damage, err);
}
