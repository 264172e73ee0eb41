#include "container/tfrecord/cause.h"

#include "base/text.h"

#define SECTOR_BYTES 512

const char *rec_cause_name(rec_cause cause)
{
#define NAME(name, text) text,
    static const char *const names[] = {REC_CAUSES(NAME)};
#undef NAME
    return names[cause];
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

void rec_damage_name_cause(rec_damage *damage, const rec_zero_runs *zeros)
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
