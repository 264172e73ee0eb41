/*
 * Say that rec-write has staged two splits for data/pets/1.0.0, with a key "label". The claims took
 * the two sets, their manifests, the info and the features; with --overwrite they also retired the
 * old version's splits and label files. Then rec_publish_stage adds, to the same transaction:
 *
 *   _rec/pets-train.tfrecord.json, _rec/pets-test.tfrecord.json    from the outputs' entries
 *   features.json, label.labels.txt                                from the meaning's schema
 *   dataset_info.json                                              with each split's lengths
 *
 * Had the records come from a TFDS directory, its own files would be copied in place of the second
 * line. Nothing is seen until the commit.
 */
#include "output/publish.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "dataset/folders.h"
#include "read/transfer.h"
#include "store/path.h"
#include "tfds/features.h"

#include <assert.h>
#include <stdlib.h>

#define CLASSES_SHOWN 20

void rec_output_add_shard(rec_output *output, const char *name, const rec_shard_entry *entry)
{
    rec_shard_entry *added = REC_APPEND(output->manifest.shards, output->manifest.count);
    *added = *entry;
    added->name = rec_strdup(rec_path_base(name));
}

void rec_outputs_free(rec_output *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(outputs[i].split);
        rec_set_name_free(&outputs[i].set);
        rec_manifest_free(&outputs[i].manifest);
    }
    free(outputs);
}

/* The caller frees these two. A side file's name is relative to the root. */
static char *side_file_name(const rec_publication *dataset, const char *name)
{
    return rec_path_join(dataset->tfds_info ? dataset->tfds_directory : "", name);
}

static char *path_of(const rec_publication *dataset, const char *name)
{
    return rec_path_join(rec_txn_area(dataset->txn)->root, name);
}

typedef struct {
    rec_store *store;
    const rec_dataset *dataset;
} reading;

static rec_status sum_from_medium(rec_store *store, const rec_input *file, rec_shard_entry *sums,
                                  rec_error *err)
{
    rec_read_options options = {.pinned = &file->info, .direct = true};
    rec_source *source;
    rec_view bytes;
    rec_status status = rec_store_open(store, file->path, &options, &source, err);
    while (status == REC_OK && (status = rec_source_next(source, &bytes, err)) == REC_OK &&
           bytes.size > 0) {
        sums->size += bytes.size;
        sums->crc32c = rec_crc32c(sums->crc32c, bytes.data, bytes.size);
        sums->crc64 = rec_crc64(sums->crc64, bytes.data, bytes.size);
    }
    rec_source_free(source);
    return status == REC_OK ? REC_OK : rec_explain_read_back(err);
}

static rec_status read_back_shard(void *context, size_t item, unsigned worker, rec_error *err)
{
    const reading *self = context;
    const rec_input *file = &self->dataset->files[item];
    const rec_shard_entry *listed = file->expected;
    rec_shard_entry sums = {0};
    (void)worker;
    REC_TRY(sum_from_medium(self->store, file, &sums, err));
    if (listed && sums.size == listed->size && sums.crc32c == listed->crc32c &&
        sums.crc64 == listed->crc64)
        return REC_OK;
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_MANIFEST_MISMATCH, file->path,
                     "it no longer has the bytes that this job wrote");
    rec_finding_hint(&finding, "pass --overwrite to write it again; rec-verify finds the damage");
    return rec_fail_finding(err, &finding);
}

static rec_status read_back(const rec_context *context, const rec_store_traits *traits,
                            const rec_dataset *dataset, bool *sound, rec_error *err)
{
    reading self = {context->output, dataset};
    rec_error failure = {0};
    unsigned workers =
        rec_context_workers(context, traits->streams, traits->min_source_bytes + REC_MIB);
    rec_status status = rec_parallel_for(dataset->count, workers, read_back_shard, &self, &failure);
    *sound = status == REC_OK;
    if (!context->overwrite || (status != REC_BAD_DATA && status != REC_UNREADABLE))
        return rec_error_copy(err, &failure);
    rec_log(context->observer, REC_LOG_WARNING, "writing everything again: %s", failure.message);
    return REC_OK;
}

