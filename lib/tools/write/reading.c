/*
 * Chunks go round a ring of slots. Each slot has a converter, which works ahead of the chunk's
 * turn, within limits on a row's keys, values and files, and only if the budget has room to spare
 * for those limits. One more converter, the reading's own, works only on the chunk whose turn it
 * is. It takes what the slots could not do, and it alone may wait for memory or be refused.
 *
 * Say that rows have 50,000 keys. The first slots give up after a few hundred. The own converter
 * raises its limit until the first chunk is through, and the slots then ask for that limit too.
 * If there is room for three such converters, three slots work and the others go round empty. If
 * there is room for none, the own converter does every chunk, as it would with -j1.
 */
#include "tools/write/reading.h"

#include "base/parallel.h"
#include "tools/write/open_input.h"

#include <assert.h>
#include <malloc.h>
#include <stdatomic.h>

#define MAX_OUTPUT_BYTES (4 * REC_MIB)
/* A chunk, its records, and a converter within the usual limits. */
#define SLOT_BYTES (3 * REC_MIB)
#define EMBEDDING_SLOT_BYTES (3 * MAX_OUTPUT_BYTES)

static const rec_row_limits usual_limits = {{[REC_ROW_KEYS] = 512 * REC_KIB,
                                             [REC_ROW_VALUES] = REC_TEMPLATE_ROW_BYTES,
                                             [REC_ROW_FILES] = MAX_OUTPUT_BYTES}};

typedef struct {
    rec_convert_task task;
    rec_row_limits limits;
    rec_converter *converter; /* NULL if there was no room for one */
    rec_charge charge;
} slot;

struct rec_reading {
    const rec_write_settings *settings;
    rec_open_input *open;
    rec_rows *rows;
    uint64_t progress_per_row; /* of a folder, whose bytes are not always read */
    rec_convert_options convert;
    rec_profile *profile;
    slot *slots;
    size_t slot_count, slot_bytes;
    rec_pipeline *pipeline;
    slot *current;

    rec_converter *own;
    rec_row_limits own_limits;
    rec_charge own_rows, own_records;

    size_t large_chunk_bytes;            /* of the latest chunk, if it was far larger than usual */
    atomic_size_t wanted[REC_ROW_PARTS]; /* the limits that slots ask for */
    atomic_size_t in_flight;
    atomic_size_t chunk_rows; /* for rows that name files, fitted to their size; else 0 */
};

static size_t excess(const rec_row_limits *limits, rec_row_part part)
{
    static const size_t unit_bytes[] = {
        [REC_ROW_KEYS] = 1, [REC_ROW_VALUES] = REC_ROW_VALUE_BYTES, [REC_ROW_FILES] = 2};
    return (limits->of[part] - usual_limits.of[part]) * unit_bytes[part];
}

static void empty_slot(slot *it)
{
    rec_converter_free(it->converter);
    it->converter = NULL;
    rec_charge_free(&it->charge);
}

/* Gives the slot a converter, if there is room. */
static void equip_slot(rec_reading *self, slot *it)
{
    size_t bytes = self->slot_bytes + 2 * self->large_chunk_bytes;
    for (rec_row_part part = 0; part < REC_ROW_PARTS; part++) {
        if (it->limits.of[part] > self->wanted[part])
            empty_slot(it);
        it->limits.of[part] = self->wanted[part];
        bytes += excess(&it->limits, part);
    }
    if (!rec_charge_extra(&it->charge, bytes))
        empty_slot(it);
    else if (!it->converter)
        it->converter = rec_converter_new(&self->convert);
}

/* A slot with no room goes through empty: to wait here could block the user of the others. */
static rec_status fill_slot(void *context, size_t index, bool *end, rec_error *err)
{
    rec_reading *self = context;
    slot *it = &self->slots[index];
    rec_row_chunk *chunk = &it->task.chunk;
    size_t chunk_rows = self->chunk_rows;
    chunk->bytes.size = chunk->spans.count = it->task.next_row = 0;
    it->task.observed = *end = false;
    equip_slot(self, it);
    if (!it->converter && self->in_flight > 0) {
        rec_row_chunk_free(chunk);
        return REC_OK;
    }
    /* One large row must not keep the slots idle for good. Keys, though, stay. */
    if (!it->converter) {
        self->wanted[REC_ROW_VALUES] = usual_limits.of[REC_ROW_VALUES];
        self->wanted[REC_ROW_FILES] = usual_limits.of[REC_ROW_FILES];
    }
    if (chunk_rows > 0)
        self->rows->options.max_chunk_rows = chunk_rows;
    if (self->rows->ops->fill(self->rows, chunk, err) != REC_OK)
        return rec_open_input_blame(self->open, err);
    *end = chunk->spans.count == 0;
    self->in_flight += !*end;
    self->large_chunk_bytes = chunk->charge.bytes > 0 ? chunk->bytes.size : 0;
    return REC_OK;
}

