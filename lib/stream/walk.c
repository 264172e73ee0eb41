#include "stream/walk.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"

#include <assert.h>
#include <stdlib.h>

/* A chunk of more than this is one record, and is called large. */
#define CHUNK_BYTES (256 * REC_KIB)
#define MOST_COPIED_BYTES (8 * REC_MIB)
/* A source's buffer, a decoder's, and a record that straddles two reads. */
#define READER_BYTES REC_MIB
/* With the way back that a search through damage needs. */
#define LEAST_WORKER_BYTES (8 * REC_MIB)
#define LOOK_EVERY_MS 50

typedef struct slot {
    rec_chunk chunk;
    rec_walker *reader;
    void *state;
    rec_buf copy;
    size_t room; /* the largest chunk that is charged for */
    bool worked;
    rec_error failure;
    struct slot *next;
} slot;

struct rec_walker {
    rec_walk *walk;
    rec_example example;

    /* The rest is about the piece that it reads, and is under the walk's mutex. */
    size_t piece;
    rec_account *account;
    const rec_cancel_scope *scope;
    /* Its chunks, in order. They are taken in order too, so the first one always makes progress. */
    slot *first, *last, *untaken;
    unsigned untaken_count;
    bool gathering;
    rec_error failure;
};

struct rec_walk {
    rec_walk_options options;
    rec_walk_plan plan;
    unsigned readers, most_helping;
    const rec_walk_steps *steps;
    size_t pieces;
    rec_walker *walkers;
    slot *slots;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    rec_charge charge;
    size_t most_bytes;
    bool *finished;
    size_t head; /* the first piece that is not finished */
    size_t end;  /* the number of pieces, or the first that failed */
    slot *free_slots;
    size_t shared_slots; /* how many of those are left, once each reader has one */
    unsigned helpers, helping;
};

rec_status rec_feed_read(rec_feed *feed, const rec_feed_request *request, rec_feed_batch_fn *visit,
                         void *context, rec_error *err)
{
    rec_feed_cursor *cursor = NULL;
    rec_feed_batch batch = {0};
    REC_TRY(feed->ops->open(feed, request, &cursor, err));
    rec_status status = REC_OK;
    for (uint64_t record = request->record; status == REC_OK && !batch.end;) {
        batch = (rec_feed_batch){0};
        status = rec_cancel_check(err);
        if (status == REC_OK)
            status = feed->ops->next(cursor, &batch, err);
        if (!batch.batch.places)
            batch.batch.record = record;
        record += batch.batch.count;
        if (status == REC_OK && !batch.end)
            status = visit(context, request->piece, &batch, err);
    }
    feed->ops->close(cursor);
    return status;
}

/* Parsed, a record of nothing but short keys takes eight times its size. */
static size_t example_bytes(size_t chunk_bytes)
{
    return REC_MIN(8 * chunk_bytes, sizeof(rec_feature) * 4 * REC_MAX_KEYS);
}

/* A large record is mostly bytes, whose text is hardly larger. */
static size_t result_bytes(const rec_walk *walk, size_t room)
{
    size_t ratio = walk->options.result_ratio;
    return REC_MAX(CHUNK_BYTES * ratio, room * REC_MIN(ratio, 3));
}

/* An Example charges itself as it grows. Only for a large one is room set aside before. */
static size_t slot_bytes(const rec_walk *walk, size_t room)
{
    return room + result_bytes(walk, room) + (room > CHUNK_BYTES ? example_bytes(room) : 0);
}

static bool has_turn(const rec_walker *walker)
{
    const rec_walk *walk = walker->walk;
    return walk->options.in_order ? walker->piece == walk->head : walker->piece < walk->pieces;
}

static bool has_failed(const rec_walker *walker)
{
    return walker->failure.status != REC_OK;
}

/* From here on, static functions are called, and return, with the mutex held. */

static bool can_gather(const rec_walker *reader)
{
    return reader->first && reader->first->worked && !reader->gathering &&
           (has_turn(reader) || has_failed(reader));
}

static void gather_worked(rec_walker *reader)
{
    rec_walk *walk = reader->walk;
    while (can_gather(reader)) {
        slot *done = reader->first;
        assert(done);
        if (!has_failed(reader) && walk->steps->gather) {
            rec_error failure;
            rec_error_clear(&failure);
            reader->gathering = true;
            pthread_mutex_unlock(&walk->mutex);
            rec_status status = walk->steps->gather(done->state, &done->chunk, &failure);
            pthread_mutex_lock(&walk->mutex);
            reader->gathering = false;
            if (status != REC_OK)
                rec_error_copy(&reader->failure, &failure);
        }
        if (done->failure.status != REC_OK)
            rec_error_copy(&reader->failure, &done->failure);
        reader->first = done->next;
        walk->shared_slots += reader->first != NULL;
        done->next = walk->free_slots;
        walk->free_slots = done;
        pthread_cond_broadcast(&walk->changed);
    }
}

