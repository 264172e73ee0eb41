/* A TFDS directory's dataset_info.json, and TFDS's rules for names and shard counts. */
#ifndef REC_TFDS_INFO_H
#define REC_TFDS_INFO_H

#include "dataset/manifest.h"

#define REC_TFDS_INFO "dataset_info.json"
#define REC_TFDS_FEATURES "features.json"

/* Whether a base name is X.Y.Z. */
bool rec_tfds_is_version(const char *name);
/* Starts the info for DATA_DIR/NAME/X.Y.Z; REC_USAGE if TFDS could not load that name. */
REC_MUST rec_status rec_tfds_info_new(const char *directory, json_object **info, rec_error *err);
/* Gives another directory's info the name and version of `directory`. Its splits stay. */
REC_MUST rec_status rec_tfds_info_move(json_object *info, const char *directory, rec_error *err);
/* `NAME-SPLIT.tfrecord`; the caller frees it. */
char *rec_tfds_stem(json_object *info, const char *split);
/* Adds a split, or updates it and keeps its other metadata. Shards take the default names. */
void rec_tfds_info_set_split(json_object *info, const char *split, const rec_manifest *shards);
/* Updates the counts of a split that exists, and leaves its shards their names. */
void rec_tfds_info_set_lengths(json_object *info, const char *split, const rec_manifest *shards);
/* Drops the splits that are not named. */
void rec_tfds_info_keep_splits(json_object *info, const rec_strings *splits);
uint64_t rec_tfds_shard_count(const rec_tally *split);

typedef struct {
    char *name;
    rec_strings files; /* relative to the directory, and inside it */
    uint64_t *lengths; /* the records of each */
} rec_tfds_split;

typedef struct {
    rec_tfds_split *items;
    size_t count;
} rec_tfds_splits;

/*
 * The files that TFDS would open. None if the info is another library's, or the files are no
 * TFRecords. REC_BAD_DATA, naming `path`, if it is malformed.
 */
REC_MUST rec_status rec_tfds_splits_read(json_object *info, const char *path,
                                         rec_tfds_splits *splits, rec_error *err);
/* Adds the file format, such as `tfrecord`, and then the alternative ones. */
void rec_tfds_list_formats(json_object *info, rec_strings *formats);
void rec_tfds_splits_free(rec_tfds_splits *splits);
/* The pair of features that as_supervised=True gives. */
void rec_tfds_info_set_supervised(json_object *info, const char *input, const char *target);

#endif
