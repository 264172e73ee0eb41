/*
 * The sharder. A job has up to five phases, each made of units that any worker can do:
 *
 *   - survey: the feed learns its types.
 *   - group: with --split, for records whose hashes cannot decide alone (output/split/groups.h).
 *   - count, index or spill: an order (order.h) learns how many records there are, and how to get
 *     at each of them.
 *   - cut: with --balance bytes, finds where each shard starts.
 *   - write: each unit has the order deliver one shard's records.
 *
 * Say that three files hold the records a b c, d e f g h and i j, and are to become four shards.
 * The count reads each file as a unit, and finds 3, 5 and 2. Shard I of four starts at record
 * 10 * I / 4, rounded down, so the shards are a b, c d e, f g and h i j. Of two workers, the first
 * writes two shards from the start of the input. The second wants record 5, so it opens the second
 * file, which starts with record 3, passes over d and e, and writes the other two.
 *
 * With --shuffle, each record gets a key, which is a hash of the seed, its file's number and its
 * number there. The output is all records by ascending key, here i d f h j g a b e c. That is cut
 * at the same places, into i d, f h j, g a and b e c. No key depends on who computes it, so -j,
 * --memory, --tasks and the choice between index and spill never change a byte.
 *
 * Nothing is committed unless each split's shards have the count and digest of its input.
 * A pipe, and a single output file, need no count, and are written in one pass with no phases.
 */
#include "output/kept_splits.h"
#include "output/shard/follow.h"
#include "output/shard/needs.h"
#include "output/shard_writer.h"
#include "store/path.h"
#include "store/stdout.h"
#include "tfds/supervised.h"

#include <assert.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

/* From these sizes on, a read for each record costs less than writing and reading a spill. */
#define LARGE_LOCAL_RECORD_BYTES (64 * REC_KIB)
#define LARGE_REMOTE_RECORD_BYTES (512 * REC_KIB)
/* In a piece this large, a converting feed keeps all threads busy by itself. */
#define LARGE_PIECE_BYTES (8 * REC_MIB)
/* With fewer shards than this for each thread, workers would end far apart. */
#define SHARDS_PER_WORKER_TO_BALANCE 4
#define SURVEY_WORKER_BYTES (4 * REC_MIB)
#define WRITER_BYTES (40 * REC_KIB)
#define LOCAL_SINK_BYTES (256 * REC_KIB)
#define MAX_PHASES 5
#define LEAST_SAMPLE_OF_UNIT 64

typedef struct {
    rec_shard_options options; /* with the feed's defaults */
    rec_shard_setup setup;
    rec_layout layout;
    rec_shard_outline outline;
    rec_txn *txn;   /* NULL for standard output */
    size_t *groups; /* as rec_group_pieces gives them */
    bool surveyed, index_failed;
    rec_buf followed; /* what the feed took from the destination, until the job has kept it */

    /* Of this attempt. */
    void *order_state;
    rec_read_purpose purpose; /* with REC_READ_COUNT, the totals hold only records */
    rec_tally totals[REC_MAX_SPLITS];
    rec_hash_sample seen;    /* of the split hashes of those records */
    rec_shard_range *shards; /* in the order of their units; NULL until they are settled */
    size_t shard_count;
    rec_delivery_needs delivery;

    /* Of the phase that is running. */
    rec_worker_share share;
    size_t open_shards;     /* in all workers */
    rec_charge least_sinks; /* of those */
    size_t extra_bytes;     /* for each, to add to its sink and its encoder */
    unsigned encoder_threads;
} sharder;

/* Open shards, and their share of the memory. */

/* Starts zeroed. */
typedef struct {
    rec_staged *staged; /* stays after the finish; NULL for standard output */
    rec_shard_writer *writer;
    rec_charge extra;
} open_shard;

static uint64_t expected_shard_bytes(const sharder *self, size_t split)
{
    uint64_t bytes = self->purpose == REC_READ_COUNT ? self->setup.stored_bytes
                                                     : rec_tally_framed_bytes(&self->totals[split]);
    return bytes / self->layout.outputs[split].manifest.count;
}

static size_t least_sink_bytes(const sharder *self)
{
    uint64_t largest = self->shards ? 0 : self->setup.stored_bytes;
    for (size_t split = 0; self->shards && split < self->layout.count; split++)
        largest = REC_MAX(largest, expected_shard_bytes(self, split));
    return rec_least_sink_bytes(&self->setup.output_traits, largest);
}

static size_t extra_encoder_bytes(const sharder *self, unsigned threads)
{
    return rec_encoder_memory(self->layout.codec, threads) -
           rec_encoder_memory(self->layout.codec, 1);
}

/* Parts in flight are what makes uploads fast, and larger parts allow a larger file. */
static size_t useful_sink_bytes(const sharder *self)
{
    return self->setup.output_traits.has_directories ? LOCAL_SINK_BYTES : self->setup.memory_bytes;
}

/* Gives the least for a worker that keeps `open` shards open, or refuses if not even one fits. */
static rec_status require_memory(const sharder *self, size_t open, const char *what, size_t *least,
                                 rec_error *err)
{
    size_t left = rec_budget_left();
    *least =
        self->delivery.least_bytes + open * (self->setup.writer_bytes + least_sink_bytes(self));
    if (*least <= REC_MAX(left, REC_LEAST_BUDGET_BYTES))
        return REC_OK;
    return rec_budget_refuse(
        what, *least + self->setup.memory_bytes - REC_MIN(left, self->setup.memory_bytes), err);
}

static void divide_memory(sharder *self, unsigned workers, size_t open)
{
    unsigned threads = (self->setup.context->jobs + workers - 1) / workers;
    size_t sink_bytes = least_sink_bytes(self), least = self->setup.writer_bytes + sink_bytes;
    self->encoder_threads = self->shards || open <= threads ? threads : 1;
    rec_memory_need needs[] = {
        {self->delivery.least_bytes, SIZE_MAX},
        {open * least,
         open * (useful_sink_bytes(self) + extra_encoder_bytes(self, self->encoder_threads))}};
    rec_divide_memory(rec_budget_left() / workers, needs, REC_COUNT(needs));
    self->share = (rec_worker_share){workers, threads, needs[0].bytes};
    self->extra_bytes = open > 0 ? needs[1].bytes / open - least : 0;
    self->open_shards = workers * open;
    rec_charge_buffer(&self->least_sinks, self->open_shards * (WRITER_BYTES + sink_bytes));
}