static rec_status convert_slot(void *context, size_t index, unsigned worker, rec_error *err)
{
    slot *it = &((rec_reading *)context)->slots[index];
    (void)worker;
    (void)err;
    if (it->converter && it->task.chunk.spans.count > 0)
        rec_converter_run(it->converter, &it->task, it->limits);
    return REC_OK;
}

static rec_convert_depth depth_for(rec_read_purpose purpose, bool survey,
                                   const rec_source_options *options)
{
    if (survey)
        return REC_CONVERT_SURVEY;
    /* Any check may drop a row, and so change the count. */
    if (options->rejects || purpose == REC_READ_WRITE)
        return REC_CONVERT_WRITE;
    /* A row's split follows from its record. */
    return purpose == REC_READ_COUNT && !options->split ? REC_CONVERT_COUNT : REC_CONVERT_MEASURE;
}

static rec_status start_pipeline(rec_reading *self, const rec_feed_request *request, rec_error *err)
{
    const rec_source_input *input = &self->settings->inputs.items[request->piece];
    const rec_convert_options *convert = &self->convert;
    bool loads = self->settings->embeds || input->info.kind == REC_DIRECTORY;
    bool embeds = loads || (input->format->traits & REC_FORMAT_ARCHIVE);
    size_t threads = REC_MAX(request->threads, 1);
    if (convert->depth == REC_CONVERT_COUNT || (!loads && input->info.size < REC_CHUNK_BYTES / 4))
        threads = 1;
    if (loads && threads > 1)
        threads = rec_open_input_file_threads(self->open, "", request->threads);
    self->slot_bytes = embeds ? EMBEDDING_SLOT_BYTES : SLOT_BYTES;
    size_t fit = REC_MAX(request->memory_bytes / self->slot_bytes, 1);
    threads = REC_MIN(threads, fit);
    /* Enough to keep the helpers busy while the caller waits for the disk. */
    self->slot_count = threads == 1 ? 1 : REC_MIN((embeds ? 2 : 6) * threads, fit);
    self->slots = rec_alloc(self->slot_count, sizeof *self->slots);
    /* On a pipe, chunks decide what is guessed, so their size must not depend on timing. */
    if (loads && convert->depth >= REC_CONVERT_MEASURE && !convert->one_pass)
        self->chunk_rows = 2;
    if (input->info.kind == REC_DIRECTORY && request->count_progress)
        self->progress_per_row = input->info.size / input->members.count;
    rec_pipeline_steps steps = {fill_slot, convert_slot, self, self->slot_count, (unsigned)threads};
    return rec_pipeline_start(&steps, &self->pipeline, err);
}

rec_status rec_reading_start(const rec_write_settings *settings, rec_typing *typing,
                             const rec_feed_request *request, rec_profile *profile,
                             rec_observer *observer, rec_reading **reading, rec_error *err)
{
    const rec_source_options *options = settings->options;
    rec_reading *self = *reading = rec_alloc(1, sizeof *self);
    rec_convert_depth depth = depth_for(request->purpose, profile, options);
    self->settings = settings;
    self->profile = profile;
    self->own_limits = usual_limits;
    for (rec_row_part part = 0; part < REC_ROW_PARTS; part++)
        self->wanted[part] = usual_limits.of[part];
    self->open = rec_open_input_new(settings, request);
    REC_TRY(rec_open_input_rows(self->open,
                                depth >= REC_CONVERT_MEASURE || (profile && options->tfds),
                                observer, &self->rows, err));
    self->convert = (rec_convert_options){
        .depth = depth,
        .rows = self->rows,
        .piece = request->piece,
        .typing = typing,
        .loader = {rec_open_input_load, self->open},
        .split = options->split,
        .format = settings->inputs.items[request->piece].format,
        .rules = options->schema || settings->rules.model ? &settings->rules : NULL,
        .fills = &settings->fills,
        .sought = settings->sought,
        .rejects = options->rejects,
        .tfds = options->tfds,
        .for_tfds = options->tfds ||
                    (settings->rules.model && settings->model.meaning.tfds_features.size > 0),
        .one_pass = settings->inputs.has_stream,
        .max_output_bytes = MAX_OUTPUT_BYTES,
    };
    return start_pipeline(self, request, err);
}

static void free_own(rec_reading *self)
{
    rec_converter_free(self->own);
    self->own = NULL;
    /* Its many small blocks would stay with this thread's arena, of no use to the next owner. */
    if (self->own_rows.bytes > 0)
        malloc_trim(0);
    rec_charge_free(&self->own_rows);
    rec_charge_free(&self->own_records);
}

/* Small steps cost more runs, but near the end of the budget they let more through. */
static void raise_limit(rec_reading *self, rec_row_part part)
{
    size_t *limit = &self->own_limits.of[part];
    bool is_ample = excess(&self->own_limits, part) < rec_budget_left() / 16;
    *limit += is_ample || part == REC_ROW_FILES ? *limit : *limit / 8;
    self->wanted[part] = *limit;
}

