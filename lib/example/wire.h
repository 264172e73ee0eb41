/* Protobuf's wire format: takes one field at a time off the front of a message. */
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

#endif
