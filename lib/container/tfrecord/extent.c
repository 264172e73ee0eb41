/*
 * Damage has a start, where a check failed. This file finds its end, and then its cause.
 *
 * Say that record 7 starts at byte 700, its header is valid and gives a payload of 84 bytes, and
 * the payload fails its CRC. If a header follows at byte 800, the length holds and the extent is
 * that one record; the CRC's syndrome may then show that a single bit flipped. If none follows, a
 * search slides on from byte 712. Should the records go on at byte 797, three bytes were dropped.
 *
 * For that search a valid header is not enough, since a payload can contain frames. A place counts
 * if the CRC before it proves the damaged record's length, or if it starts an intact record and a
 * chain of headers that could not lie inside a payload: one that reaches the end of the stream,
 * goes on for HORIZON_BYTES, or stops at what is plainly other damage. Work on places that fail is
 * limited to a multiple of the offset reached; what that cannot settle stays damaged.
 */
#include "container/tfrecord/extent.h"

#include "base/text.h"
#include "container/tfrecord/sniff.h"

#include <stdlib.h>

#define SECTOR_BYTES 512
#define SAMPLE_BYTES (16 * REC_KIB)
/* Enough to show the mark with which a writer that failed ends its stream. */
#define CUT_HEAD_BYTES 64
#define SUSPECT_MISSING_BYTES (16 * REC_MIB)
#define BRIEF_SEARCH_BYTES (16 * REC_MIB)
#define FREE_BYTES (64 * REC_MIB)
#define BYTES_PER_OFFSET 4
/* What a jump costs, as the bytes that could be checked meanwhile. */
#define JUMP_BYTES (256 * REC_KIB)
#define LONG_RUN_FRAMES 32
#define STEP_BYTES (256 * REC_KIB)
#define HORIZON_BYTES (3 * REC_MIB)
#define LONG_ZERO_RUN 64
/* An insertion is found in a copy of the extent: up to twice this, or twice its record. */
#define INSERTION_BYTES (4 * REC_MIB)

/* Follows the runs of zeros in bytes that are fed in order. Starts zeroed. */
typedef struct {
    uint64_t current;
    uint64_t longest, longest_at;
    uint64_t long_runs;
} zero_runs;

typedef struct {
    uint64_t start;       /* of the damaged record */
    uint64_t from;        /* the first place to try */
    uint64_t claimed_end; /* by that record's header if it is valid, or else 0 */
    uint64_t give_up;     /* the last place to try; REC_UNKNOWN for the end of the stream */
    uint64_t *wasted;     /* bytes examined in vain so far in this stream */

    uint64_t found; /* where the records go on, or where the search ended */
    bool proven;    /* the bytes from start to found are one record with an intact payload */
    uint64_t doubtful_frames;
    zero_runs zeros; /* from `from` to `found` */
} resync_search;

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

static void follow_zeros(zero_runs *runs, uint64_t offset, rec_view bytes)
{
    for (size_t at = 0; at < bytes.size;) {
        if (bytes.data[at] != 0) {
            const uint8_t *zero = memchr(bytes.data + at, 0, bytes.size - at);
            runs->current = 0;
            if (!zero)
                return;
            at = (size_t)(zero - bytes.data);
        }
        size_t start = at;
        while (bytes.size - at >= 8 && rec_load64(bytes.data + at) == 0)
            at += 8;
        while (at < bytes.size && bytes.data[at] == 0)
            at++;
        bool was_long = runs->current >= LONG_ZERO_RUN;
        runs->current += at - start;
        runs->long_runs += !was_long && runs->current >= LONG_ZERO_RUN;
        if (runs->current > runs->longest) {
            runs->longest = runs->current;
            runs->longest_at = offset + at - runs->current;
        }
    }
}

static bool can_afford(uint64_t wasted, uint64_t offset, uint64_t bytes)
{
    return wasted + bytes <= FREE_BYTES + BYTES_PER_OFFSET * offset;
}