static rec_status take_manifest(const rec_context *context, const rec_publication *dataset,
                                rec_output *output, const char *fingerprint, bool *finished,
                                rec_error *err)
{
    rec_set_name set = output->set;
    set.stem = path_of(dataset, set.stem);
    char *name = rec_set_name_text(&set);
    rec_datasets found = {0};
    rec_error ignored = {0};
    rec_status status = REC_OK;
    *finished = rec_datasets_find(context->output, (const char *const *)&name, 1, NULL, &found,
                                  &ignored) == REC_OK &&
                found.count == 1 && found.items[0].finding_count == 0 && found.items[0].manifest &&
                strcmp(found.items[0].manifest->job, fingerprint) == 0;
    if (*finished && context->read_back)
        status =
            read_back(context, &rec_txn_area(dataset->txn)->traits, found.items, finished, err);
    if (*finished) {
        output->manifest = *found.items[0].manifest;
        *found.items[0].manifest = (rec_manifest){0};
    }
    rec_datasets_free(&found);
    free(name);
    free(set.stem);
    return status;
}

rec_status rec_publish_find_finished(const rec_context *context, const rec_publication *dataset,
                                     const char *fingerprint, bool *finished, rec_error *err)
{
    rec_status status = REC_OK;
    *finished = true;
    for (size_t i = 0; *finished && i < dataset->count; i++)
        REC_TRY(take_manifest(context, dataset, &dataset->outputs[i], fingerprint, finished, err));
    if (*finished && dataset->tfds_info) {
        char *name = side_file_name(dataset, REC_TFDS_INFO), *path = path_of(dataset, name);
        status = rec_store_exists(context->output, path, finished, err);
        free(path);
        free(name);
    }
    for (size_t i = 0; !*finished && i < dataset->count; i++)
        rec_manifest_free(&dataset->outputs[i].manifest);
    return status;
}

/* A lone part has no neighbours to show what it is, but its padding does. Some count from 1. */
static bool is_first_part(const rec_output *file, rec_part_name *part)
{
    if (!file->source || strcmp(rec_path_base(file->source), rec_path_base(file->set.stem)) != 0 ||
        !rec_part_name_parse(file->set.stem, part))
        return false;
    return (file->is_part || part->digits.size >= REC_PART_DIGITS) &&
           part->number <= (part->of_hadoop ? 0 : 1);
}

/* Whether this is the first part of its dataset that `seen` hears of. */
static bool starts_dataset(rec_names *seen, const rec_part_name *part)
{
    char *glob = rec_part_glob(part);
    bool is_new = rec_names_insert(seen, glob);
    free(glob);
    return is_new;
}

/* The parts at the destination that are not `written`. Someone who may only write sees none. */
static rec_status list_stale(const rec_publication *dataset, rec_folders *folders,
                             const rec_names *written, const rec_part_name *first,
                             rec_strings *stale, rec_error *err)
{
    char *glob = rec_part_glob(first), *start = path_of(dataset, glob);
    start[strlen(start) - strlen(glob + first->prefix.size)] = '\0';
    rec_listing entries;
    rec_error failure = {0};
    rec_status status = rec_folders_list(folders, start, &entries, &failure);
    for (size_t i = 0; status == REC_OK && i < entries.count; i++) {
        char *name = rec_path_beside(glob, entries.entries[i].name);
        if (entries.entries[i].info.kind == REC_FILE && rec_part_has_glob(name, glob) &&
            !rec_names_has(written, name))
            rec_strings_take(stale, path_of(dataset, name));
        free(name);
    }
    free(start);
    free(glob);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

/* Parts were picked if the source has the next one too. */
static rec_status refuse_stale(const rec_context *context, const char *source,
                               const rec_strings *stale, rec_error *err)
{
    char *next = rec_path_beside(source, rec_path_base(stale->items[0]));
    bool picked;
    rec_status status = rec_store_exists(context->input, next, &picked, err);
    free(next);
    if (status != REC_OK || picked)
        return status;
    if (stale->count == 1)
        rec_error_set(err, REC_EXISTS, "the old part \"%s\" would stay among the new ones",
                      stale->items[0]);
    else
        rec_error_set(err, REC_EXISTS,
                      "%zu old parts would stay among the new ones: \"%s\" to \"%s\"", stale->count,
                      stale->items[0], stale->items[stale->count - 1]);
    return rec_hint(err, "write to another directory, or first remove what the source lacks; to "
                         "replace one part, give its whole name as the destination");
}

rec_status rec_publish_check_parts(const rec_context *context, const rec_publication *dataset,
                                   rec_error *err)
{
    if (!context->overwrite)
        return REC_OK;
    rec_folders *folders = rec_folders_new(context->output);
    rec_names written = {0}, seen = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; i < dataset->count; i++)
        if (dataset->outputs[i].source)
            rec_names_add(&written, rec_view_text(dataset->outputs[i].set.stem));
    for (size_t i = 0; status == REC_OK && i < dataset->count; i++) {
        rec_part_name part;
        rec_strings stale = {0};
        if (is_first_part(&dataset->outputs[i], &part) && starts_dataset(&seen, &part))
            status = list_stale(dataset, folders, &written, &part, &stale, err);
        if (status == REC_OK && stale.count > 0)
            status = refuse_stale(context, dataset->outputs[i].source, &stale, err);
        rec_strings_free(&stale);
    }
    rec_names_free(&seen);
    rec_names_free(&written);
    rec_folders_free(folders);
    return status;
}

