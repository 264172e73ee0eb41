#include "stream/file_feed.h"

#include "base/alloc.h"
#include "read/scan.h"

#include <stdlib.h>

typedef struct {
    rec_feed feed;
    const rec_context *context;
    rec_piece *pieces;
    const rec_input **files; /* for each piece */
} file_feed;

typedef struct {
    rec_feed_cursor cursor;
    rec_scan *scan;
    rec_piece_summary *summary;
} file_cursor;

static void close_cursor(rec_feed_cursor *cursor)
{
    rec_scan_free(((file_cursor *)cursor)->scan);
    free(cursor);
}

static rec_status open_cursor(rec_feed *feed, const rec_feed_request *request,
                              rec_feed_cursor **cursor, rec_error *err)
{
    const file_feed *files = (const file_feed *)feed;
    file_cursor *self = rec_alloc(1, sizeof *self);
    *self = (file_cursor){{feed}, .summary = request->summary};
    rec_scan_options options = {.offset = request->from ? request->from->offset : 0,
                                .record = request->record,
                                .whole_bytes = request->whole ? REC_MAX_EXAMPLE_BYTES : 0,
                                .memory_bytes = request->memory_bytes,
                                .count_progress = request->count_progress,
                                .first_damage_only = true};
    rec_status status = rec_scan_open(files->context, files->files[request->piece], &options, NULL,
                                      &self->scan, err);
    if (status == REC_OK)
        *cursor = &self->cursor;
    else
        close_cursor(&self->cursor);
    return status;
}

static rec_status next_batch(rec_feed_cursor *cursor, rec_feed_batch *batch, rec_error *err)
{
    file_cursor *self = (file_cursor *)cursor;
    rec_scan_event event;
    REC_TRY(rec_scan_next_intact(self->scan, &event, err));
    *batch = (rec_feed_batch){event.batch, .has_mark = event.can_restart,
                              .mark.offset = event.batch.offset, .end = event.batch.end};
    if (batch->end && self->summary)
        *self->summary = (rec_piece_summary){rec_scan_get_result(self->scan)->tally,
                                             rec_scan_get_result(self->scan)->compression};
    return REC_OK;
}

static void free_feed(rec_feed *feed)
{
    file_feed *self = (file_feed *)feed;
    free(self->files);
    free(self->pieces);
    free(self);
}

static void add_piece(file_feed *self, const rec_input *file, uint8_t split)
{
    rec_feed *feed = &self->feed;
    size_t count = feed->piece_count;
    *REC_APPEND(self->files, count) = file;
    *REC_APPEND(self->pieces, feed->piece_count) =
        (rec_piece){file->path, file->info.size, split, file->expected,
                    rec_stores_frames(file->container, REC_PLAIN) ? file : NULL};
    feed->one_pass = feed->one_pass || file->info.kind == REC_STREAM;
    feed->pieces = self->pieces;
}

rec_feed *rec_feed_of_datasets(const rec_context *context, const rec_datasets *datasets,
                               const uint8_t *split_of)
{
    static const rec_feed_ops ops = {open_cursor, next_batch, close_cursor, .free = free_feed};
    file_feed *self = rec_alloc(1, sizeof *self);
    *self = (file_feed){.feed.ops = &ops, .context = context};
    for (size_t d = 0; d < datasets->count; d++)
        for (size_t f = 0; f < datasets->items[d].count; f++)
            add_piece(self, &datasets->items[d].files[f], split_of ? split_of[d] : 0);
    return &self->feed;
}