/* Charges for examining `bytes` in vain at `offset`; false if that would be too much. */
static bool spend(uint64_t *wasted, uint64_t offset, uint64_t bytes)
{
    if (!can_afford(*wasted, offset, bytes))
        return false;
    *wasted += bytes;
    return true;
}

/* Shows the bytes from `offset` to the next header, or a part of them; none at a header. */
static rec_status view_to_header(rec_seek_buffer *buffer, uint64_t offset, uint64_t limit,
                                 rec_view *passed, rec_error *err)
{
    REC_TRY(rec_seek_buffer_view(buffer, offset, REC_HEADER_BYTES, passed, err));
    size_t most = (size_t)REC_MIN(limit - offset, STEP_BYTES);
    if (passed->size < REC_HEADER_BYTES)
        passed->size = REC_MIN(passed->size, most);
    else
        passed->size = rec_frames_find_header(passed->data, REC_MIN(passed->size - 11, most));
    return REC_OK;
}

rec_status rec_find_header(rec_seek_buffer *buffer, uint64_t *offset, uint64_t limit,
                           rec_error *err)
{
    rec_view passed;
    do {
        REC_TRY(view_to_header(buffer, *offset, limit, &passed, err));
        *offset += passed.size;
    } while (passed.size > 0);
    return REC_OK;
}

/* Whether the stream ends at `offset`, or has a header there that is at most one bit wrong. */
static rec_status is_boundary(rec_seek_buffer *buffer, uint64_t offset, bool *is, rec_error *err)
{
    rec_view bytes;
    REC_TRY(rec_seek_buffer_view(buffer, offset, REC_HEADER_BYTES, &bytes, err));
    *is = bytes.size < REC_HEADER_BYTES ? offset == buffer->size : rec_is_nearly_header(bytes);
    return REC_OK;
}

/* Whether the bytes from `start` to `end` have an intact payload, whatever their header. */
static rec_status check_payload(rec_seek_buffer *buffer, uint64_t start, uint64_t end, bool *intact,
                                rec_error *err)
{
    uint32_t crc = 0;
    rec_view footer;
    REC_TRY(
        rec_seek_buffer_crc(buffer, start + REC_HEADER_BYTES, end - REC_FOOTER_BYTES, &crc, err));
    REC_TRY(rec_seek_buffer_view(buffer, end - REC_FOOTER_BYTES, REC_FOOTER_BYTES, &footer, err));
    *intact = footer.size >= REC_FOOTER_BYTES && rec_load32(footer.data) == rec_crc_mask(crc);
    return REC_OK;
}

/* A row of valid headers, each where the one before it points. */
typedef struct {
    uint64_t start, last, end; /* the first header, the last, and where that points */
    uint64_t frames;
    uint64_t furthest; /* byte examined */
} header_run;

/* Whether the bytes between a run and the next valid header are damage of their own. */
static rec_status judge_gap(rec_seek_buffer *buffer, header_run *run, uint64_t claimed,
                            bool *damage, rec_error *err)
{
    uint64_t next = run->end + 1;
    uint64_t limit =
        REC_MAX(next, REC_MIN(next + STEP_BYTES, buffer->keep_from + REC_SEEK_BUFFER_REACH));
    rec_view header;
    REC_TRY(rec_find_header(buffer, &next, limit, err));
    REC_TRY(rec_seek_buffer_view(buffer, next, REC_HEADER_BYTES, &header, err));
    run->furthest = next;
    uint64_t gap = next - run->end;

    /* One payload is unlikely to hold so much if the next record is as small as its parts. */
    bool has_successor = next < limit && header.size >= REC_HEADER_BYTES;
    uint64_t successor = has_successor ? rec_load64(header.data) : 0;
    *damage = run->frames >= LONG_RUN_FRAMES && gap >= REC_HEADER_BYTES &&
              successor <= (run->end - run->start) / 8;
    if (*damage || gap < REC_FRAMING_BYTES)
        return REC_OK;
    /* Is the gap one record, by its length or by its payload's CRC? */
    *damage = claimed == gap - REC_FRAMING_BYTES;
    return *damage ? REC_OK : check_payload(buffer, run->end, next, damage, err);
}

