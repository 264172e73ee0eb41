/* Converts the chunks of one input on many threads, and yields them in order. */
#include "base/parallel.h"
#include "tools/write/source_feed.h"

#include <stdlib.h>

#define MAX_OUTPUT_BYTES (4 * REC_MIB)
/* A chunk, its records and the room that both leave unused. */
#define SLOT_BYTES (3 * REC_MIB)
#define EMBEDDING_SLOT_BYTES (3 * MAX_OUTPUT_BYTES)

typedef struct {
    rec_row_chunk chunk;
    rec_converter *converter;
    size_t oversize_bytes; /* its share of the figure below */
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
    atomic_size_t oversize_bytes; /* of chunks in flight that are far larger than usual */
    atomic_size_t chunk_rows;     /* for rows that name files, fitted to their size; else 0 */
};

/* While large rows fill the memory, slots go through empty: to wait here could block their user. */
static rec_status fill_slot(void *context, size_t index, bool *end, rec_error *err)
{
    rec_reading *self = context;
    rec_rows *rows = self->open.rows;
    slot *own = &self->slots[index];
    rec_row_chunk *chunk = &own->chunk;
    size_t chunk_rows = self->chunk_rows;
    chunk->bytes.size = chunk->spans.count = 0;
    *end = false;
    if (self->oversize_bytes > self->open.request.memory_bytes / 16)
        return REC_OK;
    if (chunk_rows > 0)
        rows->options.max_chunk_rows = chunk_rows;
    if (rows->ops->fill(rows, chunk, err) != REC_OK)
        return rec_open_input_blame(&self->open, err);
    *end = chunk->spans.count == 0;
    own->oversize_bytes = chunk->bytes.size > SLOT_BYTES / 2 ? chunk->bytes.size : 0;
    self->oversize_bytes += own->oversize_bytes;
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
    rec_converter_run(own->converter, &own->chunk);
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

static bool loads_files(const rec_reading *self)
{
    return self->open.feed->embeds || self->open.input->info.kind == REC_DIRECTORY;
}

static unsigned choose_threads(const rec_reading *self, size_t slots_that_fit)
{
    const rec_source_feed *feed = self->open.feed;
    const rec_source_input *input = self->open.input;
    bool loads = loads_files(self);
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
        .tfds = feed->options->tfds,
        .max_values = feed->max_values,
        .max_output_bytes = MAX_OUTPUT_BYTES,
    };
    bool embeds = feed->embeds || self->open.input->format >= REC_FROM_FILES;
    size_t fit =
        REC_MAX(request->memory_bytes / 4 * 3 / (embeds ? EMBEDDING_SLOT_BYTES : SLOT_BYTES), 1);
    unsigned threads = choose_threads(self, fit);
    /* Enough to keep the helpers busy while the caller waits for the disk. */
    self->slot_count = threads == 1 ? 1 : REC_MIN((embeds ? 2 : 6) * (size_t)threads, fit);
    self->convert.max_early_file_bytes =
        self->slot_count <= 1
            ? REC_MAX_EXAMPLE_BYTES
            : REC_MIN(request->memory_bytes / 2 / self->slot_count, REC_MAX_EXAMPLE_BYTES);
    /* On a pipe, chunks decide what is guessed, so their size must not depend on timing. */
    if (loads_files(self) && depth >= REC_CONVERT_MEASURE && !feed->feed.one_pass)
        self->chunk_rows = 2;
    self->slots = rec_alloc(self->slot_count, sizeof *self->slots);
    rec_pipeline_steps steps = {fill_slot, convert_slot, self, self->slot_count, threads};
    return rec_pipeline_start(&steps, &self->pipeline, err);
}

/* A folder's bytes are not always read, so its progress goes by its files. */
static void count_folder_progress(const rec_reading *self, const rec_row_chunk *chunk)
{
    const rec_source_input *input = self->open.input;
    if (input->info.kind == REC_DIRECTORY && self->open.request.count_progress)
        rec_progress_add(self->open.feed->context->observer,
                         input->info.size / input->members.count * chunk->spans.count);
}

static void release_slot(rec_reading *self, slot *used)
{
    rec_converter_trim(used->converter);
    if (used->oversize_bytes > 0)
        rec_buf_free(&used->chunk.bytes);
    self->oversize_bytes -= used->oversize_bytes;
    used->oversize_bytes = 0;
}

/* Leaves `current` NULL at the end. */
static rec_status take_slot(rec_reading *self, rec_error *err)
{
    if (self->current)
        release_slot(self, self->current);
    self->current = NULL;
    while (!self->current) {
        size_t index;
        REC_TRY(rec_pipeline_next(self->pipeline, &index, err));
        if (index == REC_PIPELINE_END)
            break;
        if (self->slots[index].chunk.spans.count > 0)
            self->current = &self->slots[index];
    }
    return REC_OK;
}

/* What a run leaves is converted by one thread alone, so a chunk should fit in one run. */
static void fit_chunk_rows(rec_reading *self, const rec_converted *converted)
{
    if (self->chunk_rows == 0 || converted->count == 0)
        return;
    size_t fitting = MAX_OUTPUT_BYTES / 4 / (converted->frames.size / converted->count + 1);
    self->chunk_rows = REC_MIN(fitting + 1, REC_EMBEDDING_CHUNK_ROWS);
}

rec_status rec_reading_next(rec_reading *self, const rec_converted **converted,
                            rec_feed_batch *batch, rec_error *err)
{
    *converted = NULL;
    batch->has_mark = false;
    if (self->current && self->next_row < self->current->chunk.spans.count) {
        rec_converter_resume(self->current->converter);
    } else {
        REC_TRY(take_slot(self, err));
        if (!self->current)
            return REC_OK;
        const rec_row_chunk *chunk = &self->current->chunk;
        batch->has_mark = self->open.has_marks;
        batch->mark = (rec_mark){chunk->start.offset, chunk->start.line};
        count_folder_progress(self, chunk);
    }
    REC_TRY(rec_converter_confirm(self->current->converter, self->profile, converted, err));
    self->next_row = (*converted)->next_row;
    fit_chunk_rows(self, *converted);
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
