/* The one meaning of datasets that are read as one, and what it asks of the records of each. */
#ifndef REC_DATASET_MERGE_H
#define REC_DATASET_MERGE_H

#include "dataset/meaning.h"
#include "example/renumber.h"

#define REC_HINT_NAME_CLASSES                                                                      \
    "list that input's classes in a file KEY.labels.txt beside it, one a line in the order of "    \
    "their numbers; if it has the other's numbers, pass --like and that dataset"

/* Datasets that have one meaning, such as the splits of a TFDS directory. */
typedef struct {
    const rec_dataset *dataset; /* the first of them */
    rec_renumbering renumbering;
    /* Nothing says what its keys mean, so it took another's word, and is held to `rules`. */
    bool needs_check;
    /* Another input has a label file for these, and it has none, so its records must lack them. */
    rec_names unknown_labels;
    /* Another input or the model says what these images load as, and it does not. */
    rec_names unvouched_images;
    /* Private. */
    bool is_open;
    rec_names labels;
} rec_merge_source;

/* Starts zeroed. */
typedef struct {
    rec_merge_source *sources;
    size_t count;
    size_t *source_of; /* for each file of the datasets */
    size_t file_count;
    bool renumbers; /* any source */
    rec_schema rules;
    const char *rules_name;
    rec_charge charge;
} rec_merge;

typedef struct {
    bool tfds; /* the result must be a TFDS directory, which gets the inputs' metadata */
    /* Leads the join as a dataset with no records, and describes those that have no meaning. */
    const rec_meaning *model;
    const char *model_name;
    bool model_is_final; /* it describes all the datasets, which keep only their class names */
} rec_merge_options;

/*
 * Fills a zeroed meaning. The first dataset's classes keep their numbers. REC_BAD_DATA, with the
 * key and both versions, for what cannot be reconciled. The datasets must outlive both results,
 * which are to be freed after a failure too.
 */
REC_MUST rec_status rec_datasets_merge(rec_store *store, rec_observer *observer,
                                       const rec_datasets *datasets,
                                       const rec_merge_options *options, rec_meaning *meaning,
                                       rec_merge *merge, rec_error *err);
void rec_merge_free(rec_merge *merge);

#endif
