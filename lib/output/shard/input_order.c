/* Records as they come. The count notes points along the way, from which a worker starts reading.
 */
#include "base/alloc.h"
#include "base/cancel.h"
#include "output/shard/sharder.h"

#include <stdlib.h>

#define POINTS_WANTED 16384
#define LEAST_POINTS_PER_PIECE 8
#define FIRST_STRIDE_BYTES (256 * REC_KIB)

/* A point is a row of these, and then a rec_position for each split. Each piece starts with one. */
enum {
    PIECE,
    MARK_OFFSET,
    MARK_LINE,
    RECORD,
    FIXED_COLUMNS
};

typedef struct {
    uint64_t *cells;
    size_t count, columns;
} point_table;

static size_t columns_of(const rec_sharder *sharder)
{
    return FIXED_COLUMNS + 2 * sharder->layout.count;
}

static uint64_t *append_point(point_table *points)
{
    points->cells = rec_grow(points->cells, points->count, points->columns * sizeof *points->cells);
    return points->cells + points->count++ * points->columns;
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

typedef struct {
    const rec_sharder *sharder;
    rec_tally *tallies;
    rec_buf rows;
    uint64_t stride, next_offset;
} counting;

static void note_point(counting *self, size_t piece, rec_mark mark, uint64_t record)
{
    uint64_t point[FIXED_COLUMNS + 2 * REC_MAX_SPLITS] = {piece, mark.offset, mark.line, record};
    add_totals(point, self->tallies, self->sharder->layout.count);
    for (size_t i = 0; i < columns_of(self->sharder); i++)
        rec_rows_add(&self->rows, point[i]);
    self->next_offset = mark.offset + self->stride;
}

static rec_status count_run(void *context, size_t split, const rec_batch *run, rec_error *err)
{
    (void)err;
    counting *self = context;
    if (self->sharder->purpose == REC_READ_COUNT)
        self->tallies[split].records += run->count;
    else
        rec_tally_add_batch(&self->tallies[split], run);
    return REC_OK;
}

static rec_status count_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    counting *self = context;
    if (batch->has_mark && batch->batch.record > 0 && batch->mark.offset >= self->next_offset)
        note_point(self, piece, batch->mark, batch->batch.record);
    return rec_sharder_each_run(self->sharder, piece, batch, count_run, self, err);
}

static rec_status measure(rec_sharder *sharder, size_t first, size_t end, rec_tally *tallies,
                          json_object *result, rec_error *err)
{
    const rec_feed *feed = sharder->feed;
    uint64_t per_piece =
        REC_MAX(POINTS_WANTED / sharder->layout.count / feed->piece_count, LEAST_POINTS_PER_PIECE);
    counting self = {.sharder = sharder, .tallies = tallies};
    rec_status status = REC_OK;
    for (size_t piece = first; status == REC_OK && piece < end; piece++) {
        /* Only in these are a mark's offsets known to be bytes. */
        bool by_bytes = feed->pieces[piece].frames ||
                        feed->pieces[piece].stored_bytes / per_piece > FIRST_STRIDE_BYTES;
        self.stride =
            by_bytes ? REC_MAX(feed->pieces[piece].stored_bytes / per_piece, FIRST_STRIDE_BYTES)
                     : 1;
        note_point(&self, piece, (rec_mark){0}, 0);
        rec_feed_request request = rec_sharder_request(piece, sharder->purpose, sharder->worker);
        status = rec_feed_read(sharder->feed, &request, count_batch, &self, err);
    }
    rec_rows_save(&self.rows, result, "points");
    rec_buf_free(&self.rows);
    return status;
}

static bool absorb(rec_sharder *sharder, size_t first, size_t end, json_object *result)
{
    point_table *points = sharder->order_state;
    rec_buf rows = {0};
    bool sound = rec_rows_load(result, "points", points->columns, &rows);
    size_t next_piece = first;
    for (size_t at = 0; sound && at < rows.size;) {
        uint64_t *point = append_point(points);
        for (size_t i = 0; i < points->columns; i++, at += sizeof *point)
            point[i] = rec_load64(rows.data + at);
        add_totals(point, sharder->totals, sharder->layout.count);
        next_piece += point[RECORD] == 0;
        sound = next_piece > first && point[PIECE] == next_piece - 1;
    }
    rec_buf_free(&rows);
    return sound && next_piece == end;
}

void rec_input_order_from_manifests(rec_sharder *sharder)
{
    for (size_t piece = 0; piece < sharder->feed->piece_count; piece++) {
        const rec_piece *from = &sharder->feed->pieces[piece];
        uint64_t *point = append_point(sharder->order_state);
        point[PIECE] = piece;
        add_totals(point, sharder->totals, sharder->layout.count);
        rec_tally_merge(&sharder->totals[from->split], &from->frames->expected->tally);
    }
}

