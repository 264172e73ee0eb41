/*
 * Decoded one by one, each varint waits for the length of the one before. Finding all their ends
 * first lets the CPU work on several at once.
 */
#include "base/alloc.h"
#include "example/example.h"
#include "example/wire.h"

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
    for (uint64_t ends = rec_wire_varint_ends(rest); ends != 0; ends &= ends - 1) {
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
