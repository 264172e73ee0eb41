#include "tools/write/converter.h"

#include "base/cancel.h"
#include "ingest/row_example.h"
#include "ingest/row_fault.h"
#include "ingest/row_rules.h"
#include "ingest/split_key.h"
#include "record/frame.h"

#include <stdlib.h>

typedef struct {
    uint64_t run; /* the last that met this key */
    rec_key_type plan;
    rec_names labels;
    rec_evidence evidence; /* from that run */
} key_state;

struct rec_converter {
    const rec_convert_options *options;
    rec_row row;
    rec_row_example example;
    rec_coercion coercion;
    key_state *keys; /* one for each of the row's names */
    size_t key_count;
    rec_buf identity;
    rec_row_rules *rules;
    bool guessing;
    rec_stencil stencil;

    /* Of the last run. */
    uint64_t run;
    const rec_row_chunk *chunk;
    size_t first_row;
    bool observing;
    bool parsed;    /* the row at hand */
    bool unplanned; /* it met a key with no plan yet, and so made no more records */
    uint64_t observed_rows;
    uint64_t misses; /* rows since the last that fitted the stencil */
    REC_VECTOR(size_t) met;
    rec_converted result;
    rec_error failure;
};

rec_converter *rec_converter_new(const rec_convert_options *options)
{
    rec_converter *self = rec_alloc(1, sizeof *self);
    self->options = options;
    self->row.schema = options->typing->schema;
    self->row.max_values = options->max_values;
    self->coercion = (rec_coercion){
        .row = &self->row,
        .typing = options->typing,
        .loader = options->loader,
        .refuses_gifs = options->tfds,
        .decode_images = options->depth == REC_CONVERT_WRITE,
    };
    if (options->rules && options->depth == REC_CONVERT_WRITE)
        self->rules = rec_row_rules_new(options->rules);
    self->guessing =
        options->depth >= REC_CONVERT_MEASURE && !rec_typing_is_settled(options->typing);
    return self;
}

static key_state *meet_key(rec_converter *self, const rec_field *field)
{
    while (self->key_count <= field->index)
        (void)REC_APPEND(self->keys, self->key_count);
    key_state *key = &self->keys[field->index];
    if (key->run == self->run)
        return key;
    for (size_t i = 0; key->run == 0 && field->spec && i < field->spec->labels.count; i++)
        rec_names_add(&key->labels, rec_view_text(field->spec->labels.items[i]));
    key->run = self->run;
    *REC_PUSH(self->met) = field->index;
    if (self->options->depth != REC_CONVERT_SURVEY && (self->guessing || !key->plan.known))
        key->plan = rec_typing_plan(self->options->typing, field->name, &key->labels);
    self->unplanned |= !key->plan.known && self->options->depth != REC_CONVERT_SURVEY;
    return key;
}

static void meet_keys(rec_converter *self, uint64_t line)
{
    for (size_t i = 0; i < self->row.present.count; i++) {
        const rec_field *field = self->row.present.items[i];
        key_state *key = meet_key(self, field);
        if (self->observing)
            rec_evidence_observe(&key->evidence, field, (rec_origin){self->options->piece, line});
    }
    self->observed_rows += self->observing;
}

static rec_status write_example(rec_converter *self, rec_error *err)
{
    rec_row *row = &self->row;
    rec_example_draft draft;
    rec_row_example_begin(&self->example);
    for (size_t i = 0; i < row->present.count; i++) {
        rec_field *field = row->present.items[i];
        const key_state *key = &self->keys[field->index];
        REC_TRY(rec_coerce(&self->coercion, field, &key->plan, &key->labels, err));
        rec_row_example_add(&self->example, row, field, &key->plan);
    }
    REC_TRY(rec_row_example_finish(&self->example, row, &draft, err));
    uint64_t size = rec_example_measure(&draft);
    if (size > REC_MAX_EXAMPLE_BYTES)
        return rec_fail(err, REC_LIMIT, "its Example would have %s, past the limit of 2 GiB",
                        rec_size_text(size).text);
    uint8_t *payload = rec_frame_reserve(&self->result.frames, size);
    rec_example_write(&draft, payload);
    if (self->rules)
        REC_TRY(rec_row_rules_check(self->rules, row, rec_view_of(payload, size), err));
    rec_frame_seal(&self->result.frames, size);
    return REC_OK;
}

