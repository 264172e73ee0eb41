#include "tools/verify/accept_edits.h"

#include "base/alloc.h"
#include "dataset/meaning_join.h"
#include "dataset/side_files.h"
#include "example/schema_store.h"
#include "store/path.h"
#include "store/staged.h"
#include "tfds/features.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const rec_context *context;
    const rec_dataset *dataset;
    rec_manifest manifest; /* the new one */
    rec_strings changed;   /* the names of its side files that did */
} edit;

/* Has the manifest cover its side files as they are. If one is missing, none counts as changed. */
static rec_status measure_again(edit *self, const char *folder, rec_error *err)
{
    rec_error why = {0};
    for (size_t i = 0; why.status == REC_OK && i < self->manifest.side_count; i++) {
        rec_side_entry *listed = &self->manifest.side_files[i], found = *listed;
        char *path = rec_path_join(folder, listed->name);
        if (rec_side_file_measure(self->context->input, path, &found, &why) == REC_OK &&
            !rec_side_entries_match(&found, listed))
            rec_strings_add(&self->changed, listed->name);
        *listed = found;
        free(path);
    }
    if (why.status != REC_NOT_FOUND)
        return rec_error_copy(err, &why);
    rec_strings_free(&self->changed);
    return REC_OK;
}

static bool has_new_features(const edit *self)
{
    for (size_t i = 0; i < self->changed.count; i++)
        if (strcmp(rec_path_base(self->changed.items[i]), REC_TFDS_FEATURES) == 0)
            return true;
    return false;
}

static rec_status refuse_count(const edit *self, const char *key, size_t count, uint64_t needed,
                               rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA,
                  "will not accept the edit: the label file of \"%s\" names %zu class%s, but "
                  "\"%s\" has %" PRIu64,
                  key, count, count == 1 ? "" : "es", self->dataset->name, needed);
    return rec_hint(err, "each number must keep a name, and a " REC_TFDS_FEATURES
                         " must count them all; correct the file, or fetch it again");
}

/* `edited` is what the side files alone say. */
static rec_status rename_classes(const edit *self, rec_meaning *recorded, const rec_meaning *edited,
                                 rec_error *err)
{
    rec_schema *schema = &recorded->schema;
    for (size_t i = 0; i < schema->keys.count; i++) {
        rec_feature_spec *spec = &schema->features[i];
        const rec_feature_spec *named = rec_meaning_find_label(edited, schema->keys.items[i]);
        const char *key = rec_names_text(&schema->keys, i);
        size_t before = spec->labels.count;
        if (before == 0 || !named)
            continue;
        size_t count = named->labels.count;
        if (count < before || (named->classes > 0 && named->classes != count))
            return refuse_count(self, key, count, count < before ? before : named->classes, err);
        /* A features.json that goes along with plain shards says how many there are. */
        count = recorded->tfds_features.size > 0 ? before : count;
        rec_strings_free(&spec->labels);
        spec->classes = 0;
        for (size_t j = 0; j < count; j++)
            REC_TRY(rec_schema_add_class(schema, spec, rec_view_text(named->labels.items[j]), err));
    }
    return REC_OK;
}

/* The recorded types stay unless the features were edited, since they may say more than those. */
static rec_status format_meaning(const edit *self, rec_meaning *recorded, rec_meaning *edited,
                                 rec_buf *text, rec_error *err)
{
    const rec_dataset *dataset = self->dataset;
    rec_dataset bare = *dataset;
    bare.described_by = NULL;
    REC_TRY(rec_meaning_of_manifest(self->context->input, dataset->manifest_path, &self->manifest,
                                    recorded, err));
    if (!rec_meaning_is_known(recorded))
        return REC_OK;
    REC_TRY(rec_meaning_of_dataset(self->context->input, &bare, edited, err));
    bool described = edited->tfds_features.size > 0;
    if (has_new_features(self) && !described)
        return rec_fail(err, REC_BAD_DATA,
                        "will not accept the edit: the " REC_TFDS_FEATURES
                        " of \"%s\" is not one that TFDS could load",
                        dataset->name);
    REC_TRY(rename_classes(self, recorded, edited, err));
    if (described) {
        recorded->input_key = edited->input_key;
        recorded->target_key = edited->target_key;
    }
    rec_meaning_format(has_new_features(self) ? edited : recorded, text);
    return REC_OK;
}

static rec_status replace_manifest(const edit *self, rec_error *err)
{
    const char *path = self->dataset->manifest_path;
    rec_meaning recorded = {0}, edited = {0};
    rec_buf meaning = {0}, text = {0};
    rec_status status = format_meaning(self, &recorded, &edited, &meaning, err);
    rec_meaning_free(&edited);
    rec_meaning_free(&recorded);
    if (status == REC_OK) {
        rec_manifest_format(&self->manifest, rec_buf_view(&meaning), &text);
        status = rec_store_put(self->context->output, path, NULL, rec_buf_view(&text), true, err);
    }
    for (size_t i = 0; status == REC_OK && i < self->changed.count; i++)
        rec_log(self->context->observer, REC_LOG_NOTE, "\"%s\" now records the edited \"%s\"", path,
                self->changed.items[i]);
    rec_buf_free(&text);
    rec_buf_free(&meaning);
    return status;
}

static rec_status accept_for(const rec_context *context, const rec_dataset *dataset,
                             const char *folder, rec_error *err)
{
    edit self = {context, .dataset = dataset};
    rec_status status =
        rec_manifest_read(context->input, dataset->manifest_path, &self.manifest, NULL, err);
    if (status == REC_OK)
        status = measure_again(&self, folder, err);
    if (status == REC_OK && self.changed.count > 0)
        status = replace_manifest(&self, err);
    rec_strings_free(&self.changed);
    rec_manifest_free(&self.manifest);
    return status;
}

rec_status rec_accept_edits(const rec_context *context, const char *const *arguments, size_t count,
                            const rec_find_options *find, rec_error *err)
{
    rec_datasets datasets = {0};
    rec_names seen = {0};
    size_t part_count = 0;
    rec_status status = rec_datasets_find(context->input, arguments, count, find, &datasets, err);
    /* An info that no longer lists the shards as they are is no edit to accept. */
    if (status == REC_OK)
        status = rec_datasets_require_whole(&datasets, NULL, err);
    rec_meant_part *parts =
        status == REC_OK ? rec_datasets_by_meaning(&datasets, &part_count) : NULL;
    for (size_t i = 0; status == REC_OK && i < part_count; i++) {
        const rec_dataset *dataset = parts[i].dataset;
        char *folder = rec_dataset_manifest_folder(dataset);
        if (folder && dataset->described_by && dataset->described_by->side_count > 0 &&
            rec_names_insert(&seen, dataset->manifest_path))
            status = accept_for(context, dataset, folder, err);
        free(folder);
    }
    free(parts);
    rec_names_free(&seen);
    rec_datasets_free(&datasets);
    return status;
}
