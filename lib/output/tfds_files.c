#include "output/tfds_files.h"

#include "base/alloc.h"
#include "base/names.h"
#include "read/transfer.h"
#include "store/path.h"
#include "tfds/info.h"
#include "json/json.h"

#include <stdlib.h>

#define OWN_FORMAT "tfrecord"

/* Protobuf's JSON allows both spellings. */
static const char *const format_fields[] = {"alternativeFileFormats", "alternative_file_formats"};

static void read_formats(json_object *info, rec_strings *formats)
{
    for (size_t i = 0; i < REC_COUNT(format_fields); i++) {
        json_object *listed = rec_json_get(info, format_fields[i], json_type_array);
        for (size_t j = 0; j < rec_json_length(listed); j++) {
            const char *format = rec_json_as_text(json_object_array_get_idx(listed, j));
            if (format && strcmp(format, OWN_FORMAT) != 0)
                rec_strings_add(formats, format);
        }
    }
}

/* All formats share one template, in which the format comes after the dataset's name. */
static void add_converted(const char *shard, const rec_strings *formats, rec_names *converted)
{
    const char *last = NULL;
    for (const char *at = shard; (at = strstr(at, OWN_FORMAT)); at++)
        last = at;
    for (size_t i = 0; last && i < formats->count; i++) {
        char *name = rec_format("%.*s%s%s", (int)(last - shard), shard, formats->items[i],
                                last + strlen(OWN_FORMAT));
        rec_names_add(converted, rec_view_text(name));
        free(name);
    }
}

/* A shard of an earlier generation, or of a format that is not listed. */
static bool is_stray_shard(const char *name, const char *dataset)
{
    if (strchr(name, '/') || !rec_is_shard_name(name))
        return false;
    return strstr(name, "." OWN_FORMAT) ||
           (dataset && rec_starts_with(name, dataset) && name[strlen(dataset)] == '-');
}

static void add_entry(rec_listing *listing, const rec_entry *entry)
{
    *REC_APPEND(listing->entries, listing->count) =
        (rec_entry){rec_strdup(entry->name), entry->info};
}

static void sort_out(const rec_listing *all, const rec_tfds_splits *splits, const char *dataset,
                     rec_tfds_files *files)
{
    rec_names shards = {0}, converted = {0};
    for (size_t i = 0; i < splits->count; i++) {
        for (size_t j = 0; j < splits->items[i].files.count; j++) {
            rec_names_add(&shards, rec_view_text(splits->items[i].files.items[j]));
            add_converted(splits->items[i].files.items[j], &files->formats, &converted);
        }
    }
    for (const rec_entry *entry = all->entries; entry < all->entries + all->count; entry++) {
        rec_view name = rec_view_text(entry->name);
        bool is_file = entry->info.kind == REC_FILE && rec_path_is_inside(entry->name);
        if (rec_find_bookkeeping(entry->name) || strcmp(entry->name, REC_TFDS_INFO) == 0 ||
            rec_names_find(&shards, name) != REC_NAME_ABSENT)
            continue;
        if (is_file && rec_names_find(&converted, name) != REC_NAME_ABSENT)
            add_entry(&files->converted, entry);
        else if (is_file && !is_stray_shard(entry->name, dataset))
            add_entry(&files->side_files, entry);
        else
            rec_strings_add(&files->strays, entry->name);
    }
    files->formats_are_whole = files->converted.count == shards.count * files->formats.count;
    rec_names_free(&converted);
    rec_names_free(&shards);
}

rec_status rec_tfds_files_find(const rec_context *context, const char *directory, json_object *info,
                               rec_tfds_files *files, rec_error *err)
{
    rec_tfds_splits splits = {0};
    rec_listing all = {0};
    files->directory = directory;
    read_formats(info, &files->formats);
    rec_status status = rec_tfds_splits_read(info, directory, &splits, err);
    if (status == REC_OK)
        status = rec_store_list(context->input, directory, "", true, &all, err);
    if (all.count > 0)
        sort_out(&all, &splits, rec_json_text(info, "name"), files);
    rec_listing_free(&all);
    rec_tfds_splits_free(&splits);
    return status;
}

static rec_status copy_file(const rec_context *context, const char *directory,
                            const rec_entry *entry, rec_txn *txn, const char *prefix,
                            rec_error *err)
{
    rec_input file = {.path = rec_path_join(directory, entry->name), .info = entry->info};
    char *name = rec_path_join(prefix, entry->name);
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

static void strike_formats(const rec_context *context, const rec_tfds_files *files,
                           json_object *info)
{
    for (size_t i = 0; i < REC_COUNT(format_fields); i++)
        json_object_object_del(info, format_fields[i]);
    for (size_t i = 0; i < files->formats.count; i++)
        rec_log(context->observer, REC_LOG_WARNING,
                "the new dataset lacks the format \"%s\" that \"%s\" lists; tfds convert_format "
                "makes it again",
                files->formats.items[i], files->directory);
}

rec_status rec_tfds_files_copy(const rec_context *context, const rec_tfds_files *files,
                               bool same_shards, json_object *new_info, rec_txn *txn,
                               const char *prefix, rec_error *err)
{
    const rec_listing *side = &files->side_files, *converted = &files->converted;
    bool keeps_formats = same_shards && files->formats_are_whole;
    if (!keeps_formats)
        strike_formats(context, files, new_info);
    if (files->strays.count > 0)
        rec_log(context->observer, REC_LOG_WARNING,
                "left out %zu file%s of \"%s\", such as \"%s\": only listed shards and regular "
                "files go along",
                files->strays.count, rec_plural(files->strays.count), files->directory,
                files->strays.items[0]);
    for (size_t i = 0; i < side->count; i++)
        REC_TRY(copy_file(context, files->directory, &side->entries[i], txn, prefix, err));
    for (size_t i = 0; keeps_formats && i < converted->count; i++)
        REC_TRY(copy_file(context, files->directory, &converted->entries[i], txn, prefix, err));
    return REC_OK;
}

void rec_tfds_files_free(rec_tfds_files *files)
{
    rec_listing_free(&files->side_files);
    rec_listing_free(&files->converted);
    rec_strings_free(&files->formats);
    rec_strings_free(&files->strays);
}
