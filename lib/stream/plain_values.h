/*
 * A feature's values, freed of how they happen to be typed and numbered. A class is its name,
 * numbers that are all whole are integers, and a JSON object has no order. So a row gives the same
 * whether its key is an integer or was widened to a float, and whichever number its class has.
 */
#ifndef REC_STREAM_PLAIN_VALUES_H
#define REC_STREAM_PLAIN_VALUES_H

#include "example/example.h"

#define REC_RAGGED_VALUES_SUFFIX "/ragged_flat_values"

typedef struct {
    bool is_whole;
    int64_t integer; /* if it is whole */
    float real;
} rec_plain_number;

/* What a feed knows of its keys. Each function may be NULL. */
typedef struct {
    /* What is known of a key, or NULL. */
    const rec_feature_spec *(*find)(void *context, rec_view key);
    /* Appends the name of a label's class, and returns false if it has none. NULL: the spec's. */
    bool (*add_class)(void *context, const rec_feature_spec *spec, int64_t number, rec_buf *name);
    /* The number that a text spells, if a column of such numbers may have been widened to text. */
    bool (*read_number)(rec_view text, rec_plain_number *number);
    void *context;
} rec_value_reader;

/* Starts zeroed, but for `reader`. One thread uses it at a time. */
typedef struct {
    rec_value_reader reader;
    rec_buf decoded, text, numbers;
} rec_plain_values;

rec_plain_number rec_plain_number_of(float real);
/*
 * Each replaces the kind and values of a feature or a step of `key`, if it must, and then returns
 * true. The new ones last until the next feature is given.
 *
 * The first undoes what the key's type did to them. The second, which comes after it, goes on to
 * make numbers of texts, and integers of floats.
 */
bool rec_plain_values_decode(rec_plain_values *self, rec_view key, rec_feature *feature);
bool rec_plain_values_narrow(rec_plain_values *self, rec_feature *feature);
/* Whether it is a label of -1, which a row gets or not depending on the others. */
bool rec_plain_values_is_unlabeled(const rec_plain_values *self, const rec_feature *feature);
void rec_plain_values_free(rec_plain_values *self);

#endif