static void work_on(rec_walker *self, slot *taken)
{
    rec_walk *walk = self->walk;
    rec_walker *reader = taken->reader;
    /* A chunk is cancelled with its piece, whichever thread has it. */
    rec_cancel_scope_enter(reader->scope);
    if (!has_failed(reader)) {
        pthread_mutex_unlock(&walk->mutex);
        taken->chunk.worker = (unsigned)(self - walk->walkers);
        taken->chunk.example = &self->example;
        /* What the work borrows is soon given back, so others may wait for it. */
        rec_account_open(walk->plan.workers + taken->chunk.worker);
        taken->failure.status = walk->steps->work(taken->state, &taken->chunk, &taken->failure);
        rec_account_close();
        rec_account_enter(self->account);
        if (taken->chunk.batch.bytes.size > CHUNK_BYTES)
            rec_example_free(&self->example);
        pthread_mutex_lock(&walk->mutex);
    }
    taken->worked = true;
    gather_worked(reader);
    rec_cancel_scope_enter(self->scope);
}

static void take_chunk(rec_walker *self, rec_walker *reader)
{
    slot *taken = reader->untaken;
    reader->untaken = --reader->untaken_count > 0 ? taken->next : NULL;
    work_on(self, taken);
}

/* A piece without the turn gives up once it cannot get it. */
static void await_change(rec_walker *reader)
{
    rec_walk *walk = reader->walk;
    if (has_turn(reader) || has_failed(reader) || (reader->piece <= walk->end && !rec_cancelled()))
        rec_cond_wait_ms(&walk->changed, &walk->mutex, LOOK_EVERY_MS);
    else
        rec_error_set(&reader->failure, REC_CANCELLED, "interrupted");
}

static void help(rec_walker *self)
{
    rec_walk *walk = self->walk;
    rec_walker *earliest = NULL;
    for (rec_walker *other = walk->walkers; other < walk->walkers + walk->plan.workers; other++)
        if (other->untaken && (!earliest || other->piece < earliest->piece))
            earliest = other;
    walk->helpers++;
    if (earliest && walk->helping < walk->most_helping) {
        walk->helping++;
        take_chunk(self, earliest);
        walk->helping--;
    } else {
        await_change(self);
    }
    walk->helpers--;
}

/* Does one useful thing, or waits until there may be one. */
static void step(rec_walker *self)
{
    if (self->untaken)
        take_chunk(self, self);
    else if (can_gather(self))
        gather_worked(self);
    else if (!has_turn(self) && !has_failed(self))
        help(self);
    else
        await_change(self);
}

static slot *append_slot(rec_walker *self, rec_batch batch, void *state)
{
    rec_walk *walk = self->walk;
    while (can_gather(self) || (self->first && (!has_turn(self) || walk->shared_slots == 0)))
        step(self);
    slot *fresh = walk->free_slots;
    assert(fresh);
    walk->free_slots = fresh->next;
    walk->shared_slots -= self->first != NULL;
    *(self->first ? &self->last->next : &self->first) = fresh;
    self->last = fresh;
    fresh->next = NULL;
    fresh->reader = self;
    fresh->state = state;
    fresh->worked = false;
    fresh->chunk = (rec_chunk){batch, self->piece, .slot = (size_t)(fresh - walk->slots)};
    rec_error_clear(&fresh->failure);
    return fresh;
}

static bool make_room(rec_walk *walk, slot *fresh, size_t size)
{
    if (size <= fresh->room)
        return true;
    size_t more = slot_bytes(walk, size) - slot_bytes(walk, fresh->room);
    if (size > MOST_COPIED_BYTES || walk->charge.bytes + more > walk->most_bytes ||
        more > rec_budget_left())
        return false;
    rec_charge_buffer(&walk->charge, walk->charge.bytes + more);
    fresh->room = size;
    return true;
}

static void share(rec_walker *self, slot *fresh, unsigned helpers)
{
    rec_walk *walk = self->walk;
    rec_batch *batch = &fresh->chunk.batch;
    pthread_mutex_unlock(&walk->mutex);
    size_t place_bytes = batch->places ? batch->count * sizeof *batch->places : 0;
    fresh->copy.size = 0;
    rec_buf_add(&fresh->copy, batch->places, place_bytes);
    rec_buf_add(&fresh->copy, batch->bytes.data, batch->bytes.size);
    batch->places = batch->places ? (const void *)fresh->copy.data : NULL;
    batch->bytes.data = fresh->copy.data + place_bytes;
    pthread_mutex_lock(&walk->mutex);
    if (self->untaken_count++ == 0)
        self->untaken = fresh;
    pthread_cond_broadcast(&walk->changed);
    while (self->untaken_count > helpers)
        take_chunk(self, self);
}

