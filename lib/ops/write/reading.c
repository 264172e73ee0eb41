/* Converts the chunks of one input on many threads, and yields them in order. */
#include "base/parallel.h"
#include "ops/write/source_feed.h"

#include <stdlib.h>

#define MAX_OUTPUT_BYTES (4 * REC_MIB)
/* A chunk, its records and the room that both leave unused. */
#define SLOT_BYTES (3 * REC_MIB)
#define EMBEDDING_SLOT_BYTES (3 * MAX_OUTPUT_BYTES)

typedef struct {
    rec_chunk chunk;
    rec_converter *converter;
} slot;

struct rec_reading {
    rec_open_input open;
    rec_convert_options convert;
    rec_profile *profile;
    slot *slots;
    size_t slot_count;
    rec_pipeline *pipeline;
    slot *current;
    size_t next_row;
};

static rec_status fill_slot(void *context, size_t index, bool *end, rec_error *err)
{
    rec_reading *self = context;
    rec_rows *rows = self->open.rows;
    rec_chunk *chunk = &self->slots[index].chunk;
    chunk->bytes.size = chunk->spans.count = 0;
    if (rows->ops->fill(rows, chunk, err) != REC_OK)
        return rec_open_input_blame(&self->open, err);
    *end = chunk->spans.count == 0;
    return REC_OK;
}

static rec_status convert_slot(void *context, size_t index, unsigned worker, rec_error *err)
{
    rec_reading *self = context;
    slot *own = &self->slots[index];
    (void)worker;
    (void)err;
    if (!own->converter)
        own->converter = rec_converter_new(&self->convert);
    rec_converter_run(own->converter, &own->chunk, 0);
    return REC_OK;
}

static rec_convert_depth depth_for(const rec_source_feed *feed, rec_read_purpose purpose,
                                   bool survey)
{
    if (survey)
        return REC_CONVERT_SURVEY;
    /* Any check may drop a row, and so change the count. */
    if (feed->rejects || purpose == REC_READ_WRITE)
        return REC_CONVERT_WRITE;
    return purpose == REC_READ_COUNT ? REC_CONVERT_COUNT : REC_CONVERT_MEASURE;
}

static unsigned choose_threads(const rec_reading *self, size_t slots_that_fit)
{
    const rec_source_feed *feed = self->open.feed;
    const rec_source_input *input = self->open.input;
    bool loads = feed->embeds || input->info.kind == REC_DIRECTORY;
    unsigned threads = REC_MAX(self->open.request.threads, 1);
    rec_store_traits traits;
    rec_error ignored = {0};
    if (self->convert.depth == REC_CONVERT_COUNT && !self->convert.splits)
        return 1;
    if (!loads && input->info.size < REC_CHUNK_BYTES / 4)
        return 1;
    /* Files on a store are fetched one request each, so threads mostly wait. */
    if (loads && threads > 1 &&
        rec_store_get_traits(feed->context->input, self->open.base, &traits, &ignored) == REC_OK)
        threads = REC_MAX(threads, traits.streams);
    return (unsigned)REC_MIN(threads, slots_that_fit);
}

rec_status rec_reading_start(rec_source_feed *feed, const rec_feed_request *request,
                             rec_profile *profile, rec_reading **reading, rec_error *err)
{
    rec_reading *self = *reading = rec_alloc(1, sizeof *self);
    rec_convert_depth depth = depth_for(feed, request->purpose, profile != NULL);
    self->profile = profile;
    self->open.feed = feed;
    self->open.input = &feed->inputs[request->piece];
    self->open.request = *request;
    REC_TRY(rec_open_input_start(&self->open, depth >= REC_CONVERT_MEASURE, err));
    self->convert = (rec_convert_options){
        .depth = depth,
        .rows = self->open.rows,
        .piece = request->piece,
        .typing = &feed->typing,
        .loader = {rec_open_input_load, &self->open},
        .splits = feed->options->split ? &feed->splits : NULL,
        .split_key = feed->options->split_key,
        .rules = feed->options->schema ? &feed->rules : NULL,
        .rejects = feed->rejects != NULL,
        .max_values = feed->max_values,
        .max_output_bytes = MAX_OUTPUT_BYTES,
    };
    bool embeds = feed->embeds || self->open.input->format >= REC_FROM_FILES;
    size_t fit =
        REC_MAX(request->memory_bytes / 4 * 3 / (embeds ? EMBEDDING_SLOT_BYTES : SLOT_BYTES), 1);
    unsigned threads = choose_threads(self, fit);
    self->slot_count = threads == 1 ? 1 : REC_MIN(2 * (size_t)threads, fit);
    self->slots = rec_alloc(self->slot_count, sizeof *self->slots);
    rec_pipeline_steps steps = {fill_slot, convert_slot, self, self->slot_count, threads};
    return rec_pipeline_start(&steps, &self->pipeline, err);
}

/* A folder's bytes are not always read, so its progress goes by its files. */
static void count_folder_progress(const rec_reading *self, const rec_chunk *chunk)
{
    const rec_source_input *input = self->open.input;
    if (input->info.kind == REC_DIRECTORY && self->open.request.count_progress)
        rec_progress_add(self->open.feed->context->observer,
                         input->info.size / input->members.count * chunk->spans.count);
}

rec_status rec_reading_next(rec_reading *self, const rec_converted **converted,
                            rec_feed_batch *batch, rec_error *err)
{
    *converted = NULL;
    batch->has_mark = false;
    if (self->current && self->next_row < self->current->chunk.spans.count) {
        rec_converter_run(self->current->converter, &self->current->chunk, self->next_row);
    } else {
        size_t index;
        if (self->current && self->current->chunk.bytes.capacity > EMBEDDING_SLOT_BYTES)
            rec_buf_free(&self->current->chunk.bytes);
        self->current = NULL;
        REC_TRY(rec_pipeline_next(self->pipeline, &index, err));
        if (index == REC_PIPELINE_END)
            return REC_OK;
        self->current = &self->slots[index];
        batch->has_mark = self->open.has_marks;
        batch->mark =
            (rec_mark){self->current->chunk.start.offset, self->current->chunk.start.line};
        count_folder_progress(self, &self->current->chunk);
    }
    REC_TRY(rec_converter_confirm(self->current->converter, self->profile, converted, err));
    self->next_row = (*converted)->next_row;
    return REC_OK;
}

void rec_reading_free(rec_reading *self)
{
    if (!self)
        return;
    rec_pipeline_free(self->pipeline);
    for (size_t i = 0; i < self->slot_count; i++) {
        rec_converter_free(self->slots[i].converter);
        rec_buf_free(&self->slots[i].chunk.bytes);
        free(self->slots[i].chunk.spans.items);
    }
    free(self->slots);
    rec_open_input_close(&self->open);
    free(self);
}
