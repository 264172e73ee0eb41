#include "output/shard/arithmetic.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

#define GROUPS_WANTED 256
#define MAX_GROUP_BYTES (64 * REC_MIB)

size_t rec_group_pieces(const rec_piece *pieces, size_t count, uint64_t total_bytes, size_t *starts)
{
    uint64_t wanted = REC_MIN(total_bytes / GROUPS_WANTED, MAX_GROUP_BYTES), filled = 0;
    size_t groups = starts[0] = 0;
    for (size_t piece = 0; piece < count; piece++) {
        filled += total_bytes == REC_UNKNOWN ? 0 : pieces[piece].stored_bytes;
        if (filled >= wanted || piece + 1 == count) {
            starts[++groups] = piece + 1;
            filled = 0;
        }
    }
    return groups;
}

uint64_t rec_shards_for_size(const rec_tally *total, uint64_t shard_bytes)
{
    uint64_t bytes = rec_tally_framed_bytes(total);
    return REC_MIN(bytes / shard_bytes + (bytes % shard_bytes > 0), total->records);
}

static int compare_ranges(const void *first, const void *second)
{
    const rec_shard_range *a = first, *b = second;
    if (a->index * b->count != b->index * a->count)
        return a->index * b->count < b->index * a->count ? -1 : 1;
    return (a->split > b->split) - (a->split < b->split);
}

rec_shard_range *rec_shards_of_equal_counts(const rec_tally *totals, const uint64_t *counts,
                                            size_t splits, size_t *shard_count)
{
    rec_shard_range *shards = NULL;
    *shard_count = 0;
    for (size_t split = 0; split < splits; split++) {
        uint64_t records = totals[split].records, count = counts[split];
        assert(count <= records);
        for (uint64_t i = 0; i < count; i++)
            *REC_APPEND(shards, *shard_count) =
                (rec_shard_range){split, i, count, rec_share_of(records, i, count),
                                  rec_share_of(records, i + 1, count)};
    }
    if (shards)
        qsort(shards, *shard_count, sizeof *shards, compare_ranges);
    return shards;
}

void rec_shard_move_start(rec_shard_range *shard, uint64_t first, uint64_t records)
{
    if (shard->index == 0)
        return;
    rec_shard_range *before = shard - 1;
    while (before->split != shard->split)
        before--;
    uint64_t latest = records - (shard->count - shard->index);
    assert(before->index + 1 == shard->index && before->first < latest);
    before->end = shard->first = REC_MIN(REC_MAX(first, before->first + 1), latest);
}

void rec_divide_memory(size_t bytes, rec_memory_need *needs, size_t count)
{
    /* A round either satisfies one more of them, or gives everything away. */
    for (size_t round = 0; round < count; round++) {
        size_t left = bytes, wanting = 0;
        for (size_t i = 0; i < count; i++) {
            left -= REC_MIN(left, needs[i].bytes);
            wanting += needs[i].more > 0;
        }
        for (size_t i = 0; wanting > 0 && i < count; i++) {
            size_t share = REC_MIN(needs[i].more, left / wanting);
            needs[i] = (rec_memory_need){needs[i].bytes + share, needs[i].more - share};
        }
    }
}
