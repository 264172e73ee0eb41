/*
 * The files of a TFDS directory that go along when its records are written anew: features, labels,
 * metadata and licences, in subfolders too. That is all but the info and the data.
 */
#ifndef REC_OUTPUT_TFDS_FILES_H
#define REC_OUTPUT_TFDS_FILES_H

#include "job/context.h"
#include "txn/txn.h"

/* Starts zeroed. */
typedef struct {
    const char *directory; /* borrowed */
    rec_listing side_files;
    rec_strings formats;   /* the info's alternativeFileFormats, such as array_record */
    rec_listing converted; /* their shards */
    bool formats_are_whole;
    rec_strings strays; /* shards that the info does not list, pipes and dangling links */
} rec_tfds_files;

/* `info` is the directory's own. Free the files after a failure too. */
REC_MUST rec_status rec_tfds_files_find(const rec_context *context, const char *directory,
                                        json_object *info, rec_tfds_files *files, rec_error *err);
/*
 * Stages the files below `prefix`. The other formats go along only with `same_shards`, which says
 * that each shard keeps its name and its records. Otherwise they are struck from `new_info`.
 */
REC_MUST rec_status rec_tfds_files_copy(const rec_context *context, const rec_tfds_files *files,
                                        bool same_shards, json_object *new_info, rec_txn *txn,
                                        const char *prefix, rec_error *err);
void rec_tfds_files_free(rec_tfds_files *files);

#endif
