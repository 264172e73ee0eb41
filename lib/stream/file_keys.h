/*
 * Tells the files in a record from their names. Copies of a photo differ in their paths, and
 * perhaps in the class that a folder gave them, but are one photo to a split and to --disjoint.
 *
 * The lineage says which keys are which. Records without one, as from a pipe, are known by the
 * layouts that rec-write gives them: `path` with `image` or `data` and perhaps `label`, and nothing
 * else; or a WebDataset sample, which has `__key__`.
 */
#ifndef REC_STREAM_FILE_KEYS_H
#define REC_STREAM_FILE_KEYS_H

#include "dataset/dataset.h"
#include "example/example.h"

#define REC_SAMPLE_NAME_KEY "__key__"

/* What a feature is to its record. */
typedef enum {
    REC_ROLE_OTHER,
    REC_ROLE_NAME,
    REC_ROLE_CONTENT
} rec_key_role;

/* Joins the lineages in the datasets' manifests. */
void rec_lineage_of_datasets(const rec_datasets *datasets, rec_lineage *lineage);
/* A quick look that spares most payloads the parsing. False means that no key has a role. */
bool rec_may_hold_files(const rec_lineage *lineage, rec_view payload);
/*
 * Sets `roles` to a rec_key_role for each of the Example's features, a byte each. Returns how many
 * are content; with none, no feature has a role.
 */
size_t rec_find_key_roles(const rec_lineage *lineage, const rec_example *example, rec_buf *roles);
/* Whether records with these keys could have one of those layouts. */
bool rec_keys_look_like_files(const rec_names *keys);

#endif
