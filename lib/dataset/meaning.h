/* What a dataset's keys mean, and the side files that say so. Feeds fill it for the publisher. */
#ifndef REC_DATASET_MEANING_H
#define REC_DATASET_MEANING_H

#include "dataset/dataset.h"
#include "example/schema.h"
#include "tfds/directory.h"

/* Starts zeroed. */
typedef struct {
    /* The TFDS directory that the records come from, whose files go along whole. */
    rec_tfds_directory tfds;
    /* Without one: types, shapes and class names. Every feature has a shape. */
    rec_schema schema;
    const char *input_key, *target_key; /* the pair for supervised learning, or NULL; borrowed */
} rec_meaning;

/* The TFDS directory that all the datasets lie in, or NULL. */
const char *rec_datasets_tfds_directory(const rec_datasets *datasets);
/* Adds what the datasets' side files say, if they have any. Free it after a failure too. */
REC_MUST rec_status rec_meaning_read(rec_store *store, const rec_datasets *datasets,
                                     rec_meaning *meaning, rec_error *err);
void rec_meaning_free(rec_meaning *meaning);

#endif
