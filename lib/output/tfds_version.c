#include "output/tfds_version.h"

#include "base/alloc.h"
#include "dataset/label_files.h"
#include "dataset/neighbours.h"
#include "dataset/side_files.h"
#include "output/kept_splits.h"
#include "read/transfer.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/names.h"

#include <stdlib.h>

typedef struct {
    const rec_context *context;
    const rec_publication *dataset;
    const rec_tfds_directory *from; /* has no info if the records come from elsewhere */
    rec_kept_splits kept;
    bool keeps;
    const rec_meaning *meaning; /* of the whole directory */
    json_object *info;
    rec_listing present; /* what the directory holds now */
    rec_names settled;   /* the files that were staged, or are to stay */
    rec_manifest covers; /* those of them that manifests cover */
} version;

/* The caller frees it. */
static char *relative_name(const rec_publication *dataset, const char *name)
{
    return rec_path_join(dataset->tfds_directory, name);
}

static void retire(const rec_publication *dataset, const char *name)
{
    char *relative = relative_name(dataset, name);
    rec_txn_retire(dataset->txn, relative);
    free(relative);
}

/* Claims. */

static void retire_split(const rec_publication *dataset, const rec_tfds_directory *old,
                         const rec_tfds_split *split)
{
    for (size_t i = 0; i < split->files.count; i++)
        if (rec_path_is_url(old->path) || !rec_path_crosses_link(old->path, split->files.items[i]))
            retire(dataset, split->files.items[i]);
    char *stem = rec_tfds_stem(old->info, split->name), *manifest = rec_manifest_path(stem);
    if (!strchr(stem, '/'))
        retire(dataset, manifest);
    free(manifest);
    free(stem);
}

static rec_status claim_file(const rec_publication *dataset, const char *name, rec_error *err)
{
    char *relative = relative_name(dataset, name);
    rec_status status = rec_txn_claim_file(dataset->txn, relative, err);
    free(relative);
    return status;
}

static rec_status refuse_clash(const rec_context *context, const rec_publication *dataset,
                               const rec_kept_splits *kept, rec_error *err)
{
    for (size_t i = 0; !context->overwrite && i < kept->old.splits.count; i++) {
        const char *split = kept->old.splits.items[i].name;
        if (rec_strings_contain(&kept->names, split))
            continue;
        rec_error_set(err, REC_EXISTS, "\"%s\" already has the split \"%s\"", kept->path, split);
        return rec_hint(err, "pass --overwrite to replace that split, or write a new version");
    }
    const char *old = rec_json_text(kept->old.info, "name");
    const char *new = rec_json_text(dataset->tfds_info, "name");
    if (kept->names.count == 0 || (old && new &&strcmp(old, new) == 0))
        return REC_OK;
    rec_error_set(err, REC_EXISTS,
                  "the split \"%s\" of \"%s\" is of the dataset \"%s\", not \"%s\"",
                  kept->names.items[0], kept->path, old ? old : "", new ? new : "");
    return rec_hint(err, "write to another directory");
}

rec_status rec_tfds_version_claim(const rec_context *context, const rec_publication *dataset,
                                  rec_error *err)
{
    rec_kept_splits kept = {0};
    bool is_task = context->job.mode == REC_JOB_TASK;
    rec_status status = is_task ? REC_OK : rec_kept_splits_of(dataset, &kept, err);
    if (status == REC_OK && !is_task)
        status = refuse_clash(context, dataset, &kept, err);
    if (status == REC_OK && kept.names.count == 0)
        status = claim_file(dataset, REC_TFDS_INFO, err);
    if (status == REC_OK && kept.names.count == 0)
        status = claim_file(dataset, REC_TFDS_FEATURES, err);
    for (size_t i = 0; status == REC_OK && i < kept.old.splits.count; i++)
        if (!rec_strings_contain(&kept.names, kept.old.splits.items[i].name))
            retire_split(dataset, &kept.old, &kept.old.splits.items[i]);
    /* What is known before the work is held to the kept splits before it. */
    if (status == REC_OK && kept.names.count > 0)
        status = rec_kept_splits_describe(context->output, &kept, err);
    if (status == REC_OK && kept.names.count > 0)
        status = rec_kept_splits_check_classes(&kept, dataset->meaning, err);
    rec_kept_splits_free(&kept);
    return status;
}

