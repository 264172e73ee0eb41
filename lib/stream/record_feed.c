#include "stream/record_feed.h"

#include "base/alloc.h"
#include "base/split.h"
#include "example/example.h"
#include "example/schema.h"
#include "read/reader.h"
#include "stream/split_names.h"
#include "tfds/features.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    rec_feed feed;
    const rec_context *context;
    const rec_record_feed_options *options;
    rec_datasets datasets;
    rec_piece *pieces;
    rec_splits shares;
    rec_inference *inference;  /* if plain shards are to become a TFDS directory */
} record_feed;

typedef struct {
    rec_feed_cursor cursor;
    const rec_input *file;
    rec_reader *reader;
    rec_buf splits, key_text;
    rec_example example;
} record_cursor;

static void close_cursor(rec_feed_cursor *cursor)
{
    record_cursor *self = (record_cursor *)cursor;
    rec_reader_free(self->reader);
    rec_example_free(&self->example);
    rec_buf_free(&self->splits);
    rec_buf_free(&self->key_text);
    free(self);
}

/* A stream cannot be surveyed, so its features are inferred on the way. */
static bool infers_while_reading(const rec_feed *feed)
{
    return feed->one_pass && ((const record_feed *)feed)->inference;
}

static rec_status open_cursor(rec_feed *feed, const rec_feed_request *request,
                              rec_feed_cursor **cursor, rec_error *err)
{
    rec_reader_options options = {
        .offset = request->from ? request->from->offset : 0,
        .record = request->record,
        .whole_up_to =
            feed->splits_by_record || infers_while_reading(feed) ? REC_MAX_EXAMPLE_BYTES : 0,
        .memory_bytes = request->memory_bytes,
        .count_progress = request->count_progress};
    record_cursor *self = rec_alloc(1, sizeof *self);
    self->cursor.feed = feed;
    self->file = feed->pieces[request->piece].file;
    rec_status status =
        rec_reader_open(((record_feed *)feed)->context, self->file, &options, &self->reader, err);
    if (status == REC_OK)
        *cursor = &self->cursor;
    else
        close_cursor(&self->cursor);
    return status;
}

static rec_status assign_splits(record_cursor *self, const rec_batch *batch, rec_error *err)
{
    const record_feed *feed = (const record_feed *)self->cursor.feed;
    const char *key = feed->options->split_key;
    self->splits.size = 0;
    for (size_t i = 0, at = 0; i < batch->count;
         at += rec_frame_size(batch->bytes.data + at), i++) {
        rec_view identity = rec_frame_payload(batch->bytes.data + at);
        self->key_text.size = 0;
        if (key &&
            rec_example_key_text(&self->example, identity, key, &self->key_text, err) != REC_OK)
            return rec_error_prefix(err, "%s: record %" PRIu64 " at byte %" PRIu64,
                                    self->file->path, batch->record + i, batch->offset + at);
        rec_buf_add_byte(
            &self->splits,
            rec_splits_pick(&feed->shares, key ? rec_buf_view(&self->key_text) : identity));
    }
    return REC_OK;
}

/* `example` is scratch. */
static rec_status infer_features(rec_inference *inference, rec_example *example,
                                 const rec_input *file, rec_batch batch, rec_error *err)
{
    for (rec_record record; rec_batch_next(&batch, &record);) {
        if (!rec_example_parse(example, record.payload)) {
            rec_finding finding;
            rec_example_explain(example, file->path, &finding);
            finding.record = record.place.index;
            finding.offset = record.place.offset;
            finding.length = record.frame.size;
            return rec_fail_finding(err, &finding);
        }
        REC_TRY(rec_inference_add(inference, example, err));
    }
    return REC_OK;
}

static rec_status next_batch(rec_feed_cursor *cursor, rec_feed_batch *batch, rec_error *err)
{
    record_cursor *self = (record_cursor *)cursor;
    *batch = (rec_feed_batch){0};
    REC_TRY(rec_reader_next(self->reader, &batch->batch, err));
    batch->end = batch->batch.bytes.size == 0;
    batch->has_mark = rec_reader_can_restart(self->reader);
    batch->mark.offset = batch->batch.offset;
    if (infers_while_reading(cursor->feed))
        REC_TRY(infer_features(((record_feed *)cursor->feed)->inference, &self->example,
                                     self->file, batch->batch, err));
    if (!cursor->feed->splits_by_record)
        return REC_OK;
    REC_TRY(assign_splits(self, &batch->batch, err));
    batch->splits = self->splits.data;
    return REC_OK;
}

