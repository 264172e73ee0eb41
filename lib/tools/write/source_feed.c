#include "tools/write/source_feed.h"

#include "base/checksum.h"
#include "ingest/archive/members.h"
#include "store/path.h"

#include <stdlib.h>

#define MAX_ROW_WARNINGS 20

typedef struct {
    rec_feed_cursor cursor;
    rec_feed_request request;
    rec_reading *reading;
    rec_raw_reading *raw;
    bool rejected;
} cursor_state;

static void close_cursor(rec_feed_cursor *cursor)
{
    cursor_state *state = (cursor_state *)cursor;
    if (!state)
        return;
    rec_reading_free(state->reading);
    rec_raw_reading_free(state->raw);
    free(state);
}

static rec_status open_cursor(rec_feed *feed, const rec_feed_request *request,
                              rec_feed_cursor **cursor, rec_error *err)
{
    rec_source_feed *self = (rec_source_feed *)feed;
    cursor_state *state = rec_alloc(1, sizeof *state);
    rec_status status = REC_OK;
    *state = (cursor_state){.cursor = {feed}, .request = *request};
    if (self->inputs[request->piece].format == REC_FROM_RAW)
        state->raw = rec_raw_reading_new(self, request);
    else
        status = rec_reading_start(self, request, NULL, &state->reading, err);
    if (status == REC_OK)
        *cursor = &state->cursor;
    else
        close_cursor(&state->cursor);
    return status;
}

/* Neighbouring shards convert the rows at their seam twice, so repeats are dropped. */
static void log_warnings(rec_source_feed *self, const rec_strings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++) {
        pthread_mutex_lock(&self->lock);
        size_t count = self->warnings.count;
        bool is_new =
            count <= MAX_ROW_WARNINGS && !rec_strings_contain(&self->warnings, warnings->items[i]);
        if (is_new)
            rec_strings_add(&self->warnings, warnings->items[i]);
        pthread_mutex_unlock(&self->lock);
        if (is_new)
            rec_log(self->context->observer, REC_LOG_WARNING, "%s",
                    count < MAX_ROW_WARNINGS ? warnings->items[i]
                                             : "further warnings about rows are not shown");
    }
}

/* Once for each row, in order. */
static rec_status set_aside(rec_source_feed *self, const rec_converted *converted, rec_error *err)
{
    const rec_view *names = converted->rejected_names.items;
    for (size_t i = 0, first = 0; i < converted->rejected_names.count; i++) {
        if (names[i].data)
            continue;
        rec_typing_discount(&self->typing, &names[first], i - first);
        first = i + 1;
    }
    return rec_rejects_add(self->rejects, converted, err);
}

static rec_status next_batch(rec_feed_cursor *cursor, rec_feed_batch *batch, rec_error *err)
{
    cursor_state *state = (cursor_state *)cursor;
    rec_source_feed *self = (rec_source_feed *)cursor->feed;
    const rec_converted *converted;
    *batch = (rec_feed_batch){0};
    if (state->raw)
        return rec_raw_reading_next(state->raw, batch, err);
    do {
        REC_TRY(rec_reading_next(state->reading, &converted, batch, err));
        if (!converted) {
            if (!state->request.from && !state->rejected)
                self->inputs[state->request.piece].clean = true;
            batch->end = true;
            return REC_OK;
        }
        state->rejected |= converted->reject_count > 0;
        log_warnings(self, &converted->warnings);
        if (self->rejects && self->feed.one_pass)
            REC_TRY(set_aside(self, converted, err));
    } while (converted->count == 0);
    batch->batch =
        (rec_batch){.bytes = rec_buf_view(&converted->frames), .count = converted->count};
    batch->splits = self->options->split ? converted->splits.data : NULL;
    return REC_OK;
}

static rec_status add_inputs(rec_feed *feed, rec_job *job, rec_error *err)
{
    rec_source_feed *self = (rec_source_feed *)feed;
    for (size_t i = 0; i < self->input_count; i++)
        rec_job_add_input(job, self->inputs[i].path, &self->inputs[i].info);
    if (self->options->schema) {
        char *fact = rec_format(
            "schema %s", rec_hex64_text(rec_hash64(rec_buf_view(&self->schema_text), 0)).text);
        rec_job_add_input(job, fact, NULL);
        free(fact);
    }
    return rec_source_feed_add_named_files(self, job, err);
}

static bool has_keys(const rec_source_input *input)
{
    return input->format != REC_FROM_RAW && input->format != REC_FROM_LINES;
}

/* Reads a whole piece for its profile, or else for its rejects. */
static rec_status read_through(rec_source_feed *self, const rec_feed_request *request,
                               rec_profile *profile, rec_error *err)
{
    rec_reading *reading;
    rec_status status = rec_reading_start(self, request, profile, &reading, err);
    while (status == REC_OK) {
        const rec_converted *converted;
        status = rec_reading_next(reading, &converted, &(rec_feed_batch){0}, err);
        if (status != REC_OK || !converted)
            break;
        if (!profile)
            status = set_aside(self, converted, err);
    }
    rec_reading_free(reading);
    return status;
}

static rec_status survey(rec_feed *feed, const rec_feed_request *request, json_object **result,
                         rec_error *err)
{
    rec_source_feed *self = (rec_source_feed *)feed;
    rec_profile profile = {0};
    rec_status status = has_keys(&self->inputs[request->piece])
                            ? read_through(self, request, &profile, err)
                            : REC_OK;
    if (status == REC_OK)
        *result = rec_profile_to_json(&profile);
    rec_profile_free(&profile);
    return status;
}

