#include "dataset/merge.h"

#include "base/alloc.h"
#include "dataset/meaning_join.h"
#include "example/schema_store.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/join_directory.h"

#include <stdlib.h>

/* A class beside its name: in the joined list, in a copy of it, and in a table to look it up. */
#define CLASS_BYTES 128

typedef struct {
    rec_store *store;
    rec_observer *observer;
    const rec_merge_options *options;
    rec_meaning *joined;
    const char *joined_name; /* of the first that went into it; NULL before that */
    rec_merge *merge;
    const rec_meaning *model; /* for sources of no known meaning; or NULL */
    size_t map_bytes;
} merger;

static const char *name_of(const rec_dataset *dataset)
{
    return dataset->tfds_directory ? dataset->tfds_directory : dataset->name;
}

/* Two TFDS directories may record one meaning, and still have other files. */
static void find_sources(const rec_datasets *datasets, rec_merge *merge)
{
    rec_names seen = {0};
    size_t count, files = 0;
    rec_meant_part *parts = rec_datasets_by_meaning(datasets, &count);
    for (size_t i = 0; i < count; i++) {
        const rec_dataset *dataset = parts[i].dataset;
        char *source = rec_meaning_source(dataset);
        char *key =
            rec_format("%s %s", source, dataset->tfds_directory ? dataset->tfds_directory : "");
        size_t number = rec_names_add(&seen, rec_view_text(key));
        if (number == merge->count)
            REC_APPEND(merge->sources, merge->count)->dataset = dataset;
        for (size_t f = 0; f < dataset->count; f++)
            *REC_APPEND(merge->source_of, files) = number;
        free(key);
        free(source);
    }
    merge->file_count = files;
    free(parts);
    rec_names_free(&seen);
}

/* A directory's features.json is what goes along, even if its manifests record a schema. */
static rec_status read_source(const merger *self, const rec_dataset *dataset, rec_meaning *meaning,
                              rec_error *err)
{
    REC_TRY(rec_meaning_of_dataset(self->store, dataset, meaning, err));
    if (!self->options->tfds || !dataset->tfds_directory || meaning->tfds_features.size > 0)
        return REC_OK;
    char *path = rec_path_join(dataset->tfds_directory, REC_TFDS_FEATURES);
    rec_error why = {0};
    rec_status status = rec_store_read_all(self->store, path, REC_MANIFEST_MAX_BYTES / 2,
                                           &meaning->tfds_features, &why);
    free(path);
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
}

static void copy_meaning(rec_meaning *to, const rec_meaning *from)
{
    rec_schema_copy_meaning(&to->schema, &from->schema);
    rec_buf_add(&to->tfds_features, from->tfds_features.data, from->tfds_features.size);
    to->only_classes = from->only_classes;
}

static rec_status refuse(const rec_difference *difference, const char *first, const char *second,
                         rec_error *err)
{
    rec_buf text = {0};
    rec_difference_describe(difference, first, second, &text);
    rec_error_set(err, REC_BAD_DATA, "cannot merge: %s", rec_buf_text(&text));
    rec_buf_free(&text);
    if (difference->is_unknown)
        return rec_hint(err, "%s", REC_HINT_NAME_CLASSES);
    return rec_hint(err, "write one of them again with rec-write --like the other, or keep them "
                         "apart");
}

/* Bytes pass for packed numbers of any type, so no check of the records would notice. */
static bool reads_otherwise(const rec_feature_spec *model, const rec_feature_spec *own)
{
    return own->type == REC_TYPE_PACKED && model->type == REC_TYPE_PACKED &&
           own->dtype != model->dtype;
}

