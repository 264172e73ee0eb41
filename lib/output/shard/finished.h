/* Whether the destination holds the result of this very job, so that --resume has nothing to do. */
#ifndef REC_OUTPUT_SHARD_FINISHED_H
#define REC_OUTPUT_SHARD_FINISHED_H

#include "output/shard/sharder.h"

/*
 * If so, fills the outputs' manifests. With --read-back every shard is read: a damaged one fails
 * with REC_BAD_DATA, or with --overwrite means that the job is not finished.
 */
REC_MUST rec_status rec_finished_find(rec_sharder *sharder, bool *finished, rec_error *err);

#endif
