/* The splits of a TFDS directory that a write leaves in place, and what they ask of it. */
#ifndef REC_OUTPUT_KEPT_SPLITS_H
#define REC_OUTPUT_KEPT_SPLITS_H

#include "output/publication.h"

/* Starts zeroed. */
typedef struct {
    char *path;
    rec_tfds_directory old;   /* its info and splits; no info if there is none that can be read */
    rec_side_entry info_file; /* as that was read, for rec_txn_expect */
    bool is_hidden;           /* it may not be read, so that entry says nothing */
    rec_strings names;        /* of the kept splits */
    /* The rest is filled by rec_kept_splits_describe. */
    rec_datasets found;
    const rec_dataset *first; /* of the kept splits among those */
    rec_meaning meaning;
} rec_kept_splits;

/* Reads the directory's info, if any. Free the result after a failure too. */
REC_MUST rec_status rec_kept_splits_find(rec_store *store, const char *directory,
                                         const rec_strings *written, rec_kept_splits *kept,
                                         rec_error *err);
/* The same for a publication's directory and outputs. */
REC_MUST rec_status rec_kept_splits_of(const rec_publication *dataset, rec_kept_splits *kept,
                                       rec_error *err);
bool rec_kept_splits_have(const rec_kept_splits *kept, const rec_dataset *dataset);
/* If some are kept: finds their files, checks their side files, and reads their meaning. */
REC_MUST rec_status rec_kept_splits_describe(rec_store *store, rec_kept_splits *kept,
                                             rec_error *err);
/* After that: fails as the next function will, if a meaning yet to be completed is sure to. */
REC_MUST rec_status rec_kept_splits_check_classes(const rec_kept_splits *kept,
                                                  const rec_meaning *added, rec_error *err);
/*
 * After that: adds the classes that only `added` has to their meaning. REC_BAD_DATA, with the key
 * and both versions, if its records would not load as they are meant.
 */
REC_MUST rec_status rec_kept_splits_admit(rec_kept_splits *kept, const rec_meaning *added,
                                          rec_error *err);
/*
 * After that: REC_EXISTS if the publication replaces some splits of an earlier --split by dealing
 * their source out anew, since the records of the others would then be in two splits.
 */
REC_MUST rec_status rec_kept_splits_refuse_stale(const rec_kept_splits *kept,
                                                 const rec_publication *dataset, rec_error *err);
void rec_kept_splits_free(rec_kept_splits *kept);

#endif
