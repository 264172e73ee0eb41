#include "example/wire.h"

#include "base/alloc.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define LONGEST_VARINT 10
/* Of a tag or a length. */
#define LONGEST_PREFIX 5

static bool take_varint(rec_view *message, size_t longest, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < longest && i < message->size; i++) {
        *value |= (uint64_t)(message->data[i] & 0x7f) << 7 * i;
        if (message->data[i] < 0x80) {
            *message = rec_view_of(message->data + i + 1, message->size - i - 1);
            return true;
        }
    }
    return false;
}

bool rec_wire_next_slowly(rec_view *message, rec_wire_field *field)
{
    uint64_t tag, size;
    if (!take_varint(message, LONGEST_PREFIX, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    rec_view after = *message;
    switch (tag & 7) {
    case REC_WIRE_VARINT:
        if (!take_varint(&after, LONGEST_VARINT, &size))
            return false;
        size = message->size - after.size;
        break;
    case REC_WIRE_FIXED64:
        size = 8;
        break;
    case REC_WIRE_FIXED32:
        size = 4;
        break;
    case REC_WIRE_DELIMITED:
        if (!take_varint(message, LONGEST_PREFIX, &size))
            return false;
        break;
    default: /* groups too, which no version of Example ever had */
        return false;
    }
    if (size > message->size)
        return false;
    *field = (rec_wire_field){(uint32_t)tag, {message->data, (size_t)size}};
    *message = rec_view_of(message->data + size, message->size - (size_t)size);
    return true;
}

/* Bit N is set if a varint ends at byte N, for the first 64 bytes. `packed` has 8 or more. */
static inline uint64_t varint_ends(rec_view packed)
{
    size_t size = REC_MIN(packed.size, 64);
    uint64_t ends = 0;
#ifdef __SSE2__
    /* Loads that overlap cost less than a branch on the size. */
    for (size_t at = 0; size >= 16 && at < 64; at += 16) {
        size_t from = REC_MIN(at, size - 16);
        __m128i bytes = _mm_loadu_si128((const __m128i *)(packed.data + from));
        ends |= (uint64_t)(uint16_t)~_mm_movemask_epi8(bytes) << from;
    }
    if (size >= 16)
        return ends;
#endif
    for (size_t at = 0; at < size; at += 8) {
        size_t from = REC_MIN(at, size - 8);
        uint64_t marks = ~rec_load64(packed.data + from) >> 7 & REC_EACH_BYTE(1);
        ends |= marks * 0x0102040810204080U >> 56 << from;
    }
    return ends;
}

/* For 8 to 64 bytes, with no loop whose length depends on them. */
static bool count_few_varints(rec_view packed, size_t *count)
{
    uint64_t ends = varint_ends(packed);
    uint64_t run = ~ends & UINT64_MAX >> (64 - packed.size) % 64;
    /* Leaves a bit where LONGEST_VARINT bytes in a row end none. */
    run &= run >> 1;
    run &= run >> 2;
    run &= run >> 4;
    run &= run >> 2;
    *count = (size_t)__builtin_popcountll(ends);
    return run == 0 && packed.data[packed.size - 1] < 0x80;
}

bool rec_wire_count_varints(rec_view packed, size_t *count)
{
    if (packed.size >= 8 && packed.size <= 64)
        return count_few_varints(packed, count);
    size_t ends = 0, at = 0;
    unsigned unfinished = 0; /* bytes of the varint under way */
    for (; at + 8 <= packed.size; at += 8) {
        uint64_t marks = ~rec_load64(packed.data + at) & 0x8080808080808080U;
        unsigned before = marks ? (unsigned)__builtin_ctzll(marks) / 8 : 8;
        if (unfinished + before >= LONGEST_VARINT)
            return false;
        unfinished = marks ? (unsigned)__builtin_clzll(marks) / 8 : unfinished + 8;
        ends += (size_t)((marks >> 7) * 0x0101010101010101U >> 56);
    }
    /* A short last varint needs no more checks, so the tail is counted as one word. */
    if (at > 0 && unfinished < 3) {
        uint64_t marks = ~rec_load64(packed.data + packed.size - 8) & 0x8080808080808080U;
        uint64_t tail = marks >> 8 >> 8 * (7 - (packed.size - at));
        *count = ends + (size_t)((tail >> 7) * 0x0101010101010101U >> 56);
        return marks >> 63;
    }
    for (; at < packed.size; at++) {
        unsigned more = packed.data[at] >> 7;
        unfinished = (unfinished + 1) & -more;
        ends += !more;
        if (unfinished >= LONGEST_VARINT)
            return false;
    }
    *count = ends;
    return unfinished == 0;
}

/*
 * Decoded one by one, each varint waits for the length of the one before. Finding all their ends
 * first lets the CPU work on several at once.
 */
size_t rec_next_int64s(rec_view *values, int64_t *block)
{
    static const uint32_t masks[] = {0x7f, 0x7f7f, 0x7f7f7f, 0x7f7f7f7f};
    rec_view rest = *values;
    size_t count = 0, start = 0;
    if (rest.size < 8) {
        while (values->size > 0)
            block[count++] = rec_next_int64(values);
        return count;
    }
    for (uint64_t ends = varint_ends(rest); ends != 0; ends &= ends - 1) {
        size_t last = (unsigned)__builtin_ctzll(ends);
        if (last - start < 4) {
            size_t from = REC_MIN(start, rest.size - 4);
            uint32_t word =
                rec_load32(rest.data + from) >> 8 * (start - from) & masks[last - start];
            word = (word & 0x007f007f) | (word >> 1 & 0x3f803f80);
            block[count++] = (word & 0x3fff) | (word >> 2 & 0xfffc000);
        } else {
            rec_view one = rec_view_of(rest.data + start, last + 1 - start);
            block[count++] = rec_next_int64(&one);
        }
        start = last + 1;
    }
    *values = rec_view_of(rest.data + start, rest.size - start);
    return count;
}
