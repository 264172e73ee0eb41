#include "tools/write/write.h"

#include "base/checksum.h"
#include "ingest/archive/members.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tools/write/advice.h"
#include "tools/write/census.h"
#include "tools/write/gaps.h"
#include "tools/write/halves.h"
#include "tools/write/model.h"
#include "tools/write/open_input.h"
#include "tools/write/pair.h"
#include "tools/write/reading.h"
#include "tools/write/rejects.h"
#include "tools/write/row_hashes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define MAX_ROW_WARNINGS 20

typedef struct {
    atomic_bool announced; /* notes on its layout were given */
    atomic_bool clean;     /* this process read all of it, and rejected nothing */
    rec_profile survey;    /* until it is absorbed, unless it is stored */
} input_state;

typedef struct {
    rec_feed feed;
    rec_write_settings settings;
    rec_piece *pieces;
    input_state *states;
    bool keeps_surveys; /* no other process needs them, so they are spared the trip through JSON */
    rec_typing *typing;
    rec_rejects *rejects;
    rec_charge description;

    pthread_mutex_t lock; /* guards the rest */
    rec_strings warnings;
} source_feed;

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

static rec_status start_reading(source_feed *self, const rec_feed_request *request,
                                rec_profile *profile, rec_reading **reading, rec_error *err)
{
    bool announced = atomic_exchange(&self->states[request->piece].announced, true);
    return rec_reading_start(&self->settings, self->typing, request, profile,
                             announced ? NULL : self->settings.context->observer, reading, err);
}

static rec_status open_cursor(rec_feed *feed, const rec_feed_request *request,
                              rec_feed_cursor **cursor, rec_error *err)
{
    source_feed *self = (source_feed *)feed;
    cursor_state *state = rec_alloc(1, sizeof *state);
    rec_status status = REC_OK;
    *state = (cursor_state){.cursor = {feed}, .request = *request};
    if (!self->settings.inputs.items[request->piece].format->open)
        state->raw = rec_raw_reading_new(&self->settings, request);
    else
        status = start_reading(self, request, NULL, &state->reading, err);
    if (status == REC_OK)
        *cursor = &state->cursor;
    else
        close_cursor(&state->cursor);
    return status;
}

/* Neighbouring shards convert the rows at their seam twice, so repeats are dropped. */
static void log_warnings(source_feed *self, const rec_strings *warnings)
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
            rec_log(self->settings.context->observer, REC_LOG_WARNING, "%s",
                    count < MAX_ROW_WARNINGS ? warnings->items[i]
                                             : "further warnings about rows are not shown");
    }
}

/* Once for each row, in order. */
static rec_status set_aside(source_feed *self, size_t piece, const rec_converted *converted,
                            rec_error *err)
{
    const rec_view *names = converted->rejected_names.items;
    for (size_t i = 0, first = 0; i < converted->rejected_names.count; i++) {
        if (names[i].data)
            continue;
        rec_typing_discount(self->typing, piece, &names[first], i - first);
        first = i + 1;
    }
    return rec_rejects_add(self->rejects, rec_buf_view(&converted->rejects),
                           converted->reject_count, err);
}

static rec_status next_batch(rec_feed_cursor *cursor, rec_feed_batch *batch, rec_error *err)
{
    cursor_state *state = (cursor_state *)cursor;
    source_feed *self = (source_feed *)cursor->feed;
    const rec_converted *converted;
    *batch = (rec_feed_batch){0};
    if (state->raw)
        return rec_raw_reading_next(state->raw, batch, err);
    do {
        REC_TRY(rec_reading_next(state->reading, &converted, batch, err));
        if (!converted) {
            if (!state->request.from && !state->rejected)
                self->states[state->request.piece].clean = true;
            batch->end = true;
            return REC_OK;
        }
        state->rejected |= converted->reject_count > 0;
        log_warnings(self, &converted->warnings);
        if (self->rejects && self->feed.one_pass)
            REC_TRY(set_aside(self, state->request.piece, converted, err));
    } while (converted->count == 0);
    batch->batch =
        (rec_batch){.bytes = rec_buf_view(&converted->frames), .count = converted->count};
    batch->hashes = (const void *)converted->hashes.data;
    batch->tags = (const void *)converted->tags.data;
    return REC_OK;
}

