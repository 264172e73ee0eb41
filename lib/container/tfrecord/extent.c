#include "container/tfrecord/extent.h"

#include "base/text.h"
#include "container/tfrecord/resync.h"
#include "container/tfrecord/sniff.h"

#include <stdlib.h>

#define SECTOR_BYTES 512
#define SAMPLE_BYTES (16 * REC_KIB)
/* Enough to show the mark with which a writer that failed ends its stream. */
#define CUT_HEAD_BYTES 64
#define SUSPECT_MISSING_BYTES (16 * REC_MIB)
#define BRIEF_SEARCH_BYTES (16 * REC_MIB)

struct rec_extents {
    rec_seek_buffer *buffer;
    uint64_t whole_bytes;
    bool brief;
    uint64_t wasted;
    uint64_t last_end; /* of the latest extent */
    bool has_constant; /* the writer stores `constant` in place of payload CRCs */
    uint32_t constant;
    rec_buf head;
    rec_charge charge; /* for a large head */
};

rec_extents *rec_extents_new(rec_seek_buffer *buffer, uint64_t whole_bytes, bool brief)
{
    rec_extents *extents = rec_alloc(1, sizeof *extents);
    *extents = (rec_extents){.buffer = buffer, .whole_bytes = whole_bytes, .brief = brief};
    return extents;
}

void rec_extents_free(rec_extents *extents)
{
    rec_buf_free(&extents->head);
    rec_charge_free(&extents->charge);
    free(extents);
}

void rec_extents_release(rec_extents *extents)
{
    if (extents->charge.bytes > 0)
        rec_buf_free(&extents->head);
    rec_charge_free(&extents->charge);
}

bool rec_extents_is_constant(const rec_extents *extents, uint32_t stored_crc)
{
    return extents->has_constant && stored_crc == extents->constant;
}

/* Payloads hold zeros of their own, so a run must be alone, aligned, or over the framing. */
static bool is_zero_fill(const rec_damage *damage, const rec_zero_runs *zeros)
{
    uint64_t start = zeros->longest_at;
    uint64_t end = start + zeros->longest;
    uint64_t extent_end = damage->offset + damage->length;
    uint64_t footer = damage->offset + REC_HEADER_BYTES + damage->payload_bytes;
    bool over_header = damage->failed == REC_FAILED_HEADER && start < damage->offset + 12;
    bool over_footer = damage->failed == REC_FAILED_PAYLOAD && start <= footer && end > footer;
    if (zeros->longest == damage->length)
        return true;
    if (zeros->longest >= REC_FRAMING_BYTES && (over_header || over_footer || end == extent_end))
        return true;
    /* A block of zeros seems longer by the zeros that happen to lie next to it. */
    bool aligned =
        zeros->longest >= SECTOR_BYTES && -start % SECTOR_BYTES <= 8 && end % SECTOR_BYTES <= 8;
    return aligned || zeros->long_runs == 1;
}

/* Whether the head is intact frames once each CR LF is LF again, or could only be so. */
static bool is_crlf(const rec_damage *damage)
{
    rec_buf undone = {0};
    size_t pairs = 0;
    bool lone = false;
    for (size_t i = 0; i < damage->head.size && !lone; i++) {
        uint8_t byte = damage->head.data[i];
        lone = byte == '\n' && (i == 0 || damage->head.data[i - 1] != '\r');
        if (byte == '\n' && !lone) {
            undone.size--;
            pairs++;
        }
        rec_buf_add_byte(&undone, byte);
    }
    bool crlf = pairs > 0 && undone.size >= REC_FRAMING_BYTES && rec_header_is_valid(undone.data);
    if (crlf && rec_load64(undone.data) <= undone.size - REC_FRAMING_BYTES) {
        rec_view payload = rec_frame_payload(undone.data);
        crlf = rec_crc_mask(rec_crc32c(0, payload.data, payload.size)) ==
               rec_load32(payload.data + payload.size);
    } else {
        crlf = crlf && !lone && pairs >= 8;
    }
    rec_buf_free(&undone);
    return crlf;
}

/* Checksums are not valid UTF-8 for long, unless a decoder has put U+FFFD in their place. */
static bool is_utf8_replaced(const rec_damage *damage)
{
    rec_view sample = rec_view_of(damage->head.data, REC_MIN(damage->head.size, 4096));
    while (sample.size > 0 && sample.size < damage->length && sample.data[sample.size - 1] >= 0x80)
        sample.size--;
    return memmem(sample.data, sample.size, "\xef\xbf\xbd", 3) && rec_is_utf8(sample);
}

