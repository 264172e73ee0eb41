/* What a job needs in memory, disk and requests: estimated, and checked before it starts. */
#ifndef REC_OUTPUT_SHARD_NEEDS_H
#define REC_OUTPUT_SHARD_NEEDS_H

#include "output/shard/layout.h"
#include "output/shard/order.h"

/* From sizes, manifests and at most a few records. Records are REC_UNKNOWN if these do not tell. */
typedef struct {
    uint64_t records, bytes;
    bool exact;
    bool stores_frames; /* every file does, for all that is known */
} rec_input_guess;

rec_input_guess rec_guess_input(rec_feed *feed, bool sample);

/* A job as it is about to be done. */
typedef struct {
    const rec_shard_setup *setup;
    const rec_layout *layout;
    const rec_order *order; /* NULL for one pass */
    rec_input_guess guess;
    size_t groups;
} rec_shard_outline;

rec_estimate rec_needs_estimate(const rec_shard_outline *job);
/* Fails if the job is known not to fit. Of the disk, a plan and a dry run get only a warning. */
REC_MUST rec_status rec_needs_check(const rec_shard_outline *job, rec_error *err);
/* The same once the records are counted, and have this many framed bytes. */
REC_MUST rec_status rec_needs_check_output(const rec_shard_outline *job, uint64_t bytes,
                                           rec_error *err);

#endif
