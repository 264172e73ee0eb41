#include "base/alloc.h"
#include "output/shard/needs.h"
#include "output/shard/open_shard.h"

#include <inttypes.h>

/* With fewer shards than this for each thread, workers would end far apart. */
#define SHARDS_PER_WORKER_TO_BALANCE 4

rec_status rec_sharder_fail_memory(const rec_sharder *sharder, const char *what,
                                   uint64_t buffer_bytes, rec_error *err)
{
    const rec_context *context = sharder->context;
    uint64_t needed = rec_budget_limit_for(buffer_bytes);
    rec_error_set(err, REC_LIMIT, "%s needs --memory %" PRIu64 "M, and has %s", what,
                  needed / REC_MIB + 1, rec_size_text(context->memory_limit).text);
    return REC_LIMIT;
}

static size_t least_sink_bytes(const rec_sharder *sharder)
{
    uint64_t largest = sharder->order ? 0 : sharder->stored_bytes;
    for (size_t split = 0; sharder->order && split < sharder->layout.count; split++) {
        uint64_t bytes = sharder->purpose == REC_READ_COUNT
                             ? sharder->stored_bytes
                             : rec_tally_framed_bytes(&sharder->totals[split]);
        largest = REC_MAX(largest, bytes / sharder->layout.outputs[split].manifest.count);
    }
    return rec_least_sink_bytes(&sharder->output_traits, largest);
}

static size_t least_shard_bytes(const rec_sharder *sharder, unsigned threads)
{
    return rec_open_shard_bytes(sharder, threads) + least_sink_bytes(sharder);
}

/* Of what is spare in a worker, the sinks get half: parts in flight are what makes uploads fast. */
static void divide_worker(rec_sharder *sharder, size_t worker_bytes, size_t reading_bytes,
                          size_t open, unsigned threads)
{
    sharder->encoder_threads = threads;
    while (sharder->encoder_threads > 1 &&
           reading_bytes + open * least_shard_bytes(sharder, sharder->encoder_threads) >
               worker_bytes / 2)
        sharder->encoder_threads--;
    size_t spare =
        worker_bytes - reading_bytes - open * least_shard_bytes(sharder, sharder->encoder_threads);
    size_t extra = open > 0 ? spare / 2 / open : 0;
    if (sharder->output_traits.has_directories)
        extra = REC_MIN(extra, 256 * REC_KIB);
    sharder->sink_bytes = least_sink_bytes(sharder) + extra;
    sharder->worker = (rec_worker_share){threads, reading_bytes + spare - open * extra};
}

rec_status rec_sharder_share_out(rec_sharder *sharder, size_t open, rec_phase_size *size,
                                 rec_error *err)
{
    rec_context left = *sharder->context;
    left.memory_bytes -= REC_MIN(sharder->order_bytes, left.memory_bytes);
    size_t least = sharder->order_worker_bytes + open * least_shard_bytes(sharder, 1);
    if (least > left.memory_bytes)
        return rec_sharder_fail_memory(sharder, "writing the shards", least + sharder->order_bytes,
                                       err);

    uint64_t tasks = REC_MAX(left.job.tasks, 1), units = (sharder->shard_count + tasks - 1) / tasks;
    unsigned streams = REC_MAX(sharder->input_traits.streams, sharder->output_traits.streams);
    uint64_t workers =
        rec_context_workers(&left, streams, least + (sharder->feed->converts ? 4 * REC_MIB : 0));
    workers = REC_MIN(workers, REC_MIN(sharder->most_workers, units));
    workers = REC_MIN(workers, rec_descriptor_budget() / (open + 3));
    bool threads_inside = sharder->layout.codec.compression != REC_PLAIN ||
                          (sharder->feed->converts && sharder->order == &rec_input_order);
    if (threads_inside && streams == 0 &&
        units < SHARDS_PER_WORKER_TO_BALANCE * (uint64_t)left.jobs &&
        units % REC_MAX(workers, 1) != 0)
        workers = 1;

    sharder->workers = (unsigned)REC_MAX(workers, 1);
    divide_worker(sharder, left.memory_bytes / sharder->workers, sharder->order_worker_bytes, open,
                  (left.jobs + sharder->workers - 1) / sharder->workers);
    *size = (rec_phase_size){
        .units = sharder->shard_count, .workers = sharder->workers, .contiguous = true};
    return REC_OK;
}

rec_status rec_sharder_share_for_stream(rec_sharder *sharder, rec_error *err)
{
    const rec_context *context = sharder->context;
    size_t open = sharder->layout.count * REC_MAX(sharder->layout.outputs[0].set.count, 1);
    size_t reading_bytes = sharder->input_traits.min_source_bytes + REC_MIB;
    size_t least = reading_bytes + open * least_shard_bytes(sharder, 1);
    bool dealing = open > sharder->layout.count;
    const char *hint = "end the name in @ with no count, which fills one shard at a time; or give "
                       "a file, not a pipe";
    if (least > context->memory_bytes) {
        rec_sharder_fail_memory(
            sharder, dealing ? "keeping every shard open for a pipe" : "writing", least, err);
        return rec_hint(err, "%s", dealing ? hint : "raise --memory");
    }
    if (sharder->output_traits.has_directories && open > rec_descriptor_budget()) {
        rec_error_set(err, REC_LIMIT,
                      "a pipe needs all %zu shards open at once, which `ulimit -n` does not allow",
                      open);
        return rec_hint(err, "%s", hint);
    }
    sharder->workers = 1;
    divide_worker(sharder, context->memory_bytes, reading_bytes, open, context->jobs);
    if (open > context->jobs)
        sharder->encoder_threads = 1;
    return REC_OK;
}
