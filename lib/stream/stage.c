#include "stream/stage.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

/* Records are rewritten so many bytes at a time, which then stay in the cache for the reader. */
#define BATCH_BYTES (64 * REC_KIB)
#define BATCH_RECORDS 2048
/* Beyond this, the buffers hold a large record, and are charged as one. */
#define USUAL_BUFFER_BYTES (256 * REC_KIB)

typedef struct {
    rec_feed feed;
    rec_feed *source;
    rec_stage **stages;
    size_t count;
    rec_piece *pieces;
} staged_feed;

typedef struct {
    const rec_stage *stage;
    void *worker;
} running_stage;

typedef struct {
    rec_feed_cursor cursor;
    rec_feed_cursor *source;
    size_t piece;
    rec_stage_effect effect; /* the greatest of its stages' */
    running_stage *stages;   /* those that do not skip the piece */
    size_t count;
    rec_feed_batch rest; /* of the source's last batch */
    rec_buf frames, between, places;
    rec_charge usual, large;
} staged_cursor;

static rec_stage_effect effect_on(const staged_feed *self, size_t piece)
{
    rec_stage_effect most = REC_STAGE_SKIPS;
    for (size_t i = 0; i < self->count; i++)
        most = REC_MAX(most, self->stages[i]->ops->effect(self->stages[i], piece));
    return most;
}

static void free_buffers(staged_cursor *self)
{
    rec_buf_free(&self->frames);
    rec_buf_free(&self->between);
    rec_charge_free(&self->large);
}

static void close_cursor(rec_feed_cursor *cursor)
{
    staged_cursor *self = (staged_cursor *)cursor;
    if (self->source)
        self->source->feed->ops->close(self->source);
    for (size_t i = 0; i < self->count; i++)
        if (self->stages[i].worker)
            self->stages[i].stage->ops->worker_free(self->stages[i].worker);
    free_buffers(self);
    rec_buf_free(&self->places);
    rec_charge_free(&self->usual);
    free(self->stages);
    free(self);
}

static rec_status open_cursor(rec_feed *feed, const rec_feed_request *request,
                              rec_feed_cursor **cursor, rec_error *err)
{
    const staged_feed *staged = (const staged_feed *)feed;
    staged_cursor *self = rec_alloc(1, sizeof *self);
    *self = (staged_cursor){{feed}, .piece = request->piece, effect_on(staged, request->piece)};
    for (size_t i = 0; i < staged->count; i++) {
        const rec_stage *stage = staged->stages[i];
        if (stage->ops->effect(stage, self->piece) != REC_STAGE_SKIPS)
            *REC_APPEND(self->stages, self->count) = (running_stage){
                stage, stage->ops->worker_new ? stage->ops->worker_new(stage) : NULL};
    }
    if (self->effect == REC_STAGE_REWRITES)
        rec_charge_buffer(&self->usual, USUAL_BUFFER_BYTES);
    rec_feed_request wanted = *request;
    wanted.whole = request->whole || self->count > 0;
    rec_status status = staged->source->ops->open(staged->source, &wanted, &self->source, err);
    if (status == REC_OK)
        *cursor = &self->cursor;
    else
        close_cursor(&self->cursor);
    return status;
}

static rec_status apply(const staged_cursor *self, size_t stage, rec_stage_item *item,
                        rec_error *err)
{
    const running_stage *running = &self->stages[stage];
    item->rewritten = false;
    if (running->stage->ops->apply(running->stage, running->worker, item, err) == REC_OK)
        return REC_OK;
    return rec_error_prefix(err, "%s: record %" PRIu64 " at byte %" PRIu64,
                            self->cursor.feed->pieces[self->piece].path, item->place.index,
                            item->place.offset);
}

static rec_status check_batch(const staged_cursor *self, rec_batch batch, rec_error *err)
{
    for (rec_record record; rec_batch_next(&batch, &record);) {
        rec_stage_item item = {self->piece, record.payload, .place = record.place};
        for (size_t i = 0; i < self->count; i++)
            REC_TRY(apply(self, i, &item, err));
    }
    return REC_OK;
}

/* Each stage writes where the record's new frame would lie, so the last one's needs no copy. */
static rec_status rewrite_record(staged_cursor *self, const rec_record *record, rec_error *err)
{
    rec_stage_item item = {self->piece, record->payload, record->place, .out = &self->frames};
    for (size_t i = 0; i < self->count; i++) {
        size_t begun = rec_frame_begin(&self->frames);
        REC_TRY(apply(self, i, &item, err));
        rec_view written = rec_frame_end(&self->frames, begun);
        if (item.rewritten && i + 1 == self->count) {
            rec_frame_seal(&self->frames, written.size);
            return REC_OK;
        }
        if (item.rewritten) {
            self->between.size = 0;
            rec_buf_add(&self->between, written.data, written.size);
            item.payload = rec_buf_view(&self->between);
        }
    }
    if (item.payload.data == record->payload.data) {
        rec_buf_add(&self->frames, record->frame.data, record->frame.size);
    } else {
        memcpy(rec_frame_reserve(&self->frames, item.payload.size), item.payload.data,
               item.payload.size);
        rec_frame_seal(&self->frames, item.payload.size);
    }
    return REC_OK;
}