/* `name` is NULL if it is not yet known. */
static rec_status start_shard(const sharder *self, const char *name, uint64_t expected_bytes,
                              open_shard *shard, rec_error *err)
{
    /* The feed's decoder has shown its window by now. Its tables count as one more shard. */
    size_t extra_bytes = rec_budget_left() / (self->open_shards + 1);
    unsigned threads = self->encoder_threads;
    rec_memory_need needs[] = {{0, useful_sink_bytes(self)},
                               {0, extra_encoder_bytes(self, threads)}};
    rec_divide_memory(REC_MIN(extra_bytes, self->extra_bytes), needs, REC_COUNT(needs));
    while (extra_encoder_bytes(self, threads) > needs[1].bytes)
        threads--;
    rec_charge_buffer(&shard->extra, needs[0].bytes);
    if (self->txn)
        REC_TRY(rec_txn_create(self->txn, name, expected_bytes,
                               least_sink_bytes(self) + needs[0].bytes, &shard->staged, err));
    rec_sink *stored = shard->staged ? rec_staged_sink(shard->staged) : rec_stdout_sink();
    return rec_shard_writer_new(self->layout.container, stored, self->layout.codec, threads,
                                &shard->writer, err);
}

static void free_writer(open_shard *shard)
{
    rec_shard_writer_free(shard->writer);
    shard->writer = NULL;
    rec_charge_free(&shard->extra);
}

/* Fills all of `entry` but its name. */
static rec_status finish_shard(open_shard *shard, rec_shard_entry *entry, rec_error *err)
{
    rec_status status = rec_shard_writer_finish(shard->writer, entry, err);
    free_writer(shard);
    return status;
}

static void discard_shards(open_shard *shards, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free_writer(&shards[i]);
        rec_staged_free(shards[i].staged);
    }
}

/* The phases that read every piece once: the survey, and the order's measuring. */

static rec_status prepare_groups(sharder *self, size_t worker_bytes, rec_phase_size *size)
{
    const rec_shard_setup *setup = &self->setup;
    uint64_t tasks = REC_MAX(setup->context->job.tasks, 1);
    unsigned workers = rec_context_workers(setup->context, setup->input_traits.streams,
                                           worker_bytes + setup->input_traits.min_source_bytes);
    workers = (unsigned)REC_MAX(1, REC_MIN(workers, (self->outline.groups + tasks - 1) / tasks));
    if (setup->feed->converts &&
        setup->stored_bytes / REC_MAX(setup->feed->piece_count, 1) >= LARGE_PIECE_BYTES)
        workers = 1;
    self->share = (rec_worker_share){workers, (setup->context->jobs + workers - 1) / workers,
                                     rec_budget_left() / workers};
    *size = (rec_phase_size){
        .units = self->outline.groups, .workers = workers, .total_bytes = setup->stored_bytes};
    return REC_OK;
}

static rec_status finish_group(const sharder *self, size_t unit, json_object *result,
                               rec_status status, rec_error *err)
{
    if (status == REC_OK)
        return rec_job_finish_unit(self->setup.job, unit, result, NULL, NULL, err);
    json_object_put(result);
    return status;
}

static rec_status prepare_survey(void *self, rec_phase_size *size, rec_error *err)
{
    (void)err;
    return prepare_groups(self, SURVEY_WORKER_BYTES, size);
}

static rec_status run_survey(void *context, const size_t *units, size_t count, rec_error *err)
{
    (void)count;
    const sharder *self = context;
    json_object *result = rec_json_object();
    json_object *pieces = rec_json_set(result, "pieces", rec_json_array());
    rec_charge room = {0};
    rec_feed_request request = {.piece = self->groups[*units],
                                .purpose = REC_READ_MEASURE,
                                .threads = self->share.threads,
                                .memory_bytes = self->share.memory_bytes,
                                .count_progress = true,
                                .result_room = &room};
    rec_status status = REC_OK;
    for (; status == REC_OK && request.piece < self->groups[*units + 1]; request.piece++) {
        json_object *learnt = NULL;
        status = self->setup.feed->ops->survey(self->setup.feed, &request, &learnt, err);
        rec_json_push(pieces, learnt);
    }
    status = finish_group(self, *units, result, status, err);
    /* A large tree leaves freed pages in this thread's heap, which no other thread would use. */
    if (room.bytes > SURVEY_WORKER_BYTES)
        malloc_trim(0);
    rec_charge_free(&room);
    return status;
}

static rec_status absorb_survey(void *context, size_t unit, json_object *result, rec_error *err)
{
    sharder *self = context;
    size_t first = self->groups[unit], count = self->groups[unit + 1] - first;
    json_object *pieces = rec_json_get(result, "pieces", json_type_array);
    if (rec_json_length(pieces) != count)
        return rec_job_fail_damaged(self->setup.job, "survey", err);
    for (size_t i = 0; i < count; i++)
        REC_TRY(self->setup.feed->ops->absorb(self->setup.feed, first + i,
                                              json_object_array_get_idx(pieces, i), err));
    self->surveyed = unit + 1 == self->outline.groups;
    return REC_OK;
}

/* One unit, since its result depends on all the records together. */
static rec_status prepare_grouping(void *self, rec_phase_size *size, rec_error *err)
{
    (void)err;
    rec_status status = prepare_groups(self, 2 * SURVEY_WORKER_BYTES, size);
    size->units = size->workers = 1;
    return status;
}