/* Single files. */

static void settle(version *self, const char *name, const rec_side_entry *entry)
{
    rec_names_insert(&self->settled, name);
    if (rec_tfds_is_metadata(name) && !strchr(name, '/'))
        rec_manifest_cover(&self->covers, name, entry);
}

static rec_status put(version *self, const char *name, rec_view content, rec_error *err)
{
    const rec_publication *dataset = self->dataset;
    const rec_entry *source = rec_listing_find(&self->from->side_files, name);
    rec_side_entry entry = rec_side_entry_of(content);
    char *relative = relative_name(dataset, name);
    settle(self, name, &entry);
    if (source && source->info.mode != 0)
        rec_txn_set_mode(dataset->txn, relative, source->info.mode);
    rec_status status = self->keeps ? rec_publication_replace(dataset, relative, content, err)
                                    : rec_txn_put(dataset->txn, relative, content, err);
    free(relative);
    return status;
}

static rec_status copy(version *self, const char *path, const rec_file_info *info, const char *name,
                       rec_error *err)
{
    rec_txn *txn = self->dataset->txn;
    rec_input file = {.path = (char *)path, .info = *info};
    rec_side_entry entry = {0};
    if (rec_tfds_is_metadata(name))
        REC_TRY(rec_side_file_measure(self->context->input, path, &entry, err));
    settle(self, name, &entry);
    char *relative = relative_name(self->dataset, name);
    rec_staged *staged = NULL;
    rec_transfer_result result;
    if (info->mode != 0)
        rec_txn_set_mode(txn, relative, info->mode);
    rec_status status = rec_txn_create(txn, relative, info->size, 0, &staged, err);
    if (status == REC_OK)
        status = rec_transfer(self->context, &file, &(rec_transfer_options){0},
                              rec_staged_sink(staged), &result, err);
    if (status == REC_OK)
        status = rec_sink_finish(rec_staged_sink(staged), err);
    if (status == REC_OK)
        status = rec_txn_add(txn, relative, &staged, err);
    rec_staged_free(staged);
    free(relative);
    return status;
}

/* Features and classes. */

static rec_status put_features(version *self, rec_error *err)
{
    const rec_meaning *meaning = self->meaning;
    const rec_schema *schema = &meaning->schema;
    if (meaning->tfds_features.size > 0)
        return put(self, REC_TFDS_FEATURES, rec_buf_view(&meaning->tfds_features), err);
    /* The source's was made from this very schema, and is copied. */
    if (!self->keeps && rec_listing_find(&self->from->side_files, REC_TFDS_FEATURES))
        return REC_OK;
    /* A directory that only its builder's code describes has none. */
    if ((self->keeps || self->from->info) && (meaning->only_classes || schema->keys.count == 0))
        return REC_OK;
    json_object *features;
    REC_TRY(rec_tfds_features(schema, &features, err));
    rec_status status = put(self, REC_TFDS_FEATURES, rec_view_text(rec_json_pretty(features)), err);
    json_object_put(features);
    return status;
}

/* A file that has these classes already stays, or is copied, however it ends its lines. */
static rec_status put_classes(version *self, const char *name, const rec_strings *classes,
                              bool *changed, rec_error *err)
{
    const rec_listing *files = self->keeps ? &self->present : &self->from->side_files;
    bool same = false;
    if (rec_listing_find(files, name)) {
        char *path = rec_path_join(self->keeps ? self->kept.path : self->from->path, name);
        rec_status status = rec_label_file_lists(
            self->keeps ? self->context->output : self->context->input, path, classes, &same, err);
        free(path);
        REC_TRY(status);
    }
    if (same)
        return REC_OK;
    rec_buf text = {0};
    rec_labels_format(classes, &text);
    rec_status status = put(self, name, rec_buf_view(&text), err);
    rec_buf_free(&text);
    *changed = true;
    return status;
}

