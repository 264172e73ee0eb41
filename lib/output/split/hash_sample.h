/*
 * A sample of the distinct hashes of some records, which shows whether they were split before.
 * Hashes of fresh data spread evenly over their range. Those of a train split of 80% all lie in the
 * lowest 80% of it, and splitting them 70/30 by the same hash would give 88/12.
 *
 * The sample depends only on the set of hashes that it was given: not on their order or repeats,
 * nor on how samples of its parts were merged.
 */
#ifndef REC_OUTPUT_SPLIT_HASH_SAMPLE_H
#define REC_OUTPUT_SPLIT_HASH_SAMPLE_H

#include "base/budget.h"
#include "json/json.h"

#define REC_HASH_SAMPLE_MOST ((size_t)16384)

/* Starts zeroed, but for `most`. */
typedef struct {
    size_t most;     /* past this many, `level` rises */
    unsigned level;  /* it keeps one in 2^level */
    uint64_t *slots; /* a hash table, in which 0 is a free slot */
    size_t count, slot_count;
    rec_charge charge;
} rec_hash_sample;

void rec_hash_sample_add(rec_hash_sample *self, const uint64_t *hashes, size_t count);
json_object *rec_hash_sample_to_json(const rec_hash_sample *self);
/* Adds a sample of other records. False if `json`, which is untrusted, is malformed. */
bool rec_hash_sample_merge_json(rec_hash_sample *self, json_object *json);
/* Whether fresh data would be this uneven, under this seed and round, less often than `chance`. */
bool rec_hash_sample_is_uneven(const rec_hash_sample *self, uint64_t seed, uint64_t round,
                               double chance);
/* Leaves it empty, and fit for use. */
void rec_hash_sample_free(rec_hash_sample *self);

#endif
