#include "tools/write/converter.h"

#include "base/cancel.h"
#include "ingest/complete.h"
#include "ingest/format.h"
#include "ingest/images.h"
#include "ingest/row_encoder.h"
#include "record/frame.h"
#include "tools/write/row_hashes.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    uint64_t run; /* the last that met this key */
    rec_key_type plan;
    rec_evidence evidence; /* from that run */
} key_state;

struct rec_converter {
    const rec_convert_options *options;
    rec_row row;
    rec_completer completer;
    rec_row_encoder *encoder;
    rec_coercion coercion;
    key_state *keys; /* one for each of the row's names */
    size_t key_count;
    rec_row_hasher *hasher; /* NULL without --split */
    bool has_rules;
    bool guessing;
    rec_template tmpl;

    /* Of the last run. */
    uint64_t run;
    rec_convert_task *task;
    size_t next_row;
    bool outgrown;
    bool observing;
    bool parsed;    /* the row at hand */
    bool unplanned; /* it met a key with no plan yet, and so made no more records */
    uint64_t observed_rows;
    uint64_t misses; /* rows since the last that fitted the template */
    REC_VECTOR(size_t) met;
    rec_converted result;
    rec_error failure;
};

rec_converter *rec_converter_new(const rec_convert_options *options)
{
    rec_converter *self = rec_alloc(1, sizeof *self);
    self->options = options;
    self->row.schema = options->rows->options.schema;
    self->completer = rec_completer_of(&self->row, options->fills,
                                       options->rows->options.traits & REC_FORMAT_TABLE);
    self->coercion = (rec_coercion){
        .row = &self->row,
        .typing = options->typing,
        .loader = options->loader,
        .refuses_gifs = options->for_tfds,
        .decode_images = options->depth == REC_CONVERT_WRITE,
    };
    self->has_rules = options->rules && options->depth == REC_CONVERT_WRITE;
    self->encoder = rec_row_encoder_new(&self->row, self->has_rules ? options->rules : NULL);
    if (options->split)
        self->hasher =
            rec_row_hasher_new(options->split, options->format, &self->row, options->typing);
    self->guessing =
        options->depth >= REC_CONVERT_MEASURE && !rec_typing_is_settled(options->typing);
    return self;
}

static inline key_state *meet_key(rec_converter *self, const rec_field *field)
{
    while (self->key_count <= field->index)
        (void)REC_APPEND(self->keys, self->key_count);
    key_state *key = &self->keys[field->index];
    if (key->run == self->run)
        return key;
    key->run = self->run;
    *REC_PUSH(self->met) = field->index;
    if (self->options->depth != REC_CONVERT_SURVEY && (self->guessing || !key->plan.known))
        key->plan = rec_typing_type_of(self->options->typing, field->name);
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
    for (size_t i = 0; i < self->completer.lacking.count; i++) {
        key_state *key = meet_key(self, self->completer.lacking.items[i]);
        if (self->observing)
            rec_evidence_observe_lack(&key->evidence);
    }
    self->observed_rows += self->observing;
}

/* Makes a record of the payload at the end of the frames. After a failure there is none. */
static rec_status seal_record(rec_converter *self, rec_view payload, const rec_template *tmpl,
                              rec_error *err)
{
    rec_converted *result = &self->result;
    if (self->hasher)
        REC_TRY(
            rec_row_hasher_add(self->hasher, payload, tmpl, &result->hashes, &result->tags, err));
    rec_frame_seal(&result->frames, payload.size);
    result->count++;
    return REC_OK;
}

/* Where a schema requires the label, it stays out, and the rules find the row bad. */
static rec_status add_unlabeled(rec_converter *self, rec_field *field, rec_error *err)
{
    const rec_convert_options *options = self->options;
    const rec_key_type *plan = &self->keys[field->index].plan;
    if (!plan->fills_gaps || rec_typing_is_in(options->typing, options->piece, plan->splits))
        return REC_OK;
    if (field->spec->needs_label && self->guessing && !options->one_pass)
        return rec_fail(err, REC_AGAIN, "a later row of the split may have a label");
    rec_field_add(field, (rec_datum){.forms = REC_FORM_INT, .integer = REC_UNLABELED});
    rec_row_encoder_add(self->encoder, field, plan);
    return REC_OK;
}