static bool is_insertion(rec_damage *damage, uint64_t extra)
{
    size_t at;
    if (damage->length > damage->head.size)
        return false;
    size_t size = (size_t)damage->length - REC_FRAMING_BYTES;
    const uint8_t *payload = damage->head.data + REC_HEADER_BYTES;
    if (!rec_locate_insertion(rec_view_of(payload, size), (size_t)extra, rec_load32(payload + size),
                              &at))
        return false;
    damage->inserted_at = damage->offset + REC_HEADER_BYTES + at;
    return true;
}

/* For a valid header whose record does not end where the next one starts. */
static rec_cause name_shift(rec_damage *damage)
{
    uint64_t claimed = damage->payload_bytes + REC_FRAMING_BYTES;
    uint64_t end = damage->offset + damage->length;
    if (damage->length > claimed) {
        damage->shift_bytes = damage->length - claimed;
        /* No room for another record means that nothing was overwritten. */
        return is_insertion(damage, damage->shift_bytes) || damage->shift_bytes < REC_FRAMING_BYTES
                   ? REC_CAUSE_INSERTED
                   : REC_CAUSE_OVERWRITTEN;
    }
    damage->shift_bytes = claimed - damage->length;
    /* Writers flush whole blocks, so that is where another's first record lands. */
    return end % SECTOR_BYTES == 0 ? REC_CAUSE_TWO_WRITERS : REC_CAUSE_DROPPED;
}

/* For an extent that no single bit, cut or bad header explains. */
static void name_cause(rec_damage *damage, const rec_zero_runs *zeros)
{
    bool shifted = damage->failed == REC_FAILED_PAYLOAD && !damage->one_record;
    damage->cause = REC_CAUSE_OVERWRITTEN;
    if (!damage->one_record && is_crlf(damage))
        damage->cause = REC_CAUSE_CRLF;
    else if (!damage->one_record && is_utf8_replaced(damage))
        damage->cause = REC_CAUSE_UTF8;
    else if (shifted)
        damage->cause = name_shift(damage);
    if (damage->cause == REC_CAUSE_OVERWRITTEN && is_zero_fill(damage, zeros))
        damage->cause = REC_CAUSE_ZEROS;
}

static uint64_t claimed_end(const rec_damage *damage)
{
    return damage->offset + rec_frame_bytes(damage->payload_bytes);
}

/* Lengthens the copy of the extent's first bytes to `size`, if they can still be had. */
static rec_status extend_head(rec_extents *extents, rec_damage *damage, uint64_t size,
                              rec_error *err)
{
    rec_buf *head = &extents->head;
    if (size > REC_MAX(REC_LARGE_COPY_BYTES, extents->charge.bytes))
        REC_TRY(rec_charge_record(&extents->charge, (size_t)size, err));
    while (head->size < size && rec_seek_buffer_has(extents->buffer, damage->offset + head->size)) {
        rec_view bytes;
        REC_TRY(rec_seek_buffer_view(extents->buffer, damage->offset + head->size, 1, &bytes, err));
        if (bytes.size == 0)
            break;
        rec_buf_add(head, bytes.data, (size_t)REC_MIN(bytes.size, size - head->size));
    }
    damage->head = head->size > 0 ? rec_buf_view(head) : rec_view_of("", 0);
    return REC_OK;
}

/* Reads on to `to`, or to the end of the stream, which `*reached` then says. */
static rec_status pass_over(rec_seek_buffer *buffer, uint64_t from, uint64_t to,
                            rec_zero_runs *zeros, uint64_t *reached, rec_error *err)
{
    for (*reached = from; *reached < to;) {
        rec_view bytes;
        REC_TRY(rec_seek_buffer_view(buffer, *reached, 1, &bytes, err));
        if (bytes.size == 0)
            break;
        bytes.size = (size_t)REC_MIN(bytes.size, to - *reached);
        rec_zero_runs_feed(zeros, *reached, bytes);
        *reached += bytes.size;
    }
    return REC_OK;
}

static void note_zeros(rec_damage *damage, const rec_zero_runs *zeros)
{
    damage->zeros_at = zeros->longest_at;
    damage->zeros_bytes = zeros->longest;
}

/* Ends the extent with its first record, and notes the zeros in that. */
static rec_status end_with_record(rec_extents *extents, rec_damage *damage, rec_zero_runs *zeros,
                                  rec_error *err)
{
    uint64_t reached;
    damage->one_record = true;
    damage->length = claimed_end(damage) - damage->offset;
    if (damage->payload_bytes <= extents->whole_bytes)
        REC_TRY(extend_head(extents, damage, damage->length, err));
    if (damage->head.size >= damage->length)
        rec_zero_runs_feed(zeros, damage->offset, rec_view_of(damage->head.data, damage->length));
    else if (rec_seek_buffer_has(extents->buffer, damage->offset))
        REC_TRY(
            pass_over(extents->buffer, damage->offset, claimed_end(damage), zeros, &reached, err));
    note_zeros(damage, zeros);
    return REC_OK;
}

