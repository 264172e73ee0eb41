/* A TFDS directory's dataset_info.json, and TFDS's rules for names and shard counts. */
#ifndef REC_TFDS_INFO_H
#define REC_TFDS_INFO_H

#include "base/error.h"
#include "base/names.h"
#include "base/text.h"
#include "json/json.h"

#define REC_TFDS_INFO "dataset_info.json"
#define REC_TFDS_FEATURES "features.json"
#define REC_TFDS_LABELS_SUFFIX ".labels.txt"
#define REC_TFDS_FORMAT "tfrecord"

/* Whether a base name is that of the info, the features or a label file. */
bool rec_tfds_is_metadata(const char *name);
/* Whether a base name is X.Y.Z. */
bool rec_tfds_is_version(const char *name);
/* Starts the info for DATA_DIR/NAME/X.Y.Z; REC_USAGE if TFDS could not load that name. */
REC_MUST rec_status rec_tfds_info_new(const char *directory, json_object **info, rec_error *err);
/* Gives another directory's info the name and version of `directory`. Its splits stay. */
REC_MUST rec_status rec_tfds_info_move(json_object *info, const char *directory, rec_error *err);
/* `NAME-SPLIT.tfrecord`; the caller frees it. */
char *rec_tfds_stem(json_object *info, const char *split);
/* Adds a split, or updates its counts and keeps its other metadata. */
void rec_tfds_info_set_split(json_object *info, const char *split, const uint64_t *lengths,
                             size_t count, uint64_t payload_bytes);
/* Adds a split if need be, and says that its shards are rec_tfds_stem's set. */
void rec_tfds_info_name_shards(json_object *info, const char *split);
/* Adds or replaces a split with what `from` says of it, which may be nothing but its name. */
void rec_tfds_info_take_split(json_object *info, json_object *from, const char *split);
/* Drops the splits that are not named. */
void rec_tfds_info_keep_splits(json_object *info, const rec_strings *splits);
/* Drops the alternative file formats. */
void rec_tfds_info_drop_formats(json_object *info);
/* How many shards TFDS would give a split of this size, framing included. */
uint64_t rec_tfds_shard_count(uint64_t records, uint64_t bytes);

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
/* The same, with a dictionary of all `names` but the target as the input. */
void rec_tfds_info_set_supervised_dict(json_object *info, const rec_names *names,
                                       const char *target);

#endif
