/* The manifests and TFDS infos that a search has met, each read once. Private to lib/dataset. */
#ifndef REC_DATASET_CATALOG_H
#define REC_DATASET_CATALOG_H

#include "base/names.h"
#include "dataset/manifest.h"
#include "store/store.h"

/* The files that a manifest, or one split of a TFDS info, lists. */
typedef struct {
    const char *path; /* of the manifest or info */
    char *directory;  /* what the names are relative to */
    rec_names names;
    rec_manifest manifest; /* this or the next two, in the order of the names */
    char *split;
    uint64_t *lengths;
} rec_file_list;

typedef struct {
    const char *path;
    rec_file_list *file_lists; /* none if the file is absent or at fault */
    size_t count;
    rec_strings formats; /* of a TFDS info, as rec_tfds_list_formats gives them */
    char *fault;         /* why it could not be used, or NULL */
    bool is_denied;      /* and not damaged */
} rec_metadata;

typedef struct rec_catalog rec_catalog;

rec_catalog *rec_catalog_new(void);
/*
 * Reads those of `paths` that are new. An absent file is no fault. Nor is one that a store denies,
 * unless it is `known_to_exist`: that is how S3 answers for a missing key without list permission.
 */
REC_MUST rec_status rec_catalog_load(rec_catalog *catalog, rec_store *store,
                                     const rec_strings *paths, bool known_to_exist,
                                     unsigned threads, rec_error *err);
/* Reads a manifest that the user named, so that any fault is an error. */
REC_MUST rec_status rec_catalog_load_named(rec_catalog *catalog, rec_store *store, const char *path,
                                           rec_file_list **file_list, rec_error *err);
/* NULL if it was never loaded. It lives as long as the catalog. */
const rec_metadata *rec_catalog_get(const rec_catalog *catalog, const char *path);
void rec_catalog_free(rec_catalog *catalog);

/* The place of a file in the file list, or REC_NAME_ABSENT. */
size_t rec_file_list_find(const rec_file_list *file_list, const char *path);
/* The same for --against, which may list any end of `path`. The longest end counts. */
size_t rec_file_list_find_end(const rec_file_list *file_list, const char *path);
/* The caller frees it. */
char *rec_file_list_path(const rec_file_list *file_list, size_t place);
/* TFDS never opens a shard whose length is 0. */
bool rec_file_list_needs(const rec_file_list *file_list, size_t place);

#endif
