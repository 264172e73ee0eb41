/*
 * The one publisher of datasets. A tool stages its shards in a transaction and says what they are.
 * The publisher claims their names, and stages all that describes them: manifests, label files,
 * and TFDS's info, features and other files.
 *
 *   rec_publish_claim -> stage the shards, and fill in the outputs -> rec_publish_stage -> commit
 */
#ifndef REC_OUTPUT_PUBLISH_H
#define REC_OUTPUT_PUBLISH_H

#include "dataset/meaning.h"
#include "job/context.h"
#include "txn/txn.h"

/* A set of shards, or a single file. Starts zeroed. */
typedef struct {
    char *split;           /* NULL if the records are not split; files of a split are neighbours */
    rec_set_name set;      /* relative to the root; a count of 0 is settled later */
    rec_manifest manifest; /* the shards' entries, by the time of rec_publish_stage */
    bool has_manifest;     /* is stored; if that is known at the claim, its name is claimed too */

    /* The rest is for copies. */
    const char *source; /* of a single file that keeps its name; or NULL */
    bool is_part;       /* of numbered parts, as its neighbours at the source show */
    size_t in_place;    /* its count of files, if all are there already and were spared; else 0 */
    bool undecided;     /* that is not known yet, so it waits for a later rec_publish_claim */
    bool claimed;       /* set by the publisher */
} rec_output;

/* Appends an entry to its manifest. `name` is relative to the root. */
void rec_output_add_shard(rec_output *output, const char *name, const rec_shard_entry *entry);
void rec_outputs_free(rec_output *outputs, size_t count);

/* How the shards relate to those that were read. */
typedef enum {
    REC_SHARDS_NEW,    /* laid out anew, so they replace a TFDS version whole */
    REC_SHARDS_MENDED, /* one for one */
    REC_SHARDS_SAME,   /* each also keeps its name and its records */
} rec_shard_origin;

/* A dataset that is to be published. It borrows everything. */
typedef struct {
    rec_txn *txn; /* NULL for standard output, where nothing but the records can go */
    rec_output *outputs;
    size_t count;
    rec_shard_origin origin;
    const rec_meaning *meaning; /* NULL if side files are among the outputs */
    json_object *tfds_info;     /* makes it a TFDS directory, and gets its splits; or NULL */
    const char *tfds_directory; /* relative to the root */
} rec_publication;

/*
 * Whether the destination holds what the job with this fingerprint wrote. If so, fills the outputs'
 * manifests. With --read-back every shard is read: a damaged one fails with REC_BAD_DATA, or with
 * --overwrite means that the job is not finished.
 */
REC_MUST rec_status rec_publish_find_finished(const rec_context *context,
                                              const rec_publication *dataset,
                                              const char *fingerprint, bool *finished,
                                              rec_error *err);
/*
 * Numbered parts are one dataset, but their names do not say how many there are. If part-00000 and
 * part-00001 replace two of four, the result is a mixture that verifies. So with --overwrite, this
 * fails with REC_EXISTS if the outputs are all the parts of a dataset, and the root has more.
 */
REC_MUST rec_status rec_publish_check_parts(const rec_context *context,
                                            const rec_publication *dataset, rec_error *err);
/* Claims each output that is neither claimed nor undecided, so that conflicts show early. */
REC_MUST rec_status rec_publish_claim(const rec_context *context, const rec_publication *dataset,
                                      rec_error *err);
REC_MUST rec_status rec_publish_stage(const rec_context *context, const rec_publication *dataset,
                                      rec_error *err);

#endif
