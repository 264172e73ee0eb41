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

#endif