static rec_status run_grouping(void *context, const size_t *units, size_t count, rec_error *err)
{
    (void)count;
    const sharder *self = context;
    json_object *result = rec_json_object();
    /* The other half is for sorting. */
    rec_feed_request request = {.purpose = REC_READ_MEASURE,
                                .threads = self->share.threads,
                                .memory_bytes = self->share.memory_bytes / 2,
                                .count_progress = true};
    rec_status status =
        rec_splitter_find_groups(self->setup.splitter, &request, self->share.workers, result, err);
    return finish_group(self, *units, result, status, err);
}

static rec_status absorb_grouping(void *context, size_t unit, json_object *result, rec_error *err)
{
    (void)unit;
    sharder *self = context;
    bool sound;
    REC_TRY(rec_splitter_absorb_groups(self->setup.splitter, result, &sound, err));
    return sound ? REC_OK : rec_job_fail_damaged(self->setup.job, "table of splits", err);
}

static rec_status prepare_splitter(const sharder *self, rec_error *err)
{
    return self->setup.splitter ? rec_splitter_prepare(self->setup.splitter, err) : REC_OK;
}

static rec_status prepare_measure(void *self, rec_phase_size *size, rec_error *err)
{
    REC_TRY(prepare_splitter(self, err));
    return prepare_groups(self, ((sharder *)self)->outline.order->worker_bytes, size);
}

static rec_status run_measure(void *context, const size_t *units, size_t count, rec_error *err)
{
    (void)count;
    const sharder *self = context;
    rec_tally tallies[REC_MAX_SPLITS] = {0};
    rec_hash_sample seen = {
        .most = REC_MAX(REC_HASH_SAMPLE_MOST / self->outline.groups, LEAST_SAMPLE_OF_UNIT)};
    rec_piece_group group = {self->groups[*units],
                             self->groups[*units + 1],
                             self->purpose,
                             self->share,
                             tallies,
                             rec_json_object(),
                             &seen};
    rec_status status = self->outline.order->measure(self->order_state, &group, err);
    if (seen.count > 0)
        rec_json_set(group.result, "seen", rec_hash_sample_to_json(&seen));
    rec_hash_sample_free(&seen);
    json_object *splits = rec_json_set(group.result, "splits", rec_json_array());
    for (size_t split = 0; split < self->layout.count; split++)
        rec_tally_to_json(&tallies[split], rec_json_push(splits, rec_json_object()));
    return finish_group(self, *units, group.result, status, err);
}

static rec_status absorb_measure(void *context, size_t unit, json_object *result, rec_error *err)
{
    sharder *self = context;
    const rec_order *order = self->outline.order;
    json_object *splits = rec_json_get(result, "splits", json_type_array);
    json_object *seen = rec_json_get(result, "seen", json_type_object);
    bool sound =
        rec_json_length(splits) == self->layout.count &&
        (!seen || rec_hash_sample_merge_json(&self->seen, seen)) &&
        order->absorb(self->order_state, self->groups[unit], self->groups[unit + 1], result);
    for (size_t split = 0; sound && split < self->layout.count; split++) {
        rec_tally tally = {0};
        sound = rec_tally_from_json(json_object_array_get_idx(splits, split), &tally);
        rec_tally_merge(&self->totals[split], &tally);
    }
    return sound ? REC_OK : rec_job_fail_damaged(self->setup.job, order->phase, err);
}

/* The phases whose units are shards: the cut, and the write. */

static rec_tally total_of_splits(const sharder *self)
{
    rec_tally total = {0};
    for (size_t split = 0; split < self->layout.count; split++)
        rec_tally_merge(&total, &self->totals[split]);
    return total;
}

static rec_status check_expected_count(const sharder *self, rec_error *err)
{
    uint64_t records = total_of_splits(self).records,
             expected = self->setup.options->expect_records;
    if (expected == REC_UNKNOWN || records == expected)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "the input has %" PRIu64 " record%s, but --expect-records says %" PRIu64, records,
                  rec_plural(records), expected);
    return rec_hint(err, "%s",
                    records < expected ? "its producer may have died; nothing was published"
                                       : "nothing was published");
}

/* Once all records are counted. */
static rec_status check_input(const sharder *self, rec_error *err)
{
    REC_TRY(check_expected_count(self, err));
    return self->setup.splitter ? rec_splitter_check(self->setup.splitter, &self->seen, err)
                                : REC_OK;
}

/* Fixes the number of shards, and gives them equal counts. */
static rec_status settle(sharder *self, rec_error *err)
{
    uint64_t counts[REC_MAX_SPLITS];
    REC_TRY(check_input(self, err));
    for (size_t split = 0; split < self->layout.count; split++) {
        REC_TRY(rec_layout_count_shards(&self->layout, self->setup.options, split,
                                        &self->totals[split], &counts[split], err));
        rec_manifest *manifest = &self->layout.outputs[split].manifest;
        while (manifest->count < counts[split])
            (void)REC_APPEND(manifest->shards, manifest->count);
    }
    self->shards =
        rec_shards_of_equal_counts(self->totals, counts, self->layout.count, &self->shard_count);
    return self->outline.order->settle(self->order_state, &self->delivery, err);
}

/* Shares threads and memory among workers that each keep `open` shards open. */
static rec_status prepare_shards(sharder *self, size_t open, rec_phase_size *size, rec_error *err)
{
    const rec_shard_setup *setup = &self->setup;
    size_t least;
    REC_TRY(require_memory(self, open, "writing the shards", &least, err));
    uint64_t tasks = REC_MAX(setup->context->job.tasks, 1),
             units = (self->shard_count + tasks - 1) / tasks;
    unsigned streams = REC_MAX(setup->input_traits.streams, setup->output_traits.streams);
    uint64_t workers = rec_context_workers(
        setup->context, streams, least - self->delivery.least_bytes + self->delivery.good_bytes);
    workers = REC_MIN(workers, REC_MIN(self->delivery.most_workers, units));
    workers = REC_MAX(REC_MIN(workers, rec_descriptor_budget() / (open + 3)), 1);
    bool threads_inside = self->layout.codec.compression != REC_PLAIN ||
                          (setup->feed->converts && self->outline.order == &rec_input_order);
    if (threads_inside && streams == 0 &&
        units < SHARDS_PER_WORKER_TO_BALANCE * (uint64_t)setup->context->jobs &&
        units % workers != 0)
        workers = 1;
    divide_memory(self, (unsigned)workers, open);
    *size = (rec_phase_size){self->shard_count, (unsigned)workers, .contiguous = true, REC_UNKNOWN};
    return REC_OK;
}

