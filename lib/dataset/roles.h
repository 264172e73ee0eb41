/* Tells the shards in a directory from the other files there. Private to lib/dataset. */
#ifndef REC_DATASET_ROLES_H
#define REC_DATASET_ROLES_H

#include "dataset/catalog.h"
#include "dataset/dataset.h"
#include "dataset/likeness.h"

typedef enum {
    REC_ROLE_NOTE,    /* a side file */
    REC_ROLE_DATA,    /* data, but of no dataset as far as one can tell */
    REC_ROLE_FOREIGN, /* part of a dataset that cannot be read */
    REC_ROLE_SHARD,
} rec_role;

typedef struct {
    char *path;
    const char *name; /* below the directory */
    const rec_file_info *info;
    rec_likeness likeness;
    rec_role role; /* REC_ROLE_SHARD beforehand, if that is known */
    rec_file_start start;
} rec_candidate;

/* Whether its role depends on `start`, which the caller must then fill in. */
bool rec_candidate_needs_look(const rec_candidate *file);
/*
 * Settles each file's role. Damage must not make a shard pass for something else, so a file is a
 * shard too if it has the extension or the shape of name of one that is known to be.
 */
void rec_assign_roles(rec_candidate *files, size_t count);
/*
 * Gives `dataset` one finding for each directory and format of data that cannot be read, as the
 * TFDS infos among `metadata` and the roles show it. With `found_nothing` it always gets a finding.
 */
void rec_report_unchecked(rec_dataset *dataset, const rec_metadata *const *metadata,
                          size_t metadata_count, const rec_candidate *files, size_t count,
                          bool found_nothing);

#endif