static rec_status write_example(rec_converter *self, rec_error *err)
{
    rec_row *row = &self->row;
    rec_example_draft draft;
    rec_row_encoder_begin(self->encoder);
    for (size_t i = 0; i < row->present.count; i++) {
        rec_field *field = row->present.items[i];
        const key_state *key = &self->keys[field->index];
        assert(key->run == self->run && key->plan.known);
        REC_TRY(rec_coerce(&self->coercion, field, &key->plan, err));
        if (key->plan.exposes_indexes && self->options->for_tfds)
            rec_field_expose_indexes(row, field);
        rec_row_encoder_add(self->encoder, field, &key->plan);
    }
    for (size_t i = 0; i < self->completer.lacking.count; i++)
        REC_TRY(add_unlabeled(self, self->completer.lacking.items[i], err));
    REC_TRY(rec_row_encoder_finish(self->encoder, &draft, err));
    uint64_t size = rec_example_measure(&draft);
    if (size > REC_MAX_EXAMPLE_BYTES)
        return rec_fail(err, REC_LIMIT, "its Example would have %s, past the limit of 2 GiB",
                        rec_size_text(size).text);
    uint8_t *payload = rec_frame_reserve(&self->result.frames, size);
    rec_example_write(&draft, payload);
    if (self->has_rules)
        REC_TRY(rec_row_encoder_check(self->encoder, rec_view_of(payload, size), err));
    return seal_record(self, rec_view_of(payload, size), NULL, err);
}

static rec_status make_record(rec_converter *self, rec_error *err)
{
    if (!self->row.opaque)
        return write_example(self, err);
    rec_view payload = self->row.source;
    memcpy(rec_frame_reserve(&self->result.frames, payload.size), payload.data, payload.size);
    return seal_record(self, payload, NULL, err);
}

/* Hands what the template has seen to the evidence, and drops its model. */
static void drop_template(rec_converter *self)
{
    rec_template *tmpl = &self->tmpl;
    uint64_t rows = self->observing ? tmpl->rows : 0;
    for (size_t i = 0; i < tmpl->slots.count && rows > 0; i++) {
        const rec_template_slot *slot = &tmpl->slots.items[i];
        rec_evidence_repeat(&self->keys[slot->field->index].evidence, slot->kind, rows, slot->least,
                            slot->most);
    }
    self->observed_rows += rows;
    rec_template_begin(tmpl);
}

/* Makes the row that was just converted the model, if it can be one. */
static void trace_template(rec_converter *self)
{
    const rec_rows *rows = self->options->rows;
    const rec_row *row = &self->row;
    bool usable = row->present.count > 0 && !row->sequence && !row->filled &&
                  self->completer.lacking.count == 0;
    drop_template(self);
    for (size_t i = 0; i < row->present.count && usable; i++) {
        const rec_field *field = row->present.items[i];
        const key_state *key = &self->keys[field->index];
        /* A new form must take the full path, which notes where it first appeared. */
        uint32_t forms = self->observing ? key->evidence.forms : REC_FORMS_ALL;
        usable = key->plan.shape.rank == 0 &&
                 rec_template_add(&self->tmpl, field, rec_type_kind(key->plan.type),
                                  forms & ~rec_forms_to_coerce(key->plan.type, field->spec));
    }
    if (usable && rows->ops->trace(rows, row->source, &self->tmpl))
        rec_template_finish(&self->tmpl);
    else
        rec_template_begin(&self->tmpl);
}

