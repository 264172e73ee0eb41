#include "output/split/splitter.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "output/split/groups.h"
#include "output/split/head.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define HEAD_BYTES (16 * REC_MIB)
/* The head of a stream is held in memory. */
#define STREAM_HEAD_BYTES (8 * REC_MIB)
/* How seldom fresh data may be taken for a split: and get another round, or be refused. */
#define CHANCE_TO_PASS_OVER 1e-6
#define CHANCE_TO_REFUSE 1e-9
#define MOST_ROUNDS_PASSED_OVER 64

struct rec_splitter {
    const rec_context *context;
    const rec_split_options *options;
    rec_feed *feed;
    rec_splits splits;
    rec_split_groups groups;
    rec_feed_head head;
    bool has_head, has_round;
    bool seems_split;            /* by the head, in a round that the lineage does not tell of */
    atomic_bool met_other_order; /* of keys, after the head */
    uint64_t round;
};

/* One call of rec_splitter_read. */
typedef struct {
    rec_splitter *splitter;
    rec_hash_sample *seen;
    rec_feed_batch_fn *visit;
    void *context;
    rec_buf splits;
    rec_buf held_frames, held_hashes; /* the head of a stream, until the round is known */
    rec_charge held;
} reading;

static void start_head(rec_splitter *self)
{
    rec_feed_head_free(&self->head);
    self->head =
        (rec_feed_head){REC_HASH_SAMPLE_MOST, self->feed->one_pass ? STREAM_HEAD_BYTES : HEAD_BYTES,
                        .sample.most = 2 * REC_HASH_SAMPLE_MOST};
    self->has_head = self->has_round = self->seems_split = false;
}

static uint64_t first_free_round(const rec_splitter *self)
{
    return rec_lineage_next_round(&self->feed->lineage, self->options->key);
}

static bool sample_shows_round(const rec_splitter *self, uint64_t round)
{
    return rec_hash_sample_is_uneven(&self->head.sample, self->options->seed, round,
                                     CHANCE_TO_PASS_OVER);
}

static void take_round(rec_splitter *self, uint64_t round)
{
    self->round = round;
    self->groups.salt = rec_split_salt(self->options->seed, round);
    self->has_round = true;
    rec_hash_sample_free(&self->head.sample);
}

/* The first round that the lineage leaves free, and that the sample does not show to be used. */
static void choose_round(rec_splitter *self)
{
    uint64_t first = first_free_round(self), round = first;
    while (round < first + MOST_ROUNDS_PASSED_OVER && sample_shows_round(self, round))
        round++;
    if (round > 0)
        rec_log(self->context->observer, round > first ? REC_LOG_NOTE : REC_LOG_DETAIL,
                "the input %s split before, so this split takes the hash of round %" PRIu64,
                round > first ? "has the hashes of records that were" : "was", round);
    take_round(self, round);
}

rec_status rec_splitter_new(const rec_context *context, const rec_split_options *options,
                            const char *temp, rec_feed *feed, rec_splitter **splitter,
                            rec_error *err)
{
    rec_splitter *self = *splitter = rec_alloc(1, sizeof *self);
    *self = (rec_splitter){context, options, feed,
                           .groups = {&self->splits, options->stratify != NULL, .temp = temp}};
    start_head(self);
    REC_TRY(rec_splits_parse(options->shares, &self->splits, err));
    if (!options->stratify || !feed->one_pass)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "--stratify reads its input twice, so it cannot take a pipe");
    return rec_hint(err, "save the stream to a file first, or leave --stratify out");
}

/* Counting gives a stratified split its shares, however the hashes lie. */
static rec_status look_at_head(rec_splitter *self, rec_error *err)
{
    if (self->has_head || self->feed->one_pass)
        return REC_OK;
    if (!self->options->stratify)
        REC_TRY(rec_feed_head_read(&self->head, self->context, self->feed, err));
    self->has_head = true;
    self->seems_split = sample_shows_round(self, first_free_round(self));
    if (!self->seems_split)
        choose_round(self);
    return REC_OK;
}

typedef struct {
    rec_splitter *splitter;
    const rec_feed_request *request;
    pthread_mutex_t mutex;
} sampling;

static rec_status sample_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    (void)piece;
    (void)err;
    sampling *self = context;
    pthread_mutex_lock(&self->mutex);
    rec_hash_sample_add(&self->splitter->head.sample, batch->hashes,
                        batch->batch.fragment ? 1 : batch->batch.count);
    pthread_mutex_unlock(&self->mutex);
    return REC_OK;
}