static rec_status run_own(rec_reading *self, rec_row_part outgrown, rec_error *err)
{
    const rec_row_limits *limits = &self->own_limits;
    rec_convert_task *task = &self->current->task;
    size_t keys = excess(limits, REC_ROW_KEYS), values = excess(limits, REC_ROW_VALUES);
    /* A value takes two bytes of a row or more, and a limit may overshoot by an eighth. */
    size_t most_values = REC_MAX(values, task->chunk.bytes.size / 16 * 9 * REC_ROW_VALUE_BYTES);
    size_t most_keys = keys > 0 ? REC_MAX(keys, (size_t)REC_MAX_KEYS * REC_ROW_KEY_BYTES) : 0;
    if (keys + values > 0 && rec_charge_window(&self->own_rows, keys + values,
                                               most_keys + most_values, "a row", err) != REC_OK)
        return rec_refuse_for_keys(
            outgrown == REC_ROW_VALUES ? "a row with this many values" : REC_MANY_KEYS, most_values,
            task->chunk.bytes.size / REC_MAX_KEYS, self->profile && self->profile->stored, err);
    REC_TRY(rec_charge_record(&self->own_records, self->slot_bytes + excess(limits, REC_ROW_FILES),
                              err));
    if (!self->own)
        self->own = rec_converter_new(&self->convert);
    rec_converter_run(self->own, task, *limits);
    return REC_OK;
}

/* Gets the next result of the current slot, whose converter has made the first run if any. */
static rec_status convert_in_turn(rec_reading *self, const rec_converted **converted,
                                  rec_error *err)
{
    slot *it = self->current;
    rec_row_part outgrown = REC_ROW_KEYS;
    if (it->converter) {
        if (it->task.next_row > 0)
            rec_converter_run(it->converter, &it->task, it->limits);
        REC_TRY(rec_converter_confirm(it->converter, self->profile, converted, &outgrown, err));
        if (*converted) {
            free_own(self);
            return REC_OK;
        }
        empty_slot(it);
        assert(it->limits.of[outgrown] <= self->own_limits.of[outgrown]);
        if (it->limits.of[outgrown] == self->own_limits.of[outgrown])
            raise_limit(self, outgrown);
        self->wanted[outgrown] = self->own_limits.of[outgrown];
    }
    for (;;) {
        REC_TRY(run_own(self, outgrown, err));
        REC_TRY(rec_converter_confirm(self->own, self->profile, converted, &outgrown, err));
        if (*converted)
            return REC_OK;
        raise_limit(self, outgrown);
    }
}

/* Leaves `current` NULL at the end. */
static rec_status take_slot(rec_reading *self, rec_error *err)
{
    slot *used = self->current;
    if (used) {
        rec_converter_trim(used->converter ? used->converter : self->own);
        if (used->task.chunk.charge.bytes > 0)
            rec_row_chunk_free(&used->task.chunk);
        self->in_flight--;
    }
    for (self->current = NULL; !self->current;) {
        size_t index;
        REC_TRY(rec_pipeline_next(self->pipeline, &index, err));
        if (index == REC_PIPELINE_END)
            break;
        if (self->slots[index].task.chunk.spans.count > 0)
            self->current = &self->slots[index];
    }
    return REC_OK;
}

rec_status rec_reading_next(rec_reading *self, const rec_converted **converted,
                            rec_feed_batch *batch, rec_error *err)
{
    *converted = NULL;
    batch->has_mark = false;
    if (!self->current || self->current->task.next_row == self->current->task.chunk.spans.count) {
        REC_TRY(take_slot(self, err));
        if (!self->current)
            return REC_OK;
        const rec_row_chunk *chunk = &self->current->task.chunk;
        batch->has_mark = rec_open_input_has_marks(self->open) && !chunk->unmarked;
        batch->mark = (rec_mark){chunk->start.offset, chunk->start.line};
        rec_progress_add(self->settings->context->observer,
                         self->progress_per_row * chunk->spans.count);
    }
    REC_TRY(convert_in_turn(self, converted, err));
    /* What a run leaves is converted by one thread alone, so a chunk should fit in one run. */
    if (self->chunk_rows > 0 && (*converted)->count > 0) {
        size_t record_bytes = (*converted)->frames.size / (*converted)->count + 1;
        self->chunk_rows =
            REC_MIN(MAX_OUTPUT_BYTES / 4 / record_bytes + 1, REC_EMBEDDING_CHUNK_ROWS);
    }
    return REC_OK;
}

void rec_reading_free(rec_reading *self)
{
    if (!self)
        return;
    rec_pipeline_free(self->pipeline);
    for (size_t i = 0; i < self->slot_count; i++) {
        empty_slot(&self->slots[i]);
        rec_row_chunk_free(&self->slots[i].task.chunk);
    }
    free_own(self);
    free(self->slots);
    rec_open_input_free(self->open);
    free(self);
}