static bool awaits_claim(const rec_output *output)
{
    return !output->claimed && !output->undecided;
}

/* So that no reader finds only some. A single part that changes does so in one step. */
static void guard_parts(const rec_publication *dataset)
{
    rec_names seen = {0};
    size_t changing = 0;
    for (size_t i = 0; i < dataset->count; i++)
        changing += dataset->outputs[i].is_part && !dataset->outputs[i].in_place;
    for (size_t i = 0; changing > 1 && i < dataset->count; i++) {
        const rec_output *file = &dataset->outputs[i];
        rec_part_name part;
        if (file->is_part && !file->in_place && awaits_claim(file) &&
            rec_part_name_parse(file->set.stem, &part) && starts_dataset(&seen, &part))
            rec_txn_bind(dataset->txn, file->set.stem);
    }
    rec_names_free(&seen);
}

/* Whether the destination has a guard or a shard of this set beyond those that are in place. */
static rec_status has_strangers(const rec_publication *dataset, rec_folders *folders,
                                const rec_output *output, bool *strangers, rec_error *err)
{
    char *start = path_of(dataset, output->set.stem);
    rec_set_name bare = output->set;
    rec_listing entries;
    bare.stem = (char *)rec_path_base(bare.stem);
    rec_status status = rec_folders_list(folders, start, &entries, err);
    size_t members = 0;
    for (size_t i = 0; status == REC_OK && i < entries.count; i++)
        members += rec_set_owns(&bare, entries.entries[i].name) ||
                   strstr(entries.entries[i].name, REC_GUARD_INFIX);
    *strangers = members != output->in_place;
    free(start);
    return status;
}

static rec_status claim_output(const rec_publication *dataset, rec_folders *folders,
                               rec_output *output, rec_error *err)
{
    bool changes = !output->in_place;
    output->claimed = true;
    /* A set that is right already gets no guard, which would trip those who are reading it. */
    if (!changes && output->set.is_set)
        REC_TRY(has_strangers(dataset, folders, output, &changes, err));
    if (!changes)
        return REC_OK;
    REC_TRY(rec_txn_claim_set(dataset->txn, &output->set, err));
    /* Splits that are single files must not be seen beside each other's old versions. */
    if (output->split && !output->set.is_set && dataset->count > 1 && !dataset->tfds_info)
        rec_txn_bind(dataset->txn, output->set.stem);
    if (!output->has_manifest)
        return REC_OK;
    char *name;
    rec_status status = rec_txn_name_manifest(dataset->txn, &output->set, &name, err);
    if (status == REC_OK)
        status = rec_txn_claim_file(dataset->txn, name, err);
    free(name);
    return status;
}

static rec_status claim_side_file(const rec_publication *dataset, const char *name, rec_error *err)
{
    char *relative = side_file_name(dataset, name);
    rec_status status = rec_txn_claim_file(dataset->txn, relative, err);
    free(relative);
    return status;
}

static void retire(const rec_publication *dataset, const char *name)
{
    char *relative = side_file_name(dataset, name);
    rec_txn_retire(dataset->txn, relative);
    free(relative);
}

static void retire_split(const rec_context *context, const rec_publication *dataset,
                         const rec_tfds_directory *old, const rec_tfds_split *split)
{
    bool stays = false;
    for (size_t i = 0; i < dataset->count; i++)
        stays |= strcmp(dataset->outputs[i].split, split->name) == 0;
    if (!stays)
        rec_log(context->observer, REC_LOG_WARNING,
                "--overwrite replaces all of \"%s\", so its split \"%s\" will be removed",
                old->path, split->name);
    for (size_t i = 0; i < split->files.count; i++)
        if (rec_path_is_url(old->path) || !rec_path_crosses_link(old->path, split->files.items[i]))
            retire(dataset, split->files.items[i]);
    char *stem = rec_tfds_stem(old->info, split->name), *manifest = rec_manifest_path(stem);
    if (!strchr(stem, '/'))
        retire(dataset, manifest);
    free(manifest);
    free(stem);
}