/* Returns false, having changed nothing, unless the row fits the template and keeps the rules. */
static bool convert_by_template(rec_converter *self, rec_view bytes, rec_error *scratch)
{
    const rec_rows *rows = self->options->rows;
    rec_template *tmpl = &self->tmpl;
    rec_buf *frames = &self->result.frames;
    if (tmpl->slots.count == 0)
        return false;
    rec_row_begin(&self->row);
    if (!rows->ops->fit(rows, bytes, tmpl, &self->row) ||
        (tmpl->narrow && !rec_template_in_range(tmpl)))
        return false;
    size_t begun = rec_frame_begin(frames);
    rec_buf_add_packed_example(frames, tmpl->features.items, tmpl->features.count);
    rec_view payload = rec_frame_end(frames, begun);
    if ((self->has_rules && rec_row_encoder_check(self->encoder, payload, scratch) != REC_OK) ||
        seal_record(self, payload, tmpl, scratch) != REC_OK) {
        rec_error_clear(scratch);
        return false;
    }
    rec_template_count(tmpl);
    return true;
}

static rec_status read_row(rec_converter *self, const rec_span *span, rec_error *err)
{
    const rec_rows *rows = self->options->rows;
    rec_row_begin(&self->row);
    self->parsed = false;
    REC_TRY(rows->ops->parse(rows, rec_row_chunk_text(&self->task->chunk, span), &self->row, err));
    REC_TRY(rec_complete_row(&self->completer, err));
    self->parsed = true;
    meet_keys(self, span->line);
    return REC_OK;
}

static bool lacks_key(const rec_row *row, rec_view name)
{
    for (size_t i = 0; i < row->present.count; i++)
        if (rec_view_equal(row->present.items[i]->name, name))
            return false;
    return true;
}

static rec_status convert_row(rec_converter *self, const rec_span *span, rec_error *err)
{
    const rec_convert_options *options = self->options;
    bool fast_path = options->rows->ops->fit && options->depth >= REC_CONVERT_MEASURE &&
                     span->size < REC_TEMPLATE_ROW_BYTES;
    if (fast_path && convert_by_template(self, rec_row_chunk_text(&self->task->chunk, span), err)) {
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
    if (options->sought && lacks_key(&self->row, options->sought->name))
        return rec_fail(err, REC_NOT_FOUND, "%s", options->sought->text);
    /* One odd row does not replace the model, and rows that all differ are seldom tried. */
    self->misses++;
    if (fast_path && self->misses > 1 && (self->misses & (self->misses - 1)) == 0)
        trace_template(self);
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
    } else if (self->coercion.doubts_guess && self->guessing && !options->one_pass) {
        rec_error_set(&self->failure, REC_AGAIN, "a later row may widen the type of a key");
    } else if (self->failure.status == REC_OK) {
        rec_row_blame(&self->row, name, line, fault);
        rec_error_copy(&self->failure, fault);
    }
    rec_error_clear(fault);
}

/* After the row's conversion, if any, so that no file is read twice. */
static void tally_images(rec_converter *self, uint64_t line, rec_error *fault)
{
    if (!self->options->tfds || !self->observing || !self->parsed || self->row.outgrown)
        return;
    for (size_t i = 0; i < self->row.present.count; i++) {
        rec_field *field = self->row.present.items[i];
        if (rec_field_tally_images(&self->coercion, field, (rec_origin){self->options->piece, line},
                                   &self->keys[field->index].evidence, fault) != REC_OK)
            handle_fault(self, line, fault);
    }
}

static void begin_run(rec_converter *self)
{
    rec_converted *result = &self->result;
    self->run++;
    self->observing =
        !self->task->observed && (self->guessing || self->options->depth == REC_CONVERT_SURVEY);
    self->unplanned = false;
    self->observed_rows = self->misses = self->met.count = 0;
    rec_error_clear(&self->failure);
    result->frames.size = result->hashes.size = result->tags.size = result->rejects.size = 0;
    result->count = result->reject_count = result->rejected_names.count = 0;
    rec_strings_free(&result->warnings);
    rec_converter_trim(self);
}

