#include "tools/repair/evidence.h"

#include "base/alloc.h"
#include "tools/repair/ranges.h"

/* So many equal bytes in a row are no chance: anywhere in a payload, and at its very end. */
#define TELLING_RUN_BYTES 12
#define TELLING_TAIL_BYTES 3
/* What is compared at the end of a shifted gap: the footer and the bytes before it. */
#define END_BYTES 12
#define STEP_BYTES (4 * REC_KIB)

/* A place in the uncompressed stream of one copy. */
typedef struct {
    rec_ranges *ranges;
    rec_source *source;
    uint64_t offset, end;
} cursor;

/* What the source's bytes of one payload have shown so far. */
typedef struct {
    bool differs;
    bool differs_beyond_zeros;
    uint8_t fill;  /* the source's last differing byte, which proves nothing where it agrees */
    size_t filled; /* how often in a row the source has had that byte */
    size_t run;    /* bytes that have agreed since, but for the fill and for repeats */
    uint8_t previous;
    bool recovers, recovers_beyond_zeros; /* a telling run followed such a difference */
} remains;

/* Copies fewer bytes only at the cursor's end, or at a sector that cannot be read. */
static rec_status take(cursor *self, uint8_t *into, size_t size, size_t *got, rec_error *err)
{
    rec_error failure = {0};
    size = (size_t)REC_MIN(size, self->end - REC_MIN(self->end, self->offset));
    *got = 0;
    rec_status status = size ? rec_source_read(self->source, into, size, got, &failure) : REC_OK;
    self->offset += *got;
    if (*got < size)
        self->end = self->offset;
    return status == REC_UNREADABLE ? REC_OK : rec_error_copy(err, &failure);
}

/* A compressed copy is read only once, so what lies behind the cursor gives no bytes. */
static rec_status aim(cursor *self, uint64_t offset, uint64_t length, rec_error *err)
{
    uint8_t skipped[STEP_BYTES];
    size_t got;
    if (self->ranges->is_plain || !self->source) {
        rec_source_free(self->source);
        self->source = NULL;
        self->offset = self->ranges->is_plain ? offset : 0;
        self->ranges->needed_until = offset + length;
        REC_TRY(
            self->ranges->file.open(&self->ranges->file, self->offset, false, &self->source, err));
    }
    for (self->end = offset; self->offset < self->end;)
        REC_TRY(take(self, skipped, sizeof skipped, &got, err));
    self->end = self->offset == offset ? offset + length : self->offset;
    return REC_OK;
}

static void observe(remains *self, uint8_t left, uint8_t borrowed)
{
    /* Foreign bytes often have a run of zeros just where a sparse payload has one. */
    bool tells = left != self->fill && left != self->previous;
    self->previous = left;
    self->filled = left == self->fill ? self->filled + 1 : 0;
    if (left != borrowed) {
        self->differs = true;
        self->differs_beyond_zeros |= left != 0;
        self->filled = REC_MAX(self->filled, 1);
        self->fill = left;
        self->run = 0;
    } else if (self->differs && tells && ++self->run >= TELLING_RUN_BYTES) {
        self->recovers = true;
        self->recovers_beyond_zeros |= self->differs_beyond_zeros;
    }
}