/* Whether a run stops at damage of its own, as opposed to the rest of a payload that holds it. */
static rec_status stops_at_damage(rec_seek_buffer *buffer, header_run *run, bool *damage,
                                  rec_error *err)
{
    static const uint8_t zeros[32];
    rec_view bytes;
    REC_TRY(rec_seek_buffer_view(buffer, run->end, sizeof zeros, &bytes, err));
    bool only_footer_follows =
        bytes.size == REC_FOOTER_BYTES ||
        (bytes.size >= REC_FRAMING_BYTES && rec_header_is_valid(bytes.data + REC_FOOTER_BYTES));
    *damage =
        !only_footer_follows && (bytes.size < REC_HEADER_BYTES ||
                                 memcmp(bytes.data, zeros, REC_MIN(bytes.size, sizeof zeros)) == 0);
    if (only_footer_follows || *damage)
        return REC_OK;
    uint64_t claimed = rec_load64(bytes.data);

    bool intact;
    REC_TRY(check_payload(buffer, run->last, run->end, &intact, err));
    REC_TRY(is_boundary(buffer, run->end, damage, err));
    *damage = *damage || !intact;
    if (*damage)
        return REC_OK;

    return judge_gap(buffer, run, claimed, damage, err);
}

/* Follows the headers after the intact record that `run` starts with. */
static rec_status follow_run(rec_seek_buffer *buffer, uint64_t claimed_end, header_run *run,
                             bool *real, rec_error *err)
{
    uint64_t horizon = run->last + HORIZON_BYTES;
    if (buffer->file)
        horizon = REC_MAX(horizon, claimed_end);
    *real = true;
    while (run->end < horizon || claimed_end > buffer->size) {
        rec_view header;
        REC_TRY(rec_seek_buffer_view(buffer, run->end, REC_HEADER_BYTES, &header, err));
        if (header.size == 0) {
            /* A file that is cut inside a payload is cut inside the frames there too. */
            *real = claimed_end <= buffer->size || run->end == buffer->size;
            return REC_OK;
        }
        if (header.size < REC_HEADER_BYTES || !rec_header_is_valid(header.data)) {
            /* If it never left the damaged record, it may have stopped at that same damage. */
            *real = false;
            return run->end < claimed_end ? REC_OK : stops_at_damage(buffer, run, real, err);
        }
        run->last = run->end;
        run->end += REC_MIN(rec_load64(header.data), REC_MAX_PAYLOAD_BYTES) + REC_FRAMING_BYTES;
        run->frames++;
    }
    return REC_OK;
}

/* The search as it slides. The CRC trails by a footer's length, to be compared with those bytes. */
typedef struct {
    rec_seek_buffer *buffer;
    resync_search *search;
    uint64_t at;
    uint64_t doubtful_until;
    uint64_t crc_at; /* the CRC covers the damaged record's payload up to here; or REC_UNKNOWN */
    uint32_t crc;
} slider;

static rec_status catch_up(slider *slide, rec_error *err)
{
    if (slide->crc_at == REC_UNKNOWN || slide->at < slide->crc_at + REC_FOOTER_BYTES)
        return REC_OK;
    uint64_t from = slide->crc_at;
    slide->crc_at = slide->at - REC_FOOTER_BYTES;
    return rec_seek_buffer_crc(slide->buffer, from, slide->crc_at, &slide->crc, err);
}

static rec_status try_proof(slider *slide, rec_error *err)
{
    rec_view footer;
    if (slide->crc_at == REC_UNKNOWN || slide->crc_at + REC_FOOTER_BYTES != slide->at)
        return REC_OK;
    /* A header is 8 bytes and their CRC too: that of an intact inner frame proves nothing. */
    if (slide->at - slide->search->start == 2 * (uint64_t)REC_HEADER_BYTES &&
        slide->at < slide->doubtful_until)
        return REC_OK;
    REC_TRY(rec_seek_buffer_view(slide->buffer, slide->crc_at, REC_FOOTER_BYTES, &footer, err));
    slide->search->proven =
        footer.size >= REC_FOOTER_BYTES && rec_load32(footer.data) == rec_crc_mask(slide->crc);
    return REC_OK;
}