static void add_chunk(rec_walker *self, rec_batch batch, void *state)
{
    rec_walk *walk = self->walk;
    slot *fresh = append_slot(self, batch, state);
    bool fits = make_room(walk, fresh, batch.bytes.size);
    unsigned helpers = REC_MIN(walk->helpers, walk->most_helping);
    fresh->chunk.result_bytes = result_bytes(walk, fresh->room);
    if (fits && helpers > 0 && has_turn(self)) {
        share(self, fresh, helpers);
        return;
    }
    while (self->untaken)
        take_chunk(self, self);
    rec_charge loan = {0};
    if (!fits) {
        pthread_mutex_unlock(&walk->mutex);
        rec_status status =
            rec_charge_record(&loan, example_bytes(batch.bytes.size), &fresh->failure);
        pthread_mutex_lock(&walk->mutex);
        if (status != REC_OK)
            rec_error_copy(&self->failure, &fresh->failure);
    }
    work_on(self, fresh);
    rec_charge_free(&loan);
}

rec_status rec_walk_add(rec_walker *walker, const rec_batch *batch, void *state, rec_error *err)
{
    assert(!batch->fragment && walker->walk->options.parses);
    pthread_mutex_lock(&walker->walk->mutex);
    for (rec_batch rest = *batch; rest.count > 0 && !has_failed(walker);)
        add_chunk(walker, rec_batch_take(&rest, REC_UNKNOWN, CHUNK_BYTES), state);
    rec_status status = has_failed(walker) ? rec_error_copy(err, &walker->failure) : REC_OK;
    pthread_mutex_unlock(&walker->walk->mutex);
    return status;
}

rec_status rec_walk_flush(rec_walker *walker, rec_error *err)
{
    pthread_mutex_lock(&walker->walk->mutex);
    while (walker->first || !(has_turn(walker) || has_failed(walker)))
        step(walker);
    if (has_failed(walker)) {
        rec_error_clear(err);
        rec_error_copy(err, &walker->failure);
    }
    pthread_mutex_unlock(&walker->walk->mutex);
    return err->status;
}

rec_status rec_walk_await(const rec_chunk *chunk, rec_error *err)
{
    const slot *own = (const slot *)chunk;
    rec_walker *reader = own->reader;
    pthread_mutex_lock(&reader->walk->mutex);
    while (!has_failed(reader) && !(has_turn(reader) && reader->first == own))
        await_change(reader);
    rec_status status = has_failed(reader) ? rec_error_copy(err, &reader->failure) : REC_OK;
    pthread_mutex_unlock(&reader->walk->mutex);
    return status;
}

static void finish_piece(rec_walker *self, rec_status status)
{
    rec_walk *walk = self->walk;
    assert(!self->first);
    rec_account_set_turn(self->account, REC_NO_TURNS);
    if (status != REC_OK)
        walk->end = REC_MIN(walk->end, self->piece);
    walk->finished[self->piece] = true;
    while (walk->head < walk->end && walk->finished[walk->head])
        walk->head++;
    for (rec_walker *other = walk->walkers; other < walk->walkers + walk->plan.workers; other++)
        if (other->piece == walk->head && other->account && walk->head < walk->end)
            rec_account_set_turn(other->account, REC_TURN_NOW);
    pthread_cond_broadcast(&walk->changed);
}

/* The items after the last piece are for the threads that are left to help. */
static rec_status run_item(void *context, size_t item, unsigned worker, rec_error *err)
{
    rec_walk *walk = context;
    rec_walker *self = &walk->walkers[worker];
    bool is_piece = item < walk->pieces;
    pthread_mutex_lock(&walk->mutex);
    self->piece = REC_MIN(item, walk->pieces);
    self->account = rec_account_current();
    self->scope = rec_cancel_scope_current();
    rec_error_clear(&self->failure);
    while (walk->head < walk->end && !has_failed(self) &&
           (!is_piece || (walk->options.in_order && item >= walk->head + walk->readers)))
        help(self);
    rec_status status = REC_OK;
    if (is_piece && item < walk->end && !has_failed(self)) {
        rec_account_set_turn(self->account, item == walk->head ? REC_TURN_NOW : REC_TURN_LATER);
        pthread_mutex_unlock(&walk->mutex);
        err->status = walk->steps->read(walk->steps->context, self, item, err);
        status = rec_walk_flush(self, err);
        pthread_mutex_lock(&walk->mutex);
    } else if (is_piece) {
        status = rec_fail(err, REC_CANCELLED, "interrupted");
    }
    if (is_piece)
        finish_piece(self, status);
    pthread_mutex_unlock(&walk->mutex);
    return status;
}

