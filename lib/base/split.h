/* Assigns rows to named splits by a fixed hash, which never changes between releases. */
#ifndef REC_BASE_SPLIT_H
#define REC_BASE_SPLIT_H

#include "base/error.h"
#include "base/text.h"

#define REC_MAX_SPLITS 64

typedef struct {
    rec_strings names;
    uint64_t last_hash[REC_MAX_SPLITS]; /* the highest hash that each split takes */
} rec_splits;

/* Reads `train=80,test=20`; the shares are weights. */
REC_MUST rec_status rec_splits_parse(const char *text, rec_splits *splits, rec_error *err);
REC_MUST rec_status rec_split_check_name(const char *name, rec_error *err);
/*
 * The usual name of a split that `word` is in any case, such as "test"; or NULL. `loosely` also
 * takes words such as "testing", which may tell shards apart but are no reason to choose a split.
 */
const char *rec_split_word(rec_view word, bool loosely);
/* `identity` is the source row, or the text of its --split-key (an integer in decimal). */
uint8_t rec_splits_pick(const rec_splits *splits, rec_view identity);
void rec_splits_free(rec_splits *splits);

#endif
