/* Writes a mended or salvaged copy of a dataset, shard for shard. It never touches its source. */
#ifndef REC_TOOLS_REPAIR_REPAIR_H
#define REC_TOOLS_REPAIR_REPAIR_H

#include "dataset/manifest.h"
#include "job/context.h"

typedef struct {
    const char *const *sources;
    size_t source_count;
    const char *destination;
    rec_strings others;
    const char *max_loss; /* `N` or `P%`; NULL for 0 */
    const char *compress;
    bool rewrite_crcs;
    bool tfds;
    bool manifest, no_manifest;
} rec_repair_options;

/* Released names keep their meaning. */
#define REC_REPAIR_ACTIONS(X)                                                                      \
    X(BIT, "bit")                                                                                  \
    X(HEADER, "header")                                                                            \
    X(CHECKSUMS, "checksums")                                                                      \
    X(BORROWED, "borrowed")                                                                        \
    X(DROPPED, "dropped")                                                                          \
    X(REWRITTEN, "rewritten")                                                                      \
    X(LOST, "lost")

#define REC_REPAIR_ENUM(name, text) REC_REPAIR_##name,
typedef enum {
    REC_REPAIR_ACTIONS(REC_REPAIR_ENUM)
} rec_repair_action;
#undef REC_REPAIR_ENUM

/* One thing that was done or lost. Numbers that do not apply are REC_UNKNOWN. */
typedef struct {
    rec_repair_action action;
    uint64_t record, offset, length, byte, bit;
    uint64_t records;
    bool certain;       /* a mend is confirmed; a loss is counted, not estimated */
    double coincidence; /* of a BIT that is not certain */
    char *message;
} rec_repair_step;

typedef struct {
    char *from, *to;
    rec_repair_step *steps;
    size_t step_count;
    rec_shard_entry entry; /* without a name; before the writing, only its count of records */
    bool changes_length;   /* TFDS's shardLengths gets that count, in place of `old_length` */
    uint64_t old_length;
} rec_repaired_shard;

typedef struct {
    rec_repaired_shard *shards; /* once all were examined, even if nothing is published */
    size_t count;
    uint64_t kept, mended, unconfirmed, lost, changed_lengths;
    bool loss_is_estimate;
    bool committed;
} rec_repair_report;

const char *rec_repair_action_name(rec_repair_action action);
/* REC_BAD_DATA if the loss is more than is allowed. */
REC_MUST rec_status rec_repair_run(const rec_context *context, const rec_repair_options *options,
                                   rec_repair_report *report, rec_error *err);
void rec_repair_report_free(rec_repair_report *report);

#endif