static uint64_t count_classes(const rec_schema *schema)
{
    uint64_t count = 0;
    for (size_t i = 0; i < schema->keys.count; i++)
        count += rec_feature_spec_classes(&schema->features[i]);
    return count;
}

static rec_status put_meaning(version *self, uint64_t classes_before, rec_error *err)
{
    const rec_schema *schema = &self->meaning->schema;
    rec_names files = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < schema->keys.count; i++) {
        const rec_strings *classes = &schema->features[i].labels;
        if (classes->count == 0)
            continue;
        char *name = rec_tfds_labels_file_name(schema, i);
        bool changed = false;
        status =
            rec_names_insert(&files, name)
                ? put_classes(self, name, classes, &changed, err)
                : rec_fail(err, REC_BAD_DATA, "two keys would keep their classes in \"%s\"", name);
        if (changed && self->dataset->origin == REC_SHARDS_NEW)
            rec_show_classes(self->context, schema->keys.items[i], classes);
        free(name);
    }
    rec_names_free(&files);
    REC_TRY(status);
    return self->keeps && count_classes(schema) == classes_before ? REC_OK
                                                                  : put_features(self, err);
}

/* What comes along from a source directory, and what the destination has. */

static rec_status copy_unless_settled(version *self, const char *path, const rec_file_info *info,
                                      const char *name, rec_error *err)
{
    bool stays =
        self->keeps && (rec_listing_find(&self->present, name) || rec_tfds_is_metadata(name));
    return stays || rec_names_has(&self->settled, name) ? REC_OK
                                                        : copy(self, path, info, name, err);
}

static rec_status copy_listed(version *self, const rec_listing *files, rec_error *err)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < files->count; i++) {
        char *path = rec_path_join(self->from->path, files->entries[i].name);
        status =
            copy_unless_settled(self, path, &files->entries[i].info, files->entries[i].name, err);
        free(path);
    }
    return status;
}

/* Shards in other formats go along only if they still hold what the new shards do. */
static rec_status copy_side_files(version *self, rec_error *err)
{
    const rec_tfds_directory *from = self->from;
    rec_observer *observer = self->context->observer;
    bool keeps_formats =
        self->dataset->origin == REC_SHARDS_SAME && from->formats_are_whole && !self->keeps;
    if (!keeps_formats)
        rec_tfds_info_drop_formats(self->dataset->tfds_info);
    for (size_t i = 0; !keeps_formats && i < from->formats.count; i++)
        rec_log(observer, REC_LOG_WARNING,
                "the new dataset lacks the format \"%s\" that \"%s\" lists; tfds convert_format "
                "makes it again",
                from->formats.items[i], from->path);
    rec_tfds_directory_warn_of_strays(from, observer);
    REC_TRY(copy_listed(self, &from->side_files, err));
    for (size_t i = 0; i < from->added.count; i++)
        REC_TRY(copy_unless_settled(self, from->added.entries[i].name, &from->added.entries[i].info,
                                    rec_names_text(&from->added_names, i), err));
    return keeps_formats ? copy_listed(self, &from->converted, err) : REC_OK;
}

/* Beside kept splits the old metadata stays. Otherwise old label files go, even those of no key. */
static rec_status settle_present(version *self, rec_error *err)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < self->present.count; i++) {
        const char *name = self->present.entries[i].name;
        if (!rec_tfds_is_metadata(name) || strchr(name, '/') || rec_names_has(&self->settled, name))
            continue;
        if (!self->keeps) {
            retire(self->dataset, name);
            continue;
        }
        char *relative = relative_name(self->dataset, name);
        rec_side_entry entry;
        status = rec_publication_measure(self->dataset, relative, &entry, err);
        if (status == REC_OK && entry.size != REC_UNKNOWN)
            settle(self, name, &entry);
        free(relative);
    }
    return status;
}

