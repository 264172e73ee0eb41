/* Serialises Examples and SequenceExamples, byte for byte as protobuf would for the same order. */
#ifndef REC_EXAMPLE_ENCODE_H
#define REC_EXAMPLE_ENCODE_H

#include "example/schema.h"

/* One value. The kind of its feature says which member is written. */
typedef struct {
    const uint8_t *data;
    uint32_t size;
    uint32_t forms; /* the caller's own */
    union {
        int64_t integer;
        float real;
    };
} rec_datum;

/* One step of a feature list: the next `count` values. */
typedef struct {
    size_t count;
    bool no_kind;
} rec_step;

typedef struct {
    rec_view key;
    rec_kind kind;
    const rec_datum *values;
    size_t count;
    bool feature_list;
    const rec_step *steps;
    size_t step_count;
    uint64_t content_bytes; /* set by rec_example_measure */
} rec_feature_draft;

/* Entries are written in their order, in which feature lists must come last. */
typedef struct {
    rec_feature_draft *entries;
    size_t count;
    bool sequence;
    uint64_t feature_bytes, list_bytes; /* set by rec_example_measure */
} rec_example_draft;

uint64_t rec_example_measure(rec_example_draft *draft);
/* Writes as many bytes as rec_example_measure just returned, and may spoil the next three. */
void rec_example_write(const rec_example_draft *draft, uint8_t *to);

#define REC_PACKED_SLACK_BYTES 64

/* A feature whose values went through rec_put_value. The slack after them must be readable. */
typedef struct {
    rec_view key;
    rec_kind kind;
    rec_view values;
} rec_packed_feature;

/* Appends an Example of these features, in their order. */
void rec_buf_add_packed_example(rec_buf *buf, const rec_packed_feature *features, size_t count);

/* Each of these returns where its output ends, and may spoil the next three bytes. */

static inline uint8_t *rec_put_varint(uint8_t *to, uint64_t value)
{
    /* Lengths vary at random, so the common ones are written without a branch. */
    if (value < 1 << 21) {
        uint32_t two = value >= 1 << 7, three = value >= 1 << 14;
        uint64_t groups = (value & 0x7f) | (value << 1 & 0x7f00) | (value << 2 & 0x7f0000);
        rec_store32(to, (uint32_t)groups | two << 7 | three << 15);
        return to + 1 + two + three;
    }
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to = (uint8_t)value;
    return to + 1;
}

static inline uint8_t *rec_put_header(uint8_t *to, unsigned field, uint64_t content)
{
    to[0] = (uint8_t)(field << 3 | 2);
    to[1] = (uint8_t)content;
    return content < 0x80 ? to + 2 : rec_put_varint(to + 1, content);
}

static inline uint8_t *rec_put_bytes(uint8_t *to, const uint8_t *data, size_t size)
{
    to = rec_put_header(to, 1, size);
    return size ? mempcpy(to, data, size) : to;
}

static inline uint8_t *rec_put_float(uint8_t *to, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    rec_store32(to, bits);
    return to + sizeof bits;
}

static inline uint8_t *rec_put_value(uint8_t *to, rec_kind kind, const rec_datum *value)
{
    return kind == REC_KIND_INT64   ? rec_put_varint(to, (uint64_t)value->integer)
           : kind == REC_KIND_FLOAT ? rec_put_float(to, value->real)
                                    : rec_put_bytes(to, value->data, value->size);
}

#endif
