/*
 * What a manifest says of where its records came from, as far as splits and leaks depend on it:
 * how often they were split, and which keys hold files or mere names of files.
 */
#ifndef REC_DATASET_LINEAGE_H
#define REC_DATASET_LINEAGE_H

#include "json/json.h"

/* Starts zeroed, which says that nothing is known. */
typedef struct {
    /* Each split of a split takes a new round, and so a new hash. These have been used. */
    uint64_t rounds;
    /* The last round made `parts` splits, or 0 if that is not known. A bit for each that is here.
     */
    uint64_t parts, held_parts;
    rec_strings content_keys; /* hold files, whose bytes say which records belong together */
    rec_strings name_keys;    /* say only where a file lay */
    bool of_rows;             /* the records look as if they were made from files, but were not */
} rec_lineage;

/* The first round that has not picked among these records. All of a round's splits undo it. */
uint64_t rec_lineage_next_round(const rec_lineage *self);
/* Whether records without it would be misjudged, so that even a single file needs a manifest. */
bool rec_lineage_needs_manifest(const rec_lineage *self);
/* Makes it that of both datasets together. Into a zeroed one, this copies. */
void rec_lineage_join(rec_lineage *self, const rec_lineage *other);
/* NULL if nothing is known. */
json_object *rec_lineage_to_json(const rec_lineage *self);
/* `json` is untrusted, and may be NULL. Free the result even if this returns false. */
bool rec_lineage_from_json(json_object *json, rec_lineage *self);
void rec_lineage_free(rec_lineage *self);

#endif
