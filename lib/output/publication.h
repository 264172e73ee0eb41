/* What a tool hands to the publisher, and the few steps that the publisher's parts share. */
#ifndef REC_OUTPUT_PUBLICATION_H
#define REC_OUTPUT_PUBLICATION_H

#include "dataset/meaning.h"
#include "job/context.h"
#include "txn/txn.h"

/* A set of shards, or a single file. Starts zeroed. */
typedef struct {
    char *split;            /* NULL if the records are not split; files of a split are neighbours */
    rec_set_name set;       /* relative to the root; a count of 0 is settled later */
    rec_manifest manifest;  /* the shards' entries, by the time of rec_publish_stage */
    bool has_manifest;      /* is stored; if that is known at the claim, its name is claimed too */
    bool may_have_manifest; /* it gets one if its records cannot be understood without */

    /* The rest is for copies. */
    const rec_meaning *meaning;  /* its own, in place of the publication's; or NULL */
    const rec_dataset *original; /* that it is a copy of, with its names; or NULL */
    mode_t mode;                 /* of its shards' sources, which new label files take; or 0 */
    const char *side_source; /* it is a label file or TFDS's, which is copied from there; or NULL */
    const char *source;      /* of a single file that keeps its name; or NULL */
    bool is_part;            /* of numbered parts, as its neighbours at the source show */
    size_t in_place; /* its count of files, if all are there already and were spared; else 0 */
    bool undecided;  /* that is not known yet, so it waits for a later rec_publish_claim */
    bool claimed;    /* set by the publisher */
} rec_output;

/* Appends an entry to its manifest. `name` is relative to the root. */
void rec_output_add_shard(rec_output *output, const char *name, const rec_shard_entry *entry);
void rec_outputs_free(rec_output *outputs, size_t count);

/* How the shards relate to those that were read. */
typedef enum {
    REC_SHARDS_NEW,    /* laid out anew */
    REC_SHARDS_MENDED, /* one for one */
    REC_SHARDS_SAME,   /* each also keeps its name and its records */
} rec_shard_origin;

/* A dataset that is to be published. It borrows everything. */
typedef struct {
    rec_txn *txn; /* NULL for standard output, where nothing but the records can go */
    rec_output *outputs;
    size_t count;
    rec_shard_origin origin;
    const rec_meaning *meaning; /* of all outputs that have none of their own; or NULL */
    json_object *tfds_info;     /* makes it a TFDS directory, and gets its splits; or NULL */
    const char *tfds_directory; /* relative to the root */
    bool is_split_anew;         /* by --split, whose round the outputs' lineage has */
} rec_publication;

/* The path of a name that is relative to the root. The caller frees it. */
char *rec_publication_path(const rec_publication *dataset, const char *name);
/* Adds the keys of its sets and files, as rec_keys_cover takes them. */
void rec_publication_list_own(const rec_publication *dataset, rec_names *own);
/* What an output's keys mean; NULL if that is not for the publisher to say. */
const rec_meaning *rec_output_meaning(const rec_publication *dataset, const rec_output *output);
/* Measures the file that the destination has under a name. Without one, the size is REC_UNKNOWN. */
REC_MUST rec_status rec_publication_measure(const rec_publication *dataset, const char *name,
                                            rec_side_entry *entry, rec_error *err);
/* Stages a file in the place of one that other datasets need, even without --overwrite. */
REC_MUST rec_status rec_publication_replace(const rec_publication *dataset, const char *name,
                                            rec_view content, rec_error *err);
/* Tells the user which number each class of a key has. */
void rec_show_classes(const rec_context *context, rec_view key, const rec_strings *classes);

#endif
