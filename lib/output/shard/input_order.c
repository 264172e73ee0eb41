/*
 * Records as they come. The count notes points along the way, at which a piece can be opened, and
 * how many records of each split lie before them. A worker starts at the last point before the
 * record that it wants, and reads on until a later point is a short cut.
 */
#include "output/shard/order.h"

#include <stdlib.h>

#define POINTS_WANTED 16384
#define LEAST_POINTS_PER_PIECE 8
#define FIRST_STRIDE_BYTES (256 * REC_KIB)
/* A converting feed needs this much more to work on a chunk. */
#define CONVERTING_BYTES (4 * REC_MIB)

/* A point is a row of these, and then a rec_position for each split. Each piece starts with one. */
enum {
    PIECE,
    MARK_OFFSET,
    MARK_LINE,
    RECORD,
    FIXED_COLUMNS
};

typedef struct {
    const rec_shard_setup *setup;
    uint64_t *cells;
    size_t count, columns;
    rec_charge charge;
} point_table;

static void *start(const rec_shard_setup *setup)
{
    point_table *points = rec_alloc(1, sizeof *points);
    *points = (point_table){.setup = setup, .columns = FIXED_COLUMNS + 2 * setup->splits};
    return points;
}

static const uint64_t *point_at(const point_table *points, size_t index)
{
    return points->cells + index * points->columns;
}

static rec_position position_in(const uint64_t *point, size_t split)
{
    return (rec_position){point[FIXED_COLUMNS + 2 * split], point[FIXED_COLUMNS + 2 * split + 1]};
}

static void add_totals(uint64_t *point, const rec_tally *totals, size_t splits)
{
    for (size_t split = 0; split < splits; split++) {
        point[FIXED_COLUMNS + 2 * split] += totals[split].records;
        point[FIXED_COLUMNS + 2 * split + 1] += rec_tally_framed_bytes(&totals[split]);
    }
}

/* The new point lies after all that the totals hold. */
static uint64_t *append_point(point_table *points)
{
    points->cells = rec_grow(points->cells, points->count, points->columns * sizeof *points->cells);
    uint64_t *point = points->cells + points->count++ * points->columns;
    add_totals(point, points->setup->totals, points->setup->splits);
    return point;
}

void rec_input_order_add_piece(void *state, size_t piece)
{
    append_point(state)[PIECE] = piece;
}

typedef struct {
    rec_split_reader reader;
    const point_table *points;
    rec_piece_group one_piece;
    rec_buf numbers;
    uint64_t stride, next_offset;
} counting;

static void note_point(counting *self, rec_mark mark, uint64_t record)
{
    uint64_t point[FIXED_COLUMNS + 2 * REC_MAX_SPLITS] = {self->one_piece.first, mark.offset,
                                                          mark.line, record};
    add_totals(point, self->one_piece.tallies, self->points->setup->splits);
    for (size_t i = 0; i < self->points->columns; i++)
        rec_numbers_add(&self->numbers, point[i]);
    self->next_offset = mark.offset + self->stride;
}

static rec_status look_for_mark(rec_split_reader *reader, const rec_feed_batch *batch,
                                rec_error *err)
{
    (void)err;
    counting *self = (counting *)reader;
    if (batch->has_mark && batch->batch.record > 0 && batch->mark.offset >= self->next_offset)
        note_point(self, batch->mark, batch->batch.record);
    return REC_OK;
}

static rec_status measure(void *state, const rec_piece_group *group, rec_error *err)
{
    counting self = {.reader.look = look_for_mark, .points = state, .one_piece = *group};
    rec_feed *feed = self.points->setup->feed;
    uint64_t per_piece = REC_MAX(POINTS_WANTED / self.points->setup->splits / feed->piece_count,
                                 LEAST_POINTS_PER_PIECE);
    rec_status status = REC_OK;
    for (size_t piece = group->first; status == REC_OK && piece < group->end; piece++) {
        /* In a small piece of any other kind, a mark's offset need not be in bytes. */
        self.stride = feed->pieces[piece].stored_bytes / per_piece;
        if (self.stride <= FIRST_STRIDE_BYTES)
            self.stride = feed->pieces[piece].frames ? FIRST_STRIDE_BYTES : 1;
        self.one_piece.first = piece;
        self.one_piece.end = piece + 1;
        note_point(&self, (rec_mark){0}, 0);
        status = rec_read_by_split(self.points->setup, &self.one_piece, NULL, 0, &self.reader, err);
    }
    rec_numbers_save(&self.numbers, group->result, "points");
    return status;
}

static bool absorb(void *state, size_t first, size_t end, json_object *result)
{
    point_table *points = state;
    rec_buf numbers = {0};
    bool sound = rec_numbers_load(result, "points", points->columns, &numbers);
    size_t next_piece = first;
    for (size_t at = 0; sound && at < numbers.size;) {
        uint64_t *point = append_point(points);
        for (size_t i = 0; i < points->columns; i++, at += sizeof *point)
            point[i] += rec_load64(numbers.data + at);
        next_piece += point[RECORD] == 0;
        sound = next_piece > first && point[PIECE] == next_piece - 1;
    }
    rec_buf_free(&numbers);
    return sound && next_piece == end;
}