/* Whether the records go on at the valid header under the slider. */
static rec_status try_header(slider *slide, uint64_t length, bool *real, rec_error *err)
{
    rec_seek_buffer *buffer = slide->buffer;
    resync_search *search = slide->search;
    header_run run = {.start = slide->at,
                      .last = slide->at,
                      .end = slide->at + length + REC_FRAMING_BYTES,
                      .frames = 1};
    uint64_t cost = length + (length > STEP_BYTES ? JUMP_BYTES : 0);
    *real = false;
    if (slide->at < slide->doubtful_until || (buffer->file && run.end > buffer->size))
        return REC_OK;
    if (!rec_seek_buffer_reaches(buffer, run.end + REC_FRAMING_BYTES)) {
        /* A stream has no way back from there, so the framer's own check must settle it. */
        *real = length < 2 * REC_GIB;
        return REC_OK;
    }
    /* The first record to follow may be far larger than the damage before it. */
    if (!can_afford(*search->wasted, slide->at, REC_MIN(cost, FREE_BYTES)))
        return REC_OK;
    REC_TRY(check_payload(buffer, slide->at, run.end, real, err));
    if (!*real) {
        *search->wasted += cost;
        return REC_OK;
    }
    REC_TRY(follow_run(buffer, search->claimed_end, &run, real, err));
    if (!*real) {
        slide->doubtful_until = run.end;
        search->doubtful_frames += run.frames;
        *search->wasted += REC_MAX(run.furthest, run.end) - slide->at;
    }
    return REC_OK;
}

static rec_status slide_to_header(slider *slide, rec_error *err)
{
    rec_view passed;
    do {
        REC_TRY(catch_up(slide, err));
        slide->buffer->keep_from = REC_MIN(slide->at, slide->crc_at);
        REC_TRY(view_to_header(slide->buffer, slide->at, slide->search->give_up, &passed, err));
        follow_zeros(&slide->search->zeros, slide->at, passed);
        slide->at += passed.size;
    } while (passed.size > 0);
    return REC_OK;
}

static rec_status resync(rec_seek_buffer *buffer, resync_search *search, rec_error *err)
{
    slider slide = {.buffer = buffer, .search = search, .at = search->from, .crc_at = REC_UNKNOWN};
    if (search->from <= search->start + REC_HEADER_BYTES)
        slide.crc_at = search->start + REC_HEADER_BYTES;
    for (;; slide.at++) {
        rec_view header;
        bool real;
        REC_TRY(slide_to_header(&slide, err));
        search->found = slide.at;
        REC_TRY(try_proof(&slide, err));
        REC_TRY(rec_seek_buffer_view(buffer, slide.at, REC_HEADER_BYTES, &header, err));
        if (search->proven || header.size < REC_HEADER_BYTES || slide.at >= search->give_up)
            return REC_OK;
        uint8_t first = header.data[0];
        REC_TRY(try_header(&slide, rec_load64(header.data), &real, err));
        if (real)
            return REC_OK;
        follow_zeros(&search->zeros, slide.at, rec_view_of(&first, 1));
    }
}

/* Payloads hold zeros of their own, so a run must be alone, aligned, or over the framing. */
static bool is_zero_fill(const rec_damage *damage, const zero_runs *zeros)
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
static void name_cause(rec_damage *damage, const zero_runs *zeros)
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
static rec_status pass_over(rec_seek_buffer *buffer, uint64_t from, uint64_t to, zero_runs *zeros,
                            uint64_t *reached, rec_error *err)
{
    for (*reached = from; *reached < to;) {
        rec_view bytes;
        REC_TRY(rec_seek_buffer_view(buffer, *reached, 1, &bytes, err));
        if (bytes.size == 0)
            break;
        bytes.size = (size_t)REC_MIN(bytes.size, to - *reached);
        follow_zeros(zeros, *reached, bytes);
        *reached += bytes.size;
    }
    return REC_OK;
}

