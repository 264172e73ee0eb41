#include "base/alloc.h"
#include "base/cancel.h"
#include "stream/walk.h"
#include "unit.h"

#include <sched.h>
#include <stdlib.h>

#define MOST_PIECES 12
#define LARGE_BYTES (300 * REC_KIB)

/* A walk over made-up pieces. Record N of piece P holds P and N, and is a batch of its own. */
typedef struct {
    uint64_t seed;
    bool in_order;
    size_t pieces;
    uint64_t sizes[MOST_PIECES];
    /* In a piece, the record at which reading, or else work, fails; or REC_UNKNOWN. */
    uint64_t bad[MOST_PIECES];
    bool fails_to_read;
    size_t loan_bytes; /* that each piece borrows while it is read */

    uint64_t *results;
    uint64_t gathered[MOST_PIECES];
    atomic_bool *busy; /* for each worker */
    atomic_int lent, most_lent;
} trial;

static uint64_t chance(const trial *self, uint64_t a, uint64_t b, uint64_t choices)
{
    return rec_mix64(rec_mix64(rec_mix64(self->seed + 1) + a) + b) % choices;
}

static rec_status read_piece(void *context, rec_walker *walker, size_t piece, rec_error *err)
{
    trial *self = context;
    rec_charge loan = {0};
    REC_TRY(rec_charge_record(&loan, self->loan_bytes, err));
    int lent = ++self->lent;
    if (lent > self->most_lent)
        self->most_lent = lent;
    uint8_t *frame = rec_alloc(LARGE_BYTES + REC_FRAMING_BYTES, 1);
    rec_status status = REC_OK;
    for (uint64_t n = 0; status == REC_OK && n < self->sizes[piece]; n++) {
        rec_store64(frame, chance(self, piece, n, 16) == 0 ? LARGE_BYTES : 8);
        rec_store64(frame + REC_HEADER_BYTES, piece << 32 | n);
        rec_batch batch = {{frame, rec_frame_size(frame)}, 1, .record = n};
        status = self->fails_to_read && n == self->bad[piece]
                     ? rec_fail(err, REC_IO, "%zu", piece)
                     : rec_walk_add(walker, &batch, self, err);
    }
    free(frame);
    if (status == REC_OK && self->loan_bytes > 0)
        status = rec_walk_flush(walker, err);
    self->lent--;
    rec_charge_free(&loan);
    return status;
}

static void assert_is_next(const trial *self, const rec_chunk *chunk)
{
    ck_assert_uint_eq(self->gathered[chunk->piece], chunk->batch.record);
    for (size_t i = 0; self->in_order && i < chunk->piece; i++)
        ck_assert_uint_eq(self->gathered[i], self->sizes[i]);
}

static rec_status work(void *state, const rec_chunk *chunk, rec_error *err)
{
    trial *self = state;
    uint64_t n = chunk->batch.record;
    ck_assert(!atomic_exchange(&self->busy[chunk->worker], true));
    if (chance(self, n, chunk->piece, 2) == 0)
        sched_yield();
    if (chance(self, n, chunk->piece, 7) == 0 && rec_walk_await(chunk, err) == REC_OK)
        assert_is_next(self, chunk);
    self->results[chunk->slot] = rec_load64(rec_frame_payload(chunk->batch.bytes.data).data);
    self->busy[chunk->worker] = false;
    return n == self->bad[chunk->piece] ? rec_fail(err, REC_IO, "%zu", chunk->piece) : err->status;
}

static rec_status gather(void *state, const rec_chunk *chunk, rec_error *err)
{
    trial *self = state;
    (void)err;
    assert_is_next(self, chunk);
    ck_assert_uint_eq(self->results[chunk->slot], chunk->piece << 32 | chunk->batch.record);
    self->gathered[chunk->piece]++;
    return REC_OK;
}

static rec_status run_trial(trial *self, unsigned jobs, rec_error *err)
{
    rec_input files[MOST_PIECES];
    for (size_t i = 0; i < MOST_PIECES; i++)
        files[i] = (rec_input){.path = (char *)"made-up"};
    rec_datasets datasets = {&(rec_dataset){.files = files, .count = self->pieces}, .count = 1};
    rec_context context = {.jobs = jobs, .input = rec_store_new(NULL)};
    rec_walk_options options = {
        .parses = true, .in_order = self->in_order, .read_ahead_bytes = REC_MIB};
    rec_walk_plan plan;
    rec_walk *walk;
    ck_assert_int_eq(rec_walk_new(&context, &datasets, &options, &plan, &walk, err), REC_OK);
    ck_assert_uint_eq(plan.workers, jobs);
    self->results = rec_alloc(plan.slots, sizeof *self->results);
    self->busy = rec_alloc(plan.workers, sizeof *self->busy);
    rec_status status =
        rec_walk_run(walk, self->pieces, &(rec_walk_steps){read_piece, work, gather, self}, err);
    rec_walk_free(walk);
    rec_store_free(context.input);
    free(self->results);
    free(self->busy);
    return status;
}

START_TEST(any_walk_gathers_what_one_thread_would)
{
    trial self = {.seed = (uint64_t)_i, .in_order = _i % 2, .fails_to_read = _i / 2 % 2};
    self.pieces = chance(&self, 100, 0, MOST_PIECES + 1);
    size_t first_bad = self.pieces;
    for (size_t i = self.pieces; i-- > 0;) {
        self.sizes[i] = chance(&self, 101, i, chance(&self, 102, i, 4) == 0 ? 60 : 4);
        bool bad = self.sizes[i] > 0 && chance(&self, 103, i, 8) == 0;
        self.bad[i] = bad ? chance(&self, 104, i, self.sizes[i]) : REC_UNKNOWN;
        first_bad = bad ? i : first_bad;
    }
    rec_error err = {0};
    rec_status status = run_trial(&self, 1 + (unsigned)chance(&self, 105, 0, 6), &err);

    ck_assert_int_eq(status, first_bad < self.pieces ? REC_IO : REC_OK);
    for (size_t i = 0; i < self.pieces; i++) {
        if (i < first_bad)
            ck_assert_uint_eq(self.gathered[i], self.sizes[i]);
        else if (i == first_bad)
            ck_assert_uint_eq(self.gathered[i], self.bad[i] + !self.fails_to_read);
        else if (self.in_order)
            ck_assert_uint_eq(self.gathered[i], 0);
    }
    if (status != REC_OK)
        ck_assert_uint_eq(strtoul(err.message, NULL, 10), first_bad);
}
END_TEST

START_TEST(pieces_that_wait_for_their_turn_do_not_borrow_past_the_budget)
{
    trial self = {.in_order = _i, .pieces = MOST_PIECES, .loan_bytes = 60 * REC_MIB};
    for (size_t i = 0; i < MOST_PIECES; i++) {
        self.sizes[i] = 10;
        self.bad[i] = REC_UNKNOWN;
    }
    rec_error err = {0};
    rec_budget_set(128 * REC_MIB);
    ck_assert_int_eq(run_trial(&self, 4, &err), REC_OK);
    ck_assert_int_eq(self.most_lent, 1);
    ck_assert_uint_eq(self.gathered[MOST_PIECES - 1], 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_walk_gathers_what_one_thread_would, 0, 120);
    tcase_add_loop_test(tests, pieces_that_wait_for_their_turn_do_not_borrow_past_the_budget, 0, 2);
}
