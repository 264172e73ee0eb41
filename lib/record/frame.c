/* Checks and seals frames, several at a time where the CPU can. */
#include "record/tally.h"

#include "base/alloc.h"

#include <assert.h>

typedef uint32_t crc_fn(uint32_t crc, const void *data, size_t size);

/* The size of the frame that `bytes` starts with, or 0 unless it is whole and intact. */
static inline size_t check_frame(const uint8_t *frame, size_t size, crc_fn *crc, rec_tally *tally)
{
    if (size < REC_FRAMING_BYTES)
        return 0;
    uint64_t length = rec_load64(frame);
    if (length > size - REC_FRAMING_BYTES ||
        rec_crc_mask(crc(0, frame, 8)) != rec_load32(frame + 8))
        return 0;
    uint32_t stored = rec_load32(frame + REC_HEADER_BYTES + length);
    if (rec_crc_mask(crc(0, frame + REC_HEADER_BYTES, (size_t)length)) != stored)
        return 0;
    rec_tally_add(tally, length, stored);
    return (size_t)length + REC_FRAMING_BYTES;
}

static size_t check_singly(rec_view bytes, crc_fn *crc, rec_tally *tally)
{
    size_t at = 0;
    for (size_t size; (size = check_frame(bytes.data + at, bytes.size - at, crc, tally)) > 0;)
        at += size;
    return at;
}

size_t rec_frames_check_portable(rec_view bytes, rec_tally *tally)
{
    return check_singly(bytes, rec_crc32c_portable, tally);
}

/* Inlined into each caller, so that `is_valid` is too. */
__attribute__((always_inline)) static inline size_t find_header(const uint8_t *data, size_t count,
                                                                bool (*is_valid)(const uint8_t *))
{
    for (size_t at = 0; at < count; at++) {
        /* The top three bytes of a length are zero, and no valid header is all zeros. */
        if (data[at + 7] != 0) {
            const uint8_t *zero = memchr(data + at + 7, 0, count - at);
            if (!zero)
                break;
            at = (size_t)(zero - data) - 7;
        }
        while (count - at > 8 && rec_load64(data + at + 8) == 0 && rec_load64(data + at) == 0 &&
               rec_load32(data + at + 16) == 0)
            at += 8;
        if (rec_load64(data + at) < REC_MAX_PAYLOAD_BYTES && is_valid(data + at))
            return at;
    }
    return count;
}

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_CRC_INSTRUCTION __attribute__((target("sse4.2")))
#define HAS_CRC_INSTRUCTION() __builtin_cpu_supports("sse4.2")
#define CRC_WORD(crc, word) _mm_crc32_u64((crc), (word))
#elif defined(__aarch64__)
#include <sys/auxv.h>
#ifdef __clang__
#define WITH_CRC_INSTRUCTION __attribute__((target("crc")))
#define CRC_WORD(crc, word) __builtin_arm_crc32cd((uint32_t)(crc), (word))
#else
#include <arm_acle.h>
#define WITH_CRC_INSTRUCTION __attribute__((target("+crc")))
#define CRC_WORD(crc, word) __crc32cd((uint32_t)(crc), (word))
#endif
#define HAS_CRC_INSTRUCTION() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#endif

#ifdef CRC_WORD

/*
 * The CRC instruction can start every cycle but takes three, so one small record leaves it mostly
 * idle: run four side by side. All four run for as long as the longest, each noting its CRC after
 * every word, because a mispredicted loop end for each record would cost more than those words.
 */
#define LANES 4
#define LANE_BYTES 1024 /* above this, the library's own interleaving is as fast */
#define GROUP_BYTES ((size_t)LANES * (LANE_BYTES + REC_FRAMING_BYTES))
#define EACH_LANE _Pragma("GCC unroll 4") for (int lane = 0; lane < LANES; lane++)

WITH_CRC_INSTRUCTION static inline bool header_is_valid(const uint8_t *header)
{
    return rec_crc_mask(~(uint32_t)CRC_WORD(UINT32_MAX, rec_load64(header))) ==
           rec_load32(header + 8);
}

WITH_CRC_INSTRUCTION static size_t find_header_quickly(const uint8_t *data, size_t count)
{
    return find_header(data, count, header_is_valid);
}

/* The CRC register after the first `length % 8` bytes of a payload, without a branch. */
WITH_CRC_INSTRUCTION static inline uint64_t crc_of_odd_bytes(const uint8_t *payload, size_t length)
{
    /* What that many zero bytes make of the initial value. */
    static const uint32_t initial[8] = {0xffffffff, 0xad82acae, 0x0e9e882d, 0x9f9b5c85,
                                        0xb798b438, 0xba8d89ca, 0xa8d58375, 0x44c19592};
    size_t odd = length % 8;
    uint64_t word = rec_load64(payload + odd - 8) & ~(UINT64_MAX >> 8 * odd);
    return CRC_WORD(0, word) ^ initial[odd];
}