void rec_converter_run(rec_converter *self, rec_convert_task *task, rec_row_limits limits)
{
    const rec_convert_options *options = self->options;
    const rec_span *spans = task->chunk.spans.items;
    size_t at = task->next_row, count = task->chunk.spans.count;
    rec_error fault = {0};
    /* The fast path counts no values, and a row has no more of them than bytes. */
    assert(at < count && limits.of[REC_ROW_VALUES] >= REC_TEMPLATE_ROW_BYTES);
    self->task = task;
    self->row.limits = limits;
    begin_run(self);
    if (options->depth == REC_CONVERT_COUNT)
        self->result.count = at = count;
    for (; at < count && self->result.frames.size < options->max_output_bytes &&
           self->failure.status == REC_OK && !self->unplanned && !self->row.outgrown;
         at++) {
        if (convert_row(self, &spans[at], &fault) != REC_OK)
            handle_fault(self, spans[at].line, &fault);
        if (self->coercion.warnings.count > 0)
            pass_on_warnings(self, spans[at].line);
        tally_images(self, spans[at].line, &fault);
    }
    self->next_row = at;
    drop_template(self);
    /* The guess sees whole chunks, wherever a run stops. Faults there will be met again. */
    for (; at < count && self->observing && self->guessing && !self->row.outgrown; at++) {
        if (read_row(self, &spans[at], &fault) != REC_OK)
            rec_error_clear(&fault);
        tally_images(self, spans[at].line, &fault);
    }
    self->outgrown = self->row.outgrown;
    for (size_t i = 0; i < self->met.count && self->outgrown; i++)
        rec_evidence_free(&self->keys[self->met.items[i]].evidence);
    rec_row_begin(&self->row);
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
            rec_key_type plan = rec_typing_type_of(typing, name);
            *stale |= !rec_key_types_write_alike(&key->plan, &plan);
        }
    }
    if (profile)
        profile->rows += self->observed_rows;
    else
        rec_typing_count_rows(typing, self->options->piece, self->observed_rows);
    return REC_OK;
}

rec_status rec_converter_confirm(rec_converter *self, rec_profile *profile,
                                 const rec_converted **result, rec_row_part *outgrown,
                                 rec_error *err)
{
    bool stale = false;
    REC_TRY(rec_cancel_check(err));
    assert((profile != NULL) == (self->options->depth == REC_CONVERT_SURVEY));
    if (self->observing && !self->outgrown) {
        REC_TRY(hand_over_evidence(self, profile, &stale, err));
        self->task->observed = true;
    }
    if (stale)
        rec_converter_run(self, self->task, self->row.limits);
    *result = self->outgrown ? NULL : &self->result;
    *outgrown = self->row.outgrown_part;
    if (self->outgrown)
        return REC_OK;
    REC_TRY(rec_error_copy(err, &self->failure));
    /* Every row that the run passed is one record or one reject, and none waits for its type. */
    assert(!self->unplanned);
    assert(profile ||
           self->result.count + self->result.reject_count == self->next_row - self->task->next_row);
    assert(!self->hasher || self->result.hashes.size == self->result.count * sizeof(uint64_t));
    self->task->next_row = self->next_row;
    return REC_OK;
}

void rec_converter_free(rec_converter *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->key_count; i++)
        rec_evidence_free(&self->keys[i].evidence);
    free(self->keys);
    free(self->met.items);
    rec_completer_free(&self->completer);
    rec_row_free(&self->row);
    rec_row_encoder_free(self->encoder);
    rec_template_free(&self->tmpl);
    rec_row_hasher_free(self->hasher);
    rec_buf_free(&self->result.frames);
    rec_buf_free(&self->result.hashes);
    rec_buf_free(&self->result.tags);
    rec_buf_free(&self->result.rejects);
    free(self->result.rejected_names.items);
    rec_strings_free(&self->result.warnings);
    free(self);
}