/* The version's old splits and label files go too, even those that the new one does not have. */
static rec_status retire_version(const rec_context *context, const rec_publication *dataset,
                                 rec_error *err)
{
    char *path = path_of(dataset, dataset->tfds_directory);
    rec_tfds_directory old = {0};
    rec_listing files = {0};
    rec_error ignored = {0};
    rec_status status = REC_OK;
    if (rec_tfds_directory_read_info(context->output, path, &old, &ignored) == REC_OK)
        status = rec_store_list(context->output, path, "", false, &files, err);
    for (size_t i = 0; i < files.count; i++)
        if (rec_ends_with(files.entries[i].name, REC_TFDS_LABELS_SUFFIX))
            retire(dataset, files.entries[i].name);
    for (size_t i = 0; i < old.splits.count; i++)
        retire_split(context, dataset, &old, &old.splits.items[i]);
    rec_listing_free(&files);
    rec_tfds_directory_free(&old);
    free(path);
    return status;
}

static rec_status claim_version(const rec_context *context, const rec_publication *dataset,
                                rec_error *err)
{
    rec_status status = claim_side_file(dataset, REC_TFDS_INFO, err);
    if (status == REC_EXISTS) {
        err->hint[0] = '\0';
        rec_hint(err, "a version is written whole, as in train=INPUT test=INPUT: choose a new one, "
                      "or replace all its splits with --overwrite");
    }
    REC_TRY(status);
    REC_TRY(claim_side_file(dataset, REC_TFDS_FEATURES, err));
    bool replaces = context->overwrite && context->job.mode != REC_JOB_TASK;
    return replaces ? retire_version(context, dataset, err) : REC_OK;
}

rec_status rec_publish_claim(const rec_context *context, const rec_publication *dataset,
                             rec_error *err)
{
    if (!dataset->txn)
        return REC_OK;
    guard_parts(dataset);
    rec_folders *folders = rec_folders_new(context->output);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < dataset->count; i++)
        if (awaits_claim(&dataset->outputs[i]))
            status = claim_output(dataset, folders, &dataset->outputs[i], err);
    rec_folders_free(folders);
    REC_TRY(status);
    bool is_new_version = dataset->tfds_info && dataset->origin == REC_SHARDS_NEW;
    return is_new_version ? claim_version(context, dataset, err) : REC_OK;
}

/* REC_OK if the destination has this very file, and REC_EXISTS, with no message, if another. */
static rec_status compare_stored(const rec_context *context, const rec_publication *dataset,
                                 const char *name, rec_view content, rec_error *failure)
{
    char *path = path_of(dataset, name);
    rec_buf old = {0};
    rec_status status = rec_store_read_all(context->output, path, content.size, &old, failure);
    if (status == REC_LIMIT || (status == REC_OK && !rec_view_equal(rec_buf_view(&old), content)))
        status = REC_EXISTS;
    rec_buf_free(&old);
    free(path);
    return status;
}

static rec_status put_manifest(const rec_context *context, const rec_publication *dataset,
                               const rec_output *output, rec_error *err)
{
    char *name;
    rec_buf text = {0};
    rec_error differs = {0};
    rec_manifest_format(&output->manifest, (rec_view){0}, &text);
    rec_status status = rec_txn_name_manifest(dataset->txn, &output->set, &name, err);
    if (status == REC_OK && output->in_place &&
        compare_stored(context, dataset, name, rec_buf_view(&text), &differs) == REC_OK) {
        rec_txn_spare(dataset->txn, name);
    } else if (status == REC_OK) {
        /* Otherwise the claim has retired the old one. */
        if (output->in_place)
            rec_txn_retire(dataset->txn, name);
        status = rec_txn_put(dataset->txn, name, rec_buf_view(&text), err);
    }
    rec_buf_free(&text);
    free(name);
    return status;
}

static rec_status put(const rec_publication *dataset, const char *name, rec_view content,
                      rec_error *err)
{
    char *relative = side_file_name(dataset, name);
    rec_status status = rec_txn_put(dataset->txn, relative, content, err);
    free(relative);
    return status;
}