static rec_status add_inputs(rec_feed *feed, rec_job *job, rec_error *err)
{
    source_feed *self = (source_feed *)feed;
    const rec_write_settings *settings = &self->settings;
    self->keeps_surveys = !rec_job_is_durable(job);
    /* Shards that were converted by other rules must not join these. */
    if (feed->converts)
        rec_job_add_rule(job, "conversion 2");
    for (size_t i = 0; i < settings->inputs.count; i++)
        rec_job_add_input(job, settings->inputs.items[i].path, &settings->inputs.items[i].info);
    if (settings->options->schema) {
        char *fact = rec_format(
            "schema %s", rec_hex64_text(rec_hash64(rec_buf_view(&settings->schema_text), 0)).text);
        rec_job_add_input(job, fact, NULL);
        free(fact);
    }
    if (settings->options->model.like || settings->options->model.features)
        rec_model_add_input(&settings->model, job);
    return rec_add_named_files(settings, job, err);
}

static bool has_keys(const source_feed *self, size_t piece)
{
    return self->settings.inputs.items[piece].format->traits & REC_FORMAT_KEYS;
}

/* Reads a whole piece for its profile, or else for its rejects. */
static rec_status read_through(source_feed *self, const rec_feed_request *request,
                               rec_profile *profile, rec_error *err)
{
    rec_reading *reading;
    rec_status status = start_reading(self, request, profile, &reading, err);
    while (status == REC_OK) {
        const rec_converted *converted;
        status = rec_reading_next(reading, &converted, &(rec_feed_batch){0}, err);
        if (status != REC_OK || !converted)
            break;
        if (!profile)
            status = set_aside(self, request->piece, converted, err);
    }
    rec_reading_free(reading);
    return status;
}

static rec_status survey(rec_feed *feed, const rec_feed_request *request, json_object **result,
                         rec_error *err)
{
    source_feed *self = (source_feed *)feed;
    rec_profile *profile = &self->states[request->piece].survey;
    profile->stored = !self->keeps_surveys;
    if (has_keys(self, request->piece))
        REC_TRY(read_through(self, request, profile, err));
    *result = self->keeps_surveys ? rec_json_object() : rec_profile_to_json(profile);
    rec_class_summary_store(&self->settings.inputs.items[request->piece].classes, *result);
    if (!self->keeps_surveys)
        rec_profile_free(profile);
    return REC_OK;
}

static rec_status absorb(rec_feed *feed, size_t piece, json_object *result, rec_error *err)
{
    source_feed *self = (source_feed *)feed;
    rec_profile *profile = &self->states[piece].survey;
    if (!self->keeps_surveys)
        REC_TRY(rec_profile_merge_json(profile, result, piece, err));
    rec_class_summary_load(result, &self->settings.inputs.items[piece].classes);
    REC_TRY(rec_typing_absorb(self->typing, piece, feed->piece_count, profile, err));
    if (piece + 1 < feed->piece_count)
        return REC_OK;
    const rec_profile *seen = rec_typing_profile(self->typing);
    REC_TRY(rec_refuse_mistakes(&self->settings, seen, err));
    return rec_refuse_unknown_pair(&self->settings, seen, err);
}

/* Shards may have been written in any order and by any process, so the rows are found anew. */
static rec_status gather_rejects(source_feed *self, rec_error *err)
{
    for (size_t i = 0; i < self->feed.piece_count && !self->feed.one_pass; i++) {
        rec_feed_request request = {.piece = i,
                                    .purpose = REC_READ_WRITE,
                                    .threads = self->settings.context->jobs,
                                    .memory_bytes = rec_budget_left()};
        if (has_keys(self, i) && !self->states[i].clean)
            REC_TRY(read_through(self, &request, NULL, err));
    }
    return REC_OK;
}

static bool is_archive_of_samples(const rec_source_input *input)
{
    return (input->format->traits & REC_FORMAT_SAMPLES) && input->info.kind != REC_DIRECTORY;
}

