/* The side files that a dataset's manifest covers: label files, and TFDS's info and features. */
#ifndef REC_DATASET_SIDE_FILES_H
#define REC_DATASET_SIDE_FILES_H

#include "base/names.h"
#include "dataset/dataset.h"

/* The folder that the names in its manifest are relative to, as its files are spelt; or NULL. */
char *rec_dataset_manifest_folder(const rec_dataset *dataset);

/* Reads a file through, for the size and the hash of an entry. */
REC_MUST rec_status rec_side_file_measure(rec_store *store, const char *path, rec_side_entry *entry,
                                          rec_error *err);

/* Whether this is a label file that starts with what `covered` describes, and has more. */
bool rec_label_file_has_grown(rec_store *store, const char *path, const rec_side_entry *covered);

typedef void rec_side_finding_fn(void *context, const rec_finding *finding);

/*
 * Reads each side file that the dataset's manifest covers, and reports those that are `changed`, a
 * `missing-file` or `unreadable`. Datasets share side files, so pass one `seen`, zeroed at first,
 * for all of a run: each is then read once.
 *
 * A label file that has grown is sound if a neighbour's manifest covers it as it is now. On a store
 * one writer may add a class while another, whom it cannot see yet, commits with the shorter list.
 */
REC_MUST rec_status rec_side_files_check(rec_store *store, const rec_dataset *dataset,
                                         rec_names *seen, rec_side_finding_fn *report,
                                         void *context, rec_error *err);
/* For tools that pass the meaning on: fails with the first such finding. */
REC_MUST rec_status rec_side_files_require(rec_store *store, const rec_datasets *datasets,
                                           rec_error *err);

#endif