static void count_record(rec_converter *self, rec_view identity)
{
    if (self->options->splits)
        rec_buf_add_byte(&self->result.splits, rec_splits_pick(self->options->splits, identity));
    self->result.count++;
}

static rec_status make_record(rec_converter *self, rec_error *err)
{
    const rec_convert_options *options = self->options;
    rec_view payload = self->row.source;
    if (options->split_key)
        REC_TRY(rec_row_key_text(&self->row, options->split_key, &self->identity, err));
    if (options->depth != REC_CONVERT_COUNT && self->row.opaque) {
        memcpy(rec_frame_reserve(&self->result.frames, payload.size), payload.data, payload.size);
        rec_frame_seal(&self->result.frames, payload.size);
    } else if (options->depth != REC_CONVERT_COUNT) {
        REC_TRY(write_example(self, err));
    }
    count_record(self, options->split_key ? rec_buf_view(&self->identity) : self->row.identity);
    return REC_OK;
}

/* Hands what the stencil has seen to the evidence, and drops its model. */
static void drop_stencil(rec_converter *self)
{
    rec_stencil *stencil = &self->stencil;
    uint64_t rows = self->observing ? stencil->rows : 0;
    for (size_t i = 0; i < stencil->slots.count && rows > 0; i++) {
        const rec_slot *slot = &stencil->slots.items[i];
        rec_evidence_repeat(&self->keys[slot->field->index].evidence, slot->kind, rows, slot->least,
                            slot->most);
    }
    self->observed_rows += rows;
    rec_stencil_begin(stencil);
}

/* Makes the row that was just converted the model, if it can be one. */
static void trace_stencil(rec_converter *self)
{
    const rec_rows *rows = self->options->rows;
    const rec_row *row = &self->row;
    bool usable = row->present.count > 0 && !row->sequence;
    drop_stencil(self);
    for (size_t i = 0; i < row->present.count && usable; i++) {
        const rec_field *field = row->present.items[i];
        const key_state *key = &self->keys[field->index];
        /* A new form must take the full path, which notes where it first appeared. */
        uint32_t forms = self->observing ? key->evidence.forms : REC_FORMS_ALL;
        usable = key->plan.shape.rank == 0 &&
                 rec_stencil_add(&self->stencil, field, rec_type_kind(key->plan.type),
                                 forms & ~rec_forms_to_coerce(key->plan.type));
    }
    if (usable && rows->ops->trace(rows, row->source, &self->stencil))
        rec_stencil_finish(&self->stencil);
    else
        rec_stencil_begin(&self->stencil);
}

/* Returns false, having changed nothing, unless the row fits the stencil and keeps the rules. */
static bool convert_by_stencil(rec_converter *self, rec_view bytes)
{
    const rec_rows *rows = self->options->rows;
    rec_stencil *stencil = &self->stencil;
    rec_buf *frames = &self->result.frames;
    if (stencil->slots.count == 0)
        return false;
    rec_row_begin(&self->row);
    if (!rows->ops->fit(rows, bytes, stencil, &self->row))
        return false;
    size_t begun = rec_frame_begin(frames);
    rec_buf_add_packed_example(frames, stencil->features.items, stencil->features.count);
    rec_view payload = rec_frame_end(frames, begun);
    if (self->rules && !rec_row_rules_hold(self->rules, payload))
        return false;
    rec_frame_seal(&self->result.frames, payload.size);
    rec_stencil_count(stencil);
    count_record(self, self->row.identity);
    return true;
}