static rec_status add_inputs(rec_feed *feed, rec_job *job, rec_error *err)
{
    const rec_listing *side = &feed->meaning.tfds.side_files;
    (void)err;
    for (size_t i = 0; i < feed->piece_count; i++) {
        rec_job_add_shard(job, feed->pieces[i].file);
        if (feed->splits.count > 0)
            rec_job_add_input(job, feed->splits.items[feed->pieces[i].split], NULL);
    }
    if (feed->meaning.tfds.info)
        rec_job_add_side_input(job, rec_json_line(feed->meaning.tfds.info), NULL);
    for (size_t i = 0; i < side->count; i++)
        rec_job_add_side_input(job, side->entries[i].name, &side->entries[i].info);
    return REC_OK;
}

static rec_status survey(rec_feed *feed, const rec_feed_request *request, json_object **result,
                         rec_error *err)
{
    const rec_input *file = feed->pieces[request->piece].file;
    rec_reader_options options = {.whole_up_to = REC_MAX_EXAMPLE_BYTES,
                                  .memory_bytes = request->memory_bytes,
                                  .count_progress = request->count_progress};
    rec_reader *reader;
    REC_TRY(rec_reader_open(((record_feed *)feed)->context, file, &options, &reader, err));
    rec_inference *inference = rec_inference_new();
    rec_example example = {0};
    rec_batch batch;
    rec_status status;
    do {
        status = rec_reader_next(reader, &batch, err);
        if (status == REC_OK)
            status = infer_features(inference, &example, file, batch, err);
    } while (status == REC_OK && batch.bytes.size > 0);
    if (status == REC_OK)
        *result = rec_inference_to_json(inference);
    rec_example_free(&example);
    rec_inference_free(inference);
    rec_reader_free(reader);
    return status;
}

static rec_status absorb(rec_feed *feed, size_t piece, json_object *result, rec_error *err)
{
    (void)piece;
    return rec_inference_merge_json(((record_feed *)feed)->inference, result, err);
}

static rec_status describe(rec_feed *feed, uint64_t records, rec_error *err)
{
    const rec_inference *inference = ((record_feed *)feed)->inference;
    (void)records;
    return inference ? rec_tfds_infer_schema(inference, &feed->meaning.schema, err) : REC_OK;
}

static void free_feed(rec_feed *feed)
{
    record_feed *self = (record_feed *)feed;
    rec_strings_free(&feed->splits);
    rec_meaning_free(&feed->meaning);
    rec_inference_free(self->inference);
    rec_splits_free(&self->shares);
    rec_datasets_free(&self->datasets);
    free(self->pieces);
    free(self);
}

static rec_status read_meaning(record_feed *self, rec_error *err)
{
    REC_TRY(rec_meaning_read(self->context->input, &self->datasets, &self->feed.meaning, err));
    self->feed.needs_survey = !self->feed.meaning.tfds.info;
    self->inference = self->feed.needs_survey ? rec_inference_new() : NULL;
    return REC_OK;
}

static rec_status gather_pieces(record_feed *self, rec_error *err)
{
    const rec_record_feed_options *options = self->options;
    rec_feed *feed = &self->feed;
    if (options->split)
        REC_TRY(rec_splits_parse(options->split, &self->shares, err));
    for (size_t i = 0; i < self->shares.names.count; i++)
        rec_strings_add(&feed->splits, self->shares.names.items[i]);
    feed->splits_by_record = options->split != NULL;

    uint8_t *split_of = NULL;
    rec_status status = rec_find_split_datasets(self->context, options, &self->datasets,
                                                &feed->splits, &split_of, err);
    for (size_t i = 0; status == REC_OK && i < self->datasets.count; i++) {
        const rec_dataset *dataset = &self->datasets.items[i];
        for (const rec_input *file = dataset->files; file < dataset->files + dataset->count;
             file++) {
            *REC_APPEND(self->pieces, feed->piece_count) =
                (rec_piece){file->path, file->info.size, split_of[i], file};
            feed->one_pass = feed->one_pass || file->info.kind == REC_STREAM;
        }
    }
    free(split_of);
    feed->pieces = self->pieces;
    return status == REC_OK && options->tfds ? read_meaning(self, err) : status;
}

rec_status rec_record_feed_new(const rec_context *context, const void *options, rec_feed **feed,
                               rec_error *err)
{
    static const rec_feed_ops ops = {
        .open = open_cursor,
        .next = next_batch,
        .close = close_cursor,
        .add_inputs = add_inputs,
        .free = free_feed,
        .survey = survey,
        .absorb = absorb,
        .describe = describe,
    };
    record_feed *self = rec_alloc(1, sizeof *self);
    *self = (record_feed){.feed.ops = &ops, .context = context, .options = options};
    rec_status status = gather_pieces(self, err);
    if (status == REC_OK)
        *feed = &self->feed;
    else
        free_feed(&self->feed);
    return status;
}