/* The size of the next LANES frames, or 0 unless all are small and intact. Reads GROUP_BYTES. */
WITH_CRC_INSTRUCTION static inline size_t check_group(const uint8_t *start, rec_tally *tally)
{
    uint32_t after[LANE_BYTES / 8 + 1][LANES];
    const uint8_t *words[LANES];
    const uint8_t *frame = start;
    uint64_t crc[LANES];
    size_t length[LANES];
    size_t longest = 0;
    uint32_t wrong = 0;

    EACH_LANE
    {
        length[lane] = rec_load64(frame);
        if (length[lane] > LANE_BYTES)
            return 0;
        wrong |= !header_is_valid(frame);
        crc[lane] = crc_of_odd_bytes(frame + REC_HEADER_BYTES, length[lane]);
        after[0][lane] = (uint32_t)crc[lane];
        words[lane] = frame + REC_HEADER_BYTES + length[lane] % 8;
        longest = REC_MAX(longest, length[lane]);
        frame += length[lane] + REC_FRAMING_BYTES;
    }
    for (size_t word = 0; word < longest / 8; word++) {
        EACH_LANE
        {
            crc[lane] = CRC_WORD(crc[lane], rec_load64(words[lane] + 8 * word));
            after[word + 1][lane] = (uint32_t)crc[lane];
        }
    }
    rec_tally sum = *tally;
    EACH_LANE
    {
        size_t count = length[lane] / 8;
        uint32_t stored = rec_load32(words[lane] + 8 * count);
        wrong |= rec_crc_mask(~after[count][lane]) ^ stored;
        rec_tally_add(&sum, length[lane], stored);
    }
    if (wrong)
        return 0;
    *tally = sum;
    return (size_t)(frame - start);
}

WITH_CRC_INSTRUCTION static size_t check_in_groups(rec_view bytes, rec_tally *tally)
{
    for (size_t at = 0;;) {
        size_t size = bytes.size - at >= GROUP_BYTES ? check_group(bytes.data + at, tally) : 0;
        if (size == 0)
            size = check_frame(bytes.data + at, bytes.size - at, rec_crc32c, tally);
        if (size == 0)
            return at;
        at += size;
    }
}

/* One stream is enough here: the processor overlaps it with the making of the next record. */
WITH_CRC_INSTRUCTION static void seal_quickly(uint8_t *frame, size_t length)
{
    uint8_t *payload = frame + REC_HEADER_BYTES;
    uint64_t crc = crc_of_odd_bytes(payload, length);
    for (size_t at = length % 8; at < length; at += 8)
        crc = CRC_WORD(crc, rec_load64(payload + at));
    rec_store64(frame, length);
    rec_store32(frame + 8, rec_crc_mask(~(uint32_t)CRC_WORD(UINT32_MAX, length)));
    rec_store32(payload + length, rec_crc_mask(~(uint32_t)crc));
}

#endif

static void write_header(uint8_t *frame, uint64_t payload_bytes)
{
    rec_store64(frame, payload_bytes);
    rec_store32(frame + 8, rec_crc_mask(rec_crc32c(0, frame, 8)));
}

void rec_frame_seal(rec_buf *frames, size_t payload_bytes)
{
    uint8_t *frame = frames->data + frames->size, *payload = frame + REC_HEADER_BYTES;
    frames->size += payload_bytes + REC_FRAMING_BYTES;
#ifdef CRC_WORD
    if (payload_bytes <= LANE_BYTES / 2 && HAS_CRC_INSTRUCTION()) {
        seal_quickly(frame, payload_bytes);
        return;
    }
#endif
    write_header(frame, payload_bytes);
    rec_store32(payload + payload_bytes, rec_crc_mask(rec_crc32c(0, payload, payload_bytes)));
}

rec_view rec_fragment_payload(const rec_batch *part)
{
    size_t header = part->fragment_at == 0 ? REC_HEADER_BYTES : 0;
    return rec_view_of(part->bytes.data + header,
                       part->bytes.size - header - part->count * REC_FOOTER_BYTES);
}

void rec_fragment_advance(rec_batch *part, const uint8_t *buffer, size_t room)
{
    assert(part->count == 0 && part->frame_bytes >= REC_FRAMING_BYTES && room >= REC_FRAMING_BYTES);
    part->fragment_at += part->bytes.size;
    uint64_t left = part->frame_bytes - part->fragment_at;
    part->count = left <= room;
    part->fragment = part->frame_bytes > room;
    /* Stopping short of the room leaves the last fragment at least the footer. */
    part->bytes = rec_view_of(buffer, left <= room ? (size_t)left : room - REC_FOOTER_BYTES);
}

void rec_fragment_seal(const rec_batch *part, uint8_t *buffer, uint32_t *crc)
{
    rec_view payload = rec_fragment_payload(part);
    *crc = rec_crc32c(*crc, payload.data, payload.size);
    if (part->fragment_at == 0)
        write_header(buffer, rec_payload_bytes(part->frame_bytes));
    if (part->count > 0)
        rec_store32(buffer + part->bytes.size - REC_FOOTER_BYTES, rec_crc_mask(*crc));
}

bool rec_fragment_check(const rec_batch *part, uint32_t *crc)
{
    rec_view payload = rec_fragment_payload(part);
    *crc = rec_crc32c(*crc, payload.data, payload.size);
    return (part->fragment_at > 0 ||
            rec_frame_checked_bytes(part->bytes.data) == part->frame_bytes) &&
           (part->count == 0 || rec_crc_mask(*crc) == rec_load32(payload.data + payload.size));
}

size_t rec_frames_check(rec_view bytes, rec_tally *tally)
{
#ifdef CRC_WORD
    if (HAS_CRC_INSTRUCTION())
        return check_in_groups(bytes, tally);
#endif
    return check_singly(bytes, rec_crc32c, tally);
}

size_t rec_frames_find_header(const uint8_t *data, size_t count)
{
#ifdef CRC_WORD
    if (HAS_CRC_INSTRUCTION())
        return find_header_quickly(data, count);
#endif
    return find_header(data, count, rec_header_is_valid);
}