static rec_status sample_piece(void *context, size_t piece, unsigned worker, rec_error *err)
{
    (void)worker;
    const sampling *self = context;
    rec_feed_request request = *self->request;
    request.piece = piece;
    return rec_feed_read(self->splitter->feed, &request, sample_batch, context, err);
}

static rec_status settle_round(rec_splitter *self, const rec_feed_request *request,
                               unsigned workers, rec_error *err)
{
    REC_TRY(look_at_head(self, err));
    if (self->has_round || self->feed->one_pass)
        return REC_OK;
    sampling pass = {self, request, PTHREAD_MUTEX_INITIALIZER};
    rec_status status =
        rec_parallel_for(self->feed->piece_count, workers, sample_piece, &pass, err);
    pthread_mutex_destroy(&pass.mutex);
    if (status == REC_OK)
        choose_round(self);
    return status;
}

rec_status rec_splitter_prepare(rec_splitter *self, rec_error *err)
{
    rec_feed_request request = {.purpose = REC_READ_MEASURE,
                                .threads = self->context->jobs,
                                .memory_bytes = rec_budget_left()};
    return settle_round(self, &request, 1, err);
}

static bool may_have_twins(const rec_splitter *self)
{
    return self->feed->hashes_payloads && !self->feed->one_pass;
}

static bool needs_tables(const rec_splitter *self)
{
    return self->options->stratify ||
           (may_have_twins(self) && (self->feed->renumbers || self->head.has_two_orders));
}

/* A feed that converts shows its head only once the phases are chosen, so `prepare` samples it. */
bool rec_splitter_needs_groups(const rec_splitter *self)
{
    return needs_tables(self) || self->seems_split;
}

/* With no rule named, --split means the payload's hash. */
rec_status rec_splitter_add_inputs(rec_splitter *self, rec_job *job, rec_error *err)
{
    if (!self->feed->converts && !self->context->dry_run)
        REC_TRY(look_at_head(self, err));
    if (!self->feed->hashes_payloads || self->head.has_files || self->round > 0 ||
        rec_splitter_needs_groups(self))
        rec_job_add_rule(job, "split by meaning");
    json_object *lineage = rec_lineage_to_json(&self->feed->lineage);
    if (lineage)
        rec_job_add_side_input(job, rec_json_line(lineage), NULL);
    json_object_put(lineage);
    return REC_OK;
}

rec_status rec_splitter_find_groups(rec_splitter *self, const rec_feed_request *request,
                                    unsigned workers, json_object *result, rec_error *err)
{
    REC_TRY(settle_round(self, request, workers, err));
    rec_json_set_count(result, "round", self->round);
    if (!needs_tables(self))
        return REC_OK;
    return rec_split_groups_find(&self->groups, self->context, self->feed, request, workers, result,
                                 err);
}

rec_status rec_splitter_absorb_groups(rec_splitter *self, json_object *result, bool *sound,
                                      rec_error *err)
{
    uint64_t round, first = first_free_round(self);
    *sound = rec_json_count(result, "round", &round) && round >= first &&
             round - first <= MOST_ROUNDS_PASSED_OVER;
    if (!*sound)
        return REC_OK;
    take_round(self, round);
    self->has_head = true;
    return needs_tables(self) ? rec_split_groups_load(&self->groups, result, sound, err) : REC_OK;
}

/* Equal records may then be about to part. A job that is kept cannot get another phase. */
static rec_status check_key_order(rec_splitter *self, size_t piece, const rec_feed_batch *batch,
                                  rec_error *err)
{
    if (!may_have_twins(self) || needs_tables(self) ||
        !rec_feed_head_has_other_order(&self->head, batch))
        return REC_OK;
    self->met_other_order = true;
    bool may_restart = self->context->job.mode == REC_JOB_ONCE;
    rec_error_set(err, may_restart ? REC_AGAIN : REC_UNSUPPORTED,
                  "\"%s\" stores keys in another order than the first records do, so equal records "
                  "must be sought first",
                  self->feed->pieces[piece].path);
    return may_restart ? REC_AGAIN
                       : rec_hint(err, "after rec-job abort, run it without --resume and --plan, "
                                       "or pass --split-key");
}