/* Plain datasets in one folder share a label file, so they had better agree on it. */
static rec_status share_labels(const rec_context *context, const rec_publication *dataset,
                               const char *name, rec_view content, rec_error *err)
{
    rec_error failure = {0};
    rec_status status = compare_stored(context, dataset, name, content, &failure);
    if (status == REC_NOT_FOUND)
        return put(dataset, name, content, err);
    if (status != REC_EXISTS)
        return rec_error_copy(err, &failure);
    char *path = path_of(dataset, name);
    if (context->overwrite) {
        rec_log(context->observer, REC_LOG_WARNING,
                "\"%s\" changes, so it no longer describes any other dataset beside it", path);
        rec_txn_bind(dataset->txn, name);
        status = put(dataset, name, content, err);
    } else {
        rec_error_set(err, REC_EXISTS, "\"%s\" exists, and numbers the classes otherwise", path);
        status = rec_hint(
            err, "write all splits at once as in train=INPUT test=INPUT, list the classes as in "
                 "--type KEY=label:a,b, or use another folder");
    }
    free(path);
    return status;
}

static void show_labels(const rec_context *context, rec_view key, const rec_strings *labels)
{
    rec_buf text = {0};
    for (size_t i = 0; i < REC_MIN(labels->count, CLASSES_SHOWN); i++)
        rec_buf_printf(&text, "%s%zu %s", i ? ", " : "", i, labels->items[i]);
    rec_log(context->observer, REC_LOG_NOTE, "the classes of \"%s\" are %s%s",
            (const char *)key.data, rec_buf_text(&text),
            labels->count > CLASSES_SHOWN ? ", ..." : "");
    rec_buf_free(&text);
}

static rec_status put_labels(const rec_context *context, rec_view key, const rec_strings *labels,
                             const rec_publication *dataset, rec_names *files, rec_error *err)
{
    show_labels(context, key, labels);
    if (!dataset->txn)
        return REC_OK;
    char *name = rec_labels_file_name(key);
    rec_buf text = {0};
    rec_status status;
    rec_labels_format(labels, &text);
    if (!rec_names_insert(files, name))
        status = rec_fail(err, REC_BAD_DATA, "two keys would keep their classes in \"%s\"", name);
    else if (dataset->tfds_info)
        status = put(dataset, name, rec_buf_view(&text), err);
    else
        status = share_labels(context, dataset, name, rec_buf_view(&text), err);
    rec_buf_free(&text);
    free(name);
    return status;
}

static rec_status put_features(const rec_context *context, const rec_schema *schema,
                               const rec_publication *dataset, rec_error *err)
{
    json_object *features;
    REC_TRY(rec_tfds_features(schema, &features, err));
    for (size_t i = 0; i < schema->keys.count; i++)
        if (schema->features[i].optional && schema->features[i].type != REC_TYPE_ANY)
            rec_log(context->observer, REC_LOG_WARNING,
                    "some records lack \"%s\", so TFDS will give it as a list, which is empty for "
                    "those and cannot be batched unpadded; rec-stat names them, and a --schema "
                    "that requires the key lets rec-write set them aside with --rejects, up to a "
                    "--max-loss",
                    (const char *)schema->keys.items[i].data);
    rec_status status =
        put(dataset, REC_TFDS_FEATURES, rec_view_text(rec_json_pretty(features)), err);
    json_object_put(features);
    return status;
}

static rec_status put_schema(const rec_context *context, const rec_publication *dataset,
                             rec_error *err)
{
    const rec_schema *schema = &dataset->meaning->schema;
    rec_names files = {0};
    rec_status status = dataset->tfds_info ? put_features(context, schema, dataset, err) : REC_OK;
    for (size_t i = 0; i < schema->keys.count && status == REC_OK; i++)
        if (schema->features[i].labels.count > 0)
            status = put_labels(context, schema->keys.items[i], &schema->features[i].labels,
                                dataset, &files, err);
    rec_names_free(&files);
    return status;
}

