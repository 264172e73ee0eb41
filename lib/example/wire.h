/* Protobuf's wire format: takes one field at a time off the front of a message. */
#ifndef REC_EXAMPLE_WIRE_H
#define REC_EXAMPLE_WIRE_H

#include "base/alloc.h"
#include "base/bytes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    REC_WIRE_VARINT = 0,
    REC_WIRE_FIXED64 = 1,
    REC_WIRE_DELIMITED = 2,
    REC_WIRE_FIXED32 = 5,
};

#define REC_WIRE_TAG(number, type) ((number) << 3 | (type))

typedef struct {
    uint32_t tag;
    rec_view body; /* without tag and length */
} rec_wire_field;

bool rec_wire_next_slowly(rec_view *message, rec_wire_field *field);

/* `message` must not be empty. False if the field is malformed. */
static inline bool rec_wire_next(rec_view *message, rec_wire_field *field)
{
    const uint8_t *at = message->data;
    if (message->size < 3 || (at[0] & 0x87) != REC_WIRE_DELIMITED || at[0] < 8 ||
        (at[1] & at[2] & 0x80)) {
        /* Copies, so that the caller's own can stay in registers. */
        rec_view rest = *message;
        rec_wire_field read = {0};
        bool good = rec_wire_next_slowly(&rest, &read);
        *message = rest;
        *field = read;
        return good;
    }
    size_t wide = at[1] >> 7;
    size_t size = (at[1] & 0x7fU) | ((size_t)at[2] << 7 & -wide);
    size_t whole = 2 + wide + size;
    if (whole > message->size)
        return false;
    *field = (rec_wire_field){at[0], {at + 2 + wide, size}};
    *message = rec_view_of(at + whole, message->size - whole);
    return true;
}

/* False unless `packed` is whole varints of at most ten bytes each. */
bool rec_wire_count_varints(rec_view packed, size_t *count);

/* Bit N is set if a varint ends at byte N, for the first 64 bytes. `packed` has 8 or more. */
static inline uint64_t rec_wire_varint_ends(rec_view packed)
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

#endif
