#include "stream/record_feed.h"

#include "base/alloc.h"
#include "base/split.h"
#include "dataset/inferred.h"
#include "dataset/side_files.h"
#include "example/example.h"
#include "example/pixels.h"
#include "example/schema.h"
#include "json/json.h"
#include "stream/file_feed.h"
#include "stream/file_keys.h"
#include "stream/first_records.h"
#include "stream/masks.h"
#include "stream/merge_stages.h"
#include "stream/record_hashes.h"
#include "stream/split_names.h"
#include "tfds/features.h"
#include "tfds/fit.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

/* With more keys than this, workers share one inference, lest each hold a copy of them all. */
#define MOST_OWN_KEYS 2048

typedef struct {
    rec_feed feed;
    const rec_context *context;
    rec_datasets found;
    rec_model model;
    rec_merge merge;
    rec_lineage split_lineages[REC_MAX_SPLITS];
    rec_feed *source;               /* their records, with any stages applied; it owns the pieces */
    const rec_split_options *split; /* or NULL */
    rec_inference *inference;       /* if plain shards are to become a TFDS directory */
    rec_stage *masks;               /* of `source`, if they may hold masks; or NULL */
    pthread_mutex_t mutex;          /* for that */
    bool stores_surveys;            /* as JSON; otherwise they go straight into the inference */
    bool describes_to_tfds;
    bool has_told; /* of the choices made for TFDS */
    rec_charge description;
} record_feed;

typedef struct {
    rec_feed_cursor cursor;
    const char *path;
    rec_feed_cursor *source;
    rec_inference *inference;  /* to add the records to, or NULL */
    uint8_t split;             /* of the piece */
    rec_record_hashes *hashes; /* NULL unless the records are to be split */
    rec_example example;
} record_cursor;

static void close_cursor(rec_feed_cursor *cursor)
{
    record_cursor *self = (record_cursor *)cursor;
    if (self->source)
        self->source->feed->ops->close(self->source);
    rec_example_free(&self->example);
    rec_record_hashes_free(self->hashes);
    free(self);
}

static rec_status open_cursor(rec_feed *feed, const rec_feed_request *request,
                              rec_feed_cursor **cursor, rec_error *err)
{
    const record_feed *files = (const record_feed *)feed;
    record_cursor *self = rec_alloc(1, sizeof *self);
    /* A stream cannot be surveyed, so its features are inferred on the way. */
    *self = (record_cursor){
        {feed},
        feed->pieces[request->piece].path,
        .split = feed->pieces[request->piece].split,
        .inference = feed->one_pass ? files->inference : NULL,
        .hashes = files->split ? rec_record_hashes_new(feed, files->split, request) : NULL};
    rec_feed_request wanted = *request;
    wanted.whole = request->whole || self->inference || self->hashes;
    rec_status status = files->source->ops->open(files->source, &wanted, &self->source, err);
    if (status == REC_OK)
        *cursor = &self->cursor;
    else
        close_cursor(&self->cursor);
    return status;
}

static rec_status infer_from_example(record_cursor *self, rec_error *err)
{
    record_feed *feed = (record_feed *)self->cursor.feed;
    size_t keys = REC_MAX(self->example.features.count + self->example.lists.count,
                          rec_inference_keys(self->inference)->count);
    rec_inference_set_split(self->inference, self->split);
    if (feed->stores_surveys || keys <= MOST_OWN_KEYS)
        return rec_inference_add(self->inference, &self->example, err);
    pthread_mutex_lock(&feed->mutex);
    rec_inference_set_split(feed->inference, self->split);
    rec_status status = rec_inference_add(feed->inference, &self->example, err);
    pthread_mutex_unlock(&feed->mutex);
    return status;
}

static rec_status infer_features(record_cursor *self, rec_batch batch, rec_error *err)
{
    for (rec_record record; rec_batch_next(&batch, &record);) {
        if (!rec_example_parse(&self->example, record.payload)) {
            rec_finding finding;
            rec_example_explain(&self->example, self->path, &finding);
            finding.record = record.place.index;
            finding.offset = record.place.offset;
            finding.length = record.frame.size;
            return rec_fail_finding(err, &finding);
        }
        REC_TRY(infer_from_example(self, err));
    }
    return REC_OK;
}

