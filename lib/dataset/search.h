/*
 * The state of one rec_datasets_find, private to lib/dataset. Each argument adds drafts: tree.c
 * for a directory, named.c for everything else. draft_check.c then checks them.
 */
#ifndef REC_DATASET_SEARCH_H
#define REC_DATASET_SEARCH_H

#include "dataset/catalog.h"
#include "dataset/dataset.h"
#include "dataset/folders.h"

typedef struct {
    rec_dataset dataset;
    rec_file_list *manifest, *split;
    rec_strings absent;      /* files that a file list lists, and that are not there */
    const char *absent_from; /* that file list's path */
    char *guard;
    const char *pattern;    /* if a glob named it, only shards that would match are missed */
    char *other_generation; /* a shard that `name@8` passed over */
    bool has_bookkeeping;   /* it lies where a guard or a manifest can */
    bool manifest_fault;    /* a manifest that may be its own could not be used */
    bool named_on_web;      /* file by file, where nothing tells which others exist */
    bool joined;            /* another draft has taken its files and findings */
} rec_draft;

typedef struct {
    rec_store *store;
    const rec_find_options *options;
    rec_catalog *catalog;
    rec_folders *folders;
    rec_file_list *against; /* or NULL */
    rec_strings patterns;   /* globs made from arguments, which drafts point to */
    unsigned threads;       /* for many small requests */
    size_t argument;        /* the one at hand */
    rec_draft **drafts;
    size_t count;
    rec_names passed_over;       /* the paths that the searches of directories left */
    uint64_t *passed_over_bytes; /* in the order of those */
} rec_search;

/* A draft for the set that `path` is a shard or guard of, or else for that one file. */
rec_draft *rec_search_add_draft_for(rec_search *search, const char *path);
/* Takes over `set`. */
rec_draft *rec_search_add_draft(rec_search *search, rec_set_name set);
/* Drafts that share a key are one dataset. The caller frees it. */
char *rec_draft_key(const char *path);
/* Takes over `path`, which may also be the set's guard. */
void rec_draft_add_file(rec_draft *draft, char *path, const rec_file_info *info);
void rec_draft_add_absent(rec_draft *draft, const rec_file_list *file_list, char *path);
rec_finding *rec_draft_add_finding(rec_draft *draft);
/* Hints at the set that `shard` belongs to, if any. */
rec_status rec_hint_set_of(const char *shard, rec_error *err);
/* The place in the --against manifest of the longest end of `path`, or REC_NAME_ABSENT. */
size_t rec_search_find_against(const rec_search *search, const char *path);
void rec_search_pass_over(rec_search *search, const char *path, uint64_t size);
/* Whether a file that is no shard lies at `path`. Below the draft's directory that is free. */
bool rec_search_find_side_file(rec_search *search, const rec_draft *draft, const char *path,
                               uint64_t *size);
/* Gives each draft its name, its findings and what its manifest expects. */
void rec_search_check(rec_search *search);
/* After that: tells each file what it would mean if it were empty. */
void rec_search_judge_empty_files(rec_search *search);
void rec_search_join_parts(rec_search *search);
/* Checks the drafts, and moves them into `datasets`. */
void rec_search_conclude(rec_search *search, rec_datasets *datasets);
void rec_search_free(rec_search *search);
void rec_dataset_free(rec_dataset *dataset);

/* Adds nothing, and clears *found, for a prefix in a store that has no object below it. */
REC_MUST rec_status rec_search_tree(rec_search *search, const char *directory, bool *found,
                                    rec_error *err);

/* These add nothing if nothing matches. */
REC_MUST rec_status rec_search_set(rec_search *search, const rec_set_name *set, rec_error *err);
REC_MUST rec_status rec_search_glob(rec_search *search, const char *pattern, rec_error *err);
/* Files that were named one by one: a single one, or several of one set. */
REC_MUST rec_status rec_search_files(rec_search *search, const char *const *paths,
                                     const rec_file_info *infos, size_t count, rec_error *err);
/* Finds the manifests and TFDS infos of all drafts that came from no directory. */
REC_MUST rec_status rec_search_attach_metadata(rec_search *search, rec_error *err);

#endif