/* The info, and the manifests. */

/* Enters the split that starts at output `at` in the info, and returns where the next starts. */
static size_t enter_split(const version *self, size_t at)
{
    const rec_publication *dataset = self->dataset;
    const char *split = dataset->outputs[at].split;
    uint64_t *lengths = NULL, payload_bytes = 0;
    size_t count = 0;
    for (; at < dataset->count && strcmp(dataset->outputs[at].split, split) == 0; at++) {
        const rec_manifest *shards = &dataset->outputs[at].manifest;
        for (size_t i = 0; i < shards->count; i++)
            *REC_APPEND(lengths, count) = shards->shards[i].tally.records;
        payload_bytes += rec_manifest_total(shards).payload_bytes;
    }
    if (self->keeps)
        rec_tfds_info_take_split(self->info, dataset->tfds_info, split);
    if (dataset->origin == REC_SHARDS_NEW)
        rec_tfds_info_name_shards(self->info, split);
    rec_tfds_info_set_split(self->info, split, lengths, count, payload_bytes);
    free(lengths);
    return at;
}

static void drop_kept_formats(const version *self)
{
    rec_strings formats = {0};
    rec_tfds_list_formats(self->info, &formats);
    for (size_t i = 1; i < formats.count; i++)
        rec_log(self->context->observer, REC_LOG_WARNING,
                "\"%s\" no longer lists the format \"%s\", which the new split lacks; tfds "
                "convert_format makes it again",
                self->kept.path, formats.items[i]);
    rec_tfds_info_drop_formats(self->info);
    rec_strings_free(&formats);
}

static rec_status put_info(version *self, rec_error *err)
{
    const rec_publication *dataset = self->dataset;
    rec_strings splits = {0};
    for (size_t at = 0; at < dataset->count; at = enter_split(self, at))
        rec_strings_add(&splits, dataset->outputs[at].split);
    if (self->keeps)
        drop_kept_formats(self);
    else
        rec_tfds_info_keep_splits(self->info, &splits);
    rec_strings_free(&splits);
    if (self->meaning->input_key)
        rec_tfds_info_set_supervised(self->info, self->meaning->input_key,
                                     self->meaning->target_key);
    char *text = rec_format("%s\n", rec_json_pretty(self->info));
    rec_status status = put(self, REC_TFDS_INFO, rec_view_text(text), err);
    free(text);
    return status;
}

static void cover(const version *self, rec_manifest *manifest)
{
    for (size_t i = 0; i < self->covers.side_count; i++)
        rec_manifest_cover(manifest, self->covers.side_files[i].name, &self->covers.side_files[i]);
}

static rec_status rewrite_manifest(const version *self, const char *path, rec_view meaning,
                                   rec_error *err)
{
    char *name = rec_path_join(REC_BOOKKEEPING, rec_path_base(path));
    char *relative = relative_name(self->dataset, name);
    rec_manifest manifest;
    rec_side_entry stored;
    rec_buf text = {0};
    rec_status status = rec_manifest_read(self->context->output, path, &manifest, &stored, err);
    if (status == REC_OK) {
        rec_txn_expect(self->dataset->txn, relative, &stored);
        cover(self, &manifest);
        rec_manifest_format(&manifest, meaning, &text);
        status = rec_publication_replace(self->dataset, relative, rec_buf_view(&text), err);
    }
    rec_buf_free(&text);
    rec_manifest_free(&manifest);
    free(relative);
    free(name);
    return status;
}

