/* The datasets that lie in one folder, as far as they depend on the side files that they share. */
#ifndef REC_DATASET_NEIGHBOURS_H
#define REC_DATASET_NEIGHBOURS_H

#include "base/names.h"
#include "dataset/manifest.h"

typedef struct {
    char *name;          /* as a user would type it */
    char *manifest_name; /* relative to the folder; NULL if it has none */
    rec_manifest covers; /* only the side files of that */
    bool is_recorded;    /* the manifest has its meaning, so it needs no other side file */
} rec_neighbour;

/* Starts zeroed. */
typedef struct {
    rec_neighbour *items;
    size_t count;
    bool in_tfds; /* the folder has a dataset_info.json */
} rec_neighbours;

typedef struct {
    const char *root, *folder; /* the second is relative to the first, and may be "." */
    const rec_names *own; /* keys of the sets and files to leave out, as rec_keys_cover takes */
    const char *first_user_of; /* stop at the first that uses this side file; or NULL */
    bool below; /* also those in subfolders with no such file; needs `first_user_of` */
} rec_neighbour_search;

/* Fails while another writer commits the folder's side files. Free them after a failure too. */
REC_MUST rec_status rec_neighbours_find(rec_store *store, const rec_neighbour_search *search,
                                        rec_neighbours *neighbours, rec_error *err);
/* Whether its meaning depends, or may depend, on the side file with this base name. */
bool rec_neighbour_uses(const rec_neighbour *neighbour, const char *name);
void rec_neighbours_free(rec_neighbours *neighbours);

#endif