static rec_status pass_on(reading *self, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    const rec_split_groups *groups = &self->splitter->groups;
    size_t count = batch->batch.fragment ? 1 : batch->batch.count;
    uint8_t *splits = rec_buf_reserve(&self->splits, count);
    bool by_groups = rec_split_groups_need_tags(groups);
    assert(!by_groups || count == 0 || batch->tags);
    for (size_t i = 0; i < count && !by_groups; i++)
        splits[i] =
            rec_splits_pick(groups->splits, rec_split_place(batch->hashes[i], groups->salt));
    for (size_t i = 0; i < count && by_groups; i++)
        if (!rec_split_groups_pick(groups, batch->hashes[i], batch->tags[i], &splits[i]))
            return rec_fail(err, REC_CHANGED, "\"%s\" has a class that was not counted in it",
                            self->splitter->feed->pieces[piece].path);
    if (self->seen && !groups->stratifies) {
        rec_hash_sample_add(self->seen, batch->hashes, count);
        REC_TRY(check_key_order(self->splitter, piece, batch, err));
    }
    batch->splits = splits;
    return self->visit(self->context, piece, batch, err);
}

static rec_status release_head(reading *self, size_t piece, rec_error *err)
{
    rec_feed_batch held = {
        {rec_buf_view(&self->held_frames), .count = self->held_hashes.size / sizeof(uint64_t)},
        .hashes = (const void *)self->held_hashes.data};
    choose_round(self->splitter);
    rec_status status = held.batch.count > 0 ? pass_on(self, piece, &held, err) : REC_OK;
    rec_buf_free(&self->held_frames);
    rec_buf_free(&self->held_hashes);
    rec_charge_free(&self->held);
    return status;
}

static rec_status take_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    reading *self = context;
    rec_splitter *splitter = self->splitter;
    if (!splitter->has_round && rec_feed_head_add(&splitter->head, splitter->feed, batch)) {
        rec_charge_buffer(&self->held, self->held_frames.size + batch->batch.bytes.size);
        rec_buf_add(&self->held_frames, batch->batch.bytes.data, batch->batch.bytes.size);
        rec_buf_add(&self->held_hashes, batch->hashes, batch->batch.count * sizeof(uint64_t));
        return REC_OK;
    }
    if (!splitter->has_round)
        REC_TRY(release_head(self, piece, err));
    return pass_on(self, piece, batch, err);
}

rec_status rec_splitter_read(rec_splitter *self, const rec_feed_request *request,
                             rec_hash_sample *seen, rec_feed_batch_fn *visit, void *context,
                             rec_error *err)
{
    reading pass = {.splitter = self, .seen = seen, .visit = visit, .context = context};
    rec_feed_request wanted = *request;
    wanted.wants_tags = rec_split_groups_need_tags(&self->groups);
    rec_status status = rec_feed_read(self->feed, &wanted, take_batch, &pass, err);
    if (status == REC_OK && !self->has_round)
        status = release_head(&pass, request->piece, err);
    rec_buf_free(&pass.splits);
    rec_buf_free(&pass.held_frames);
    rec_buf_free(&pass.held_hashes);
    rec_charge_free(&pass.held);
    return status;
}

rec_status rec_splitter_check(const rec_splitter *self, const rec_hash_sample *seen, rec_error *err)
{
    uint64_t seed = self->options->seed;
    if (!rec_hash_sample_is_uneven(seen, seed, self->round, CHANCE_TO_REFUSE))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "some of the input was split before by the same hash, so the splits would not "
                  "get their shares");
    return rec_hint(err, "pass --split-seed %" PRIu64 ", or any seed that has not split this data",
                    seed + 1);
}

void rec_splitter_describe(const rec_splitter *self, size_t split, rec_lineage *lineage)
{
    rec_lineage_add_round(
        lineage, self->options->key,
        (rec_rounds){self->round + 1, self->splits.names.count, UINT64_C(1) << split});
}

void rec_splitter_restart(rec_splitter *self)
{
    rec_split_groups_free(&self->groups);
    self->head.has_two_orders |= self->met_other_order;
    if (self->feed->converts)
        start_head(self);
}

void rec_splitter_free(rec_splitter *self)
{
    if (!self)
        return;
    rec_split_groups_free(&self->groups);
    rec_feed_head_free(&self->head);
    rec_splits_free(&self->splits);
    free(self);
}
