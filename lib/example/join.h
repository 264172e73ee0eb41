/*
 * Compares and joins what two schemas say that keys mean: types, shapes and class names. Their
 * other rules play no part. Nothing here reads a file.
 *
 * Say that "y" has the classes cat, dog in one schema, and dog, fox in the other. They differ,
 * since 0 has two names. Joined, the classes are cat, dog, fox, and the second's records are to be
 * renumbered: 0 becomes 1, and 1 becomes 2. Had the second been cat, dog, fox, they would agree.
 */
#ifndef REC_EXAMPLE_JOIN_H
#define REC_EXAMPLE_JOIN_H

#include "example/renumber.h"
#include "example/schema.h"

/* One key, and what each side says of it, such as `int64[3]` or `label with class 1 "dog"`. */
typedef struct {
    char key[256];
    char first[320], second[320];
    bool has_label;  /* either is one */
    bool of_classes; /* both are, and it is their classes that differ */
    bool is_unknown; /* one side does not know the key */
} rec_difference;

/* A side that does not know the key is NULL. */
void rec_difference_set(rec_difference *difference, rec_view key, const rec_feature_spec *a,
                        const rec_feature_spec *b);

/* Whether some number is one class in `a` and another in `b`. Only labels have classes. */
bool rec_classes_differ(rec_view key, const rec_feature_spec *a, const rec_feature_spec *b,
                        rec_difference *difference);
/* The same, or whether their types or shapes cannot be joined. */
bool rec_features_differ(rec_view key, const rec_feature_spec *a, const rec_feature_spec *b,
                         rec_difference *difference);
/* Appends `"y" is FIRST in "A", but SECOND in "B"`. */
void rec_difference_describe(const rec_difference *difference, const char *first_name,
                             const char *second_name, rec_buf *text);

/* Widens the type and the shape, but not the classes. False, and half done, if they differ. */
bool rec_feature_spec_widen(rec_feature_spec *into, const rec_feature_spec *from);
/* Fills a zeroed schema with what `from` says that its keys mean. */
void rec_schema_copy_meaning(rec_schema *to, const rec_schema *from);

/*
 * Widens `into`, and drops its other rules, so that it describes the records of `from`
 * too, once those are renumbered as the zeroed `renumbering` then says. Its classes keep their
 * numbers. If the two cannot be reconciled this gives false, and leaves `into` as it was.
 *
 * A closed schema lists all keys, so one that it lacks becomes optional. An open one says nothing
 * of such a key, which is therefore left out; or is refused if it is a label, since nobody knows
 * what the other records' numbers mean.
 */
REC_MUST bool rec_schema_join(rec_schema *into, const rec_schema *from,
                              rec_renumbering *renumbering, rec_difference *difference);

#endif
