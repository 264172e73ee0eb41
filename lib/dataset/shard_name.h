/* The names of shards, sets and their bookkeeping. The caller frees every string returned. */
#ifndef REC_DATASET_SHARD_NAME_H
#define REC_DATASET_SHARD_NAME_H

#include "base/error.h"

#define REC_BOOKKEEPING "_rec"
#define REC_GUARD_INFIX "--BUSY-of--BUSY"
#define REC_MAX_SHARDS 1000000

/* `STEM`, `STEM@[EXTENSION]` or `STEM@COUNT[EXTENSION]`; the stem keeps its directory. */
typedef struct {
    char *stem;
    char *extension; /* "" or ".gz", ".tfrecord.gz"... */
    bool is_set;
    uint64_t count; /* 0 for `STEM@` */
} rec_set_name;

/* Any text that is not of the @ form is a single file. REC_USAGE for a count of 0 or too many. */
REC_MUST rec_status rec_set_name_parse(const char *text, rec_set_name *set, rec_error *err);
/* Reads `STEM-00003-of-00016[EXTENSION]`; false for any other name. */
bool rec_shard_name_parse(const char *path, rec_set_name *set, uint64_t *index);
void rec_set_name_free(rec_set_name *set);

/* Whether `path` is a shard of any generation of `set`: any count, any compression. */
bool rec_set_owns(const rec_set_name *set, const char *path);
char *rec_shard_path(const rec_set_name *set, uint64_t index, uint64_t count);
char *rec_guard_path(const rec_set_name *set);
/* DIRECTORY/_rec/NAME.json, for a set's stem or a single file's path. */
char *rec_manifest_path(const char *stem);

#endif
