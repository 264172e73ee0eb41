/* The write phase: each worker has the order deliver a stretch of shards, and stages them. */
#include "base/alloc.h"
#include "output/shard/needs.h"
#include "output/shard/open_shard.h"
#include "store/path.h"
#include "json/json.h"

#include <stdlib.h>

typedef struct {
    rec_record_sink outlet;
    rec_sharder *sharder;
    rec_unit_queue queue;
    rec_open_shard open[REC_MAX_SPLITS];
} writing;

static char *name_of(const rec_sharder *sharder, const rec_shard_range *shard)
{
    const rec_output *output = &sharder->layout.outputs[shard->split];
    return rec_shard_path(&output->set, shard->index, output->manifest.count);
}

static void want_next_shard(writing *self, size_t split)
{
    const rec_shard_range *shard = rec_unit_queue_advance(&self->queue, split);
    self->outlet.want[split] = shard ? shard->first : REC_UNKNOWN;
}

static rec_status start_shard(writing *self, const rec_shard_range *shard, rec_error *err)
{
    const rec_sharder *sharder = self->sharder;
    uint64_t bytes = sharder->purpose == REC_READ_COUNT
                         ? sharder->stored_bytes
                         : rec_tally_framed_bytes(&sharder->totals[shard->split]);
    char *name = name_of(sharder, shard);
    rec_status status = rec_open_shard_start(
        sharder, name, bytes / sharder->layout.outputs[shard->split].manifest.count,
        &self->open[shard->split], err);
    free(name);
    return status;
}

static rec_status finish_shard(writing *self, const rec_shard_range *shard, rec_error *err)
{
    rec_open_shard *open = &self->open[shard->split];
    char *name = name_of(self->sharder, shard);
    rec_shard_entry entry = {.name = (char *)rec_path_base(name)};
    rec_status status = rec_open_shard_finish(open, &entry, err);
    if (status == REC_OK)
        status = rec_job_finish_unit(self->sharder->job, (size_t)(shard - self->sharder->shards),
                                     rec_shard_entry_to_json(&entry), name, &open->staged, err);
    free(name);
    want_next_shard(self, shard->split);
    return status;
}

static rec_status take(rec_record_sink *outlet, size_t split, rec_position at,
                       const rec_batch *batch, rec_error *err)
{
    writing *self = (writing *)outlet;
    uint64_t *want = &outlet->want[split];
    rec_batch rest = *batch;
    for (uint64_t record = at.records; rest.bytes.size > 0;) {
        if (*want >= record + REC_MAX(rest.count, 1))
            break;
        if (*want < record)
            return rec_fail(err, REC_CHANGED,
                            "the input no longer has the records that were counted in it");
        if (*want > record)
            (void)rec_batch_take(&rest, *want - record, REC_UNKNOWN);
        const rec_shard_range *shard =
            &self->sharder->shards[rec_unit_queue_unit(&self->queue, split)];
        if (!self->open[split].writer)
            REC_TRY(start_shard(self, shard, err));
        rec_batch front = rec_batch_take(&rest, shard->end - *want, REC_UNKNOWN);
        REC_TRY(rec_shard_writer_add(self->open[split].writer, &front, err));
        record = *want += front.count;
        if (record == shard->end)
            REC_TRY(finish_shard(self, shard, err));
    }
    return REC_OK;
}

static rec_status prepare(void *sharder, rec_phase_size *size, rec_error *err)
{
    rec_sharder *self = sharder;
    REC_TRY(rec_sharder_settle(self, err));
    REC_TRY(rec_sharder_check_space_for_output(self, err));
    REC_TRY(rec_sharder_share_out(self, self->order == &rec_input_order ? self->layout.count : 1,
                                  size, err));
    size->total_bytes = self->stored_bytes;
    if (self->order == &rec_spill_order) {
        size->total_bytes = 0;
        for (size_t split = 0; split < self->layout.count; split++)
            size->total_bytes += rec_tally_framed_bytes(&self->totals[split]);
    }
    return REC_OK;
}

static rec_status run(void *sharder, const size_t *units, size_t count, rec_error *err)
{
    writing self = {.outlet.take = take, .sharder = sharder};
    self.queue = (rec_unit_queue){self.sharder->shards, units, count, {0}};
    for (size_t split = 0; split < self.sharder->layout.count; split++)
        want_next_shard(&self, split);
    rec_status status = self.sharder->order->deliver(sharder, &self.outlet, err);
    for (size_t split = 0; split < self.sharder->layout.count; split++)
        rec_open_shard_discard(&self.open[split]);
    return status;
}

static rec_status absorb(void *sharder, size_t unit, json_object *result, rec_error *err)
{
    rec_sharder *self = sharder;
    const rec_shard_range *shard = &self->shards[unit];
    rec_shard_entry *entry = &self->layout.outputs[shard->split].manifest.shards[shard->index];
    if (!rec_shard_entry_from_json(result, entry) ||
        entry->tally.records != shard->end - shard->first)
        return rec_job_fail_damaged(self->job, "account of a shard", err);
    char *name = name_of(self, shard);
    free(entry->name);
    entry->name = rec_strdup(rec_path_base(name));
    free(name);
    return REC_OK;
}

const rec_phase rec_write_phase = {"write", prepare, run, absorb};