static rec_status rewrite_kept_manifests(const version *self, rec_view meaning, rec_error *err)
{
    const rec_datasets *found = &self->kept.found;
    rec_names done = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < found->count; i++) {
        const rec_dataset *one = &found->items[i];
        if (!one->manifest_path || !rec_kept_splits_have(&self->kept, one))
            continue;
        char *top = rec_path_join(one->tfds_directory, REC_BOOKKEEPING "/");
        if (rec_starts_with(one->manifest_path, top) && rec_names_insert(&done, one->manifest_path))
            status = rewrite_manifest(self, one->manifest_path, meaning, err);
        free(top);
    }
    rec_names_free(&done);
    return status;
}

/* A manifest in a subfolder cannot name the files above it. */
static bool lies_at_top(const rec_publication *dataset, const rec_output *output)
{
    return !strchr(output->set.stem + strlen(dataset->tfds_directory) + 1, '/');
}

static rec_status join_kept(version *self, uint64_t *classes_before, rec_error *err)
{
    const rec_meaning *added = self->dataset->meaning;
    rec_meaning *all = &self->kept.meaning;
    REC_TRY(refuse_clash(self->context, self->dataset, &self->kept, err));
    REC_TRY(rec_kept_splits_describe(self->context->output, &self->kept, err));
    REC_TRY(rec_kept_splits_refuse_stale(&self->kept, self->dataset, err));
    *classes_before = count_classes(&all->schema);
    REC_TRY(rec_kept_splits_admit(&self->kept, added, err));
    if (added->input_key) {
        all->input_key = added->input_key;
        all->target_key = added->target_key;
    }
    for (size_t i = 0; self->context->overwrite && i < self->kept.names.count; i++)
        rec_log(self->context->observer, REC_LOG_NOTE, "keeping the split \"%s\" of \"%s\"",
                self->kept.names.items[i], self->kept.path);
    self->meaning = all;
    self->info = self->kept.old.info;
    return REC_OK;
}

/* Other writers, and other datasets. */

/* Writers of different splits have no other guard in common. */
static void guard_info(version *self)
{
    char *name = relative_name(self->dataset, REC_TFDS_INFO);
    rec_txn_bind(self->dataset->txn, name);
    if (!self->kept.is_hidden)
        rec_txn_expect(self->dataset->txn, name, &self->kept.info_file);
    free(name);
}

/* Before they are read: another writer may change the classes, and leave the info as it is. */
static rec_status expect_metadata(version *self, rec_error *err)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < self->present.count; i++) {
        const char *name = self->present.entries[i].name;
        if (!rec_tfds_is_metadata(name) || strchr(name, '/') || strcmp(name, REC_TFDS_INFO) == 0)
            continue;
        char *relative = relative_name(self->dataset, name);
        rec_side_entry entry;
        if ((status = rec_publication_measure(self->dataset, relative, &entry, err)) == REC_OK)
            rec_txn_expect(self->dataset->txn, relative, &entry);
        free(relative);
    }
    return status;
}

static void list_own(const version *self, rec_names *own)
{
    rec_publication_list_own(self->dataset, own);
    for (size_t i = 0; i < self->kept.old.splits.count; i++) {
        const rec_strings *files = &self->kept.old.splits.items[i].files;
        for (size_t j = 0; j < files->count; j++) {
            char *name = relative_name(self->dataset, files->items[j]),
                 *key = rec_dataset_key(name);
            rec_names_insert(own, key);
            free(key);
            free(name);
        }
    }
}

/* Shards in other formats, and those that are left of earlier splits, bear the dataset's name. */
static bool is_stranger(const version *self, const rec_neighbour *neighbour)
{
    const char *name = rec_json_text(self->kept.old.info, "name");
    const char *base = rec_path_base(neighbour->name);
    return !name || !rec_starts_with(base, name) || base[strlen(name)] != '-';
}