static rec_status read_row(rec_converter *self, const rec_span *span, rec_error *err)
{
    const rec_rows *rows = self->options->rows;
    rec_row_begin(&self->row);
    self->parsed = false;
    REC_TRY(rows->ops->parse(rows, rec_view_of(self->chunk->bytes.data + span->at, span->size),
                             &self->row, err));
    self->parsed = true;
    if (self->options->depth != REC_CONVERT_COUNT)
        meet_keys(self, span->line);
    return REC_OK;
}

static rec_status convert_row(rec_converter *self, const rec_span *span, rec_error *err)
{
    const rec_convert_options *options = self->options;
    /* A row has no more values than bytes. */
    bool short_cut = options->rows->ops->fit && options->depth >= REC_CONVERT_MEASURE &&
                     !options->split_key &&
                     span->size < REC_MIN(REC_STENCIL_ROW_BYTES, options->max_values);
    if (short_cut &&
        convert_by_stencil(self, rec_view_of(self->chunk->bytes.data + span->at, span->size))) {
        self->misses = 0;
        return REC_OK;
    }
    self->coercion.doubts_guess = false;
    REC_TRY(read_row(self, span, err));
    if (self->unplanned && !self->observing)
        return rec_fail(err, REC_CHANGED, "the input has changed since it was surveyed");
    if (self->unplanned || self->options->depth == REC_CONVERT_SURVEY)
        return REC_OK;
    REC_TRY(make_record(self, err));
    /* One odd row does not replace the model, and rows that all differ are seldom tried. */
    self->misses++;
    if (short_cut && self->misses > 1 && (self->misses & (self->misses - 1)) == 0)
        trace_stencil(self);
    return REC_OK;
}

static void pass_on_warnings(rec_converter *self, uint64_t line)
{
    rec_strings *warnings = &self->coercion.warnings;
    char *place = rec_row_place(&self->row, self->options->rows->options.name, line);
    for (size_t i = 0; i < warnings->count; i++)
        rec_strings_take(&self->result.warnings, rec_format("%s: %s", place, warnings->items[i]));
    free(place);
    rec_strings_free(warnings);
}

static void handle_fault(rec_converter *self, uint64_t line, rec_error *fault)
{
    const rec_convert_options *options = self->options;
    const char *name = options->rows->options.name;
    if (options->rejects && fault->status == REC_BAD_DATA) {
        rec_row_add_reject(&self->row, name, line, fault, &self->result.rejects);
        self->result.reject_count++;
        for (size_t i = 0; self->parsed && i <= self->row.present.count; i++)
            *REC_PUSH(self->result.rejected_names) =
                i < self->row.present.count ? self->row.present.items[i]->name : (rec_view){0};
    } else if (self->coercion.doubts_guess && self->guessing && !options->typing->one_pass) {
        rec_error_set(&self->failure, REC_AGAIN, "a later row may widen the type of a key");
    } else if (self->failure.status == REC_OK) {
        rec_row_blame(&self->row, name, line, fault);
        rec_error_copy(&self->failure, fault);
    }
    rec_error_clear(fault);
}

static void clear_result(rec_converted *result)
{
    result->frames.size = result->splits.size = result->rejects.size = 0;
    result->count = result->reject_count = result->rejected_names.count = 0;
    rec_strings_free(&result->warnings);
}

