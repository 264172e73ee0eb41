#include "container/tfrecord/resync.h"

#define FREE_BYTES (64 * REC_MIB)
#define BYTES_PER_OFFSET 4
/* What a jump costs, as the bytes that could be checked meanwhile. */
#define JUMP_BYTES (256 * REC_KIB)
#define LONG_RUN_FRAMES 32
#define STEP_BYTES (256 * REC_KIB)

void rec_zero_runs_feed(rec_zero_runs *runs, uint64_t offset, rec_view bytes)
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
        bool was_long = runs->current >= REC_LONG_ZERO_RUN;
        runs->current += at - start;
        runs->long_runs += !was_long && runs->current >= REC_LONG_ZERO_RUN;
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

bool rec_resync_afford(uint64_t *wasted, uint64_t offset, uint64_t bytes)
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

rec_status rec_is_boundary(rec_seek_buffer *buffer, uint64_t offset, bool *is, rec_error *err)
{
    rec_view bytes;
    rec_flip flip;
    uint64_t length;
    REC_TRY(rec_seek_buffer_view(buffer, offset, REC_HEADER_BYTES, &bytes, err));
    *is = bytes.size < REC_HEADER_BYTES ? offset == buffer->size
                                        : rec_header_is_valid(bytes.data) ||
                                              rec_locate_header_flip(bytes.data, &flip, &length);
    return REC_OK;
}

rec_status rec_check_payload(rec_seek_buffer *buffer, uint64_t start, uint64_t end, bool *intact,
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
    return *damage ? REC_OK : rec_check_payload(buffer, run->end, next, damage, err);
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
    REC_TRY(rec_check_payload(buffer, run->last, run->end, &intact, err));
    REC_TRY(rec_is_boundary(buffer, run->end, damage, err));
    *damage = *damage || !intact;
    if (*damage)
        return REC_OK;

    return judge_gap(buffer, run, claimed, damage, err);
}

/* Follows the headers after the intact record that `run` starts with. */
static rec_status follow_run(rec_seek_buffer *buffer, uint64_t claimed_end, header_run *run,
                             bool *real, rec_error *err)
{
    uint64_t horizon = run->last + REC_RESYNC_HORIZON;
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
    rec_resync_search *search;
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
    rec_resync_search *search = slide->search;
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
    REC_TRY(rec_check_payload(buffer, slide->at, run.end, real, err));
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
        rec_zero_runs_feed(&slide->search->zeros, slide->at, passed);
        slide->at += passed.size;
    } while (passed.size > 0);
    return REC_OK;
}

rec_status rec_resync(rec_seek_buffer *buffer, rec_resync_search *search, rec_error *err)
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
        rec_zero_runs_feed(&search->zeros, slide.at, rec_view_of(&first, 1));
    }
}
