/* The names of shards, sets, parts and their bookkeeping. The caller frees what is returned. */
#ifndef REC_DATASET_SHARD_NAME_H
#define REC_DATASET_SHARD_NAME_H

#include "base/error.h"
#include "base/names.h"
#include "codec/codec.h"
#include "store/bookkeeping.h"

#define REC_GUARD_INFIX "--BUSY-of--BUSY"
/* A guard's text has this JSON member, and is never larger than this. */
#define REC_GUARD_MEMBER "reckit_guard"
#define REC_GUARD_MAX_BYTES ((size_t)64 << 10)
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
/*
 * Reads `STEM-00003-of-00016[EXTENSION]`, padded to any width; false for any other name. The index
 * may equal the count, since some writers count from 1. `index` may be NULL.
 */
bool rec_shard_name_parse(const char *path, rec_set_name *set, uint64_t *index);
bool rec_is_shard_name(const char *path);
/* `t.gz` for `d/t-00001-of-00002.gz`, `d/t.gz@2` and `d/t-00001.gz`. */
char *rec_name_without_numbers(const char *text);
/* What a file's or a set's name says. It may stand before the numbers, as in `t.gz@2`. */
rec_compression rec_named_compression(const char *text);
/* Reads `STEM--BUSY-of--BUSY[EXTENSION]`. */
bool rec_guard_name_parse(const char *path, rec_set_name *set);
bool rec_is_guard_name(const char *path);
/* The set that `path` is a shard or guard of, or else that one file. */
rec_set_name rec_set_name_for(const char *path);
/* As a user would type it. */
char *rec_set_name_text(const rec_set_name *set);
/* A single file as a dataset. */
rec_set_name rec_set_name_single(const char *path);
rec_set_name rec_set_name_copy(const rec_set_name *set);
void rec_set_name_free(rec_set_name *set);

/* Whether `path` is a shard of any generation of `set`: any count, any compression. */
bool rec_set_owns(const rec_set_name *set, const char *path);
/* Whether two names are generations of one set. */
bool rec_set_same(const rec_set_name *a, const rec_set_name *b);
/* A text that the generations of one set share, and no other set or path has. */
char *rec_set_key(const rec_set_name *set);
/* The key of the set that `path` is a shard of, or NULL. */
char *rec_shard_key(const char *path);
/* The key of the set that `path` is a shard or guard of, or else the path. */
char *rec_dataset_key(const char *path);
/* Whether `path`, or the key of the set that it is a shard of, is among `keys`. */
bool rec_keys_cover(const rec_names *keys, const char *path);
/* The digits that a shard's numbers are padded to. */
int rec_shard_digits(uint64_t count);
char *rec_shard_path(const rec_set_name *set, uint64_t index, uint64_t count);
char *rec_guard_path(const rec_set_name *set);
/* DIRECTORY/_rec/NAME.json, for a set's stem or a single file's path. */
char *rec_manifest_path(const char *stem);
/*
 * Where a manifest lies if another dataset of the same stem has the usual name: `t@2.test.gz` has
 * _rec/t@.test.json, and the single file `t` has _rec/t@file.json.
 */
char *rec_second_manifest_path(const rec_set_name *set);

/* Parts are files that are numbered like shards, but do not say how many there are. */

#define REC_SUCCESS_MARKER "_SUCCESS"
/* Versions, folds and months have fewer digits, so a shorter number says little by itself. */
#define REC_PART_DIGITS 3

/* The views point into the path. In `d/part-00007-UUID-c000.gz` the tail is `-UUID-c000`. */
typedef struct {
    rec_view prefix, digits, tail, extension;
    rec_view job; /* the UUID in the tail: each Spark job numbers its parts from 0 */
    uint64_t number;
    bool of_hadoop;    /* or of Spark. Other names are parts only if their neighbours agree */
    bool of_partition; /* of Spark's partitionBy, where only the tasks that met a key write one */
} rec_part_name;

/*
 * Reads `part-00007`, `NAME-r-00007` and `NAME-m-00007`, perhaps with a tail, and any name with up
 * to 6 digits before its extension, such as Earth Engine's `scene-00007.tfrecord.gz`.
 */
bool rec_part_name_parse(const char *path, rec_part_name *part);
/* A glob for all parts of its dataset, which no other dataset has. */
char *rec_part_glob(const rec_part_name *part);
/* A narrower one, for parts whose names are all as long as this one's. */
char *rec_part_exact_glob(const rec_part_name *part);
/* Whether `path` is a part for which rec_part_glob gives `glob`. */
bool rec_part_has_glob(const char *path, const char *glob);
/* The path of the part with another number, padded as this one is. */
char *rec_part_path(const rec_part_name *part, uint64_t number);
/* The file in which Hadoop keeps the checksums of `path`. */
char *rec_hadoop_crc_path(const char *path);

#endif
