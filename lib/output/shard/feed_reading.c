#include "output/shard/sharder.h"

rec_feed_request rec_sharder_request(size_t piece, rec_read_purpose purpose,
                                     rec_worker_share worker)
{
    return (rec_feed_request){.piece = piece,
                              .purpose = purpose,
                              .threads = worker.threads,
                              .memory_bytes = worker.memory_bytes,
                              .count_progress = true};
}

rec_status rec_sharder_each_run(const rec_sharder *sharder, size_t piece,
                                const rec_feed_batch *batch, rec_run_fn *visit, void *context,
                                rec_error *err)
{
    const rec_batch *all = &batch->batch;
    if (all->count == 0 && !all->fragment)
        return REC_OK;
    if (!batch->splits)
        return visit(context, sharder->feed->pieces[piece].split, all, err);

    rec_batch run = {.bytes.data = all->bytes.data, .record = all->record};
    bool has_bytes = all->bytes.size > 0;
    for (size_t i = 0; i < all->count; i++) {
        run.count++;
        if (has_bytes)
            run.bytes.size += rec_frame_size(run.bytes.data + run.bytes.size);
        if (i + 1 < all->count && batch->splits[i + 1] == batch->splits[i])
            continue;
        REC_TRY(visit(context, batch->splits[i], &run, err));
        const uint8_t *next = has_bytes ? run.bytes.data + run.bytes.size : NULL;
        run = (rec_batch){.bytes.data = next, .record = run.record + run.count};
    }
    return REC_OK;
}
