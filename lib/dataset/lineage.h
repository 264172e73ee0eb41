/*
 * What a manifest says of where its records came from, as far as splits and leaks depend on it:
 * how often they were split, and which keys hold files or mere names of files.
 */
#ifndef REC_DATASET_LINEAGE_H
#define REC_DATASET_LINEAGE_H

#include "base/names.h"
#include "json/json.h"

/* Each split of a split takes a new round, and so a new hash. */
typedef struct {
    uint64_t used;
    uint64_t parts;      /* how many splits the last round made, or 0 if that is not known */
    uint64_t held_parts; /* a bit for each of those that is here */
} rec_rounds;

/* Starts zeroed, which says that nothing is known. */
typedef struct {
    /* The hashes of different keys are independent already, so each key counts its own rounds. */
    rec_rounds rounds; /* with no --split-key */
    rec_names split_keys;
    rec_rounds *rounds_of_keys;
    rec_strings content_keys; /* hold files, whose bytes say which records belong together */
    rec_strings name_keys;    /* say only where a file lay */
    bool of_rows;             /* the records look as if they were made from files, but were not */
} rec_lineage;

/*
 * The first round that has not picked among these records by this key, which may be NULL. All of a
 * round's splits undo it.
 */
uint64_t rec_lineage_next_round(const rec_lineage *self, const char *key);
/* Makes it say that its records were split once more. */
void rec_lineage_add_round(rec_lineage *self, const char *key, rec_rounds rounds);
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
