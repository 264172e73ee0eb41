/*
 * Sorts names into groups, one for each dataset. It does no I/O: the finder passes listings in, and
 * passes the groups on to check.h. Private to lib/dataset. This directory gives three groups:
 *
 *   t-00000-of-00003  t-00002-of-00003  _rec/t.json    the set t@3, whose second shard is absent
 *   part-00000  part-00001                             two single files, which check.c will join
 *   README                                             passed over
 */
#ifndef REC_DATASET_GROUP_H
#define REC_DATASET_GROUP_H

#include "dataset/catalog.h"
#include "dataset/dataset.h"
#include "dataset/likeness.h"

/* How the user came to name some files. */
typedef struct {
    size_t argument;
    const char *pattern;  /* the glob, if any: only shards that it would match are missed */
    bool has_bookkeeping; /* they lie where a manifest can, and none was looked for yet */
    bool named_on_web;    /* file by file, where nothing tells which others exist */
} rec_naming;

typedef struct {
    rec_dataset dataset; /* its set, files and root; the rest is for the checks to fill in */
    rec_naming origin;
    rec_file_list *manifest, *split;
    rec_strings absent;      /* files that those list, and that are not there */
    const char *absent_from; /* the path of the one that lists them */
    char *guard;
    char *other_generation; /* a shard that `name@8` passed over */
} rec_group;

/* Starts zeroed. */
typedef struct {
    rec_group **items;
    size_t count;
    rec_names passed_over;       /* the paths in directories that are in no group */
    uint64_t *passed_over_bytes; /* in the order of those */
} rec_groups;

/*
 * One group for files that were named or matched, by their whole paths. Takes over `set`. Of
 * `members` only a guard counts. `existing` is how many shards the set has on the medium.
 */
void rec_group_files(rec_groups *groups, rec_naming origin, rec_set_name set,
                     const rec_listing *files, const rec_listing *members, uint64_t existing);
/*
 * One group for `name@8`, from the shards and guards of all its generations. If there are some, but
 * none of this generation, it fails with REC_NOT_FOUND.
 */
REC_MUST rec_status rec_group_set(rec_groups *groups, size_t argument, const rec_set_name *set,
                                  const rec_listing *members, rec_error *err);
/* The count and extension that a manifest gives to `set`; zeroed if it is another's. */
rec_set_name rec_set_listed_in(const rec_metadata *manifest, const rec_set_name *set);
/* Hints at the set that `shard` belongs to, if any. */
rec_status rec_hint_set_of(const char *shard, rec_error *err);

/* The files that may describe the groups that came from no directory, in the order to try them. */
typedef enum {
    REC_USUAL_MANIFEST,
    REC_SECOND_MANIFEST,
    REC_TFDS_INFO_BESIDE,
} rec_metadata_kind;

void rec_groups_list_metadata(const rec_groups *groups, rec_metadata_kind kind, rec_strings *paths);
/* Gives them those that the catalog has. With the last kind, it also finds the absent files. */
void rec_groups_attach(rec_groups *groups, rec_metadata_kind kind, const rec_catalog *catalog);

/* A directory, with all that is below it. */
typedef struct {
    char *root;
    size_t argument;
    rec_listing files;            /* named from the root, in any order */
    const rec_file_list *against; /* stands in for the manifests; or NULL */
    rec_dataset loose;            /* only findings: those that belong to no one dataset */
    /* Called from up to `threads` threads, for files whose names leave their kind open. */
    rec_status (*read_start)(rec_store *store, const char *path, const rec_file_info *info,
                             rec_file_start *start, rec_error *err);
    rec_store *store;
    unsigned threads;
} rec_tree;

/* The paths of its manifests and TFDS infos, which must be in the catalog for the next call. */
void rec_tree_list_metadata(const rec_tree *tree, rec_strings *paths);
/* Adds at least one group. Leaves tree->files sorted, with nothing from _rec/. */
REC_MUST rec_status rec_group_tree(rec_groups *groups, rec_tree *tree, const rec_catalog *catalog,
                                   rec_error *err);
void rec_groups_free(rec_groups *groups);

#endif