static void note_zeros(rec_damage *damage, const zero_runs *zeros)
{
    damage->zeros_at = zeros->longest_at;
    damage->zeros_bytes = zeros->longest;
}

/* Ends the extent with its first record, and notes the zeros in that. */
static rec_status end_with_record(rec_extents *extents, rec_damage *damage, zero_runs *zeros,
                                  rec_error *err)
{
    uint64_t reached;
    damage->one_record = true;
    damage->length = claimed_end(damage) - damage->offset;
    if (damage->payload_bytes <= extents->whole_bytes)
        REC_TRY(extend_head(extents, damage, damage->length, err));
    if (damage->head.size >= damage->length)
        follow_zeros(zeros, damage->offset, rec_view_of(damage->head.data, damage->length));
    else if (rec_seek_buffer_has(extents->buffer, damage->offset))
        REC_TRY(
            pass_over(extents->buffer, damage->offset, claimed_end(damage), zeros, &reached, err));
    note_zeros(damage, zeros);
    return REC_OK;
}

static rec_status search_from(rec_extents *extents, rec_damage *damage, uint64_t from,
                              resync_search *search, rec_error *err)
{
    *search = (resync_search){.start = damage->offset,
                              .from = from,
                              .claimed_end =
                                  damage->failed == REC_FAILED_HEADER ? 0 : claimed_end(damage),
                              .give_up = extents->brief ? from + BRIEF_SEARCH_BYTES : REC_UNKNOWN,
                              .wasted = &extents->wasted};
    size_t skipped = (size_t)REC_MIN(from - damage->offset, damage->head.size);
    follow_zeros(&search->zeros, damage->offset, rec_view_of(damage->head.data, skipped));
    if (skipped < from - damage->offset)
        search->zeros.current = 0;
    REC_TRY(resync(extents->buffer, search, err));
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
        zero_runs zeros = {0};
        follow_zeros(&zeros, damage->offset, damage->head);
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
    resync_search search;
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
    zero_runs zeros = {0};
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
        REC_TRY(is_boundary(buffer, end, &length_holds, err));
    /* A short record's length is also borne out if one bit mends it. */
    bool flipped = !constant &&
                   (length_holds || rec_flip_coincidence(damage->payload_bytes) < 1e-3) &&
                   rec_locate_checked_flip(rec_crc_unmask(damage->computed_crc), damage->stored_crc,
                                           damage->payload_bytes, &damage->flip);
    if (length_holds || flipped)
        return measure_one_bad_payload(extents, damage, flipped, err);

    /* Bytes may have been dropped, so the next record can start before this one should end. */
    uint64_t from = damage->offset + REC_HEADER_BYTES;
    if (!rec_seek_buffer_has(buffer, from) || !spend(&extents->wasted, end, end - from))
        from = end;
    resync_search search;
    REC_TRY(search_from(extents, damage, from, &search, err));
    uint64_t most = REC_MIN(extents->whole_bytes, REC_MAX(damage->payload_bytes, INSERTION_BYTES));
    if (damage->length <= 2 * most)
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
    if (!spend(&extents->wasted, end, length))
        return REC_OK;
    if (*flipped && length <= extents->whole_bytes)
        REC_TRY(extend_head(extents, damage, length + REC_FRAMING_BYTES, err));
    REC_TRY(check_payload(buffer, damage->offset, end, &damage->payload_intact, err));
    *holds = damage->payload_intact;
    if (!*holds)
        REC_TRY(is_boundary(buffer, end, holds, err));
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
    resync_search search;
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
    zero_runs zeros = {0};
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
    bool is_cut = damage->failed == REC_FAILED_END;
    const rec_foreign *type = rec_foreign_identify(damage->head, damage->head.size < SAMPLE_BYTES);
    if (!is_cut && rec_is_nearly_header(damage->head))
        type = NULL;
    if (type && type->is_container) {
        zero_runs zeros = {0};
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
