#include "dataset/catalog.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "dataset/shard_name.h"
#include "store/path.h"
#include "tfds/info.h"

#include <stdlib.h>

struct rec_catalog {
    rec_names paths;
    rec_metadata **files; /* in the order of the paths */
};

rec_catalog *rec_catalog_new(void)
{
    return rec_alloc(1, sizeof(rec_catalog));
}

static rec_file_list *add_file_list(rec_metadata *file, char *directory)
{
    rec_file_list *file_list = REC_APPEND(file->file_lists, file->count);
    file_list->path = file->path;
    file_list->directory = directory;
    return file_list;
}

/* Some web servers answer with a page, and status 200, for a file that they do not have. */
static bool is_web_page(const char *path, rec_buf *text)
{
    const char *start = rec_buf_text(text);
    return rec_path_is_url(path) && rec_starts_with(path, "http") &&
           start[strspn(start, " \t\r\n")] == '<';
}

static rec_status read_manifest(rec_store *store, rec_metadata *file, rec_error *err)
{
    rec_buf text = {0};
    rec_manifest manifest = {0};
    rec_charge charge = {0};
    rec_status st = rec_manifest_read_text(store, file->path, &text, &charge, err);
    if (st == REC_OK && is_web_page(file->path, &text))
        st = rec_fail(err, REC_NOT_FOUND, "there is no manifest \"%s\"", file->path);
    if (st == REC_OK)
        st = rec_manifest_parse(rec_buf_view(&text), file->path, &manifest, err);
    rec_buf_free(&text);
    rec_charge_free(&charge);
    if (st != REC_OK)
        return st;
    char *bookkeeping = rec_path_directory(file->path);
    rec_file_list *file_list = add_file_list(file, rec_path_directory(bookkeeping));
    free(bookkeeping);
    file_list->manifest = manifest;
    for (size_t i = 0; i < manifest.count; i++)
        rec_names_add(&file_list->names, rec_view_text(manifest.shards[i].name));
    return REC_OK;
}

static rec_status read_info(rec_store *store, rec_metadata *file, rec_error *err)
{
    json_object *info = NULL;
    rec_tfds_splits splits = {0};
    REC_TRY(rec_store_read_json(store, file->path, &info, err));
    rec_status st = rec_tfds_splits_read(info, file->path, &splits, err);
    rec_tfds_list_formats(info, &file->formats);
    json_object_put(info);
    for (size_t i = 0; i < splits.count; i++) {
        rec_tfds_split *split = &splits.items[i];
        rec_file_list *file_list = add_file_list(file, rec_path_directory(file->path));
        for (size_t j = 0; j < split->files.count; j++)
            rec_names_add(&file_list->names, rec_view_text(split->files.items[j]));
        file_list->split = rec_strdup(split->name);
        file_list->lengths = split->lengths;
        split->lengths = NULL;
    }
    rec_tfds_splits_free(&splits);
    return st;
}

typedef struct {
    rec_store *store;
    rec_metadata **files;
    bool known_to_exist;
} loader;

/* A store refuses a missing object too, to a user who may not list. */
static bool is_listed(rec_store *store, const char *path)
{
    char *directory = rec_path_directory(path);
    const char *name = rec_path_base(path);
    rec_listing listing;
    rec_error ignored = {0};
    bool listed = rec_store_list(store, directory, name, false, &listing, &ignored) == REC_OK &&
                  rec_listing_find(&listing, name);
    rec_listing_free(&listing);
    free(directory);
    return listed;
}

