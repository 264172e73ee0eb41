/*
 * Turns what users type (files, name@, globs, directories) into datasets and their files.
 * Each of these modules calls only those after it:
 *
 *   find.c      lists directories, looks up arguments, and has manifests read
 *   check.c     finds what is missing or mixed in each group, and makes datasets of the groups
 *   group.c     sorts names into groups, one for each dataset
 *   roles.c     tells shards from the other files of a directory
 *   catalog.c, manifest.c, glob.c, folders.c, likeness.c, shard_name.c
 */
#ifndef REC_DATASET_DATASET_H
#define REC_DATASET_DATASET_H

#include "base/budget.h"
#include "base/observer.h"
#include "container/container.h"
#include "dataset/manifest.h"
#include "dataset/shard_name.h"
#include "store/store.h"

/* What it means if a file turns out to hold no records. */
typedef enum {
    REC_EMPTY_IS_OPEN, /* it is the only input, so the tool's own rule holds */
    REC_EMPTY_IS_BAD,
    REC_EMPTY_IS_MEANT, /* a manifest, shardLengths, _SUCCESS or the user vouches for it */
} rec_if_empty;

typedef struct {
    char *path;
    const char *name; /* the end of `path`: below a directory argument, or else the base name */
    rec_file_info info;
    const rec_shard_entry *expected; /* from the manifest, or NULL */
    uint64_t tfds_records;           /* from shardLengths, or REC_UNKNOWN */
    rec_if_empty if_empty;
    const rec_container *container; /* NULL if its name does not tell */
} rec_input;

/* Whether each record can be read at its place, as the very frame that a batch shows. */
static inline bool rec_input_stores_frames(const rec_input *file, rec_compression compression)
{
    return file->info.kind == REC_FILE && rec_stores_frames(file->container, compression);
}

void rec_describe_empty_file(const rec_input *file, rec_finding *finding);

/* A finding without a place in its file. Each set may have many, and a rec_finding takes 4 KiB. */
typedef struct {
    rec_finding_id id;
    bool warning;
    uint64_t count;
    char *file, *message, *hint;
} rec_dataset_finding;

rec_finding rec_dataset_finding_expand(const rec_dataset_finding *finding);

/* A set of shards, numbered parts, one split of a TFDS directory, or a single file. */
typedef struct rec_dataset {
    char *name; /* as a user would type it: `d/train.tfrecord@16`, `d/a.tfrecord` */
    rec_set_name set;
    rec_input *files; /* those that exist, in shard order or as they were named */
    size_t count;
    bool partial;           /* the user picked some shards of a set, so the others are not missed */
    bool is_part;           /* one numbered part, which was not joined to the others */
    rec_manifest *manifest; /* NULL unless one lists exactly this dataset */
    char *manifest_path;    /* where the files' `expected` came from, or NULL */
    const rec_manifest *described_by; /* that manifest, even if it lists other files too */
    bool parts_differ; /* numbered parts with a manifest each, which record different meanings */
    struct rec_dataset *parts; /* then, one for each file; each owns only its `manifest_path` */
    char *tfds_directory;      /* this and the split are NULL outside TFDS */
    char *tfds_split;
    size_t argument;     /* which argument led to it */
    char *root;          /* the directory that was searched for it, or NULL */
    bool no_label_files; /* that search found none */
    /* What names and sizes show: missing-shard, mixed-shards, manifest-mismatch, uncommitted. */
    rec_dataset_finding *findings;
    size_t finding_count;
} rec_dataset;

/* `hint` may be "". */
void rec_dataset_add_finding(rec_dataset *dataset, rec_finding_id id, bool warning,
                             const char *file, const char *hint, const char *format, ...)
    __attribute__((format(printf, 6, 7)));
void rec_dataset_move_findings(rec_dataset *to, rec_dataset *from);
void rec_dataset_free(rec_dataset *dataset);

typedef struct {
    char *path;
    uint64_t size;
} rec_unchecked_file;

typedef struct {
    rec_dataset *items;
    size_t count;
    /* The files in the directories searched that are neither shards nor their metadata. */
    rec_unchecked_file *unchecked;
    size_t unchecked_count;
    struct rec_catalog *catalog; /* owns the manifests */
    rec_charge charge;
} rec_datasets;

typedef struct {
    const char *against; /* a manifest to use in place of those beside the shards */
    unsigned threads;
    bool allow_empty;       /* vouches for every empty shard */
    bool keep_parts_apart;  /* each numbered part stays a dataset, with its own manifest */
    uint64_t missing_named; /* raises how many missing shards of a set get a finding each */
    bool copies_files; /* the caller keeps lists of all the files, which are charged here too */
    /* Gets the sorted listing of each directory that is searched, with nothing from _rec/. */
    void (*searched)(void *context, const char *root, const rec_listing *files);
    void *context;
} rec_find_options;

/*
 * Datasets come in the order of the arguments, then of their names. An argument that matches
 * nothing gives REC_NOT_FOUND. A directory with no dataset in it gives one without files, and an
 * `empty` or `unchecked` finding. The lists are charged to the budget, and may be refused. For a
 * passing look `options` may be NULL, and then nothing is charged.
 */
REC_MUST rec_status rec_datasets_find(rec_store *store, const char *const *texts, size_t count,
                                      const rec_find_options *options, rec_datasets *datasets,
                                      rec_error *err);
/*
 * For tools that need all data: fails on an error among the findings, or a shard of no bytes, and
 * logs the warnings.
 */
REC_MUST rec_status rec_datasets_require_whole(const rec_datasets *datasets, rec_observer *observer,
                                               rec_error *err);
/* REC_USAGE, listing them, if one directory argument led to several datasets. */
REC_MUST rec_status rec_datasets_refuse_mixture(const rec_datasets *datasets, bool may_keep_apart,
                                                rec_error *err);
/* A dataset, or a numbered part that has a meaning of its own. */
typedef struct {
    const rec_dataset *dataset;
    size_t whole; /* its index among the datasets */
} rec_meant_part;

/* What can have a meaning, in the order of the files. The caller frees the list. */
rec_meant_part *rec_datasets_by_meaning(const rec_datasets *datasets, size_t *count);
/* The size of all their files; REC_UNKNOWN if one is a stream. */
uint64_t rec_datasets_stored_bytes(const rec_datasets *datasets);
void rec_datasets_free(rec_datasets *datasets);

/* For source files that are no TFRecords: a path as it is, or the sorted matches of a glob. */
REC_MUST rec_status rec_glob_expand(rec_store *store, const char *pattern, rec_strings *paths,
                                    rec_error *err);

#endif
