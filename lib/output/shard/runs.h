/*
 * A shuffle of small records is an external sort by key. The spill writes sorted runs, and the
 * merge reads any stretch of the sorted whole from them.
 *
 * A run has a section for each split with records in it: REC_FENCE_COUNT fences, then each record
 * as its u64 key and its frame. Fence F is the position in the section, as two u64, of the first
 * record whose key's top bits are F or more. Summed over all runs, it is a position in the whole.
 */
#ifndef REC_OUTPUT_SHARD_RUNS_H
#define REC_OUTPUT_SHARD_RUNS_H

#include "output/shard/sharder.h"

#include <pthread.h>

#define REC_BUCKET_BITS 10
#define REC_FENCE_COUNT ((size_t)1 << REC_BUCKET_BITS)
#define REC_FENCE_BYTES 16
#define REC_FENCES_BYTES (REC_FENCE_COUNT * REC_FENCE_BYTES)
#define REC_KEY_BYTES 8
#define REC_LEAST_RUN_BUFFER_BYTES (4 * REC_KIB)

typedef struct {
    const char *path; /* NULL if the run is held in memory */
    const uint8_t *held;
    rec_file_info info;
    uint64_t start, end; /* of the fences and records */
} rec_section;

typedef struct {
    rec_section *sections[REC_MAX_SPLITS]; /* in input order, which breaks ties between keys */
    size_t counts[REC_MAX_SPLITS];
    rec_strings paths;
    rec_store_traits traits;

    pthread_mutex_t mutex;
    rec_buf *held; /* a small job's runs, which never reach the scratch space */
    size_t held_count;
    size_t hold_bytes, hold_left;
} rec_runs;

/* The memory that one worker of the spill sorts at a time. */
size_t rec_spill_arena_bytes(const rec_sharder *sharder);
REC_MUST rec_status rec_spill(rec_sharder *sharder, size_t first, size_t end, rec_tally *tallies,
                              json_object *result, rec_error *err);
REC_MUST rec_status rec_merge(rec_sharder *sharder, rec_record_sink *outlet, rec_error *err);

#endif
