#include "example/wire.h"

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

/* For 8 to 64 bytes, with no loop whose length depends on them. */
static bool count_few_varints(rec_view packed, size_t *count)
{
    uint64_t ends = rec_wire_varint_ends(packed);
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
