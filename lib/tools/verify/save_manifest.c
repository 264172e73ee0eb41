#include "tools/verify/save_manifest.h"

#include "base/alloc.h"
#include "dataset/label_files.h"
#include "dataset/meaning.h"
#include "dataset/side_files.h"
#include "store/path.h"
#include "store/staged.h"

#include <stdlib.h>

rec_status rec_check_manifest_names(const rec_verify_results *results, rec_error *err)
{
    rec_names names = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < rec_verify_results_file_count(results); i++) {
        const rec_input *file = rec_verify_results_place(results, i)->file;
        if (rec_names_insert(&names, file->name))
            continue;
        rec_error_set(err, REC_USAGE, "one manifest cannot list two files named \"%s\"",
                      file->name);
        status = rec_hint(err, "name the directory that holds them all, or save one for each");
    }
    rec_names_free(&names);
    return status;
}

/* A manifest that is there may be all that tells what the data once was. */
static rec_status put_unless_other(const rec_context *context, const char *path, rec_view text,
                                   rec_error *err)
{
    rec_status status = rec_store_put(context->output, path, NULL, text, context->overwrite, err);
    if (status != REC_EXISTS)
        return status;
    rec_error_clear(err);
    rec_buf old = {0};
    rec_error ignored = {0};
    bool same = rec_store_read_all(context->output, path, text.size, &old, &ignored) == REC_OK &&
                rec_view_equal(rec_buf_view(&old), text);
    rec_buf_free(&old);
    if (same)
        return REC_OK;
    rec_error_set(err, REC_EXISTS, "\"%s\" exists, and is not the manifest of this data", path);
    return rec_hint(err, "compare with it through --against, or replace it with --overwrite");
}

static rec_status cover(rec_store *store, const char *folder, const char *prefix, bool of_tfds,
                        rec_manifest *manifest, rec_error *err)
{
    rec_listing files = {0};
    rec_status status = rec_label_files_list(store, folder, &files, err);
    if (of_tfds) {
        rec_listing_add(&files, rec_strdup(REC_TFDS_INFO), (rec_file_info){0});
        rec_listing_add(&files, rec_strdup(REC_TFDS_FEATURES), (rec_file_info){0});
    }
    for (size_t i = 0; status == REC_OK && i < files.count; i++) {
        char *path = rec_path_join(folder, files.entries[i].name);
        char *name = rec_path_join(prefix, files.entries[i].name);
        rec_side_entry entry = {0};
        rec_error why = {0};
        if (rec_side_file_measure(store, path, &entry, &why) == REC_OK)
            rec_manifest_cover(manifest, name, &entry);
        else if (why.status != REC_NOT_FOUND)
            status = rec_error_copy(err, &why);
        free(name);
        free(path);
    }
    rec_listing_free(&files);
    return status;
}

/* Side files are named as the shards beside them are. */
static rec_status cover_side_files(rec_store *store, const rec_datasets *datasets,
                                   rec_manifest *manifest, rec_error *err)
{
    rec_names seen = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < datasets->count; i++) {
        const rec_dataset *dataset = &datasets->items[i];
        if (dataset->count == 0 || dataset->files[0].info.kind != REC_FILE ||
            strcmp(dataset->files[0].path, "-") == 0)
            continue;
        char *folder = rec_path_directory(dataset->files[0].path);
        char *prefix = rec_path_directory(dataset->files[0].name);
        if (rec_names_insert(&seen, prefix))
            status = cover(store, folder, prefix, dataset->tfds_directory, manifest, err);
        free(prefix);
        free(folder);
    }
    rec_names_free(&seen);
    return status;
}

static rec_status add_meaning(rec_store *store, const rec_datasets *datasets, rec_buf *text,
                              rec_error *err)
{
    rec_names sources = {0};
    for (size_t i = 0; i < datasets->count; i++) {
        char *source = rec_meaning_source(&datasets->items[i]);
        rec_names_insert(&sources, source);
        free(source);
    }
    rec_meaning meaning = {0};
    rec_status status =
        sources.count == 1 ? rec_meaning_of_dataset(store, datasets->items, &meaning, err) : REC_OK;
    if (status == REC_OK)
        rec_meaning_format(&meaning, text);
    rec_meaning_free(&meaning);
    rec_names_free(&sources);
    return status;
}

rec_status rec_save_manifest(const rec_context *context, const rec_datasets *datasets,
                             const rec_verify_results *results, const char *path, rec_error *err)
{
    const rec_verify_summary *summary = rec_verify_results_summary(results);
    if (summary->errors > 0 || !summary->complete) {
        rec_log(context->observer, REC_LOG_WARNING,
                "\"%s\" was not saved, since a manifest would vouch for this data", path);
        return REC_OK;
    }
    rec_manifest manifest = {0};
    for (size_t i = 0; i < rec_verify_results_file_count(results); i++) {
        const rec_file_outcome *outcome = rec_verify_results_outcome(results, i);
        *REC_APPEND(manifest.shards, manifest.count) =
            (rec_shard_entry){.name = rec_strdup(rec_verify_results_place(results, i)->file->name),
                              .compression = outcome->compression,
                              .size = outcome->stored_bytes,
                              .crc32c = outcome->crc32c,
                              .crc64 = outcome->crc64,
                              .tally = outcome->tally};
    }
    rec_buf meaning = {0}, text = {0};
    rec_status status = cover_side_files(context->input, datasets, &manifest, err);
    if (status == REC_OK)
        status = add_meaning(context->input, datasets, &meaning, err);
    rec_manifest_format(&manifest, rec_buf_view(&meaning), &text);
    if (status == REC_OK)
        status = put_unless_other(context, path, rec_buf_view(&text), err);
    rec_buf_free(&meaning);
    rec_buf_free(&text);
    rec_manifest_free(&manifest);
    return status;
}
