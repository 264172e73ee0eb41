/*
 * Parses an Example or a SequenceExample as protobuf does, and notes where tf.io.parse_example
 * would not agree. Results point into the payload. Parse many records into one rec_example: it
 * keeps its arrays, and so allocates nothing after the first few. One thread uses it at a time.
 */
#ifndef REC_EXAMPLE_EXAMPLE_H
#define REC_EXAMPLE_EXAMPLE_H

#include "base/budget.h"
#include "example/schema.h"
#include "example/wire.h"

/* Legal encodings that are out of the ordinary. */
typedef enum {
    REC_QUIRK_NONE,
    REC_QUIRK_EXTRA_FIELD, /* both parsers skip it; they disagree on those that follow */
    REC_QUIRK_SPLIT_LIST,
    REC_QUIRK_MIXED_LIST,
    REC_QUIRK_TWO_KINDS,
    REC_QUIRK_ODD_ENTRY,
    REC_QUIRK_UNKNOWN_FIELD,
} rec_quirk;

typedef struct {
    rec_view key;
    /* Checked, and in one piece however they were stored; for rec_next_*. Of a list, its steps. */
    rec_view values;
    uint32_t count; /* of values, or of steps */
    rec_kind kind;  /* REC_KIND_NONE for a feature list */
} rec_feature;

/* In byte order of their keys, each key once. */
typedef struct {
    rec_feature *items;
    size_t count;
    /* Private: the entries as stored, and the permutation that sorted the last record's. */
    rec_feature *stored;
    uint32_t *order;
    size_t ordered, capacity;
    rec_charge charge;
} rec_features;

/* Starts zeroed. */
typedef struct {
    rec_features features; /* the context, in a SequenceExample */
    rec_features lists;
    bool is_sequence;
    bool skipped_fields; /* it has some that no Example has */
    rec_quirk quirk;     /* the first on which the parsers disagree, if any */
    rec_view quirk_key;
    /* After a failure: why, as a literal, and in which feature if that is known. */
    const char *problem;
    rec_view problem_key;
    bool past_limit;
    rec_buf joined, step_joined; /* private: values that were stored in pieces */
} rec_example;

/* False if it is no Example, or is past REC_MAX_EXAMPLE_BYTES or REC_MAX_KEYS. */
bool rec_example_parse(rec_example *example, rec_view payload);
void rec_example_free(rec_example *example);
/* Or NULL. */
const rec_feature *rec_features_find(const rec_features *features, rec_view key);
/* Takes the first step off a copy of a list's values. It is valid until the next step is taken. */
rec_feature rec_next_step(rec_example *example, rec_view *steps);
const char *rec_quirk_text(rec_quirk quirk);

/* Fills a `not-example` finding, but for its place, after rec_example_parse failed. */
void rec_example_explain(const rec_example *example, const char *file, rec_finding *finding);
void rec_finding_set_key(rec_finding *finding, rec_view key);

/*
 * Appends the text of one key's value: bytes as they are, an integer in decimal, a float as rec-cat
 * prints it, several joined by commas. If it has none, fails as the next does.
 */
REC_MUST rec_status rec_features_key_text(const rec_features *features, const char *key,
                                          rec_buf *text, rec_error *err);
/* REC_BAD_DATA, with a message that names no place, and a hint at any similar key. */
rec_status rec_features_fail_no_value(const rec_features *features, const char *key,
                                      rec_error *err);

#endif