static rec_status load_one(void *context, size_t item, unsigned worker, rec_error *err)
{
    const loader *load = context;
    rec_metadata *file = load->files[item];
    char *directory = rec_path_directory(file->path);
    bool is_manifest = strcmp(rec_path_base(directory), REC_BOOKKEEPING) == 0;
    free(directory);
    (void)worker;

    rec_error why = {0};
    rec_status st = (is_manifest ? read_manifest : read_info)(load->store, file, &why);
    if (st == REC_OK || st == REC_NOT_FOUND ||
        (st == REC_DENIED && !load->known_to_exist && rec_path_is_url(file->path) &&
         !is_listed(load->store, file->path)))
        return REC_OK;
    if (st != REC_DENIED && st != REC_BAD_DATA)
        return rec_error_copy(err, &why);
    file->fault = rec_strdup(why.message);
    file->is_denied = st == REC_DENIED;
    return REC_OK;
}

static rec_metadata *find_or_add(rec_catalog *catalog, const char *path)
{
    size_t known = catalog->paths.count;
    size_t place = rec_names_add(&catalog->paths, rec_view_text(path));
    if (place == known) {
        *REC_APPEND(catalog->files, known) = rec_alloc(1, sizeof(rec_metadata));
        catalog->files[place]->path = rec_names_text(&catalog->paths, place);
    }
    return catalog->files[place];
}

rec_status rec_catalog_load(rec_catalog *catalog, rec_store *store, const rec_strings *paths,
                            bool known_to_exist, unsigned threads, rec_error *err)
{
    size_t known = catalog->paths.count;
    for (size_t i = 0; i < paths->count; i++)
        find_or_add(catalog, paths->items[i]);
    size_t count = catalog->paths.count - known;
    if (count == 0)
        return REC_OK;
    loader load = {store, catalog->files + known, known_to_exist};
    return rec_parallel_for(count, (unsigned)REC_MIN(threads, count), load_one, &load, err);
}

rec_status rec_catalog_load_named(rec_catalog *catalog, rec_store *store, const char *path,
                                  rec_file_list **file_list, rec_error *err)
{
    rec_metadata *file = find_or_add(catalog, path);
    REC_TRY(read_manifest(store, file, err));
    *file_list = file->file_lists;
    return REC_OK;
}

const rec_metadata *rec_catalog_get(const rec_catalog *catalog, const char *path)
{
    size_t place = rec_names_find(&catalog->paths, rec_view_text(path));
    return place == REC_NAME_ABSENT ? NULL : catalog->files[place];
}

static void free_metadata(rec_metadata *file)
{
    for (size_t i = 0; i < file->count; i++) {
        rec_file_list *file_list = &file->file_lists[i];
        free(file_list->directory);
        rec_names_free(&file_list->names);
        rec_manifest_free(&file_list->manifest);
        free(file_list->split);
        free(file_list->lengths);
    }
    free(file->file_lists);
    rec_strings_free(&file->formats);
    free(file->fault);
    free(file);
}

void rec_catalog_free(rec_catalog *catalog)
{
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->paths.count; i++)
        free_metadata(catalog->files[i]);
    free(catalog->files);
    rec_names_free(&catalog->paths);
    free(catalog);
}

size_t rec_file_list_find(const rec_file_list *file_list, const char *path)
{
    if (strcmp(file_list->directory, ".") != 0) {
        if (!rec_starts_with(path, file_list->directory))
            return REC_NAME_ABSENT;
        path += strlen(file_list->directory);
    }
    while (path[0] == '/' || rec_starts_with(path, "./"))
        path++;
    return rec_names_find(&file_list->names, rec_view_text(path));
}

size_t rec_file_list_find_end(const rec_file_list *file_list, const char *path)
{
    for (;;) {
        size_t place = rec_names_find(&file_list->names, rec_view_text(path));
        const char *slash = strchr(path, '/');
        if (place != REC_NAME_ABSENT || !slash)
            return place;
        path = slash + 1;
    }
}

char *rec_file_list_path(const rec_file_list *file_list, size_t place)
{
    return rec_path_join(file_list->directory, rec_names_text(&file_list->names, place));
}

bool rec_file_list_needs(const rec_file_list *file_list, size_t place)
{
    return !file_list->lengths || file_list->lengths[place] > 0;
}
