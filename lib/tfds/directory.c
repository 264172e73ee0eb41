#include "tfds/directory.h"

#include "base/alloc.h"
#include "base/names.h"
#include "json/json.h"
#include "store/bookkeeping.h"
#include "store/path.h"

#include <stdlib.h>

/* All formats share one template, in which the format comes after the dataset's name. */
static void add_converted(const char *shard, const rec_strings *formats, rec_names *converted)
{
    const char *last = NULL;
    for (const char *at = shard; (at = strstr(at, REC_TFDS_FORMAT)); at++)
        last = at;
    for (size_t i = 0; last && i < formats->count; i++) {
        char *name = rec_format("%.*s%s%s", (int)(last - shard), shard, formats->items[i],
                                last + strlen(REC_TFDS_FORMAT));
        rec_names_add(converted, rec_view_text(name));
        free(name);
    }
}

/* If it is numbered too, it is a shard of an earlier generation, or of a format not listed. */
static bool is_named_like_data(const char *name, const char *dataset)
{
    return !strchr(name, '/') &&
           (strstr(name, "." REC_TFDS_FORMAT) ||
            (dataset && rec_starts_with(name, dataset) && name[strlen(dataset)] == '-'));
}

static void sort_out(rec_tfds_directory *self, const rec_listing *all,
                     bool (*is_shard_name)(const char *name))
{
    const char *dataset = rec_json_text(self->info, "name");
    rec_names shards = {0}, converted = {0};
    for (size_t i = 0; i < self->splits.count; i++) {
        const rec_strings *files = &self->splits.items[i].files;
        for (size_t j = 0; j < files->count; j++) {
            rec_names_add(&shards, rec_view_text(files->items[j]));
            add_converted(files->items[j], &self->formats, &converted);
        }
    }
    for (size_t i = 0; i < all->count; i++) {
        const rec_entry *entry = &all->entries[i];
        const char *name = entry->name;
        bool is_file = entry->info.kind == REC_FILE && rec_path_is_inside(name);
        if (rec_find_bookkeeping(name) || strcmp(name, REC_TFDS_INFO) == 0 ||
            rec_names_has(&shards, name))
            continue;
        if (is_file && rec_names_has(&converted, name))
            rec_listing_add(&self->converted, rec_strdup(name), entry->info);
        else if (is_file && !(is_named_like_data(name, dataset) && is_shard_name(name)))
            rec_listing_add(&self->side_files, rec_strdup(name), entry->info);
        else
            rec_strings_add(&self->strays, name);
    }
    self->formats_are_whole = self->converted.count == shards.count * self->formats.count;
    rec_names_free(&converted);
    rec_names_free(&shards);
}

rec_status rec_tfds_directory_read_info(rec_store *store, const char *path,
                                        rec_tfds_directory *directory, rec_error *err)
{
    char *info_path = rec_path_join(path, REC_TFDS_INFO);
    directory->path = path;
    rec_status status = rec_store_read_json(store, info_path, &directory->info, err);
    if (status == REC_OK)
        status = rec_tfds_splits_read(directory->info, info_path, &directory->splits, err);
    free(info_path);
    return status;
}

rec_status rec_tfds_directory_read(rec_store *store, const char *path,
                                   bool (*is_shard_name)(const char *name),
                                   rec_tfds_directory *directory, rec_error *err)
{
    rec_listing all;
    rec_strings formats = {0};
    REC_TRY(rec_tfds_directory_read_info(store, path, directory, err));
    REC_TRY(rec_store_list(store, path, "", true, &all, err));
    rec_tfds_list_formats(directory->info, &formats);
    for (size_t i = 0; i < formats.count; i++)
        if (strcmp(formats.items[i], REC_TFDS_FORMAT) != 0)
            rec_strings_add(&directory->formats, formats.items[i]);
    sort_out(directory, &all, is_shard_name);
    rec_strings_free(&formats);
    rec_listing_free(&all);
    return REC_OK;
}

void rec_tfds_directory_warn_of_strays(const rec_tfds_directory *directory, rec_observer *observer)
{
    if (directory->strays.count > 0)
        rec_log(observer, REC_LOG_WARNING,
                "left out %zu file%s of \"%s\", such as \"%s\": only listed shards and regular "
                "files go along",
                directory->strays.count, rec_plural(directory->strays.count), directory->path,
                directory->strays.items[0]);
}

void rec_tfds_directory_free(rec_tfds_directory *directory)
{
    json_object_put(directory->info);
    rec_tfds_splits_free(&directory->splits);
    rec_listing_free(&directory->side_files);
    rec_listing_free(&directory->converted);
    rec_strings_free(&directory->formats);
    rec_strings_free(&directory->strays);
    rec_listing_free(&directory->added);
    rec_names_free(&directory->added_names);
}
