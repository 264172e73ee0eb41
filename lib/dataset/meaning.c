#include "dataset/meaning.h"

#include "base/alloc.h"
#include "dataset/label_files.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/names.h"
#include "tfds/schema.h"

#include <stdlib.h>

/* What indented JSON takes as text and as a tree. */
#define TREE_BYTES_PER_BYTE 12

bool rec_meaning_needs_record(const rec_meaning *meaning)
{
    for (size_t i = 0; meaning && i < meaning->schema.keys.count; i++) {
        const rec_feature_spec *spec = &meaning->schema.features[i];
        if (spec->type == REC_TYPE_LABEL || spec->type == REC_TYPE_JSON ||
            spec->type == REC_TYPE_PACKED || spec->dtype != REC_DTYPE_DEFAULT || spec->pixels ||
            spec->name_slashes)
            return true;
    }
    return meaning && meaning->tfds_features.size > 0;
}

const rec_feature_spec *rec_meaning_find(const rec_meaning *meaning, rec_view key)
{
    if (!meaning->only_classes || !memchr(key.data, '/', key.size))
        return rec_schema_find(&meaning->schema, key);
    char *name = rec_labels_file_name(key);
    const rec_feature_spec *spec = rec_schema_find(
        &meaning->schema, rec_view_of(name, strlen(name) - strlen(REC_TFDS_LABELS_SUFFIX)));
    free(name);
    return spec;
}

static rec_status read_features(rec_store *store, const char *path, rec_meaning *meaning,
                                rec_error *err)
{
    rec_error why = {0};
    rec_buf *text = &meaning->tfds_features;
    if (rec_store_read_all(store, path, REC_MANIFEST_MAX_BYTES / 2, text, &why) != REC_OK)
        return why.status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
    const char *what = "holding the " REC_TFDS_FEATURES;
    REC_TRY(rec_charge_table(&meaning->charge, TREE_BYTES_PER_BYTE * text->size, what, err));
    json_object *features = NULL;
    rec_strings unchecked = {0};
    bool sound = rec_json_parse(rec_buf_view(text), path, &features, &why) == REC_OK &&
                 rec_schema_from_tfds(features, path, &meaning->schema, &unchecked, &why) == REC_OK;
    rec_strings_free(&unchecked);
    json_object_put(features);
    /* One that TFDS could not load says nothing. rec-verify tells what is wrong with it. */
    if (!sound)
        rec_meaning_free(meaning);
    return rec_charge_table(&meaning->charge,
                            text->size + meaning->schema.keys.count * REC_SCHEMA_KEY_BYTES, what,
                            err);
}

/* Only a plain pair: TFDS allows any nest of keys. */
static rec_status read_supervised(rec_store *store, const char *directory, rec_meaning *meaning,
                                  rec_error *err)
{
    char *path = rec_path_join(directory, REC_TFDS_INFO);
    json_object *info = NULL;
    rec_status status = rec_store_read_json(store, path, &info, err);
    json_object *keys = rec_json_get(info, "supervisedKeys", json_type_object);
    json_object *items =
        rec_json_get(rec_json_get(keys, "tuple", json_type_object), "items", json_type_array);
    const char *input = rec_json_text(keys, "input"), *target = rec_json_text(keys, "output");
    if (rec_json_length(items) == 2) {
        input = rec_json_text(json_object_array_get_idx(items, 0), "featureKey");
        target = rec_json_text(json_object_array_get_idx(items, 1), "featureKey");
    }
    if (input && target) {
        rec_strings_add(&meaning->texts, input);
        rec_strings_add(&meaning->texts, target);
        meaning->input_key = meaning->texts.items[meaning->texts.count - 2];
        meaning->target_key = meaning->texts.items[meaning->texts.count - 1];
    }
    json_object_put(info);
    free(path);
    return status;
}

static rec_status read_classes(rec_store *store, const char *folder, bool in_tfds,
                               rec_schema *schema, rec_error *err)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < schema->keys.count; i++) {
        if (schema->features[i].type != REC_TYPE_LABEL)
            continue;
        char *name = in_tfds ? rec_tfds_labels_file_name(schema, i)
                             : rec_labels_file_name(schema->keys.items[i]);
        char *path = rec_path_join(folder, name);
        status = rec_label_file_read(store, path, schema, &schema->features[i], err);
        free(path);
        free(name);
    }
    return status;
}

static rec_status read_tfds(rec_store *store, const char *directory, rec_meaning *meaning,
                            rec_error *err)
{
    char *path = rec_path_join(directory, REC_TFDS_FEATURES);
    rec_status status = read_features(store, path, meaning, err);
    free(path);
    if (status != REC_OK || !rec_meaning_is_known(meaning))
        return status;
    meaning->schema.closed = true;
    REC_TRY(read_classes(store, directory, true, &meaning->schema, err));
    return read_supervised(store, directory, meaning, err);
}

static rec_status read_label_files(rec_store *store, const char *folder, rec_meaning *meaning,
                                   rec_error *err)
{
    rec_listing files = {0};
    REC_TRY(rec_label_files_list(store, folder, &files, err));
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.entries[i].name;
        rec_view key = rec_view_of(name, strlen(name) - strlen(REC_TFDS_LABELS_SUFFIX));
        *rec_schema_feature(&meaning->schema, key) =
            (rec_feature_spec){.type = REC_TYPE_LABEL, .optional = true, .allow_unlabeled = true};
    }
    meaning->only_classes = files.count > 0;
    rec_listing_free(&files);
    return read_classes(store, folder, false, &meaning->schema, err);
}

bool rec_meaning_is_recorded(const rec_dataset *dataset)
{
    return dataset->described_by && dataset->described_by->meaning.size > 0 &&
           !dataset->parts_differ;
}

/* Where its side files would be; NULL for a stream, or if it is known to have none. */
static char *folder_of(const rec_dataset *dataset)
{
    if (dataset->tfds_directory)
        return rec_strdup(dataset->tfds_directory);
    if (dataset->no_label_files)
        return NULL;
    return dataset->count > 0 && dataset->files[0].info.kind == REC_FILE &&
                   strcmp(dataset->files[0].path, "-") != 0
               ? rec_path_directory(dataset->files[0].path)
               : NULL;
}

rec_status rec_meaning_of_dataset(rec_store *store, const rec_dataset *dataset,
                                  rec_meaning *meaning, rec_error *err)
{
    if (rec_meaning_is_recorded(dataset))
        return rec_meaning_of_manifest(store, dataset->manifest_path, dataset->described_by,
                                       meaning, err);
    char *folder = folder_of(dataset);
    rec_status status = dataset->tfds_directory ? read_tfds(store, folder, meaning, err) : REC_OK;
    if (status == REC_OK && folder && !rec_meaning_is_known(meaning))
        status = read_label_files(store, folder, meaning, err);
    free(folder);
    return status;
}

char *rec_meaning_source(const rec_dataset *dataset)
{
    if (rec_meaning_is_recorded(dataset))
        return rec_format("manifest %s",
                          rec_hash128_text(dataset->described_by->meaning.hash).text);
    char *folder = folder_of(dataset);
    char *source =
        rec_format("%s %s", dataset->tfds_directory ? "tfds" : "folder", folder ? folder : "");
    free(folder);
    return source;
}

void rec_meaning_free(rec_meaning *meaning)
{
    rec_tfds_directory_free(&meaning->tfds);
    rec_schema_free(&meaning->schema);
    rec_buf_free(&meaning->tfds_features);
    rec_strings_free(&meaning->texts);
    rec_charge_free(&meaning->charge);
    *meaning = (rec_meaning){0};
}
