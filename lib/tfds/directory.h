/* The files of a TFDS version directory, by what becomes of them when its records are rewritten. */
#ifndef REC_TFDS_DIRECTORY_H
#define REC_TFDS_DIRECTORY_H

#include "base/names.h"
#include "base/observer.h"
#include "store/store.h"
#include "tfds/info.h"

/* Starts zeroed. */
typedef struct {
    const char *path; /* borrowed */
    json_object *info;
    rec_tfds_splits splits;
    rec_listing side_files; /* features, labels, metadata and licences, in subfolders too */
    rec_strings formats;    /* the others that the info lists, such as array_record */
    rec_listing converted;  /* their shards */
    bool formats_are_whole;
    rec_strings strays; /* shards that the info does not list, pipes and dangling links */
    /* The side files of directories that were merged into it: their paths, and their new names. */
    rec_listing added;
    rec_names added_names;
} rec_tfds_directory;

/* `is_shard_name` tells a numbered file. Free the directory after a failure too. */
REC_MUST rec_status rec_tfds_directory_read(rec_store *store, const char *path,
                                            bool (*is_shard_name)(const char *name),
                                            rec_tfds_directory *directory, rec_error *err);
/* Reads only the info and its splits. */
REC_MUST rec_status rec_tfds_directory_read_info(rec_store *store, const char *path,
                                                 rec_tfds_directory *directory, rec_error *err);
void rec_tfds_directory_warn_of_strays(const rec_tfds_directory *directory, rec_observer *observer);
void rec_tfds_directory_free(rec_tfds_directory *directory);

#endif