static rec_status make_room(staged_cursor *self, size_t bytes, rec_error *err)
{
    if (2 * bytes > USUAL_BUFFER_BYTES)
        REC_TRY(rec_charge_record(&self->large, bytes * REC_MIN(self->count, 2), err));
    self->frames.size = self->places.size = 0;
    rec_buf_reserve(&self->frames, bytes + REC_KIB);
    return REC_OK;
}

/* The new frames have other sizes than those in the file, so each keeps its place in a list. */
static rec_status rewrite_some(staged_cursor *self, rec_feed_batch *batch, rec_error *err)
{
    *batch = self->rest;
    batch->batch = rec_batch_take(&self->rest.batch, BATCH_RECORDS, BATCH_BYTES);
    batch->unstaged = self->rest.unstaged.count > 0
                          ? rec_batch_take(&self->rest.unstaged, batch->batch.count, REC_UNKNOWN)
                          : batch->batch;
    self->rest.has_mark = false;
    REC_TRY(make_room(self, batch->batch.bytes.size, err));
    rec_batch records = batch->batch;
    for (rec_record record; rec_batch_next(&records, &record);) {
        REC_TRY(rewrite_record(self, &record, err));
        rec_buf_add(&self->places, &record.place, sizeof record.place);
    }
    batch->batch.bytes = rec_buf_view(&self->frames);
    batch->batch.places = (const rec_record_place *)self->places.data;
    return REC_OK;
}

static rec_status next_batch(rec_feed_cursor *cursor, rec_feed_batch *batch, rec_error *err)
{
    staged_cursor *self = (staged_cursor *)cursor;
    if (self->large.bytes > 0)
        free_buffers(self);
    if (self->rest.batch.count > 0)
        return rewrite_some(self, batch, err);
    REC_TRY(self->source->feed->ops->next(self->source, batch, err));
    if (self->effect == REC_STAGE_SKIPS || batch->batch.count == 0)
        return REC_OK;
    if (self->effect == REC_STAGE_CHECKS)
        return check_batch(self, batch->batch, err);
    self->rest = *batch;
    return rewrite_some(self, batch, err);
}

static rec_status add_inputs(rec_feed *feed, rec_job *job, rec_error *err)
{
    staged_feed *self = (staged_feed *)feed;
    for (size_t i = 0; i < self->count; i++)
        if (self->stages[i]->ops->add_inputs)
            self->stages[i]->ops->add_inputs(self->stages[i], job);
    return self->source->ops->add_inputs ? self->source->ops->add_inputs(self->source, job, err)
                                         : REC_OK;
}

static void free_feed(rec_feed *feed)
{
    staged_feed *self = (staged_feed *)feed;
    for (size_t i = 0; i < self->count; i++)
        self->stages[i]->ops->free(self->stages[i]);
    self->source->ops->free(self->source);
    free(self->stages);
    free(self->pieces);
    free(self);
}

rec_feed *rec_feed_with_stages(rec_feed **feed, rec_stage **stages, size_t count)
{
    static const rec_feed_ops ops = {open_cursor, next_batch, close_cursor, add_inputs,
                                     .free = free_feed};
    rec_feed *source = *feed;
    *feed = NULL;
    if (count == 0)
        return source;
    staged_feed *self = rec_alloc(1, sizeof *self);
    *self = (staged_feed){.source = source,
                          .stages = rec_alloc(count, sizeof(rec_stage *)),
                          .count = count,
                          .pieces = rec_alloc(source->piece_count, sizeof *self->pieces)};
    for (size_t i = 0; i < count; i++) {
        self->stages[i] = stages[i];
        stages[i] = NULL;
    }
    for (size_t i = 0; i < source->piece_count; i++) {
        rec_piece *piece = &self->pieces[i];
        *piece = source->pieces[i];
        if (effect_on(self, i) == REC_STAGE_REWRITES)
            *piece = (rec_piece){piece->path, piece->stored_bytes, .split = piece->split};
    }
    self->feed = (rec_feed){&ops, self->pieces, source->piece_count, .one_pass = source->one_pass};
    return &self->feed;
}
