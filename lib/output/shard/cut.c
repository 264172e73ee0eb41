/* Decides where each shard starts: by equal counts, or with --balance bytes by equal bytes. */
#include "base/alloc.h"
#include "output/shard/needs.h"
#include "output/shard/open_shard.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdlib.h>

rec_status rec_sharder_check_count(const rec_sharder *sharder, rec_error *err)
{
    uint64_t records = 0, expected = sharder->options->expect_records;
    for (size_t split = 0; split < sharder->layout.count; split++)
        records += sharder->totals[split].records;
    if (expected == REC_UNKNOWN || records == expected)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "the input has %" PRIu64 " record%s, but --expect-records says %" PRIu64, records,
                  rec_plural(records), expected);
    return rec_hint(err, "%s",
                    records < expected ? "its producer may have died; nothing was published"
                                       : "nothing was published");
}

/* Shards that lie equally far along their splits come together, so one pass can feed them all. */
static int compare_ranges(const void *first, const void *second, void *sharder)
{
    const rec_output *outputs = ((const rec_sharder *)sharder)->layout.outputs;
    const rec_shard_range *a = first, *b = second;
    uint64_t along_a = a->index * outputs[b->split].manifest.count;
    uint64_t along_b = b->index * outputs[a->split].manifest.count;
    if (along_a != along_b)
        return along_a < along_b ? -1 : 1;
    return (a->split > b->split) - (a->split < b->split);
}

rec_status rec_sharder_settle(rec_sharder *sharder, rec_error *err)
{
    if (sharder->settled)
        return REC_OK;
    sharder->settled = true;
    REC_TRY(rec_sharder_check_count(sharder, err));
    for (size_t split = 0; split < sharder->layout.count; split++) {
        uint64_t count, records = sharder->totals[split].records;
        REC_TRY(rec_layout_count_shards(&sharder->layout, sharder->options, split,
                                        &sharder->totals[split], &count, err));
        rec_manifest *manifest = &sharder->layout.outputs[split].manifest;
        for (uint64_t i = 0; i < count; i++) {
            (void)REC_APPEND(manifest->shards, manifest->count);
            *REC_APPEND(sharder->shards, sharder->shard_count) = (rec_shard_range){
                split, i, rec_share_of(records, i, count), rec_share_of(records, i + 1, count)};
        }
    }
    qsort_r(sharder->shards, sharder->shard_count, sizeof *sharder->shards, compare_ranges,
            sharder);
    return sharder->order->settle(sharder, &sharder->most_workers, &sharder->order_worker_bytes,
                                  err);
}

/* Unit U finds the start of shard U. */
typedef struct {
    rec_record_sink outlet;
    rec_sharder *sharder;
    rec_unit_queue queue;
} cutter;

static void want_next_cut(cutter *self, size_t split)
{
    const rec_sharder *sharder = self->sharder;
    const rec_shard_range *shard = rec_unit_queue_advance(&self->queue, split);
    uint64_t count = sharder->layout.outputs[split].manifest.count;
    self->outlet.want[split] =
        shard ? rec_share_of(rec_tally_framed_bytes(&sharder->totals[split]), shard->index, count)
              : REC_UNKNOWN;
}

static rec_status take(rec_record_sink *outlet, size_t split, rec_position at,
                       const rec_batch *batch, rec_error *err)
{
    cutter *self = (cutter *)outlet;
    for (size_t i = 0, offset = 0; i < batch->count; i++, at.records++) {
        uint64_t size =
            batch->fragment ? batch->frame_bytes : rec_frame_size(batch->bytes.data + offset);
        while (outlet->want[split] < at.bytes + size) {
            /* The record that holds the ideal cut goes to the side with more of it. */
            json_object *result = rec_json_object();
            rec_json_set_count(result, "first",
                               at.records + (outlet->want[split] > at.bytes + size / 2));
            REC_TRY(rec_job_finish_unit(self->sharder->job,
                                        rec_unit_queue_unit(&self->queue, split), result, NULL,
                                        NULL, err));
            want_next_cut(self, split);
        }
        at.bytes += size;
        offset += size;
    }
    return REC_OK;
}

static rec_status prepare(void *sharder, rec_phase_size *size, rec_error *err)
{
    REC_TRY(rec_sharder_settle(sharder, err));
    REC_TRY(rec_sharder_share_out(sharder, 0, size, err));
    size->total_bytes = REC_UNKNOWN;
    return REC_OK;
}

static rec_status run(void *sharder, const size_t *units, size_t count, rec_error *err)
{
    cutter self = {.outlet = {.by_bytes = true, .take = take}, .sharder = sharder};
    self.queue = (rec_unit_queue){self.sharder->shards, units, count, {0}};
    for (size_t split = 0; split < self.sharder->layout.count; split++)
        want_next_cut(&self, split);
    return self.sharder->order->deliver(sharder, &self.outlet, err);
}

static rec_status absorb(void *sharder, size_t unit, json_object *result, rec_error *err)
{
    rec_sharder *self = sharder;
    rec_shard_range *shard = &self->shards[unit];
    uint64_t first, records = self->totals[shard->split].records;
    if (!rec_json_count(result, "first", &first))
        return rec_job_fail_damaged(self->job, "cut", err);
    if (shard->index == 0)
        return REC_OK;
    rec_shard_range *before = shard - 1;
    while (before->split != shard->split)
        before--;
    /* A record larger than a shard's share must leave no shard empty, before it or after. */
    uint64_t latest = records - (self->layout.outputs[shard->split].manifest.count - shard->index);
    before->end = shard->first = REC_MIN(REC_MAX(first, before->first + 1), latest);
    return REC_OK;
}

const rec_phase rec_cut_phase = {"cut", prepare, run, absorb};
