/* Which shards a repair has, existing or not, what other copies each has, and where each goes. */
#ifndef REC_TOOLS_REPAIR_SHAPE_H
#define REC_TOOLS_REPAIR_SHAPE_H

#include "dataset/meaning.h"
#include "tools/repair/plan.h"

/* Neighbouring shards that are one dataset. */
typedef struct {
    const rec_dataset *dataset;
    size_t first, count;
    rec_set_name set; /* where it goes; zeroed if its files go one by one */
} rec_repair_group;

typedef struct {
    char *root, *key;
    char *new_directory;   /* or NULL */
    rec_shard_plan *plans; /* with the caller's part set */
    size_t count;
    rec_strings names; /* of each shard at the destination, relative to the root */
    rec_repair_group *groups;
    size_t group_count;
    bool to_directory;
    rec_meaning meaning;     /* the source's; with `tfds` if both are TFDS directories */
    json_object *tfds_info;  /* the destination's then; else NULL */
    bool tfds_shards_differ; /* they get other names, or splits are left out */

    /* What the plans point into. */
    rec_datasets sources;
    rec_datasets *others;
    size_t other_count;
    rec_strings missing_paths;
} rec_repair_shape;

/* Free it after a failure too. */
REC_MUST rec_status rec_repair_shape_make(const rec_context *context,
                                          const rec_repair_options *options,
                                          rec_repair_shape *shape, rec_error *err);
void rec_repair_shape_free(rec_repair_shape *shape);

#endif