static rec_status next_batch(rec_feed_cursor *cursor, rec_feed_batch *batch, rec_error *err)
{
    record_cursor *self = (record_cursor *)cursor;
    REC_TRY(self->source->feed->ops->next(self->source, batch, err));
    if (self->inference)
        REC_TRY(infer_features(self, batch->batch, err));
    return self->hashes ? rec_record_hashes_add(self->hashes, batch, err) : REC_OK;
}

static rec_status add_inputs(rec_feed *feed, rec_job *job, rec_error *err)
{
    const rec_listing *side = &feed->meaning.tfds.side_files, *added = &feed->meaning.tfds.added;
    record_feed *self = (record_feed *)feed;
    self->stores_surveys = rec_job_is_durable(job);
    for (size_t d = 0, piece = 0; d < self->found.count; d++) {
        for (size_t f = 0; f < self->found.items[d].count; f++, piece++) {
            rec_job_add_shard(job, &self->found.items[d].files[f]);
            if (feed->splits.count > 0)
                rec_job_add_input(job, feed->splits.items[feed->pieces[piece].split], NULL);
        }
    }
    rec_model_add_input(&self->model, job);
    /* A survey without the images, and records whose masks were left alone, are of no use. */
    if (self->describes_to_tfds)
        rec_job_add_rule(job, "images are tallied");
    if (self->source->ops->add_inputs)
        REC_TRY(self->source->ops->add_inputs(self->source, job, err));
    /* That of a TFDS directory follows from the files below. */
    if (!feed->meaning.tfds.info && rec_meaning_is_known(&feed->meaning))
        rec_job_add_side_input(job, rec_meaning_fingerprint(&feed->meaning).text, NULL);
    if (feed->meaning.tfds.info)
        rec_job_add_side_input(job, rec_json_line(feed->meaning.tfds.info), NULL);
    for (size_t i = 0; i < side->count; i++)
        rec_job_add_side_input(job, side->entries[i].name, &side->entries[i].info);
    for (size_t i = 0; i < added->count; i++)
        rec_job_add_side_input(job, added->entries[i].name, &added->entries[i].info);
    if (feed->meaning.tfds.info && self->merge.count > 1)
        rec_job_add_side_input(job, rec_meaning_fingerprint(&feed->meaning).text, NULL);
    return REC_OK;
}

/* Borrows room for the JSON of a survey, or for the schema and features that follow it. */
static rec_status reserve(const record_feed *self, rec_charge *charge, const rec_names *keys,
                          bool as_json, rec_error *err)
{
    size_t schema_bytes = self->feed.meaning.schema.closed ? 0 : keys->count * REC_SCHEMA_KEY_BYTES;
    size_t bytes = REC_MAX(schema_bytes + rec_tfds_features_bytes(keys),
                           as_json ? keys->count * REC_INFERENCE_JSON_KEY_BYTES : 0);
    if (rec_charge_window(charge, bytes, bytes, "keys", err) == REC_OK)
        return REC_OK;
    /* The merged survey is a second copy of the keys. */
    return rec_budget_advise("describing the keys to TFDS", bytes + bytes / 4, err);
}

static rec_status reserve_description(record_feed *self, rec_error *err)
{
    const rec_names *keys =
        self->inference ? rec_inference_keys(self->inference) : &self->feed.meaning.schema.keys;
    return reserve(self, &self->description, keys, false, err);
}