/* Gives a meaning that lacks types those of the model. Only the user can vouch for its classes. */
static rec_status complete(const merger *self, rec_merge_source *source, rec_meaning *meaning,
                           rec_error *err)
{
    rec_meaning whole = {0};
    rec_status status = REC_OK;
    copy_meaning(&whole, self->model);
    if (whole.tfds_features.size > 0 && meaning->schema.closed)
        rec_schema_flatten(&meaning->schema);
    for (size_t i = 0; status == REC_OK && i < whole.schema.keys.count; i++) {
        rec_view key = whole.schema.keys.items[i];
        rec_feature_spec *spec = &whole.schema.features[i];
        const rec_feature_spec *own = rec_meaning_find(meaning, key);
        rec_difference difference;
        spec->allow_unlabeled = spec->type == REC_TYPE_LABEL;
        if (own && own->type != REC_TYPE_LABEL && !reads_otherwise(spec, own))
            own = NULL;
        if (own ? spec->type != REC_TYPE_LABEL || own->type != REC_TYPE_LABEL
                : spec->type == REC_TYPE_LABEL && !self->options->model) {
            rec_difference_set(&difference, key, spec, own);
            status = refuse(&difference, self->merge->rules_name, name_of(source->dataset), err);
        } else if (own) {
            rec_feature_spec named = {0};
            rec_feature_spec_copy(&named, own);
            rec_strings_free(&spec->labels);
            spec->labels = named.labels;
            spec->classes = 0;
            named.labels = (rec_strings){0};
            rec_feature_spec_free(&named);
        }
    }
    rec_meaning_free(meaning);
    *meaning = whole;
    source->needs_check = true;
    return status;
}

/*
 * A label file may be a neighbour's, and name a key that no input has. So the other side is given
 * that label too, and it is left to its records to show whether they have the key.
 */
static void lend_guessed_labels(rec_meaning *to, const rec_meaning *from)
{
    if (!from->only_classes || to->schema.closed)
        return;
    for (size_t i = 0; i < from->schema.keys.count; i++)
        if (!rec_schema_find(&to->schema, from->schema.keys.items[i]))
            rec_feature_spec_copy(rec_schema_feature(&to->schema, from->schema.keys.items[i]),
                                  &from->schema.features[i]);
    to->only_classes = true;
}

static bool says_pixels(const rec_feature_spec *spec)
{
    return spec && spec->type == REC_TYPE_IMAGE && spec->pixels != REC_PIXELS_UNSAID;
}

/* Or the features that are made for `to` would call its images RGB, whatever they are. */
static void lend_pixels(rec_meaning *to, const rec_meaning *from)
{
    for (size_t i = 0; i < to->schema.keys.count; i++) {
        rec_feature_spec *spec = &to->schema.features[i];
        const rec_feature_spec *other = rec_schema_find(&from->schema, to->schema.keys.items[i]);
        if (spec->type == REC_TYPE_IMAGE && !says_pixels(spec) && says_pixels(other)) {
            spec->pixels = other->pixels;
            spec->dtype = other->dtype;
        }
    }
}

static rec_status charge(merger *self, const rec_meaning *next, rec_error *err)
{
    const rec_meaning *both[] = {self->joined, next};
    size_t bytes = self->map_bytes;
    for (size_t side = 0; side < REC_COUNT(both); side++) {
        const rec_schema *schema = &both[side]->schema;
        /* A features.json takes some ten times its size as a tree. */
        bytes +=
            2 * schema->keys.count * REC_SCHEMA_KEY_BYTES + 10 * both[side]->tfds_features.size;
        for (size_t i = 0; i < schema->keys.count; i++)
            for (size_t j = 0; j < schema->features[i].labels.count; j++)
                bytes += CLASS_BYTES + 2 * strlen(schema->features[i].labels.items[j]);
    }
    return rec_charge_table(&self->merge->charge, bytes, "joining the keys and classes", err);
}

static void tell_of_renumbering(merger *self, const rec_merge_source *source)
{
    for (size_t i = 0; i < source->renumbering.keys.count; i++) {
        self->merge->renumbers = true;
        self->map_bytes += source->renumbering.maps[i].count * sizeof(uint64_t);
        rec_log(self->observer, REC_LOG_NOTE,
                "\"%s\" numbers the classes of \"%s\" otherwise, so its records are renumbered",
                name_of(source->dataset), rec_names_text(&source->renumbering.keys, i));
    }
}