static rec_status settle(void *state, rec_delivery_needs *needs, rec_error *err)
{
    (void)err;
    point_table *points = state;
    const rec_feed *feed = points->setup->feed;
    size_t least = rec_least_reading_bytes(points->setup);
    /* Each worker reads from the point before its start, so more workers than this mostly skip. */
    *needs =
        (rec_delivery_needs){points->count / 2, least, least + feed->converts * CONVERTING_BYTES};
    rec_input_order_add_piece(points, feed->piece_count);
    rec_charge_buffer(&points->charge, points->count * points->columns * sizeof *points->cells);
    return REC_OK;
}

typedef struct {
    rec_split_reader reader;
    const point_table *points;
    rec_record_sink *sink;
    rec_position at[REC_MAX_SPLITS];
    uint64_t record, records; /* the next in this piece, and how many it had when it was counted */
    bool jumps;
} delivery;

/* The last point that passes nothing wanted; the very last if nothing is. */
static size_t best_point(const delivery *self)
{
    size_t low = 0, high = self->points->count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        const uint64_t *point = point_at(self->points, middle);
        bool passes = false;
        for (size_t split = 0; !passes && split < self->points->setup->splits; split++)
            passes =
                rec_position_on(self->sink, position_in(point, split)) > self->sink->want[split];
        if (passes)
            high = middle - 1;
        else
            low = middle;
    }
    return low;
}

static rec_status fail_miscount(const delivery *self, size_t index, rec_error *err)
{
    const rec_piece *piece = &self->points->setup->feed->pieces[index];
    rec_error_set(err, piece->listed ? REC_BAD_DATA : REC_CHANGED,
                  "\"%s\" no longer has the records that were counted in it", piece->path);
    return rec_hint(err, "if nothing is writing to it, run rec-verify on it");
}

static rec_status check_count(rec_split_reader *reader, const rec_feed_batch *batch, rec_error *err)
{
    delivery *self = (delivery *)reader;
    self->record += batch->batch.count;
    return self->record > self->records ? fail_miscount(self, reader->piece, err) : REC_OK;
}

static rec_status pass_to_sink(rec_split_reader *reader, size_t split, const rec_batch *batch,
                               rec_error *err)
{
    delivery *self = (delivery *)reader;
    rec_position at = self->at[split];
    if (batch->count > 0)
        self->at[split] =
            (rec_position){at.records + batch->count,
                           at.bytes + (batch->fragment ? batch->frame_bytes : batch->bytes.size)};
    return self->sink->take(self->sink, split, at, batch, err);
}

/* Not after the last record, so that what follows it is checked too. */
static bool has_short_cut(rec_split_reader *reader)
{
    delivery *self = (delivery *)reader;
    const uint64_t *best = point_at(self->points, best_point(self));
    return self->jumps = self->record < self->records &&
                         (best[PIECE] > reader->piece || best[RECORD] > self->record);
}

static void go_to_point(delivery *self, const uint64_t *from)
{
    const uint64_t *next_piece = from;
    while (next_piece[PIECE] == from[PIECE])
        next_piece += self->points->columns;
    self->record = self->records = from[RECORD];
    self->jumps = false;
    for (size_t split = 0; split < self->points->setup->splits; split++) {
        self->at[split] = position_in(from, split);
        self->records += position_in(next_piece, split).records - self->at[split].records;
    }
}

static rec_status deliver(void *state, rec_worker_share share, rec_record_sink *sink,
                          rec_error *err)
{
    delivery self = {{check_count, pass_to_sink, has_short_cut, 0}, .points = state, .sink = sink};
    for (size_t point = best_point(&self), next; point + 1 < self.points->count; point = next) {
        const uint64_t *from = point_at(self.points, point);
        rec_piece_group piece = {from[PIECE], from[PIECE] + 1,
                                 sink->by_bytes ? REC_READ_MEASURE : REC_READ_WRITE,
                                 .share = share};
        rec_mark mark = {from[MARK_OFFSET], from[MARK_LINE]};
        go_to_point(&self, from);
        REC_TRY(rec_read_by_split(self.points->setup, &piece, self.record > 0 ? &mark : NULL,
                                  self.record, &self.reader, err));
        next = best_point(&self);
        if (next <= point || (!self.jumps && self.record != self.records))
            return fail_miscount(&self, piece.first, err);
    }
    return REC_OK;
}

static void free_state(void *state)
{
    point_table *points = state;
    rec_charge_free(&points->charge);
    free(points->cells);
    free(points);
}

const rec_order rec_input_order = {"count", 4 * REC_MIB, start,   NULL,      measure,
                                   absorb,  settle,      deliver, free_state};