/* Halves lack members, so where all samples have all keys, the archives need no other reading. */
static rec_status refuse_half_samples(source_feed *self, const rec_profile *seen, rec_error *err)
{
    rec_write_settings *settings = &self->settings;
    bool may_differ = self->rejects || settings->options->fills.count > 0;
    for (size_t i = 0; i < seen->names.count; i++)
        may_differ |= seen->evidence[i].rows < seen->rows;
    for (size_t i = 0; i < settings->inputs.count && may_differ; i++) {
        const rec_source_input *input = &settings->inputs.items[i];
        if (!(input->format->traits & REC_FORMAT_SAMPLES) ||
            (self->feed.one_pass && is_archive_of_samples(input)))
            continue;
        if (!settings->halves)
            settings->halves = rec_halves_new(settings);
        REC_TRY(is_archive_of_samples(input) ? rec_pass_over_input(settings, i, err)
                                             : rec_halves_add_folder(settings->halves, i, err));
    }
    rec_status status = settings->halves ? rec_halves_refuse(settings->halves, err) : REC_OK;
    rec_halves_free(settings->halves);
    settings->halves = NULL;
    return status;
}

static rec_status describe(rec_feed *feed, uint64_t records, rec_error *err)
{
    source_feed *self = (source_feed *)feed;
    const rec_profile *seen = rec_typing_profile(self->typing);
    rec_schema *written = &feed->meaning.schema;
    REC_TRY(refuse_half_samples(self, seen, err));
    REC_TRY(rec_typing_check(self->typing, err));
    REC_TRY(rec_refuse_mistakes(&self->settings, seen, err));
    if (self->rejects) {
        REC_TRY(gather_rejects(self, err));
        REC_TRY(rec_rejects_judge(self->rejects, records, err));
    }
    if (self->settings.options->tfds)
        REC_TRY(rec_refuse_gaps(&self->settings, self->typing, err));
    /* The description takes the place of the converters, and lasts until the end. */
    size_t bytes = seen->names.count * REC_SCHEMA_KEY_BYTES + rec_typing_extra_bytes(self->typing) +
                   (self->settings.options->tfds ? rec_tfds_features_bytes(&seen->names) : 0);
    REC_TRY(rec_charge_window(&self->description, bytes, bytes, "describing the keys", err));
    rec_typing_warn(self->typing, self->settings.context->observer);
    rec_typing_describe(self->typing, written);
    rec_lineage_of_inputs(&self->settings, written, &feed->lineage);
    rec_warn_of_mistakes(&self->settings, seen, written);
    if (self->settings.inputs.items[0].format == &rec_files_format &&
        rec_schema_find(written, rec_view_text(REC_LABEL_KEY))) {
        feed->meaning.input_key =
            rec_schema_find(written, rec_view_text("image")) ? "image" : "data";
        feed->meaning.target_key = REC_LABEL_KEY;
    }
    return rec_write_describe_by_model(&self->settings, seen, &feed->meaning, err);
}

static rec_status finish(rec_feed *feed, rec_error *err)
{
    rec_rejects *rejects = ((source_feed *)feed)->rejects;
    return rejects ? rec_rejects_finish(rejects, err) : REC_OK;
}