static rec_status copy_side_file(const rec_context *context, const rec_publication *dataset,
                                 const rec_entry *entry, rec_error *err)
{
    rec_txn *txn = dataset->txn;
    rec_input file = {.path = rec_path_join(dataset->meaning->tfds.path, entry->name),
                      .info = entry->info};
    char *name = side_file_name(dataset, entry->name);
    rec_staged *staged = NULL;
    rec_transfer_result result;
    if (file.info.mode != 0)
        rec_txn_set_mode(txn, name, file.info.mode);
    rec_status status = rec_txn_create(txn, name, file.info.size, 0, &staged, err);
    if (status == REC_OK)
        status = rec_transfer(context, &file, &(rec_transfer_options){0}, rec_staged_sink(staged),
                              &result, err);
    if (status == REC_OK)
        status = rec_sink_finish(rec_staged_sink(staged), err);
    if (status == REC_OK)
        status = rec_txn_add(txn, name, &staged, err);
    rec_staged_free(staged);
    free(name);
    free(file.path);
    return status;
}

/* Shards in other formats go along only if they still hold what the new shards do. */
static rec_status copy_side_files(const rec_context *context, const rec_publication *dataset,
                                  rec_error *err)
{
    const rec_tfds_directory *from = &dataset->meaning->tfds;
    bool keeps_formats = dataset->origin == REC_SHARDS_SAME && from->formats_are_whole;
    if (!keeps_formats)
        rec_tfds_info_drop_formats(dataset->tfds_info);
    for (size_t i = 0; !keeps_formats && i < from->formats.count; i++)
        rec_log(context->observer, REC_LOG_WARNING,
                "the new dataset lacks the format \"%s\" that \"%s\" lists; tfds convert_format "
                "makes it again",
                from->formats.items[i], from->path);
    if (from->strays.count > 0)
        rec_log(context->observer, REC_LOG_WARNING,
                "left out %zu file%s of \"%s\", such as \"%s\": only listed shards and regular "
                "files go along",
                from->strays.count, rec_plural(from->strays.count), from->path,
                from->strays.items[0]);
    for (size_t i = 0; i < from->side_files.count; i++)
        REC_TRY(copy_side_file(context, dataset, &from->side_files.entries[i], err));
    for (size_t i = 0; keeps_formats && i < from->converted.count; i++)
        REC_TRY(copy_side_file(context, dataset, &from->converted.entries[i], err));
    return REC_OK;
}

/* Enters the split that starts at output `at` in the info, and returns where the next starts. */
static size_t enter_split(const rec_publication *dataset, size_t at)
{
    const char *split = dataset->outputs[at].split;
    uint64_t *lengths = NULL, payload_bytes = 0;
    size_t count = 0;
    for (; at < dataset->count && strcmp(dataset->outputs[at].split, split) == 0; at++) {
        const rec_manifest *shards = &dataset->outputs[at].manifest;
        for (size_t i = 0; i < shards->count; i++)
            *REC_APPEND(lengths, count) = shards->shards[i].tally.records;
        payload_bytes += rec_manifest_total(shards).payload_bytes;
    }
    if (dataset->origin == REC_SHARDS_NEW)
        rec_tfds_info_name_shards(dataset->tfds_info, split);
    rec_tfds_info_set_split(dataset->tfds_info, split, lengths, count, payload_bytes);
    free(lengths);
    return at;
}

static rec_status put_info(const rec_publication *dataset, rec_error *err)
{
    const rec_meaning *meaning = dataset->meaning;
    rec_strings splits = {0};
    for (size_t at = 0; at < dataset->count; at = enter_split(dataset, at))
        rec_strings_add(&splits, dataset->outputs[at].split);
    rec_tfds_info_keep_splits(dataset->tfds_info, &splits);
    rec_strings_free(&splits);
    if (meaning->input_key)
        rec_tfds_info_set_supervised(dataset->tfds_info, meaning->input_key, meaning->target_key);
    char *text = rec_format("%s\n", rec_json_pretty(dataset->tfds_info));
    rec_status status = put(dataset, REC_TFDS_INFO, rec_view_text(text), err);
    free(text);
    return status;
}

rec_status rec_publish_stage(const rec_context *context, const rec_publication *dataset,
                             rec_error *err)
{
    for (size_t i = 0; dataset->txn && i < dataset->count; i++) {
        const rec_output *output = &dataset->outputs[i];
        assert(output->claimed);
        if (output->has_manifest)
            REC_TRY(put_manifest(context, dataset, output, err));
    }
    if (!dataset->meaning)
        return REC_OK;
    bool copies = dataset->tfds_info && dataset->meaning->tfds.info;
    REC_TRY(copies ? copy_side_files(context, dataset, err) : put_schema(context, dataset, err));
    return dataset->tfds_info ? put_info(dataset, err) : REC_OK;
}