static rec_status refuse_if_used(const version *self, const rec_neighbour *neighbour,
                                 const char *name, rec_error *err)
{
    /* Beside kept splits a list only grows, which matters only to a manifest. */
    if (!rec_ends_with(name, REC_TFDS_LABELS_SUFFIX) || !rec_neighbour_uses(neighbour, name) ||
        (self->keeps && !rec_manifest_side_file(&neighbour->covers, name)))
        return REC_OK;
    const rec_side_entry *new = rec_manifest_side_file(&self->covers, name);
    char *relative = relative_name(self->dataset, name);
    rec_side_entry old;
    rec_status status = rec_publication_measure(self->dataset, relative, &old, err);
    free(relative);
    if (status != REC_OK || old.size == REC_UNKNOWN || (new &&rec_side_entries_match(&old, new)))
        return status;
    rec_error_set(err, REC_EXISTS,
                  "will not change the \"%s\" of \"%s\", since \"%s\" depends on it", name,
                  self->kept.path, neighbour->name);
    return rec_hint(err, "that is no split which the directory's " REC_TFDS_INFO
                         " lists; move it away with rec-cp and remove it, or write a new version");
}

/* A plain dataset may lie in the directory, or a split that a damaged info no longer lists. */
static rec_status spare_strangers(const version *self, rec_error *err)
{
    const rec_publication *dataset = self->dataset;
    rec_names own = {0};
    list_own(self, &own);
    rec_neighbour_search search = {rec_txn_area(dataset->txn)->root,
                                   *dataset->tfds_directory ? dataset->tfds_directory : ".",
                                   .own = &own};
    rec_neighbours found = {0};
    rec_status status = rec_neighbours_find(self->context->output, &search, &found, err);
    for (const rec_neighbour *one = found.items; one < found.items + found.count; one++) {
        if (!is_stranger(self, one))
            continue;
        for (size_t i = 0; status == REC_OK && i < self->covers.side_count; i++)
            status = refuse_if_used(self, one, self->covers.side_files[i].name, err);
        for (size_t i = 0; status == REC_OK && i < self->present.count; i++)
            status = refuse_if_used(self, one, self->present.entries[i].name, err);
    }
    rec_neighbours_free(&found);
    rec_names_free(&own);
    return status;
}

static rec_status stage(version *self, rec_buf *meaning, rec_error *err)
{
    const rec_publication *dataset = self->dataset;
    uint64_t classes_before = 0;
    REC_TRY(rec_kept_splits_of(dataset, &self->kept, err));
    self->keeps = self->kept.names.count > 0;
    guard_info(self);
    if (self->kept.old.info)
        REC_TRY(rec_store_list(self->context->output, self->kept.path, "", self->keeps,
                               &self->present, err));
    if (self->keeps) {
        REC_TRY(expect_metadata(self, err));
        REC_TRY(join_kept(self, &classes_before, err));
    }
    REC_TRY(put_meaning(self, classes_before, err));
    if (self->from->info)
        REC_TRY(copy_side_files(self, err));
    REC_TRY(put_info(self, err));
    REC_TRY(settle_present(self, err));
    REC_TRY(spare_strangers(self, err));
    for (size_t i = 0; i < dataset->count; i++)
        if (lies_at_top(dataset, &dataset->outputs[i]))
            cover(self, &dataset->outputs[i].manifest);
    rec_meaning_format(self->meaning, meaning);
    return rewrite_kept_manifests(self, rec_buf_view(meaning), err);
}

rec_status rec_tfds_version_stage(const rec_context *context, const rec_publication *dataset,
                                  rec_buf *meaning, rec_error *err)
{
    version self = {context, dataset, &dataset->meaning->tfds, .meaning = dataset->meaning,
                    .info = dataset->tfds_info};
    rec_status status = stage(&self, meaning, err);
    rec_manifest_free(&self.covers);
    rec_names_free(&self.settled);
    rec_listing_free(&self.present);
    rec_kept_splits_free(&self.kept);
    return status;
}
