/* Protobuf's wire format: takes a field off the front of a message, or a value off a list. */
#ifndef REC_EXAMPLE_WIRE_H
#define REC_EXAMPLE_WIRE_H

#include "base/bytes.h"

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

/* The next ones take the first value off a copy of a feature's values, which must have one. */
static inline int64_t rec_next_int64(rec_view *values)
{
    /* Lengths vary at random, so the common ones are decoded without a branch. */
    uint32_t word = values->size >= 4 ? rec_load32(values->data) : UINT32_MAX;
    uint32_t ends = ~word & 0x80808080U;
    uint64_t value = 0;
    size_t size = 0;
    if (ends) {
        word &= ends ^ (ends - 1);
        value =
            (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000) | (word >> 3 & 0xfe00000);
        size = (size_t)__builtin_ctz(ends) / 8 + 1;
    } else {
        do
            value |= (uint64_t)(values->data[size] & 0x7f) << 7 * size;
        while (values->data[size++] & 0x80);
    }
    *values = rec_view_of(values->data + size, values->size - size);
    return (int64_t)value;
}

#define REC_INT64_BLOCK 64

/* Takes up to REC_INT64_BLOCK values into `block`, faster than one by one. Returns how many. */
size_t rec_next_int64s(rec_view *values, int64_t *block);

static inline float rec_next_float(rec_view *values)
{
    uint32_t bits = rec_load32(values->data);
    float value;
    memcpy(&value, &bits, sizeof value);
    *values = rec_view_of(values->data + 4, values->size - 4);
    return value;
}

static inline rec_view rec_next_bytes(rec_view *values)
{
    (void)rec_next_int64(values); /* the tag */
    size_t size = (size_t)rec_next_int64(values);
    rec_view value = rec_view_of(values->data, size);
    *values = rec_view_of(values->data + size, values->size - size);
    return value;
}

#endif