static rec_status hand_in(record_feed *self, const rec_inference *own, rec_charge *room,
                          json_object **result, rec_error *err)
{
    if (self->stores_surveys) {
        REC_TRY(reserve(self, room, rec_inference_keys(own), true, err));
        *result = rec_inference_to_json(own);
        return REC_OK;
    }
    *result = rec_json_object();
    pthread_mutex_lock(&self->mutex);
    rec_status status = rec_inference_merge(self->inference, own, err);
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static rec_status survey(rec_feed *feed, const rec_feed_request *request, json_object **result,
                         rec_error *err)
{
    rec_feed_request whole = *request;
    whole.whole = true;
    rec_feed_cursor *cursor;
    REC_TRY(open_cursor(feed, &whole, &cursor, err));
    record_cursor *self = (record_cursor *)cursor;
    rec_inference *own = self->inference = rec_inference_new_for_tfds();
    rec_record_hashes_free(self->hashes);
    self->hashes = NULL;
    rec_status status = REC_OK;
    for (rec_feed_batch batch = {0}; status == REC_OK && !batch.end;)
        status = next_batch(cursor, &batch, err);
    close_cursor(cursor);
    if (status == REC_OK)
        status = hand_in((record_feed *)feed, own, request->result_room, result, err);
    rec_inference_free(own);
    return status;
}

/* Describes the surveyed records to TFDS: in the meaning if it has their types, else in `inferred`.
 */
static rec_status fit_to_tfds(record_feed *self, rec_schema *inferred, rec_error *err)
{
    rec_schema *known = &self->feed.meaning.schema, *schema = known->closed ? known : inferred;
    if (!known->closed)
        REC_TRY(rec_tfds_infer_schema(self->inference, inferred, err));
    REC_TRY(rec_tfds_refuse_gaps(self->inference, known, err));
    for (size_t i = 0; i < schema->keys.count; i++)
        rec_model_fix_depth(&self->model, schema->keys.items[i], &schema->features[i]);
    REC_TRY(rec_tfds_fit_images(self->inference, schema,
                                self->has_told ? NULL : self->context->observer, err));
    self->has_told = true;
    if (self->masks && !self->feed.one_pass)
        rec_mask_stage_add_keys(self->masks, schema);
    return rec_mask_stage_confirm(self->masks, schema, err);
}

static rec_status absorb(rec_feed *feed, size_t piece, json_object *result, rec_error *err)
{
    record_feed *self = (record_feed *)feed;
    if (self->stores_surveys) {
        rec_inference_set_split(self->inference, feed->pieces[piece].split);
        REC_TRY(rec_inference_merge_json(self->inference, result, err));
    }
    if (piece + 1 < feed->piece_count)
        return REC_OK;
    /* Features that will not fit are refused now, but until the end their room is the writing's. */
    REC_TRY(reserve_description(self, err));
    rec_schema inferred = {0};
    rec_status status = fit_to_tfds(self, &inferred, err);
    rec_schema_free(&inferred);
    rec_charge_free(&self->description);
    rec_budget_forget_windows();
    return status;
}

static rec_status describe(rec_feed *feed, uint64_t records, rec_error *err)
{
    record_feed *self = (record_feed *)feed;
    (void)records;
    if (self->describes_to_tfds)
        REC_TRY(reserve_description(self, err));
    if (!self->inference)
        return REC_OK;
    rec_schema inferred = {0};
    rec_status status = fit_to_tfds(self, &inferred, err);
    if (status == REC_OK && !feed->meaning.schema.closed)
        rec_meaning_adopt(&feed->meaning, &inferred);
    rec_schema_free(&inferred);
    return status;
}

static void free_feed(rec_feed *feed)
{
    record_feed *self = (record_feed *)feed;
    rec_strings_free(&feed->splits);
    rec_meaning_free(&feed->meaning);
    rec_inference_free(self->inference);
    pthread_mutex_destroy(&self->mutex);
    rec_charge_free(&self->description);
    rec_lineage_free(&feed->lineage);
    for (size_t i = 0; i < REC_MAX_SPLITS; i++)
        rec_lineage_free(&self->split_lineages[i]);
    if (self->source)
        self->source->ops->free(self->source);
    rec_merge_free(&self->merge);
    rec_model_free(&self->model);
    rec_datasets_free(&self->found);
    free(self);
}

static void set_source(record_feed *self, rec_feed *source)
{
    self->source = source;
    self->feed.pieces = source->pieces;
    self->feed.piece_count = source->piece_count;
    self->feed.one_pass = source->one_pass;
}

static const char *split_by_name(const rec_dataset *dataset)
{
    return dataset->tfds_split ? dataset->tfds_split : rec_split_of_path(dataset->name);
}

static rec_status name_splits(const rec_datasets *datasets, char *const *given, rec_strings *splits,
                              uint8_t *split_of, rec_error *err)
{
    bool any_named = false;
    for (size_t i = 0; i < datasets->count; i++)
        any_named =
            any_named || given[datasets->items[i].argument] || split_by_name(&datasets->items[i]);
    /* Data that speaks of no split is TFDS's "train", but must not be merged by accident. */
    if (!any_named) {
        REC_TRY(rec_datasets_refuse_mixture(datasets, true, err));
        return rec_split_number(splits, "train", split_of, err);
    }
    const rec_dataset *latest[REC_MAX_SPLITS] = {0};
    for (size_t i = 0; i < datasets->count; i++) {
        const rec_dataset *dataset = &datasets->items[i];
        const char *name =
            given[dataset->argument] ? given[dataset->argument] : split_by_name(dataset);
        if (!name) {
            rec_error_set(err, REC_USAGE, "cannot tell which split \"%s\" is", dataset->name);
            return rec_hint(err, "name each input's split, as in train=DATASET test=DATASET");
        }
        REC_TRY(rec_split_number(splits, name, &split_of[i], err));
        const rec_dataset *before = latest[split_of[i]];
        if (before && before->argument == dataset->argument &&
            (before->set.is_set || dataset->set.is_set)) {
            rec_error_set(err, REC_USAGE, "\"%s\" and \"%s\" would both go into the split \"%s\"",
                          before->name, dataset->name, name);
            return rec_hint(err, "to merge them, name each on the command line");
        }
        latest[split_of[i]] = dataset;
    }
    return REC_OK;
}

/* Splits that stay apart must not each claim to hold the others. */
static void join_lineages(record_feed *self, const uint8_t *split_of)
{
    rec_lineage_of_datasets(&self->found, &self->feed.lineage);
    self->feed.split_lineages = split_of ? self->split_lineages : NULL;
    for (size_t i = 0; split_of && i < self->found.count; i++) {
        const rec_manifest *manifest = self->found.items[i].described_by;
        if (manifest)
            rec_lineage_join(&self->split_lineages[split_of[i]], &manifest->lineage);
    }
}

static rec_status find_pieces(record_feed *self, const rec_record_feed_options *options,
                              rec_error *err)
{
    const rec_context *context = self->context;
    bool apart = options->keep_apart && !options->split;
    char **given = rec_alloc(options->count, sizeof *given);
    const char **paths = rec_alloc(options->count, sizeof *paths);
    for (size_t i = 0; i < options->count; i++) {
        given[i] = apart ? rec_split_named_by(context, options->datasets[i]) : NULL;
        paths[i] = options->datasets[i] + (given[i] ? strlen(given[i]) + 1 : 0);
    }
    rec_find_options find = {.threads = context->jobs, .allow_empty = context->allow_empty};
    rec_status status =
        rec_datasets_find(context->input, paths, options->count, &find, &self->found, err);
    uint8_t *split_of = rec_alloc(self->found.count, sizeof *split_of);
    if (status == REC_OK)
        status = rec_datasets_require_whole(&self->found, context->observer, err);
    if (status == REC_OK)
        status = apart ? name_splits(&self->found, given, &self->feed.splits, split_of, err)
                       : rec_datasets_refuse_mixture(&self->found, !options->split, err);
    set_source(self, rec_feed_of_datasets(context, &self->found, split_of));
    join_lineages(self, apart ? split_of : NULL);
    for (size_t i = 0; i < options->count; i++)
        free(given[i]);
    free(given);
    free(paths);
    free(split_of);
    return status;
}

static rec_status merge_meanings(record_feed *self, const rec_record_feed_options *options,
                                 rec_error *err)
{
    const rec_context *context = self->context;
    const rec_model *model = &self->model;
    REC_TRY(rec_model_load(context, &options->model, &self->model, err));
    rec_merge_options wanted = {.tfds = options->tfds,
                                .model = model->hold ? &model->meaning : NULL,
                                .model_name = model->name,
                                .model_is_final = model->hold == REC_MODEL_FEATURES};
    REC_TRY(rec_datasets_merge(context->input, context->observer, &self->found, &wanted,
                               &self->feed.meaning, &self->merge, err));
    REC_TRY(rec_model_confirm(model, &self->feed.meaning.schema, context->observer, err));
    /* The survey for TFDS sees every record. */
    if (!self->feed.meaning.schema.closed && !options->tfds && context->job.mode != REC_JOB_TASK)
        REC_TRY(rec_first_records_agree(self->source, &self->found, err));
    rec_stage *stages[REC_MAX_MERGE_STAGES];
    size_t count = rec_merge_stages(&self->merge, stages);
    set_source(self, rec_feed_with_stages(&self->source, stages, count));
    return REC_OK;
}

/* Whether the records were made for the features.json that they come with. */
static bool are_fit_for_tfds(const record_feed *self)
{
    bool all_of_tfds = true;
    for (size_t i = 0; i < self->found.count; i++)
        all_of_tfds &= self->found.items[i].tfds_directory != NULL;
    return !self->model.hold &&
           (all_of_tfds || (self->merge.count == 1 && self->feed.meaning.tfds_features.size > 0));
}

static rec_status prepare_for_tfds(record_feed *self, rec_error *err)
{
    const rec_schema *schema = &self->feed.meaning.schema;
    bool may_hold_masks;
    self->describes_to_tfds = true;
    if (!rec_tfds_needs_survey(schema)) {
        REC_TRY(reserve_description(self, err));
        rec_charge_free(&self->description);
        rec_budget_forget_windows();
        return REC_OK;
    }
    self->feed.needs_survey = true;
    self->inference = rec_inference_new_for_tfds();
    REC_TRY(rec_feed_may_hold_masks(self->source, schema, &may_hold_masks, err));
    if (!may_hold_masks)
        return REC_OK;
    rec_stage *stage = self->masks = rec_mask_stage_new(schema, self->feed.one_pass);
    set_source(self, rec_feed_with_stages(&self->source, &stage, 1));
    return REC_OK;
}

/* Plain shards that carry a features.json later go to TFDS as they are, so they must suit it. */
static void expose_unvouched_masks(record_feed *self)
{
    const rec_meaning *meaning = &self->feed.meaning;
    bool needed = false;
    for (size_t i = 0; meaning->tfds_features.size > 0 && i < self->merge.count; i++) {
        const rec_names *keys = &self->merge.sources[i].unvouched_images;
        for (size_t k = 0; k < keys->count; k++) {
            const rec_feature_spec *spec = rec_schema_find(&meaning->schema, keys->items[k]);
            needed |= !spec || rec_pixels_need_indexes(spec->pixels);
        }
    }
    if (!needed)
        return;
    rec_stage *stage = rec_mask_stage_new(&meaning->schema, false);
    set_source(self, rec_feed_with_stages(&self->source, &stage, 1));
}

static rec_status begin_split(record_feed *self, const rec_split_options *split, rec_error *err)
{
    rec_splits shares;
    REC_TRY(rec_splits_parse(split->shares, &shares, err));
    self->split = split;
    self->feed.splits = shares.names;
    self->feed.splits_by_record = true;
    self->feed.hashes_payloads = !split->key && !split->stratify;
    return REC_OK;
}

static rec_status prepare(record_feed *self, const rec_record_feed_options *options, rec_error *err)
{
    rec_feed *feed = &self->feed;
    if (options->split)
        REC_TRY(begin_split(self, options->split, err));
    REC_TRY(find_pieces(self, options, err));
    REC_TRY(rec_side_files_require(self->context->input, &self->found, err));
    REC_TRY(merge_meanings(self, options, err));
    feed->renumbers = self->merge.renumbers;
    if (!options->tfds)
        expose_unvouched_masks(self);
    return options->tfds && !are_fit_for_tfds(self) ? prepare_for_tfds(self, err) : REC_OK;
}

rec_status rec_record_feed_new(const rec_context *context, const void *options, rec_feed **feed,
                               rec_error *err)
{
    static const rec_feed_ops ops = {open_cursor, next_batch, close_cursor, add_inputs,
                                     free_feed,   survey,     absorb,       .describe = describe};
    record_feed *self = rec_alloc(1, sizeof *self);
    *self = (record_feed){.feed.ops = &ops, .context = context, .mutex = PTHREAD_MUTEX_INITIALIZER};
    rec_status status = prepare(self, options, err);
    if (status == REC_OK)
        *feed = &self->feed;
    else
        free_feed(&self->feed);
    return status;
}