static bool is_one_byte_repeated(const uint8_t *bytes, size_t size)
{
    return memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Two right bytes of four show a damaged CRC of this very payload. */
static bool footers_agree(const uint8_t *left, const uint8_t *borrowed)
{
    size_t equal = 0;
    for (size_t i = 0; i < REC_FOOTER_BYTES; i++)
        equal += left[i] == borrowed[i];
    return equal >= 2;
}

/* `left` is NULL if the source ends before the footer does. */
static bool contradicts(const remains *payload, const uint8_t *left, const uint8_t *borrowed)
{
    if (!payload->differs || (left && footers_agree(left, borrowed)))
        return false;
    bool ends_well = payload->run >= TELLING_TAIL_BYTES;
    /* The CRC is lost, and bytes that were not zeroed are all that can speak. */
    if (!left || is_one_byte_repeated(left, REC_FOOTER_BYTES))
        return payload->recovers_beyond_zeros || (ends_well && payload->differs_beyond_zeros);
    bool fill_stops_short = payload->filled >= REC_FOOTER_BYTES && left[0] != payload->fill;
    return payload->recovers || ends_well || fill_stops_short;
}

/* Leaves the payloads to be read. `*payload_bytes` is REC_UNKNOWN if either copy has ended. */
static rec_status check_header(cursor *source, cursor *other, uint64_t *payload_bytes, bool *wrong,
                               rec_error *err)
{
    uint8_t left[REC_HEADER_BYTES], borrowed[REC_HEADER_BYTES];
    size_t got_left, got;
    REC_TRY(take(source, left, sizeof left, &got_left, err));
    REC_TRY(take(other, borrowed, got_left, &got, err));
    *payload_bytes = got == sizeof borrowed ? rec_load64(borrowed) : REC_UNKNOWN;
    *wrong =
        got == sizeof borrowed && rec_header_is_valid(left) && rec_load64(left) != *payload_bytes;
    return REC_OK;
}

static rec_status check_payload(cursor *source, cursor *other, uint64_t size, remains *payload,
                                bool *wrong, rec_error *err)
{
    uint8_t left[STEP_BYTES], borrowed[STEP_BYTES];
    *payload = (remains){0};
    size_t got = 1;
    uint32_t crc = 0;
    for (; size > 0 && got > 0; size -= got) {
        REC_TRY(take(source, left, (size_t)REC_MIN(size, sizeof left), &got, err));
        REC_TRY(take(other, borrowed, got, &got, err));
        crc = rec_crc32c(crc, left, got);
        for (size_t i = 0; i < got; i++)
            observe(payload, left[i], borrowed[i]);
    }
    REC_TRY(take(source, left, REC_FOOTER_BYTES, &got, err));
    REC_TRY(take(other, borrowed, got, &got, err));
    bool has_footer = got == REC_FOOTER_BYTES;
    bool is_intact = has_footer && rec_crc_mask(crc) == rec_load32(left);
    *wrong =
        is_intact ? payload->differs : contradicts(payload, has_footer ? left : NULL, borrowed);
    return REC_OK;
}

static rec_status check_end(cursor *source, cursor *other, const rec_overlay *overlay, bool *wrong,
                            rec_error *err)
{
    const size_t tail = END_BYTES - REC_FOOTER_BYTES;
    uint8_t left[END_BYTES], borrowed[END_BYTES];
    size_t got;
    if (overlay->source_length < END_BYTES)
        return REC_OK;
    REC_TRY(
        aim(source, overlay->source_offset + overlay->source_length - END_BYTES, END_BYTES, err));
    REC_TRY(aim(other, overlay->offset + overlay->length - END_BYTES, END_BYTES, err));
    REC_TRY(take(source, left, END_BYTES, &got, err));
    REC_TRY(take(other, borrowed, got, &got, err));
    *wrong = got == END_BYTES && memcmp(left, borrowed, tail) == 0 &&
             !is_one_byte_repeated(left, tail) &&
             !is_one_byte_repeated(left + tail, REC_FOOTER_BYTES) &&
             !footers_agree(left + tail, borrowed + tail);
    return REC_OK;
}

static rec_status check_overlay(cursor *source, cursor *other, const rec_overlay *overlay,
                                uint64_t *contradicted, rec_error *err)
{
    uint64_t length = REC_MIN(overlay->length, overlay->source_length), payload_bytes = 0, at = 0;
    remains payload = {0};
    bool wrong = false;
    if (overlay->shifted)
        length = REC_MIN(length, REC_HEADER_BYTES);
    REC_TRY(aim(source, overlay->source_offset, length, err));
    REC_TRY(aim(other, overlay->offset, length, err));
    while (!wrong && source->offset < source->end && payload_bytes != REC_UNKNOWN) {
        at = source->offset;
        REC_TRY(check_header(source, other, &payload_bytes, &wrong, err));
        if (!wrong && payload_bytes != REC_UNKNOWN)
            REC_TRY(check_payload(source, other, payload_bytes, &payload, &wrong, err));
    }
    /* Bytes that were dropped from a file's last record look like a cut, until they are compared.
     */
    bool lost_bytes = payload.differs && overlay->source_length < overlay->length &&
                      overlay->length == payload_bytes + REC_FRAMING_BYTES;
    if (!wrong && (overlay->shifted || lost_bytes))
        REC_TRY(check_end(source, other, overlay, &wrong, err));
    *contradicted = wrong ? REC_MAX(at, overlay->source_offset) : REC_UNKNOWN;
    return REC_OK;
}

static void close_cursor(cursor *self)
{
    rec_source_free(self->source);
    rec_ranges_close(self->ranges);
}

rec_status rec_evidence_check(const rec_context *context, const rec_input *source,
                              const rec_input *other, const rec_overlay *overlays, size_t count,
                              uint64_t *contradicted, rec_error *err)
{
    cursor ours = {0}, theirs = {0};
    rec_error failure = {0};
    *contradicted = REC_UNKNOWN;
    if (count == 0)
        return REC_OK;
    rec_status status = rec_ranges_open(context, source, &ours.ranges, &failure);
    if (status == REC_OK)
        status = rec_ranges_open(context, other, &theirs.ranges, &failure);
    for (size_t i = 0; status == REC_OK && i < count && *contradicted == REC_UNKNOWN; i++)
        status = check_overlay(&ours, &theirs, &overlays[i], contradicted, &failure);
    close_cursor(&ours);
    close_cursor(&theirs);
    return status == REC_UNREADABLE ? REC_OK : rec_error_copy(err, &failure);
}