/* With three inputs, the version that the last clashes with may be the second's. */
static const char *earlier_name(const merger *self, const rec_merge_source *later, const char *key)
{
    const char *name = NULL;
    if (self->options->model || later == self->merge->sources + 1)
        return self->joined_name;
    for (const rec_merge_source *source = self->merge->sources; !name && source < later; source++) {
        rec_meaning meaning = {0};
        if (rec_meaning_of_dataset(self->store, source->dataset, &meaning, &(rec_error){0}) ==
                REC_OK &&
            rec_meaning_find(&meaning, rec_view_text(key)))
            name = name_of(source->dataset);
        rec_meaning_free(&meaning);
    }
    return name ? name : self->joined_name;
}

static rec_status join(merger *self, rec_merge_source *source, rec_meaning *meaning, rec_error *err)
{
    const char *name = name_of(source->dataset);
    rec_difference difference;
    REC_TRY(charge(self, meaning, err));
    lend_guessed_labels(meaning, self->joined);
    lend_guessed_labels(self->joined, meaning);
    lend_pixels(meaning, self->joined);
    lend_pixels(self->joined, meaning);
    rec_meanings_fit fit =
        rec_meanings_join(self->joined, meaning, &source->renumbering, &difference);
    if (fit == REC_MEANINGS_CONFLICT || (fit == REC_MEANINGS_LOSE_FEATURES && self->options->tfds))
        return refuse(&difference, earlier_name(self, source, difference.key), name, err);
    if (fit == REC_MEANINGS_LOSE_FEATURES) {
        rec_buf text = {0};
        if (strcmp(difference.key, REC_TFDS_FEATURES) == 0)
            rec_buf_add_text(&text, "some of them record no types that TFDS has");
        else
            rec_difference_describe(&difference, self->joined_name, name, &text);
        rec_log(self->observer, REC_LOG_WARNING,
                "no " REC_TFDS_FEATURES " describes all the inputs, so none is kept: %s",
                rec_buf_text(&text));
        rec_buf_free(&text);
    }
    tell_of_renumbering(self, source);
    return REC_OK;
}

static void note_unvouched_images(rec_merge_source *source, const rec_schema *schema)
{
    for (size_t i = 0; i < schema->keys.count; i++)
        if (schema->features[i].type == REC_TYPE_IMAGE &&
            (source->needs_check || !says_pixels(&schema->features[i])))
            rec_names_add(&source->unvouched_images,
                          rec_without_ragged_suffix(schema->keys.items[i]));
}

/* Images of which nobody says anything are looked at when they go to TFDS. */
static void keep_described_images(rec_names *keys, const rec_schema *joined)
{
    rec_names described = {0};
    for (size_t i = 0; keys->count > 0 && i < joined->keys.count; i++) {
        rec_view key = rec_without_ragged_suffix(joined->keys.items[i]);
        if (says_pixels(&joined->features[i]) && rec_names_find(keys, key) != REC_NAME_ABSENT)
            rec_names_add(&described, key);
    }
    rec_names_free(keys);
    *keys = described;
}

static rec_status add_source(merger *self, rec_merge_source *source, rec_error *err)
{
    rec_meaning own = {0}, *meaning = self->joined_name ? &own : self->joined;
    rec_status status = read_source(self, source->dataset, meaning, err);
    if (status == REC_OK && self->model &&
        (!meaning->schema.closed || self->options->model_is_final))
        status = complete(self, source, meaning, err);
    note_unvouched_images(source, &meaning->schema);
    source->is_open = !meaning->schema.closed;
    for (size_t i = 0; source->is_open && i < meaning->schema.keys.count; i++)
        rec_names_add(&source->labels, meaning->schema.keys.items[i]);
    if (status == REC_OK && self->joined_name)
        status = join(self, source, meaning, err);
    self->joined_name = self->joined_name ? self->joined_name : name_of(source->dataset);
    rec_meaning_free(&own);
    return status;
}