/* One worker's units, which each split goes through at its own pace. */
typedef struct {
    rec_record_sink sink;
    const sharder *sharder;
    const size_t *units;
    size_t count;
    size_t taken[REC_MAX_SPLITS]; /* the last of those is the split's current unit */
    open_shard open[REC_MAX_SPLITS];
} shard_worker;

static void want_next_shard(shard_worker *self, size_t split)
{
    uint64_t bytes = rec_tally_framed_bytes(&self->sharder->totals[split]), want = REC_UNKNOWN;
    while (want == REC_UNKNOWN && self->taken[split] < self->count) {
        const rec_shard_range *shard = &self->sharder->shards[self->units[self->taken[split]++]];
        if (shard->split == split)
            want = self->sink.by_bytes ? rec_share_of(bytes, shard->index, shard->count)
                                       : shard->first;
    }
    assert(want >= self->sink.want[split]);
    self->sink.want[split] = want;
}

static rec_status run_worker(shard_worker *self, rec_error *err)
{
    const sharder *job = self->sharder;
    for (size_t split = 0; split < job->layout.count; split++)
        want_next_shard(self, split);
    rec_status status = job->outline.order->deliver(job->order_state, job->share, &self->sink, err);
    discard_shards(self->open, job->layout.count);
    return status;
}

static rec_status prepare_cut(void *self, rec_phase_size *size, rec_error *err)
{
    REC_TRY(settle(self, err));
    return prepare_shards(self, 0, size, err);
}

static rec_status find_cuts(rec_record_sink *sink, size_t split, rec_position at,
                            const rec_batch *batch, rec_error *err)
{
    shard_worker *self = (shard_worker *)sink;
    for (rec_batch rest = *batch; rest.count > 0; at.records++) {
        uint64_t size = rec_take_record_size(&rest);
        for (; sink->want[split] < at.bytes + size; want_next_shard(self, split)) {
            json_object *result = rec_json_object();
            rec_json_set_count(result, "first", rec_nearest_cut(at, size, sink->want[split]));
            REC_TRY(finish_group(self->sharder, self->units[self->taken[split] - 1], result, REC_OK,
                                 err));
        }
        at.bytes += size;
    }
    return REC_OK;
}

static rec_status run_cut(void *self, const size_t *units, size_t count, rec_error *err)
{
    return run_worker(
        &(shard_worker){{.by_bytes = true, .take = find_cuts}, self, units, .count = count}, err);
}

static rec_status absorb_cut(void *context, size_t unit, json_object *result, rec_error *err)
{
    sharder *self = context;
    uint64_t first;
    if (!rec_json_count(result, "first", &first))
        return rec_job_fail_damaged(self->setup.job, "cut", err);
    rec_shard_move_start(&self->shards[unit], first,
                         self->totals[self->shards[unit].split].records);
    return REC_OK;
}

static rec_status prepare_write(void *context, rec_phase_size *size, rec_error *err)
{
    sharder *self = context;
    const rec_order *order = self->outline.order;
    if (!self->shards)
        REC_TRY(settle(self, err));
    rec_tally total = total_of_splits(self);
    REC_TRY(rec_needs_check_output(&self->outline, rec_tally_framed_bytes(&total), err));
    /* The other orders deliver one split after another. */
    REC_TRY(prepare_shards(self, order == &rec_input_order ? self->layout.count : 1, size, err));
    size->total_bytes =
        order == &rec_spill_order ? rec_tally_framed_bytes(&total) : self->setup.stored_bytes;
    return REC_OK;
}

static char *name_of(const sharder *self, const rec_shard_range *shard)
{
    return rec_shard_path(&self->layout.outputs[shard->split].set, shard->index, shard->count);
}

/* Starts the unit's shard if it is not open, and otherwise finishes it. */
static rec_status start_or_finish(shard_worker *self, size_t unit, rec_error *err)
{
    const sharder *job = self->sharder;
    size_t split = job->shards[unit].split;
    open_shard *open = &self->open[split];
    char *name = name_of(job, &job->shards[unit]);
    rec_shard_entry entry = {.name = (char *)rec_path_base(name)};
    rec_status status;
    if (!open->writer)
        status = start_shard(job, name, expected_shard_bytes(job, split), open, err);
    else if ((status = finish_shard(open, &entry, err)) == REC_OK)
        status = rec_job_finish_unit(job->setup.job, unit, rec_shard_entry_to_json(&entry), name,
                                     &open->staged, err);
    free(name);
    return status;
}

static rec_status write_records(rec_record_sink *sink, size_t split, rec_position at,
                                const rec_batch *batch, rec_error *err)
{
    shard_worker *self = (shard_worker *)sink;
    uint64_t *want = &sink->want[split], record = at.records;
    for (rec_batch rest = *batch; rest.bytes.size > 0 && *want < record + REC_MAX(rest.count, 1);) {
        if (*want < record)
            return rec_fail(err, REC_CHANGED,
                            "the input no longer has the records that were counted in it");
        if (*want > record)
            (void)rec_batch_take(&rest, *want - record, REC_UNKNOWN);
        size_t unit = self->units[self->taken[split] - 1];
        const rec_shard_range *shard = &self->sharder->shards[unit];
        assert(shard->split == split && shard->first <= *want && *want < shard->end);
        if (!self->open[split].writer)
            REC_TRY(start_or_finish(self, unit, err));
        rec_batch front = rec_batch_take(&rest, shard->end - *want, REC_UNKNOWN);
        REC_TRY(rec_shard_writer_add(self->open[split].writer, &front, err));
        record = *want += front.count;
        if (record == shard->end) {
            REC_TRY(start_or_finish(self, unit, err));
            want_next_shard(self, split);
        }
    }
    return REC_OK;
}