static rec_status search_from(rec_extents *extents, rec_damage *damage, uint64_t from,
                              rec_resync_search *search, rec_error *err)
{
    *search = (rec_resync_search){
        .start = damage->offset,
        .from = from,
        .claimed_end = damage->failed == REC_FAILED_HEADER ? 0 : claimed_end(damage),
        .give_up = extents->brief ? from + BRIEF_SEARCH_BYTES : REC_UNKNOWN,
        .wasted = &extents->wasted};
    size_t skipped = (size_t)REC_MIN(from - damage->offset, damage->head.size);
    rec_zero_runs_feed(&search->zeros, damage->offset, rec_view_of(damage->head.data, skipped));
    if (skipped < from - damage->offset)
        search->zeros.current = 0;
    REC_TRY(rec_resync(extents->buffer, search, err));
    damage->length = search->found - damage->offset;
    damage->doubtful_frames = search->doubtful_frames;
    note_zeros(damage, &search->zeros);
    return REC_OK;
}

static rec_status measure_cut(rec_extents *extents, rec_damage *damage, rec_error *err)
{
    rec_seek_buffer *buffer = extents->buffer;
    damage->cause = REC_CAUSE_CUT;
    damage->length = buffer->size - damage->offset;
    if (damage->payload_bytes == REC_UNKNOWN) {
        rec_zero_runs zeros = {0};
        rec_zero_runs_feed(&zeros, damage->offset, damage->head);
        note_zeros(damage, &zeros);
        /* Eight zeros could be the length of an empty record, but no header has more. */
        if (zeros.longest > 8)
            damage->cause = REC_CAUSE_ZEROS;
        return REC_OK;
    }
    damage->shift_bytes = claimed_end(damage) - buffer->size;

    /* What lies in a cut record is its payload, unless there is reason to doubt its length. */
    bool suspect = damage->shift_bytes >= SUSPECT_MISSING_BYTES ||
                   (damage->offset > 0 && damage->offset == extents->last_end);
    uint64_t from = damage->offset + REC_HEADER_BYTES;
    if (!suspect || !rec_seek_buffer_has(buffer, from))
        return REC_OK;
    rec_resync_search search;
    REC_TRY(search_from(extents, damage, from, &search, err));
    if (search.found < buffer->size && search.found != search.give_up)
        damage->cause = REC_CAUSE_FALSE_LENGTH;
    else
        damage->length = buffer->size - damage->offset;
    return REC_OK;
}

/* Values that writers are known to store: none, the CRC of nothing, and SageMaker Debugger's. */
static bool is_known_constant(uint32_t stored)
{
    return stored == 0 || stored == UINT32_MAX || stored == 0xa282ead8U || stored == 0x062dc0b3U;
}

/* Whether a first record's wrong CRC is what its writer gives every record. */
static rec_status detect_constant(rec_extents *extents, const rec_damage *damage, rec_error *err)
{
    rec_seek_buffer *buffer = extents->buffer;
    uint64_t next = claimed_end(damage);
    rec_view bytes;
    REC_TRY(rec_seek_buffer_view(buffer, next, REC_HEADER_BYTES, &bytes, err));
    if (bytes.size == 0) {
        /* Zeros before a zero CRC are rather fill. */
        extents->has_constant =
            is_known_constant(damage->stored_crc) && damage->zeros_at + damage->zeros_bytes < next;
    } else if (bytes.size >= REC_HEADER_BYTES && rec_header_is_valid(bytes.data)) {
        uint64_t length = REC_MIN(rec_load64(bytes.data), REC_MAX_PAYLOAD_BYTES);
        uint64_t footer = next + REC_HEADER_BYTES + length;
        buffer->keep_from = next;
        if (!rec_seek_buffer_reaches(buffer, footer + REC_FOOTER_BYTES))
            return REC_OK;
        uint32_t crc = 0;
        REC_TRY(rec_seek_buffer_crc(buffer, next + REC_HEADER_BYTES, footer, &crc, err));
        REC_TRY(rec_seek_buffer_view(buffer, footer, REC_FOOTER_BYTES, &bytes, err));
        /* Equal records share a CRC anyway. */
        bool telling =
            rec_crc_mask(crc) != damage->computed_crc || is_known_constant(damage->stored_crc);
        extents->has_constant = bytes.size >= REC_FOOTER_BYTES && telling &&
                                rec_load32(bytes.data) == damage->stored_crc &&
                                rec_crc_mask(crc) != damage->stored_crc;
    }
    extents->constant = damage->stored_crc;
    return REC_OK;
}

