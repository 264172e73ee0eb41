#include "output/shard/open_shard.h"

#include "base/alloc.h"
#include "store/stdout.h"

#define WRITER_BYTES (40 * REC_KIB)

rec_status rec_open_shard_start(const rec_sharder *sharder, const char *name,
                                uint64_t expected_bytes, rec_open_shard *shard, rec_error *err)
{
    if (sharder->txn)
        REC_TRY(rec_txn_create(sharder->txn, name, expected_bytes, sharder->sink_bytes,
                               &shard->staged, err));
    rec_sink *stored = shard->staged ? rec_staged_sink(shard->staged) : rec_stdout_sink();
    return rec_shard_writer_new(sharder->layout.container, stored, sharder->layout.codec,
                                sharder->encoder_threads, &shard->writer, err);
}

rec_status rec_open_shard_finish(rec_open_shard *shard, rec_shard_entry *entry, rec_error *err)
{
    rec_status status = rec_shard_writer_finish(shard->writer, entry, err);
    rec_shard_writer_free(shard->writer);
    shard->writer = NULL;
    return status;
}

void rec_open_shard_discard(rec_open_shard *shard)
{
    rec_shard_writer_free(shard->writer);
    rec_staged_free(shard->staged);
    *shard = (rec_open_shard){0};
}

size_t rec_open_shard_bytes(const rec_sharder *sharder, unsigned threads)
{
    return WRITER_BYTES + rec_encoder_memory(sharder->layout.codec, threads);
}

const rec_shard_range *rec_unit_queue_advance(rec_unit_queue *queue, size_t split)
{
    while (queue->taken[split] < queue->count) {
        const rec_shard_range *shard = &queue->shards[queue->units[queue->taken[split]++]];
        if (shard->split == split)
            return shard;
    }
    return NULL;
}

size_t rec_unit_queue_unit(const rec_unit_queue *queue, size_t split)
{
    return queue->units[queue->taken[split] - 1];
}