static void free_feed(rec_feed *feed)
{
    source_feed *self = (source_feed *)feed;
    for (size_t i = 0; i < feed->piece_count; i++)
        rec_profile_free(&self->states[i].survey);
    free(self->states);
    free(self->pieces);
    rec_rejects_free(self->rejects);
    rec_halves_free(self->settings.halves);
    rec_typing_free(self->typing);
    rec_strings_free(&self->warnings);
    rec_meaning_free(&feed->meaning);
    rec_names_free(&feed->open_labels);
    rec_lineage_free(&feed->lineage);
    rec_charge_free(&self->description);
    rec_write_settings_free(&self->settings);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static bool takes_classes(const rec_write_settings *settings, const rec_source_input *input)
{
    int level = settings->rows.label_level;
    return level == REC_LEVEL_UNSAID
               ? input->format == &rec_files_format
               : level != REC_LEVEL_NONE && (input->format->traits & REC_FORMAT_ARCHIVE);
}

/* What an archive holds is not known before it is read. */
static bool may_have_class_folders(const rec_write_settings *settings,
                                   const rec_source_input *input)
{
    bool found = input->members.count == 0;
    for (size_t i = 0; i < input->members.count && !found; i++)
        found = strchr(input->members.items[i], '/');
    return found && takes_classes(settings, input);
}

static void describe_pieces(source_feed *self)
{
    rec_feed *feed = &self->feed;
    rec_write_settings *settings = &self->settings;
    const rec_source_inputs *inputs = &settings->inputs;
    rec_view label = rec_view_text(REC_LABEL_KEY);
    bool splits = settings->options->split;
    feed->pieces = self->pieces = rec_alloc(inputs->count, sizeof *self->pieces);
    self->states = rec_alloc(inputs->count, sizeof *self->states);
    feed->piece_count = inputs->count;
    feed->splits = splits ? settings->splits.names : inputs->splits;
    feed->one_pass = inputs->has_stream;
    feed->converts = inputs->items[0].format->open;
    feed->splits_by_record = splits;
    for (size_t i = 0; i < inputs->count; i++) {
        const rec_source_input *input = &inputs->items[i];
        rec_piece *piece = &self->pieces[i];
        *piece = (rec_piece){.path = inputs->names.items[i],
                             .stored_bytes = input->info.size,
                             .split = input->split};
        feed->wants_shuffle |= settings->options->tfds && may_have_class_folders(settings, input);
        feed->guesses |= has_keys(self, i) && !feed->one_pass;
        /* A pipe cannot be read again, so its keys are noted as they come. */
        if (feed->one_pass && is_archive_of_samples(input) && !settings->halves)
            settings->halves = rec_halves_new(settings);
        if (takes_classes(settings, input) && !rec_schema_find(&settings->schema, label)) {
            *rec_schema_feature(&settings->schema, label) =
                (rec_feature_spec){REC_TYPE_LABEL, .optional = true, .allow_unlabeled = true};
            settings->implied_label = true;
        }
    }
}

/* May be called again, before any row is read, once `settings.model` is no longer empty. */
static rec_status start_typing(source_feed *self, rec_error *err)
{
    rec_feed *feed = &self->feed;
    rec_write_settings *settings = &self->settings;
    const rec_source_inputs *inputs = &settings->inputs;
    rec_typing_free(self->typing);
    self->typing = NULL;
    REC_TRY(rec_write_follow_model(settings, err));
    /* With rejects, the guess could blame other rows than a survey would. */
    feed->needs_survey = feed->guesses && self->rejects;
    for (size_t i = 0; i < settings->schema.keys.count && !feed->one_pass; i++)
        feed->needs_survey |= rec_spec_discovers_labels(&settings->schema.features[i]);
    self->typing = rec_typing_new(&settings->schema, inputs->names.items, feed->one_pass);
    for (size_t i = 0; i < inputs->count; i++)
        rec_typing_set_split(self->typing, i, inputs->items[i].split);
    return REC_OK;
}

static rec_status follow(rec_feed *feed, rec_model *model, rec_error *err)
{
    source_feed *self = (source_feed *)feed;
    self->settings.model = *model;
    *model = (rec_model){0};
    return start_typing(self, err);
}

static void offer_to_follow(source_feed *self)
{
    const rec_schema *schema = &self->settings.schema;
    self->feed.follows = self->settings.model.hold == REC_MODEL_NONE && has_keys(self, 0);
    for (size_t i = 0; self->feed.follows && i < schema->keys.count; i++)
        if (rec_spec_discovers_labels(&schema->features[i]))
            rec_names_add(&self->feed.open_labels, schema->keys.items[i]);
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
        .follow = follow,
    };
    const rec_source_options *options = argument;
    source_feed *self = rec_alloc(1, sizeof *self);
    self->feed.ops = &ops;
    self->settings = (rec_write_settings){.context = context, .options = options};
    pthread_mutex_init(&self->lock, NULL);
    rec_status status = rec_write_settings_read(&self->settings, err);
    if (status == REC_OK && options->rejects)
        status = rec_rejects_new(context, options->rejects, options->max_loss, &self->rejects, err);
    if (status == REC_OK)
        status = rec_source_inputs_find(&self->settings, err);
    if (status == REC_OK) {
        describe_pieces(self);
        status = start_typing(self, err);
    }
    if (status != REC_OK) {
        free_feed(&self->feed);
        return status;
    }
    offer_to_follow(self);
    *feed = &self->feed;
    return REC_OK;
}