static rec_status measure_one_bad_payload(rec_extents *extents, rec_damage *damage, bool flipped,
                                          rec_error *err)
{
    rec_zero_runs zeros = {0};
    REC_TRY(end_with_record(extents, damage, &zeros, err));
    if (!flipped && !extents->has_constant && damage->record == 0)
        REC_TRY(detect_constant(extents, damage, err));
    if (rec_extents_is_constant(extents, damage->stored_crc)) {
        damage->cause = REC_CAUSE_CONSTANT_CRC;
    } else if (flipped) {
        damage->cause = REC_CAUSE_BIT_FLIP;
        damage->flip.byte += REC_HEADER_BYTES;
        damage->coincidence = rec_flip_coincidence(damage->payload_bytes);
    } else {
        name_cause(damage, &zeros);
    }
    return REC_OK;
}

static rec_status measure_bad_payload(rec_extents *extents, rec_damage *damage, rec_error *err)
{
    rec_seek_buffer *buffer = extents->buffer;
    uint64_t end = claimed_end(damage);
    bool constant = rec_extents_is_constant(extents, damage->stored_crc);
    bool length_holds = constant;
    if (!length_holds)
        REC_TRY(rec_is_boundary(buffer, end, &length_holds, err));
    /* A short record's length is also borne out if one bit mends it. */
    bool flipped = !constant &&
                   (length_holds || rec_flip_coincidence(damage->payload_bytes) < 1e-3) &&
                   rec_locate_checked_flip(rec_crc_unmask(damage->computed_crc), damage->stored_crc,
                                           damage->payload_bytes, &damage->flip);
    if (length_holds || flipped)
        return measure_one_bad_payload(extents, damage, flipped, err);

    /* Bytes may have been dropped, so the next record can start before this one should end. */
    uint64_t from = damage->offset + REC_HEADER_BYTES;
    if (!rec_seek_buffer_has(buffer, from) || !rec_resync_afford(&extents->wasted, end, end - from))
        from = end;
    rec_resync_search search;
    REC_TRY(search_from(extents, damage, from, &search, err));
    if (damage->length <= 2 * extents->whole_bytes)
        REC_TRY(extend_head(extents, damage, damage->length, err));
    damage->head.size = (size_t)REC_MIN(damage->head.size, damage->length);
    damage->one_record = search.found == end;
    name_cause(damage, &search.zeros);
    return REC_OK;
}

/* Whether the length in a bad header, with one bit restored if that mends it, can be trusted. */
static rec_status try_header_length(rec_extents *extents, rec_damage *damage, bool *flipped,
                                    bool *holds, rec_error *err)
{
    rec_seek_buffer *buffer = extents->buffer;
    uint64_t length = rec_load64(damage->head.data);
    *flipped = rec_locate_header_flip(damage->head.data, &damage->flip, &length);
    *holds = false;
    uint64_t end = damage->offset + length + REC_FRAMING_BYTES;
    if (length >= REC_MAX_PAYLOAD_BYTES || (buffer->file && end > buffer->size))
        return REC_OK;
    /* Only a mended header is worth following in a stream to where there is no way back. */
    if (!*flipped && !rec_seek_buffer_reaches(buffer, end + REC_HEADER_BYTES))
        return REC_OK;
    if (!rec_resync_afford(&extents->wasted, end, length))
        return REC_OK;
    if (*flipped && length <= extents->whole_bytes)
        REC_TRY(extend_head(extents, damage, length + REC_FRAMING_BYTES, err));
    REC_TRY(rec_check_payload(buffer, damage->offset, end, &damage->payload_intact, err));
    *holds = damage->payload_intact;
    if (!*holds)
        REC_TRY(rec_is_boundary(buffer, end, holds, err));
    /* Zeros read as a length of 0, whether or not a record was there. */
    *holds = *holds && (damage->payload_intact || length > 0);
    if (*holds || *flipped)
        damage->payload_bytes = length;
    return REC_OK;
}

