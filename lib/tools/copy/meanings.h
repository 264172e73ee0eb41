/* What the datasets of a copy mean, for the publisher to carry along. Equal ones are read once. */
#ifndef REC_TOOLS_COPY_MEANINGS_H
#define REC_TOOLS_COPY_MEANINGS_H

#include "dataset/meaning.h"

/* Starts zeroed. */
typedef struct {
    rec_names sources;
    rec_meaning **items; /* in the order of the sources */
} rec_copy_meanings;

/* `*meaning` is NULL if nothing is known, and else lives as long as the table. */
REC_MUST rec_status rec_copy_meanings_get(rec_copy_meanings *meanings, rec_store *store,
                                          const rec_dataset *dataset, const rec_meaning **meaning,
                                          rec_error *err);
void rec_copy_meanings_free(rec_copy_meanings *meanings);

#endif