rec_status rec_walk_run(rec_walk *walk, size_t pieces, const rec_walk_steps *steps, rec_error *err)
{
    unsigned workers = walk->plan.workers;
    walk->steps = steps;
    walk->pieces = walk->end = pieces;
    walk->head = 0;
    for (unsigned i = 0; i < workers; i++)
        walk->walkers[i].account = NULL;
    walk->finished = rec_alloc(pieces, sizeof *walk->finished);
    /* Each thread borrows on an account of its own, even inside a job's worker. */
    rec_account *outer = rec_account_current();
    rec_account_enter(NULL);
    rec_status status = rec_parallel_for(pieces + (walk->options.parses ? workers - 1 : 0), workers,
                                         run_item, walk, err);
    rec_account_enter(outer);
    free(walk->finished);
    return status;
}

static rec_status choose_workers(rec_walk *walk, const rec_context *context,
                                 const rec_datasets *datasets, size_t worker_bytes, rec_error *err)
{
    const rec_walk_options *options = &walk->options;
    size_t files = 0, streams = 0;
    for (const rec_dataset *set = datasets->items; set < datasets->items + datasets->count; set++) {
        rec_store_traits traits = {0};
        if (set->count > 0)
            REC_TRY(rec_store_get_traits(context->input, set->files[0].path, &traits, err));
        size_t fitting = options->read_ahead_bytes / REC_MAX(traits.min_source_bytes, 1);
        streams = REC_MAX(streams, REC_MIN(traits.streams, fitting));
        files += set->count;
    }
    /* Half of the memory is left for what the data decides: windows, records and tables. */
    unsigned most = rec_context_workers(context, (unsigned)streams,
                                        REC_MAX(LEAST_WORKER_BYTES, 2 * worker_bytes));
    size_t readers = options->one_at_a_time ? 1 : REC_MIN(most, files);
    /* A large file that waits for its turn would only take read-ahead from the one that has it. */
    if (options->in_order && readers > 2) {
        uint64_t mean_bytes = rec_datasets_stored_bytes(datasets) / files + 1;
        readers = REC_MIN(readers, REC_MAX(options->read_ahead_bytes / mean_bytes, 2));
    }
    walk->readers = (unsigned)REC_MAX(readers, 1);
    walk->most_helping = options->parses ? REC_MIN(most, context->jobs) - 1 : 0;
    walk->plan.workers = REC_MAX(walk->readers, walk->most_helping + 1);
    walk->plan.read_ahead_bytes = options->read_ahead_bytes / walk->readers;
    return REC_OK;
}

rec_status rec_walk_new(const rec_context *context, const rec_datasets *datasets,
                        const rec_walk_options *options, rec_walk_plan *plan, rec_walk **walk,
                        rec_error *err)
{
    rec_walk *self = *walk = rec_alloc(1, sizeof *self);
    *self = (rec_walk){*options, .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER};
    size_t each_slot = options->parses ? slot_bytes(self, CHUNK_BYTES) : 0;
    size_t parsing_bytes = options->parses ? example_bytes(CHUNK_BYTES) + 3 * each_slot : 0;
    REC_TRY(choose_workers(self, context, datasets, READER_BYTES + parsing_bytes, err));
    unsigned workers = self->plan.workers;
    self->shared_slots = 2 * (size_t)self->most_helping + (self->most_helping > 0);
    self->plan.slots = self->readers + self->shared_slots;
    rec_charge_buffer(&self->charge, workers * READER_BYTES + self->plan.slots * each_slot);
    size_t left = rec_budget_left();
    self->most_bytes = self->charge.bytes + (left - REC_MIN(left, options->read_ahead_bytes)) / 3;

    self->walkers = rec_alloc(workers, sizeof *self->walkers);
    for (unsigned i = 0; i < workers; i++)
        self->walkers[i].walk = self;
    self->slots = rec_alloc(self->plan.slots, sizeof *self->slots);
    for (size_t i = self->plan.slots; i-- > 0; self->free_slots = &self->slots[i]) {
        self->slots[i].room = CHUNK_BYTES;
        self->slots[i].next = self->free_slots;
    }
    *plan = self->plan;
    return REC_OK;
}

void rec_walk_free(rec_walk *walk)
{
    if (!walk)
        return;
    for (unsigned i = 0; i < walk->plan.workers; i++)
        rec_example_free(&walk->walkers[i].example);
    for (size_t i = 0; i < walk->plan.slots; i++)
        rec_buf_free(&walk->slots[i].copy);
    rec_charge_free(&walk->charge);
    free(walk->walkers);
    free(walk->slots);
    free(walk);
}