static rec_status run_write(void *self, const size_t *units, size_t count, rec_error *err)
{
    return run_worker(&(shard_worker){{.take = write_records}, self, units, .count = count}, err);
}

static rec_status absorb_write(void *context, size_t unit, json_object *result, rec_error *err)
{
    sharder *self = context;
    const rec_shard_range *shard = &self->shards[unit];
    rec_shard_entry *entry = &self->layout.outputs[shard->split].manifest.shards[shard->index];
    if (!rec_shard_entry_from_json(result, entry) ||
        entry->tally.records != shard->end - shard->first)
        return rec_job_fail_damaged(self->setup.job, "account of a shard", err);
    char *name = name_of(self, shard);
    free(entry->name);
    entry->name = rec_strdup(rec_path_base(name));
    free(name);
    return REC_OK;
}

/* One pass with no count: into one file, into shards filled to a size, or to N shards in turn. */

typedef struct {
    rec_split_reader reader;
    sharder *sharder;
    open_shard *shards[REC_MAX_SPLITS]; /* as many as the split's manifest has entries */
    uint64_t filled[REC_MAX_SPLITS];    /* framed bytes in the last */
} one_pass;

static rec_status prepare_one_pass(sharder *self, rec_error *err)
{
    size_t open = self->layout.count * REC_MAX(self->layout.outputs[0].set.count, 1), least;
    bool dealing = open > self->layout.count;
    const char *hint = "end the name in @ with no count, which fills one shard at a time; or give "
                       "a file, not a pipe";
    rec_charge_free(&self->least_sinks);
    self->delivery.least_bytes = rec_least_reading_bytes(&self->setup);
    if (require_memory(self, open, dealing ? "keeping every shard open for a pipe" : "writing",
                       &least, err) != REC_OK)
        return rec_hint(err, "%s", dealing ? hint : "raise --memory");
    if (self->setup.output_traits.has_directories && open > rec_descriptor_budget()) {
        rec_error_set(err, REC_LIMIT,
                      "a pipe needs all %zu shards open at once, which `ulimit -n` does not allow",
                      open);
        return rec_hint(err, "%s", hint);
    }
    divide_memory(self, 1, open);
    return REC_OK;
}

static bool fills_by_size(const rec_set_name *set)
{
    return set->is_set && set->count == 0;
}

static rec_status add_shard(one_pass *self, size_t split, rec_error *err)
{
    const sharder *job = self->sharder;
    rec_output *output = &job->layout.outputs[split];
    size_t index = output->manifest.count;
    bool by_size = fills_by_size(&output->set);
    char *name = by_size ? NULL : rec_shard_path(&output->set, index, output->set.count);
    uint64_t known_bytes = job->setup.stored_bytes == REC_UNKNOWN ? 0 : job->setup.stored_bytes;
    (void)REC_APPEND(output->manifest.shards, output->manifest.count);
    self->filled[split] = 0;
    rec_status status = start_shard(job, name, by_size ? job->layout.shard_bytes : known_bytes,
                                    REC_APPEND(self->shards[split], index), err);
    free(name);
    return status;
}

static rec_status add_in_turn(rec_split_reader *reader, size_t split, const rec_batch *batch,
                              rec_error *err)
{
    one_pass *self = (one_pass *)reader;
    const rec_output *output = &self->sharder->layout.outputs[split];
    uint64_t count = REC_MAX(output->set.count, 1), record = self->sharder->totals[split].records;
    for (rec_batch rest = *batch; rest.bytes.size > 0; record++) {
        if (record % count == output->manifest.count)
            REC_TRY(add_shard(self, split, err));
        rec_batch front = rec_batch_take(&rest, count > 1 ? 1 : rest.count, REC_UNKNOWN);
        REC_TRY(rec_shard_writer_add(self->shards[split][record % count].writer, &front, err));
    }
    return REC_OK;
}

static rec_status add_by_size(rec_split_reader *reader, size_t split, const rec_batch *batch,
                              rec_error *err)
{
    one_pass *self = (one_pass *)reader;
    const rec_manifest *written = &self->sharder->layout.outputs[split].manifest;
    uint64_t limit = self->sharder->layout.shard_bytes, *filled = &self->filled[split];
    for (rec_batch rest = *batch; rest.bytes.size > 0;) {
        size_t count = written->count;
        uint64_t first_bytes = rest.fragment ? rest.frame_bytes : rec_frame_size(rest.bytes.data);
        if (rest.fragment_at == 0 && (count == 0 || *filled + first_bytes > limit)) {
            if (count > 0)
                REC_TRY(finish_shard(&self->shards[split][count - 1], &written->shards[count - 1],
                                     err));
            if (count == REC_MAX_SHARDS)
                return rec_fail(err, REC_LIMIT,
                                "the input needs more than %d shards; raise --shard-size",
                                REC_MAX_SHARDS);
            REC_TRY(add_shard(self, split, err));
        }
        rec_batch front =
            rec_batch_take(&rest, *filled + rest.bytes.size <= limit ? rest.count : 1, REC_UNKNOWN);
        *filled += front.bytes.size;
        REC_TRY(rec_shard_writer_add(self->shards[split][written->count - 1].writer, &front, err));
    }
    return REC_OK;
}

static rec_status stage_split(const sharder *self, size_t split, open_shard *shards, rec_error *err)
{
    rec_output *output = &self->layout.outputs[split];
    uint64_t wanted;
    rec_status status = rec_layout_count_shards(&self->layout, self->setup.options, split,
                                                &self->totals[split], &wanted, err);
    for (size_t i = 0; status == REC_OK && i < output->manifest.count; i++) {
        char *name = rec_shard_path(&output->set, i, output->manifest.count);
        output->manifest.shards[i].name = rec_strdup(rec_path_base(name));
        if (shards[i].writer)
            status = finish_shard(&shards[i], &output->manifest.shards[i], err);
        if (status == REC_OK && self->txn)
            status = rec_txn_add(self->txn, name, &shards[i].staged, err);
        free(name);
    }
    return status;
}

