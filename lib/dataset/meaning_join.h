/*
 * Compares and joins meanings. example/join.h has the rules for one key. This adds what whole
 * meanings bring: a features.json, and label files that say nothing of the other keys.
 * Nothing here reads a file.
 */
#ifndef REC_DATASET_MEANING_JOIN_H
#define REC_DATASET_MEANING_JOIN_H

#include "dataset/meaning.h"
#include "example/join.h"

/*
 * Whether both know a key, and give it types that cannot be joined, or give one of its numbers two
 * names. A class list that is the start of the other agrees with it.
 */
bool rec_meanings_differ(const rec_meaning *a, const rec_meaning *b, rec_difference *difference);

/* The same key as a label, whether or not `meaning` has it as a ragged list; or NULL. */
const rec_feature_spec *rec_meaning_find_label(const rec_meaning *meaning, rec_view key);

typedef enum {
    REC_MEANINGS_JOINED,
    REC_MEANINGS_LOSE_FEATURES, /* joined, but no features.json describes both */
    REC_MEANINGS_CONFLICT,      /* `into` is then of no use */
} rec_meanings_fit;

/*
 * Makes `into` describe the records of `from` too, once those are renumbered as the zeroed
 * `renumbering` then says. `from` may be respelt. Unless all is well, `difference` says why.
 */
rec_meanings_fit rec_meanings_join(rec_meaning *into, rec_meaning *from,
                                   rec_renumbering *renumbering, rec_difference *difference);

/* Replaces each ragged list by the keys that the records have for it. */
void rec_schema_flatten(rec_schema *schema);

#endif