static rec_status absorb(rec_feed *feed, size_t piece, json_object *result, rec_error *err)
{
    rec_source_feed *self = (rec_source_feed *)feed;
    REC_TRY(rec_typing_absorb(&self->typing, piece, self->input_count, result, err));
    return piece + 1 == self->input_count ? rec_source_feed_check(self, err) : REC_OK;
}

/* Shards may have been written in any order and by any process, so the rows are found anew. */
static rec_status gather_rejects(rec_source_feed *self, rec_error *err)
{
    const rec_context *context = self->context;
    for (size_t i = 0; i < self->input_count && !self->feed.one_pass; i++) {
        rec_feed_request request = {.piece = i,
                                    .purpose = REC_READ_WRITE,
                                    .threads = context->jobs,
                                    .memory_bytes = context->memory_bytes / 2};
        if (has_keys(&self->inputs[i]) && !self->inputs[i].clean)
            REC_TRY(read_through(self, &request, NULL, err));
    }
    return REC_OK;
}

static rec_status describe(rec_feed *feed, uint64_t records, rec_error *err)
{
    rec_source_feed *self = (rec_source_feed *)feed;
    rec_schema *written = &feed->meaning.schema;
    REC_TRY(rec_typing_check(&self->typing, err));
    REC_TRY(rec_source_feed_check(self, err));
    if (self->rejects) {
        REC_TRY(gather_rejects(self, err));
        REC_TRY(rec_rejects_judge(self->rejects, records, err));
    }
    rec_typing_warn(&self->typing, self->context->observer);
    rec_typing_describe(&self->typing, written);
    rec_source_feed_advise(self, written);
    if (self->inputs[0].format == REC_FROM_FILES &&
        rec_schema_find(written, rec_view_text(REC_LABEL_KEY))) {
        feed->meaning.input_key =
            rec_schema_find(written, rec_view_text("image")) ? "image" : "data";
        feed->meaning.target_key = REC_LABEL_KEY;
    }
    return REC_OK;
}

static rec_status finish(rec_feed *feed, rec_error *err)
{
    rec_rejects *rejects = ((rec_source_feed *)feed)->rejects;
    return rejects ? rec_rejects_finish(rejects, err) : REC_OK;
}

static void free_feed(rec_feed *feed)
{
    rec_source_feed *self = (rec_source_feed *)feed;
    for (size_t i = 0; i < self->input_count; i++) {
        free(self->inputs[i].path);
        rec_strings_free(&self->inputs[i].members);
    }
    free(self->inputs);
    free(self->pieces);
    rec_rejects_free(self->rejects);
    rec_typing_free(&self->typing);
    rec_strings_free(&self->names);
    rec_strings_free(&self->warnings);
    rec_strings_free(&feed->splits);
    rec_meaning_free(&feed->meaning);
    rec_splits_free(&self->splits);
    rec_schema_free(&self->schema);
    rec_schema_free(&self->rules);
    rec_buf_free(&self->schema_text);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void describe_pieces(rec_source_feed *self)
{
    rec_feed *feed = &self->feed;
    rec_view label = rec_view_text(REC_LABEL_KEY);
    feed->pieces = self->pieces = rec_alloc(self->input_count, sizeof *self->pieces);
    feed->piece_count = self->input_count;
    for (size_t i = 0; i < self->input_count; i++) {
        const rec_source_input *input = &self->inputs[i];
        rec_piece *piece = &self->pieces[i];
        *piece = (rec_piece){
            .path = self->names.items[i], .stored_bytes = input->info.size, .split = input->split};
        /* A fragment cannot name its split, so the piece does. */
        if (input->format == REC_FROM_RAW && self->options->split)
            piece->split =
                rec_splits_pick(&self->splits, rec_view_text(rec_path_base(piece->path)));
        feed->one_pass |= input->info.kind == REC_STREAM;
        feed->guesses |= has_keys(input);
        if (input->format == REC_FROM_FILES && !rec_schema_find(&self->schema, label)) {
            rec_schema_feature(&self->schema, label)->type = REC_TYPE_LABEL;
            self->implied_label = true;
        }
    }
    feed->splits_by_record = self->options->split && self->inputs[0].format != REC_FROM_RAW;
    feed->converts = self->inputs[0].format != REC_FROM_RAW;
    /* With rejects, the guess could blame other rows than a survey would. */
    feed->needs_survey = feed->guesses && self->rejects;
    for (size_t i = 0; i < self->schema.keys.count; i++)
        feed->needs_survey |= rec_spec_discovers_labels(&self->schema.features[i]);
    if (feed->one_pass)
        feed->needs_survey = feed->guesses = false;
    self->typing.paths = self->names.items;
    self->typing.one_pass = feed->one_pass;
}

rec_status rec_source_feed_new(const rec_context *context, const void *argument, rec_feed **feed,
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
        .finish = finish,
    };
    rec_source_feed *self = rec_alloc(1, sizeof *self);
    self->feed.ops = &ops;
    self->context = context;
    self->options = argument;
    pthread_mutex_init(&self->lock, NULL);
    rec_typing_init(&self->typing, &self->schema);
    rec_status status = rec_source_feed_configure(self, err);
    if (status == REC_OK)
        status = rec_source_feed_find_inputs(self, err);
    if (status != REC_OK) {
        free_feed(&self->feed);
        return status;
    }
    describe_pieces(self);
    *feed = &self->feed;
    return REC_OK;
}