static rec_status settle(rec_sharder *sharder, size_t *most_workers, size_t *worker_bytes,
                         rec_error *err)
{
    (void)err;
    point_table *points = sharder->order_state;
    /* Each worker reads from the point before its start, so more workers than this mostly skip. */
    *most_workers = REC_MAX(points->count / 2, 1);
    *worker_bytes = sharder->input_traits.min_source_bytes + REC_MIB;
    uint64_t *last = append_point(points);
    last[PIECE] = sharder->feed->piece_count;
    add_totals(last, sharder->totals, sharder->layout.count);
    return REC_OK;
}

typedef struct {
    rec_sharder *sharder;
    rec_record_sink *outlet;
    const point_table *points;
    rec_position at[REC_MAX_SPLITS];
} delivery;

/* The last point that passes nothing wanted; the very last if nothing is. */
static size_t best_point(const delivery *self)
{
    size_t low = 0, high = self->points->count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        bool passes = false;
        for (size_t split = 0; !passes && split < self->sharder->layout.count; split++)
            passes = rec_position_on(self->outlet, position_in(point_at(self->points, middle),
                                                               split)) > self->outlet->want[split];
        if (passes)
            high = middle - 1;
        else
            low = middle;
    }
    return low;
}

static rec_status deliver_run(void *context, size_t split, const rec_batch *run, rec_error *err)
{
    delivery *self = context;
    rec_position at = self->at[split];
    if (run->count > 0)
        self->at[split] =
            (rec_position){at.records + run->count,
                           at.bytes + (run->fragment ? run->frame_bytes : run->bytes.size)};
    return self->outlet->take(self->outlet, split, at, run, err);
}

static uint64_t records_in_piece(const delivery *self, size_t point)
{
    const uint64_t *from = point_at(self->points, point), *next = from;
    while (next[PIECE] == from[PIECE])
        next += self->points->columns;
    uint64_t records = from[RECORD];
    for (size_t split = 0; split < self->sharder->layout.count; split++)
        records += position_in(next, split).records - position_in(from, split).records;
    return records;
}

static rec_status fail_miscount(const rec_piece *piece, rec_error *err)
{
    rec_error_set(err, piece->listed ? REC_BAD_DATA : REC_CHANGED,
                  "\"%s\" no longer has the records that were counted in it", piece->path);
    return rec_hint(err, "if nothing is writing to it, run rec-verify on it");
}

/* Reads on from a point for as long as no later one is a short cut. */
static rec_status deliver_from(delivery *self, size_t point, rec_error *err)
{
    rec_feed *feed = self->sharder->feed;
    const uint64_t *from = point_at(self->points, point);
    size_t piece = from[PIECE];
    uint64_t record = from[RECORD], records = records_in_piece(self, point);
    for (size_t split = 0; split < self->sharder->layout.count; split++)
        self->at[split] = position_in(from, split);
    rec_feed_request request = rec_sharder_request(
        piece, self->outlet->by_bytes ? REC_READ_MEASURE : REC_READ_WRITE, self->sharder->worker);
    rec_mark mark = {from[MARK_OFFSET], from[MARK_LINE]};
    request.from = record > 0 ? &mark : NULL;
    request.record = record;
    rec_feed_cursor *cursor = NULL;
    REC_TRY(feed->ops->open(feed, &request, &cursor, err));

    rec_status status;
    rec_feed_batch batch = {0};
    while ((status = rec_cancel_check(err)) == REC_OK &&
           (status = feed->ops->next(cursor, &batch, err)) == REC_OK) {
        record += batch.batch.count;
        if (batch.end ? record != records : record > records)
            status = fail_miscount(&feed->pieces[piece], err);
        else if (!batch.end)
            status = rec_sharder_each_run(self->sharder, piece, &batch, deliver_run, self, err);
        if (status != REC_OK || batch.end)
            break;
        /* After the last record, what follows it is checked too. */
        const uint64_t *best = point_at(self->points, best_point(self));
        if (record < records && (best[PIECE] > piece || best[RECORD] > record))
            break;
        batch = (rec_feed_batch){0};
    }
    feed->ops->close(cursor);
    return status;
}

static rec_status deliver(rec_sharder *sharder, rec_record_sink *outlet, rec_error *err)
{
    delivery self = {.sharder = sharder, .outlet = outlet, .points = sharder->order_state};
    for (size_t point = best_point(&self); point + 1 < self.points->count;) {
        REC_TRY(deliver_from(&self, point, err));
        size_t next = best_point(&self);
        if (next <= point)
            return fail_miscount(&sharder->feed->pieces[point_at(self.points, point)[PIECE]], err);
        point = next;
    }
    return REC_OK;
}

static void start(rec_sharder *sharder)
{
    point_table *points = sharder->order_state = rec_alloc(1, sizeof *points);
    points->columns = columns_of(sharder);
}

static void free_state(rec_sharder *sharder)
{
    point_table *points = sharder->order_state;
    free(points->cells);
    free(points);
}

const rec_order rec_input_order = {"count", measure, absorb, settle, deliver, start, free_state};