static rec_status write_in_one_pass(sharder *self, rec_error *err)
{
    REC_TRY(prepare_splitter(self, err));
    REC_TRY(prepare_one_pass(self, err));
    rec_progress_phase(self->setup.context->observer, "write", self->setup.stored_bytes);
    one_pass pass = {
        {.take = fills_by_size(&self->layout.outputs[0].set) ? add_by_size : add_in_turn},
        .sharder = self};
    rec_piece_group all = {
        0,          self->setup.feed->piece_count, REC_READ_WRITE, self->share, self->totals, NULL,
        &self->seen};
    rec_status status = rec_read_by_split(&self->setup, &all, NULL, 0, &pass.reader, err);
    if (status == REC_OK)
        status = check_input(self, err);
    for (size_t split = 0; split < self->layout.count; split++) {
        if (status == REC_OK)
            status = stage_split(self, split, pass.shards[split], err);
        discard_shards(pass.shards[split], self->layout.outputs[split].manifest.count);
        free(pass.shards[split]);
    }
    return status;
}

/* Choosing the order and the phases, and running them. */

static bool index_pays(const sharder *self)
{
    const rec_input_guess *guess = &self->outline.guess;
    if (rec_job_was_begun(self->setup.job))
        return rec_job_has_phase(self->setup.job, rec_index_order.phase);
    if (self->index_failed || !guess->stores_frames || guess->records == REC_UNKNOWN ||
        guess->records == 0)
        return false;
    uint64_t large = self->setup.input_traits.has_directories ? LARGE_LOCAL_RECORD_BYTES
                                                              : LARGE_REMOTE_RECORD_BYTES;
    return guess->bytes / guess->records >= large &&
           guess->records <= rec_budget_left() / REC_INDEX_BYTES_PER_RECORD;
}

static const rec_order *choose_order(const sharder *self)
{
    const rec_set_name *set = &self->layout.outputs[0].set;
    if (self->setup.options->shuffle)
        return index_pays(self) ? &rec_index_order : &rec_spill_order;
    if (self->setup.feed->one_pass) {
        bool needs_total =
            self->layout.tfds_info || (self->setup.options->balance_bytes && set->count > 1);
        return needs_total ? &rec_spill_order : NULL;
    }
    bool one_file_each = !set->is_set || set->count == 1;
    return one_file_each && !rec_job_is_durable(self->setup.job) ? NULL : &rec_input_order;
}

/* Without a count, a worker can start only where a file does, so the files must be many. */
static bool manifests_replace_count(const sharder *self)
{
    const rec_feed *feed = self->setup.feed;
    if (self->outline.order != &rec_input_order || !self->outline.guess.exact ||
        feed->splits_by_record)
        return false;
    for (size_t piece = 0; piece < feed->piece_count; piece++)
        if (feed->pieces[piece].stored_bytes > self->setup.stored_bytes / 3)
            return false;
    return true;
}

/* Starts the order too. Returns how many phases there are. */
static size_t choose_phases(sharder *self, bool restarted, rec_phase *phases)
{
    const rec_feed *feed = self->setup.feed;
    const rec_set_name *set = &self->layout.outputs[0].set;
    bool durable = rec_job_is_durable(self->setup.job);
    bool cannot_restart = durable || self->layout.to_stdout || restarted;
    bool cuts = self->setup.options->balance_bytes && set->is_set;
    size_t count = 0;
    if (feed->ops->survey && !feed->one_pass && !self->surveyed &&
        (feed->needs_survey || (feed->guesses && cannot_restart)))
        phases[count++] = (rec_phase){"survey", prepare_survey, run_survey, absorb_survey};
    if (self->setup.splitter && rec_splitter_needs_groups(self->setup.splitter))
        phases[count++] = (rec_phase){"group", prepare_grouping, run_grouping, absorb_grouping};

    const rec_order *order = self->outline.order = choose_order(self);
    bool count_is_enough =
        order == &rec_input_order && feed->converts && !durable && !cuts && !fills_by_size(set);
    self->purpose = count_is_enough ? REC_READ_COUNT : REC_READ_MEASURE;
    if (!order)
        return count;
    self->order_state = order->start(&self->setup);
    if (!manifests_replace_count(self))
        phases[count++] = (rec_phase){order->phase, prepare_measure, run_measure, absorb_measure};
    else
        for (size_t piece = 0; piece < feed->piece_count; piece++) {
            rec_input_order_add_piece(self->order_state, piece);
            rec_tally_merge(&self->totals[feed->pieces[piece].split],
                            &feed->pieces[piece].listed->tally);
        }
    if (cuts)
        phases[count++] = (rec_phase){"cut", prepare_cut, run_cut, absorb_cut};
    phases[count++] = (rec_phase){"write", prepare_write, run_write, absorb_write};
    return count;
}

static rec_status use_staging(void *context, rec_error *err)
{
    sharder *self = context;
    const rec_order *order = self->outline.order;
    REC_TRY(rec_follow_keep(self->setup.job, &self->followed, err));
    return order && order->open_scratch ? order->open_scratch(self->order_state, err) : REC_OK;
}

static void stop_writing(sharder *self)
{
    if (self->order_state)
        self->outline.order->free(self->order_state);
    self->order_state = NULL;
    rec_charge_free(&self->least_sinks);
}

static void forget_attempt(sharder *self)
{
    stop_writing(self);
    free(self->shards);
    self->shards = NULL;
    memset(self->totals, 0, sizeof self->totals);
    rec_hash_sample_free(&self->seen);
    if (self->setup.splitter)
        rec_splitter_restart(self->setup.splitter);
    for (size_t i = 0; i < self->layout.count; i++)
        rec_manifest_free(&self->layout.outputs[i].manifest);
}