static void settle_checks(const merger *self)
{
    const rec_schema *joined = &self->joined->schema;
    rec_merge *merge = self->merge;
    for (rec_merge_source *source = merge->sources; source < merge->sources + merge->count;
         source++) {
        for (size_t i = 0; source->is_open && i < joined->keys.count; i++)
            if (rec_names_find(&source->labels, joined->keys.items[i]) == REC_NAME_ABSENT)
                rec_names_add(&source->unknown_labels, joined->keys.items[i]);
        keep_described_images(&source->unvouched_images, joined);
        if ((source->needs_check || source->unvouched_images.count > 0) &&
            merge->rules.keys.count == 0) {
            rec_schema_copy_meaning(&merge->rules, joined);
            rec_schema_flatten(&merge->rules);
        }
    }
}

/* With --tfds, the first features.json is kept for the inputs that have no meaning. */
static rec_status read_model(merger *self, rec_meaning *model, rec_error *err)
{
    for (size_t i = 0; self->options->tfds && !self->model && i < self->merge->count; i++) {
        const rec_dataset *dataset = self->merge->sources[i].dataset;
        if (!dataset->tfds_directory &&
            !(dataset->described_by && dataset->described_by->meaning.size))
            continue;
        rec_meaning_free(model);
        REC_TRY(read_source(self, dataset, model, err));
        self->model = model->schema.closed && model->tfds_features.size > 0 ? model : NULL;
        self->merge->rules_name = name_of(dataset);
    }
    return REC_OK;
}

static rec_status join_all(merger *self, rec_error *err)
{
    rec_meaning model = {0};
    if (self->model) {
        copy_meaning(self->joined, self->model);
        self->joined_name = self->merge->rules_name = self->options->model_name;
    }
    rec_status status = read_model(self, &model, err);
    for (size_t i = 0; status == REC_OK && i < self->merge->count; i++)
        status = add_source(self, &self->merge->sources[i], err);
    rec_meaning_free(&model);
    REC_TRY(status);
    settle_checks(self);
    return charge(self, &(rec_meaning){0}, err);
}

static rec_status add_directory(const merger *self, const char *path, rec_error *err)
{
    rec_tfds_directory later = {0}, *first = &self->joined->tfds;
    rec_tfds_directory *read = first->info ? &later : first;
    rec_status status = rec_tfds_directory_read(self->store, path, rec_is_shard_name, read, err);
    if (status == REC_OK && read == &later)
        status = rec_tfds_join_directories(self->store, self->observer, &self->joined->schema,
                                           first, &later, err);
    rec_tfds_directory_free(&later);
    return status;
}

static rec_status join_directories(const merger *self, rec_error *err)
{
    rec_names seen = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < self->merge->count; i++) {
        const char *path = self->merge->sources[i].dataset->tfds_directory;
        if (path && rec_names_insert(&seen, path))
            status = add_directory(self, path, err);
    }
    rec_names_free(&seen);
    return status;
}

rec_status rec_datasets_merge(rec_store *store, rec_observer *observer,
                              const rec_datasets *datasets, const rec_merge_options *options,
                              rec_meaning *meaning, rec_merge *merge, rec_error *err)
{
    merger self = {store, observer, options, meaning, .merge = merge, .model = options->model};
    find_sources(datasets, merge);
    if (merge->count > 1 || options->model)
        REC_TRY(join_all(&self, err));
    else if (merge->count == 1)
        REC_TRY(rec_meaning_of_dataset(store, merge->sources[0].dataset, meaning, err));
    return options->tfds ? join_directories(&self, err) : REC_OK;
}

void rec_merge_free(rec_merge *merge)
{
    for (size_t i = 0; i < merge->count; i++) {
        rec_renumbering_free(&merge->sources[i].renumbering);
        rec_names_free(&merge->sources[i].unknown_labels);
        rec_names_free(&merge->sources[i].unvouched_images);
        rec_names_free(&merge->sources[i].labels);
    }
    free(merge->sources);
    free(merge->source_of);
    rec_schema_free(&merge->rules);
    rec_charge_free(&merge->charge);
    *merge = (rec_merge){0};
}