static rec_status search_past_bad_header(rec_extents *extents, rec_damage *damage, rec_error *err)
{
    rec_seek_buffer *buffer = extents->buffer;
    uint64_t from = damage->offset + 1;
    if (!rec_seek_buffer_has(buffer, from))
        from = REC_MIN(claimed_end(damage), buffer->size);
    rec_resync_search search;
    REC_TRY(search_from(extents, damage, from, &search, err));
    if (search.proven) {
        damage->cause = REC_CAUSE_HEADER_ONLY;
        damage->one_record = damage->payload_intact = true;
        damage->payload_bytes = damage->length - REC_FRAMING_BYTES;
        damage->doubtful_frames = 0;
        return damage->payload_bytes <= extents->whole_bytes
                   ? extend_head(extents, damage, damage->length, err)
                   : REC_OK;
    }
    damage->head.size = (size_t)REC_MIN(damage->head.size, damage->length);
    name_cause(damage, &search.zeros);
    return REC_OK;
}

static rec_status measure_bad_header(rec_extents *extents, rec_damage *damage, rec_error *err)
{
    bool flipped;
    bool holds;
    REC_TRY(try_header_length(extents, damage, &flipped, &holds, err));
    if (!holds)
        return search_past_bad_header(extents, damage, err);
    rec_zero_runs zeros = {0};
    REC_TRY(end_with_record(extents, damage, &zeros, err));
    if (!damage->payload_intact) {
        name_cause(damage, &zeros);
    } else if (flipped) {
        damage->cause = REC_CAUSE_BIT_FLIP;
        damage->coincidence = rec_flip_coincidence(8);
    } else {
        damage->cause = REC_CAUSE_HEADER_ONLY;
    }
    return REC_OK;
}

/* A file that does not start with a header may be something else altogether. */
static rec_status measure_bad_start(rec_extents *extents, rec_damage *damage, rec_error *err)
{
    rec_seek_buffer *buffer = extents->buffer;
    rec_flip flip;
    uint64_t length;
    bool is_cut = damage->failed == REC_FAILED_END;
    const rec_foreign *type = rec_foreign_identify(damage->head, damage->head.size < SAMPLE_BYTES);
    if (!is_cut && rec_locate_header_flip(damage->head.data, &flip, &length))
        type = NULL;
    if (type && type->is_container) {
        rec_zero_runs zeros = {0};
        damage->length = buffer->file ? buffer->size : damage->head.size;
        if (!buffer->file && !extents->brief)
            REC_TRY(pass_over(buffer, damage->length, REC_UNKNOWN, &zeros, &damage->length, err));
    } else {
        REC_TRY(is_cut ? measure_cut(extents, damage, err)
                       : measure_bad_header(extents, damage, err));
        /* With records after it, this is a TFRecord file whose start was damaged. */
        bool has_records = damage->length < REC_MIN(buffer->size, BRIEF_SEARCH_BYTES) ||
                           (damage->length < buffer->size && !extents->brief);
        if (damage->one_record || has_records || (!type && damage->cause != REC_CAUSE_OVERWRITTEN))
            return REC_OK;
    }
    damage->cause = REC_CAUSE_FOREIGN;
    damage->foreign = type;
    return REC_OK;
}

rec_status rec_extent_measure(rec_extents *extents, rec_damage *damage, rec_error *err)
{
    rec_view seen = damage->head;
    rec_seek_buffer *buffer = extents->buffer;
    buffer->keep_from = damage->offset;
    extents->head.size = 0;
    if (seen.size > REC_LARGE_COPY_BYTES)
        REC_TRY(rec_charge_record(&extents->charge, seen.size, err));
    rec_buf_add(&extents->head, seen.data, seen.size);
    bool has_header = damage->payload_bytes != REC_UNKNOWN;
    /* The sample is for naming a lost framing; a header that holds says how much to keep. */
    size_t least = damage->failed == REC_FAILED_END ? CUT_HEAD_BYTES : 0;
    REC_TRY(extend_head(extents, damage, has_header && seen.size > 0 ? least : SAMPLE_BYTES, err));

    if (damage->offset == 0 && !has_header)
        REC_TRY(measure_bad_start(extents, damage, err));
    else if (damage->failed == REC_FAILED_END)
        REC_TRY(measure_cut(extents, damage, err));
    else if (damage->failed == REC_FAILED_PAYLOAD)
        REC_TRY(measure_bad_payload(extents, damage, err));
    else
        REC_TRY(measure_bad_header(extents, damage, err));

    rec_view next;
    uint64_t end = damage->offset + damage->length;
    damage->head.size = (size_t)REC_MIN(damage->head.size, damage->length);
    extents->last_end = end;
    buffer->keep_from = REC_UNKNOWN;
    REC_TRY(rec_seek_buffer_view(buffer, end, 1, &next, err));
    damage->reaches_end = next.size == 0;
    return REC_OK;
}
