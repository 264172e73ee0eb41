/* A shard that is being written: a staged file, or standard output, and its writer. */
#ifndef REC_OUTPUT_SHARD_OPEN_SHARD_H
#define REC_OUTPUT_SHARD_OPEN_SHARD_H

#include "output/shard/sharder.h"
#include "output/shard_writer.h"

/* Starts zeroed. */
typedef struct {
    rec_staged *staged; /* stays after the finish; NULL for standard output */
    rec_shard_writer *writer;
} rec_open_shard;

/* `name` is NULL if it is not yet known. */
REC_MUST rec_status rec_open_shard_start(const rec_sharder *sharder, const char *name,
                                         uint64_t expected_bytes, rec_open_shard *shard,
                                         rec_error *err);
/* Fills all of `entry` but its name. */
REC_MUST rec_status rec_open_shard_finish(rec_open_shard *shard, rec_shard_entry *entry,
                                          rec_error *err);
void rec_open_shard_discard(rec_open_shard *shard);
/* The least that one needs, apart from its sink. */
size_t rec_open_shard_bytes(const rec_sharder *sharder, unsigned threads);

/* A worker's units, which each split goes through at its own pace. */
typedef struct {
    const rec_shard_range *shards;
    const size_t *units;
    size_t count;
    size_t taken[REC_MAX_SPLITS];
} rec_unit_queue;

/* Moves on to the split's next unit, and gives its shard; NULL after the last. */
const rec_shard_range *rec_unit_queue_advance(rec_unit_queue *queue, size_t split);
size_t rec_unit_queue_unit(const rec_unit_queue *queue, size_t split);

#endif
