/* Assigns rows to named splits by a fixed hash, which never changes between releases. */
#ifndef REC_BASE_SPLIT_H
#define REC_BASE_SPLIT_H

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"

#define REC_MAX_SPLITS 64
#define REC_SPLIT_HASH_SEED 0x73706c6974U

/* --split, and the options that go with it. Each text may be NULL. */
typedef struct {
    const char *shares, *key, *stratify;
    uint64_t seed;
} rec_split_options;

typedef struct {
    rec_strings names;
    uint64_t units[REC_MAX_SPLITS], total_units; /* the shares, as integers */
    uint64_t last_place[REC_MAX_SPLITS];         /* the highest that each split takes */
} rec_splits;

/* Reads `train=80,test=20`; the shares are weights. */
REC_MUST rec_status rec_splits_parse(const char *text, rec_splits *splits, rec_error *err);
REC_MUST rec_status rec_split_check_name(const char *name, rec_error *err);
/*
 * The usual name of a split that `word` is in any case, such as "test"; or NULL. `loosely` also
 * takes words such as "testing", which may tell shards apart but are no reason to choose a split.
 */
const char *rec_split_word(rec_view word, bool loosely);
void rec_splits_free(rec_splits *splits);

/* Of what identifies a record; stream/split_hash.h says what that is. */
static inline uint64_t rec_split_hash(rec_view identity)
{
    return rec_hash64(identity, REC_SPLIT_HASH_SEED);
}

/* What makes one split of some records independent of another. It is 0 if both are. */
static inline uint64_t rec_split_salt(uint64_t seed, uint64_t round)
{
    return rec_mix64(rec_mix64(seed) + round);
}

/* Where a record lies in the range that the shares cut. */
static inline uint64_t rec_split_place(uint64_t hash, uint64_t salt)
{
    return salt == 0 ? hash : rec_mix64(rec_mix64(hash ^ salt) + salt);
}

static inline uint8_t rec_splits_pick(const rec_splits *splits, uint64_t place)
{
    uint8_t split = 0;
    while (place > splits->last_place[split])
        split++;
    return split;
}

#endif