static rec_status check_digest(const sharder *self, size_t split, rec_error *err)
{
    const rec_output *output = &self->layout.outputs[split];
    const rec_tally *input = &self->totals[split];
    rec_tally written = rec_manifest_total(&output->manifest);
    if (self->purpose == REC_READ_COUNT ? written.records == input->records
                                        : rec_tally_equal(&written, input))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "will not commit \"%s\": it has %" PRIu64
                  " records with digest %s, but the input has %" PRIu64 " with %s",
                  output->set.stem, written.records, rec_digest_text(written.digest).text,
                  input->records, rec_digest_text(input->digest).text);
    return rec_hint(err, "an input changed, or disagrees with its manifest: run rec-verify on it");
}

static rec_publication publication_of(const sharder *self)
{
    return (rec_publication){.txn = self->txn,
                             .outputs = self->layout.outputs,
                             .count = self->layout.count,
                             .origin = REC_SHARDS_NEW,
                             .meaning = &self->setup.feed->meaning,
                             .tfds_info = self->layout.tfds_info,
                             .tfds_directory = self->layout.key,
                             .is_split_anew = self->setup.splitter != NULL};
}

static rec_status set_supervised(rec_meaning *meaning, const char *text, rec_error *err)
{
    REC_TRY(rec_tfds_parse_supervised(text, &meaning->schema, &meaning->texts, err));
    meaning->input_key = meaning->texts.items[meaning->texts.count - 2];
    meaning->target_key = meaning->texts.items[meaning->texts.count - 1];
    return REC_OK;
}

static void record_lineage(sharder *self)
{
    const rec_feed *feed = self->setup.feed;
    for (size_t split = 0; split < self->layout.count; split++) {
        rec_output *output = &self->layout.outputs[split];
        rec_lineage *lineage = &output->manifest.lineage;
        rec_lineage_join(lineage,
                         feed->split_lineages ? &feed->split_lineages[split] : &feed->lineage);
        if (self->setup.splitter)
            rec_splitter_describe(self->setup.splitter, split, lineage);
        output->has_manifest |=
            rec_lineage_needs_manifest(lineage) && self->txn && !self->options.no_manifest;
    }
}

static rec_status publish(sharder *self, rec_error *err)
{
    rec_feed *feed = self->setup.feed;
    rec_publication dataset = publication_of(self);
    /* A shuffle may hold all its records, and describing the dataset takes memory too. */
    stop_writing(self);
    for (size_t split = 0; split < dataset.count; split++) {
        rec_manifest *manifest = &dataset.outputs[split].manifest;
        REC_TRY(check_digest(self, split, err));
        snprintf(manifest->job, sizeof manifest->job, "%s",
                 rec_job_fingerprint(self->setup.job).text);
    }
    if (feed->ops->describe)
        REC_TRY(feed->ops->describe(feed, total_of_splits(self).records, err));
    if (self->options.supervised)
        REC_TRY(set_supervised(&feed->meaning, self->options.supervised, err));
    else if (dataset.tfds_info && !feed->meaning.tfds.info && !feed->meaning.input_key)
        rec_tfds_guess_supervised(&feed->meaning.schema, dataset.tfds_info);
    record_lineage(self);
    REC_TRY(rec_publish_stage(self->setup.context, &dataset, err));
    if (feed->ops->finish)
        REC_TRY(feed->ops->finish(feed, err));
    return rec_job_commit(self->setup.job, err);
}

static rec_status attempt(sharder *self, bool restarted, rec_shard_report *report, rec_error *err)
{
    rec_phase phases[MAX_PHASES];
    size_t count = choose_phases(self, restarted, phases);
    if (!self->outline.order)
        REC_TRY(prepare_one_pass(self, err));
    REC_TRY(rec_needs_check(&self->outline, err));
    if (self->setup.context->dry_run)
        report->estimate = rec_needs_estimate(&self->outline);
    rec_job_before_phases(self->setup.job, use_staging);

    bool ready;
    REC_TRY(rec_job_run(self->setup.job, phases, count, self, &ready, err));
    if (!ready)
        return REC_OK;
    if (!self->outline.order)
        REC_TRY(write_in_one_pass(self, err));
    REC_TRY(publish(self, err));
    report->committed = true;
    return REC_OK;
}

static rec_status attempt_until_sure(sharder *self, rec_shard_report *report, rec_error *err)
{
    rec_status status = attempt(self, false, report, err);
    if (status != REC_AGAIN)
        return status;
    rec_log(self->setup.context->observer, REC_LOG_NOTE, "starting again: %s", err->message);
    rec_error_clear(err);
    self->index_failed = self->outline.order == &rec_index_order;
    forget_attempt(self);
    if (self->txn)
        rec_txn_reset(self->txn);
    return attempt(self, true, report, err);
}

static void settle_shuffle(sharder *self)
{
    rec_shard_options *options = &self->options;
    if (self->setup.feed->wants_shuffle && !options->shuffle && !options->no_shuffle) {
        options->shuffle = true;
        rec_job_add_rule(self->setup.job, "shuffled by default");
    }
    if (options->has_seed && !options->shuffle)
        rec_log(self->setup.context->observer, REC_LOG_WARNING,
                "--seed has no effect without --shuffle");
}

/* A split is named like those that stay, whose dataset may have a config, or have been moved. */
static rec_status name_like_kept_splits(sharder *self, rec_error *err)
{
    rec_layout *layout = &self->layout;
    const rec_strings *splits = &self->setup.feed->splits;
    rec_strings only_train = {(char *[]){"train"}, 1};
    rec_kept_splits kept = {0};
    char *directory = rec_path_join(layout->root, layout->key);
    rec_status status = rec_kept_splits_find(self->setup.context->output, directory,
                                             splits->count > 0 ? splits : &only_train, &kept, err);
    const char *name = kept.names.count > 0 ? rec_json_text(kept.old.info, "name") : NULL;
    const char *own = rec_json_text(layout->tfds_info, "name");
    if (name && rec_path_is_inside(name) && !strchr(name, '/')) {
        layout->tfds_name = rec_strdup(name);
        if (!own || strcmp(name, own) != 0)
            rec_job_add_rule(self->setup.job, name);
    }
    rec_kept_splits_free(&kept);
    free(directory);
    return status;
}

