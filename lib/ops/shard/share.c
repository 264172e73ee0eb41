#include "base/alloc.h"
#include "ops/shard/needs.h"
#include "ops/shard/open_shard.h"

#include <inttypes.h>

/* With fewer shards than this for each thread, lanes would end far apart. */
#define SHARDS_PER_LANE_TO_BALANCE 4

rec_status rec_sharder_fail_memory(const rec_sharder *self, const char *what, uint64_t buffer_bytes,
                                   rec_error *err)
{
    const rec_context *context = self->context;
    uint64_t needed = rec_memory_limit_for(buffer_bytes);
    rec_error_set(err, REC_LIMIT, "%s needs --memory %" PRIu64 "M, and has %s", what,
                  needed / REC_MIB + 1, rec_size_text(context->memory_limit).text);
    return REC_LIMIT;
}

static size_t least_shard_bytes(const rec_sharder *self, unsigned threads)
{
    return rec_open_shard_bytes(self, threads) + self->output_traits.min_sink_bytes;
}

/* Of what is spare in a lane, the sinks get half: parts in flight are what makes uploads fast. */
static void divide_lane(rec_sharder *self, size_t lane_bytes, size_t reading_bytes, size_t open,
                        unsigned threads)
{
    self->encoder_threads = threads;
    while (self->encoder_threads > 1 &&
           reading_bytes + open * least_shard_bytes(self, self->encoder_threads) > lane_bytes / 2)
        self->encoder_threads--;
    size_t spare =
        lane_bytes - reading_bytes - open * least_shard_bytes(self, self->encoder_threads);
    size_t extra = open > 0 ? spare / 2 / open : 0;
    if (self->output_traits.has_directories)
        extra = REC_MIN(extra, 256 * REC_KIB);
    self->sink_bytes = self->output_traits.min_sink_bytes + extra;
    self->lane = (rec_lane){threads, reading_bytes + spare - open * extra};
}

rec_status rec_sharder_share_out(rec_sharder *self, size_t open, rec_phase_size *size,
                                 rec_error *err)
{
    rec_context left = *self->context;
    left.memory_bytes -= REC_MIN(self->order_bytes, left.memory_bytes);
    size_t least = self->order_lane_bytes + open * least_shard_bytes(self, 1);
    if (least > left.memory_bytes)
        return rec_sharder_fail_memory(self, "writing the shards", least + self->order_bytes, err);

    uint64_t tasks = REC_MAX(left.job.tasks, 1), units = (self->shard_count + tasks - 1) / tasks;
    unsigned streams = REC_MAX(self->input_traits.streams, self->output_traits.streams);
    uint64_t lanes =
        rec_context_lanes(&left, streams, least + (self->feed->converts ? 4 * REC_MIB : 0));
    lanes = REC_MIN(lanes, REC_MIN(self->most_lanes, units));
    lanes = REC_MIN(lanes, rec_descriptor_budget() / (open + 3));
    bool threads_inside = self->layout.codec.compression != REC_PLAIN ||
                          (self->feed->converts && self->order == &rec_input_order);
    if (threads_inside && streams == 0 &&
        units < SHARDS_PER_LANE_TO_BALANCE * (uint64_t)left.jobs && units % REC_MAX(lanes, 1) != 0)
        lanes = 1;

    self->lanes = (unsigned)REC_MAX(lanes, 1);
    divide_lane(self, left.memory_bytes / self->lanes, self->order_lane_bytes, open,
                (left.jobs + self->lanes - 1) / self->lanes);
    *size = (rec_phase_size){.units = self->shard_count, .lanes = self->lanes, .contiguous = true};
    return REC_OK;
}

rec_status rec_sharder_share_for_stream(rec_sharder *self, rec_error *err)
{
    const rec_context *context = self->context;
    size_t open = self->layout.count * REC_MAX(self->layout.outputs[0].set.count, 1);
    size_t reading_bytes = self->input_traits.min_source_bytes + REC_MIB;
    size_t least = reading_bytes + open * least_shard_bytes(self, 1);
    bool dealing = open > self->layout.count;
    const char *hint = "end the name in @ with no count, which fills one shard at a time; or give "
                       "a file, not a pipe";
    if (least > context->memory_bytes) {
        rec_sharder_fail_memory(self, dealing ? "keeping every shard open for a pipe" : "writing",
                                least, err);
        return rec_hint(err, "%s", dealing ? hint : "raise --memory");
    }
    if (self->output_traits.has_directories && open > rec_descriptor_budget()) {
        rec_error_set(err, REC_LIMIT,
                      "a pipe needs all %zu shards open at once, which `ulimit -n` does not allow",
                      open);
        return rec_hint(err, "%s", hint);
    }
    self->lanes = 1;
    divide_lane(self, context->memory_bytes, reading_bytes, open, context->jobs);
    if (open > context->jobs)
        self->encoder_threads = 1;
    return REC_OK;
}