static void convert_rows(rec_converter *self, bool observing)
{
    const rec_convert_options *options = self->options;
    rec_converted *result = &self->result;
    size_t count = self->chunk->spans.count;
    rec_error fault = {0};
    self->run++;
    self->observing = observing;
    self->unplanned = false;
    self->observed_rows = self->misses = self->met.count = 0;
    rec_error_clear(&self->failure);
    clear_result(result);
    rec_converter_trim(self);
    result->next_row = self->first_row;
    if (options->depth == REC_CONVERT_COUNT && !options->splits)
        result->count = result->next_row = count;
    size_t at = result->next_row;
    while (at < count && result->frames.size < options->max_output_bytes &&
           self->failure.status == REC_OK && !self->unplanned) {
        const rec_span *span = &self->chunk->spans.items[at++];
        rec_status status = convert_row(self, span, &fault);
        /* Ahead of its turn, a row may not load a large file. */
        if (status == REC_LIMIT && self->coercion.max_file_bytes < REC_MAX_EXAMPLE_BYTES) {
            rec_strings_free(&self->coercion.warnings);
            break;
        }
        if (status != REC_OK)
            handle_fault(self, span->line, &fault);
        if (self->coercion.warnings.count > 0)
            pass_on_warnings(self, span->line);
        result->next_row = at;
    }
    drop_stencil(self);
    /* The guess sees whole chunks, wherever a run stops. Faults there will be met again. */
    for (; at < count && observing && self->guessing; at++)
        if (read_row(self, &self->chunk->spans.items[at], &fault) != REC_OK)
            rec_error_clear(&fault);
    rec_row_begin(&self->row);
}

void rec_converter_run(rec_converter *self, const rec_row_chunk *chunk)
{
    const rec_convert_options *options = self->options;
    self->chunk = chunk;
    self->first_row = 0;
    self->coercion.max_file_bytes = options->max_early_file_bytes;
    convert_rows(self, self->guessing || options->depth == REC_CONVERT_SURVEY);
}

void rec_converter_resume(rec_converter *self)
{
    self->first_row = self->result.next_row;
    self->coercion.max_file_bytes = REC_MAX_EXAMPLE_BYTES;
    convert_rows(self, self->options->depth == REC_CONVERT_SURVEY);
}

void rec_converter_trim(rec_converter *self)
{
    if (self->result.frames.capacity > 2 * self->options->max_output_bytes)
        rec_buf_free(&self->result.frames);
}

static rec_status hand_over_evidence(rec_converter *self, rec_profile *profile, bool *stale,
                                     rec_error *err)
{
    rec_typing *typing = self->options->typing;
    for (size_t i = 0; i < self->met.count; i++) {
        key_state *key = &self->keys[self->met.items[i]];
        rec_view name = self->row.names.items[self->met.items[i]];
        REC_TRY(profile ? rec_profile_merge(profile, name, &key->evidence, err)
                        : rec_typing_learn(typing, name, &key->evidence, err));
        rec_evidence_free(&key->evidence);
        if (!profile) {
            rec_key_type plan = rec_typing_plan(typing, name, &key->labels);
            *stale |= !rec_plan_writes_alike(&key->plan, &plan);
        }
    }
    if (profile)
        profile->rows += self->observed_rows;
    else
        rec_typing_count_rows(typing, self->observed_rows);
    return REC_OK;
}

rec_status rec_converter_confirm(rec_converter *self, rec_profile *profile,
                                 const rec_converted **result, rec_error *err)
{
    bool stale = false;
    REC_TRY(rec_cancel_check(err));
    if (self->observing)
        REC_TRY(hand_over_evidence(self, profile, &stale, err));
    if (stale)
        convert_rows(self, false);
    *result = &self->result;
    return rec_error_copy(err, &self->failure);
}

void rec_converter_free(rec_converter *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->key_count; i++) {
        rec_names_free(&self->keys[i].labels);
        rec_evidence_free(&self->keys[i].evidence);
    }
    free(self->keys);
    free(self->met.items);
    rec_row_free(&self->row);
    rec_row_example_free(&self->example);
    rec_stencil_free(&self->stencil);
    rec_buf_free(&self->identity);
    rec_row_rules_free(self->rules);
    rec_buf_free(&self->result.frames);
    rec_buf_free(&self->result.splits);
    rec_buf_free(&self->result.rejects);
    free(self->result.rejected_names.items);
    rec_strings_free(&self->result.warnings);
    free(self);
}