static rec_status start_splitter(sharder *self, rec_error *err)
{
    rec_shard_setup *setup = &self->setup;
    if (!setup->feed->splits_by_record)
        return REC_OK;
    self->seen.most = REC_HASH_SAMPLE_MOST;
    REC_TRY(rec_splitter_new(setup->context, &self->options.split, self->options.temp, setup->feed,
                             &setup->splitter, err));
    return rec_splitter_add_inputs(setup->splitter, setup->job, err);
}

static rec_status look_at_feed(sharder *self, rec_error *err)
{
    rec_feed *feed = self->setup.feed;
    settle_shuffle(self);
    if (self->layout.tfds_info)
        REC_TRY(name_like_kept_splits(self, err));
    REC_TRY(rec_layout_add_outputs(&self->layout, self->setup.options, feed, err));
    REC_TRY(rec_store_get_traits(self->setup.context->output, self->layout.root,
                                 &self->setup.output_traits, err));
    self->setup.input_traits =
        (rec_store_traits){.has_directories = true, .min_source_bytes = 256 * REC_KIB};
    for (size_t piece = 0; piece < feed->piece_count; piece++) {
        if (rec_path_is_url(feed->pieces[piece].path))
            REC_TRY(rec_store_get_traits(self->setup.context->input, feed->pieces[piece].path,
                                         &self->setup.input_traits, err));
        self->setup.stored_bytes += feed->pieces[piece].stored_bytes;
    }
    if (feed->one_pass)
        self->setup.stored_bytes = REC_UNKNOWN;
    self->setup.splits = self->layout.count;
    self->setup.totals = self->totals;
    self->setup.writer_bytes = WRITER_BYTES + rec_encoder_memory(self->layout.codec, 1);
    self->groups = rec_alloc(feed->piece_count + 1, sizeof *self->groups);
    size_t groups =
        rec_group_pieces(feed->pieces, feed->piece_count, self->setup.stored_bytes, self->groups);

    REC_TRY(feed->ops->add_inputs(feed, self->setup.job, err));
    REC_TRY(start_splitter(self, err));
    /* The destination's directory is no part of what is written, but its names are. */
    rec_job_add_input(self->setup.job, rec_path_base(self->setup.options->destination), NULL);
    bool sample = (self->setup.options->shuffle || self->setup.context->dry_run) &&
                  !rec_job_was_begun(self->setup.job);
    self->outline = (rec_shard_outline){&self->setup, &self->layout, NULL,
                                        rec_guess_input(feed, sample), groups};
    return REC_OK;
}

static void hand_over_outputs(rec_layout *layout, rec_shard_report *report)
{
    for (rec_output *output = layout->outputs; output < layout->outputs + layout->count; output++) {
        char *stem = output->set.stem;
        output->set.stem = rec_path_join(layout->root, stem);
        output->set.count = output->manifest.count;
        free(stem);
    }
    report->outputs = layout->outputs;
    report->count = layout->count;
    layout->outputs = NULL;
    layout->count = 0;
}

static rec_status run_job(sharder *self, rec_feed_maker *make_feed, const void *argument,
                          rec_shard_report *report, rec_error *err)
{
    const rec_context *context = self->setup.context;
    rec_layout *layout = &self->layout;
    REC_TRY(rec_layout_parse(self->setup.options, layout, err));
    if (layout->to_stdout && context->job.mode != REC_JOB_ONCE)
        return rec_fail(err, REC_USAGE, "--resume and --plan cannot write to standard output");
    if (layout->codec.compression == REC_ZSTD && context->job.mode != REC_JOB_TASK)
        rec_log(context->observer, REC_LOG_WARNING,
                "TensorFlow cannot read zstd; use gzip for data that it must read");

    rec_txn_options place = {.root = layout->root,
                             .key = layout->key,
                             .new_directory = layout->tfds_info ? layout->key : NULL};
    REC_TRY(rec_job_open(context, layout->to_stdout ? NULL : &place, &self->setup.job, err));
    if (!self->setup.job)
        return REC_OK;
    self->txn = rec_job_txn(self->setup.job);
    REC_TRY(make_feed(context, argument, &self->setup.feed, err));
    REC_TRY(look_at_feed(self, err));
    /* Where the keys are known already, a slip need not cost the whole run. */
    if (self->options.supervised && self->setup.feed->meaning.schema.closed)
        REC_TRY(set_supervised(&self->setup.feed->meaning, self->options.supervised, err));

    bool done = false;
    rec_publication dataset = publication_of(self);
    if (context->job.mode == REC_JOB_RESUME && !context->dry_run &&
        !rec_job_was_begun(self->setup.job) && !self->setup.feed->one_pass)
        REC_TRY(rec_publish_find_finished(context, &dataset,
                                          rec_job_fingerprint(self->setup.job).text, &done, err));
    if (done) {
        rec_log(context->observer, REC_LOG_NOTE, "the job is finished");
        rec_txn_release(self->txn);
        report->committed = true;
        return REC_OK;
    }
    REC_TRY(rec_publish_claim(context, &dataset, err));
    REC_TRY(rec_publish_check_neighbours(context, &dataset, err));
    REC_TRY(rec_follow_destination(context, self->setup.job, &dataset, self->setup.feed,
                                   &self->followed, err));
    return attempt_until_sure(self, report, err);
}

rec_status rec_shard_run(const rec_context *context, const rec_shard_options *options,
                         rec_feed_maker *make_feed, const void *argument, rec_shard_report *report,
                         rec_error *err)
{
    sharder *self = &(sharder){.options = *options,
                               .setup = {.context = context, .memory_bytes = rec_budget_left()}};
    self->setup.options = &self->options;
    *report = (rec_shard_report){0};
    rec_status status = run_job(self, make_feed, argument, report, err);
    if (status == REC_OK && report->committed)
        hand_over_outputs(&self->layout, report);

    forget_attempt(self);
    rec_splitter_free(self->setup.splitter);
    rec_job_free(self->setup.job);
    if (self->setup.feed)
        self->setup.feed->ops->free(self->setup.feed);
    rec_layout_free(&self->layout);
    rec_buf_free(&self->followed);
    free(self->groups);
    return status;
}
