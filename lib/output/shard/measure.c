/* The phases that read every piece once: the survey, and the order's first pass. */
#include "base/alloc.h"
#include "output/shard/sharder.h"
#include "json/json.h"

#include <stdlib.h>

#define GROUPS_WANTED 256
#define MAX_GROUP_BYTES (64 * REC_MIB)
#define READ_WORKER_BYTES (4 * REC_MIB)
/* Fewer, longer runs make the merge cheaper than more workers make the spill. */
#define SPILL_WORKER_BYTES (48 * REC_MIB)
/* In a piece this large, a converting feed keeps all threads busy by itself. */
#define LARGE_PIECE_BYTES (8 * REC_MIB)

void rec_rows_add(rec_buf *rows, uint64_t value)
{
    rec_store64(rec_buf_reserve(rows, sizeof value), value);
    rows->size += sizeof value;
}

void rec_rows_save(const rec_buf *rows, json_object *result, const char *key)
{
    rec_buf text = {0};
    rec_buf_add_base64(&text, rec_buf_view(rows));
    rec_json_set_text(result, key, rec_buf_text(&text));
    rec_buf_free(&text);
}

bool rec_rows_load(json_object *result, const char *key, size_t columns, rec_buf *rows)
{
    const char *text = rec_json_text(result, key);
    return text && rec_buf_add_unbase64(rows, rec_view_text(text)) &&
           rows->size % (columns * sizeof(uint64_t)) == 0;
}

/* By sizes alone, so that every task comes to the same groups. */
void rec_sharder_group_pieces(rec_sharder *sharder)
{
    const rec_feed *feed = sharder->feed;
    uint64_t wanted = REC_MIN(sharder->stored_bytes / GROUPS_WANTED, MAX_GROUP_BYTES), filled = 0;
    sharder->groups = rec_alloc(feed->piece_count + 1, sizeof *sharder->groups);
    for (size_t piece = 0; piece < feed->piece_count; piece++) {
        filled += feed->one_pass ? 0 : feed->pieces[piece].stored_bytes;
        if ((filled >= wanted && !feed->one_pass) || piece + 1 == feed->piece_count) {
            sharder->groups[++sharder->group_count] = piece + 1;
            filled = 0;
        }
    }
}

static void share_among_groups(rec_sharder *self, size_t worker_bytes, rec_phase_size *size)
{
    const rec_context *context = self->context;
    uint64_t tasks = REC_MAX(context->job.tasks, 1);
    worker_bytes += self->input_traits.min_source_bytes;
    unsigned workers = rec_context_workers(context, self->input_traits.streams, worker_bytes);
    workers = (unsigned)REC_MAX(1, REC_MIN(workers, (self->group_count + tasks - 1) / tasks));
    if (self->feed->converts &&
        self->stored_bytes / REC_MAX(self->feed->piece_count, 1) >= LARGE_PIECE_BYTES)
        workers = 1;
    self->workers = workers;
    self->worker = (rec_worker_share){(context->jobs + workers - 1) / workers,
                                      context->memory_bytes / workers};
    *size = (rec_phase_size){
        .units = self->group_count, .workers = workers, .total_bytes = self->stored_bytes};
}

static rec_status prepare_survey(void *sharder, rec_phase_size *size, rec_error *err)
{
    (void)err;
    share_among_groups(sharder, READ_WORKER_BYTES, size);
    return REC_OK;
}

static rec_status run_survey(void *sharder, const size_t *units, size_t count, rec_error *err)
{
    (void)count;
    rec_sharder *self = sharder;
    json_object *result = rec_json_object();
    json_object *pieces = rec_json_set(result, "pieces", rec_json_array());
    for (size_t piece = self->groups[*units]; piece < self->groups[*units + 1]; piece++) {
        rec_feed_request request = rec_sharder_request(piece, REC_READ_MEASURE, self->worker);
        json_object *learnt = NULL;
        rec_status status = self->feed->ops->survey(self->feed, &request, &learnt, err);
        rec_json_push(pieces, learnt);
        if (status != REC_OK) {
            json_object_put(result);
            return status;
        }
    }
    return rec_job_finish_unit(self->job, *units, result, NULL, NULL, err);
}

static rec_status absorb_survey(void *sharder, size_t unit, json_object *result, rec_error *err)
{
    rec_sharder *self = sharder;
    size_t first = self->groups[unit], count = self->groups[unit + 1] - first;
    json_object *pieces = rec_json_get(result, "pieces", json_type_array);
    if (rec_json_length(pieces) != count)
        return rec_job_fail_damaged(self->job, "survey", err);
    for (size_t i = 0; i < count; i++)
        REC_TRY(self->feed->ops->absorb(self->feed, first + i, json_object_array_get_idx(pieces, i),
                                        err));
    self->surveyed = unit + 1 == self->group_count;
    return REC_OK;
}

const rec_phase rec_survey_phase = {"survey", prepare_survey, run_survey, absorb_survey};

static rec_status prepare_measure(void *sharder, rec_phase_size *size, rec_error *err)
{
    (void)err;
    rec_sharder *self = sharder;
    share_among_groups(
        self, self->order == &rec_spill_order ? SPILL_WORKER_BYTES : READ_WORKER_BYTES, size);
    return REC_OK;
}

static rec_status run_measure(void *sharder, const size_t *units, size_t count, rec_error *err)
{
    (void)count;
    rec_sharder *self = sharder;
    rec_tally tallies[REC_MAX_SPLITS] = {0};
    json_object *result = rec_json_object();
    rec_status status = self->order->measure(self, self->groups[*units], self->groups[*units + 1],
                                             tallies, result, err);
    if (status != REC_OK) {
        json_object_put(result);
        return status;
    }
    json_object *splits = rec_json_set(result, "splits", rec_json_array());
    for (size_t split = 0; split < self->layout.count; split++)
        rec_tally_to_json(&tallies[split], rec_json_push(splits, rec_json_object()));
    return rec_job_finish_unit(self->job, *units, result, NULL, NULL, err);
}

static rec_status absorb_measure(void *sharder, size_t unit, json_object *result, rec_error *err)
{
    rec_sharder *self = sharder;
    json_object *splits = rec_json_get(result, "splits", json_type_array);
    if (rec_json_length(splits) != self->layout.count ||
        !self->order->absorb(self, self->groups[unit], self->groups[unit + 1], result))
        return rec_job_fail_damaged(self->job, self->order->phase, err);
    for (size_t split = 0; split < self->layout.count; split++) {
        rec_tally tally;
        if (!rec_tally_from_json(json_object_array_get_idx(splits, split), &tally))
            return rec_job_fail_damaged(self->job, self->order->phase, err);
        rec_tally_merge(&self->totals[split], &tally);
    }
    return REC_OK;
}

rec_phase rec_measure_phase(const rec_order *order)
{
    return (rec_phase){order->phase, prepare_measure, run_measure, absorb_measure};
}
