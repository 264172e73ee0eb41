/* What a job needs in memory, files and disk: shared out, estimated, and checked before it starts.
 */
#ifndef REC_OUTPUT_SHARD_NEEDS_H
#define REC_OUTPUT_SHARD_NEEDS_H

#include "output/shard/sharder.h"

/* Shares threads and memory among workers that each keep `open` shards open. */
REC_MUST rec_status rec_sharder_share_out(rec_sharder *sharder, size_t open, rec_phase_size *size,
                                          rec_error *err);
REC_MUST rec_status rec_sharder_share_for_stream(rec_sharder *sharder, rec_error *err);

/* Says which --memory would give `what` these buffers. */
rec_status rec_sharder_fail_memory(const rec_sharder *sharder, const char *what,
                                   uint64_t buffer_bytes, rec_error *err);

/* From sizes, manifests and at most a few records. Records are REC_UNKNOWN if these do not tell. */
typedef struct {
    uint64_t records, bytes;
    bool exact;
    bool plain_files; /* TFRecord files, none of them known to be compressed */
} rec_input_guess;

rec_input_guess rec_sharder_guess_input(const rec_sharder *sharder, bool sample);
rec_estimate rec_sharder_estimate(const rec_sharder *sharder, const rec_input_guess *guess);
/* Fails if the job is known not to fit. A plan and a dry run get a warning. */
REC_MUST rec_status rec_sharder_check_needs(rec_sharder *sharder, const rec_input_guess *guess,
                                            rec_error *err);
/* The same once the records are counted. */
REC_MUST rec_status rec_sharder_check_space_for_output(const rec_sharder *sharder, rec_error *err);

#endif
