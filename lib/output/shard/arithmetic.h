/*
 * The sharder's arithmetic, as pure functions. But for the division of memory, their results never
 * change between releases: they decide what each shard holds, and what the units of a job are.
 */
#ifndef REC_OUTPUT_SHARD_ARITHMETIC_H
#define REC_OUTPUT_SHARD_ARITHMETIC_H

#include "stream/feed.h"

/* A place in one split's output order: the records, and their framed bytes, that come before. */
typedef struct {
    uint64_t records, bytes;
} rec_position;

/* Shard `index` of a split's `count` has its records [first, end). */
typedef struct {
    size_t split;
    uint64_t index, count, first, end;
} rec_shard_range;

/* The key that orders a shuffle. */
static inline uint64_t rec_shuffle_key(uint64_t seed, uint64_t piece, uint64_t record)
{
    const uint64_t step = 0x9e3779b97f4a7c15U;
    uint64_t stream = rec_mix64(rec_mix64(seed + step) + (piece + 1) * step);
    return rec_mix64(rec_mix64(stream + (record + 1) * step) ^ stream);
}

/*
 * Joins neighbouring pieces into units of work, by their sizes alone, so that every task comes to
 * the same. Group G is the pieces [starts[G], starts[G + 1]); `starts` has room for count + 1.
 * If the total is REC_UNKNOWN, all are one group. Returns how many there are.
 */
size_t rec_group_pieces(const rec_piece *pieces, size_t count, uint64_t total_bytes,
                        size_t *starts);

/* The fewest shards of at most `shard_bytes` on average, but no more than there are records. */
uint64_t rec_shards_for_size(const rec_tally *total, uint64_t shard_bytes);

/*
 * Cuts each split into its count of shards, with equal numbers of records. Shards that lie equally
 * far along their splits come together, so one pass over the input can feed them all.
 */
rec_shard_range *rec_shards_of_equal_counts(const rec_tally *totals, const uint64_t *counts,
                                            size_t splits, size_t *shard_count);

/* The record at `at` holds the byte at which a cut would be ideal. It goes where most of it is. */
static inline uint64_t rec_nearest_cut(rec_position at, uint64_t record_bytes, uint64_t ideal)
{
    return at.records + (ideal > at.bytes + record_bytes / 2);
}

/*
 * Has `shard` start at the record `first`, or as near as leaves no shard of the split's `records`
 * empty. Call it for all the shards of the array, in order.
 */
void rec_shard_move_start(rec_shard_range *shard, uint64_t first, uint64_t records);

/* One user of memory: what it cannot do without, and how much more is of any use to it. */
typedef struct {
    size_t bytes, more;
} rec_memory_need;

/* Moves what `bytes` leave over from `more` to `bytes`, in equal shares as far as each has use. */
void rec_divide_memory(size_t bytes, rec_memory_need *needs, size_t count);

#endif
