#include "dataset/neighbours.h"

#include "base/alloc.h"
#include "dataset/label_files.h"
#include "dataset/likeness.h"
#include "dataset/shard_name.h"
#include "store/path.h"
#include "tfds/info.h"

#include <stdlib.h>

typedef struct {
    rec_store *store;
    const rec_neighbour_search *search;
    rec_neighbours *found;
    char *path; /* of the folder */
    rec_listing files;
    rec_names seen; /* keys of the datasets that were dealt with */
    bool done;
} finder;

bool rec_neighbour_uses(const rec_neighbour *neighbour, const char *name)
{
    return rec_manifest_side_file(&neighbour->covers, name) ||
           (!neighbour->is_recorded && strcmp(name, REC_TFDS_INFO) != 0);
}

/* Whether the file is there, and belongs to a dataset that is neither ours nor known yet. */
static bool is_new(const finder *self, const char *name)
{
    const rec_entry *entry = rec_listing_find(&self->files, name);
    char *relative = rec_path_join(self->search->folder, name);
    bool found = entry && entry->info.kind == REC_FILE && !rec_keys_cover(&self->seen, name) &&
                 !rec_keys_cover(self->search->own, relative);
    free(relative);
    return found;
}

static void mark_seen(finder *self, const char *name)
{
    char *key = rec_dataset_key(name);
    rec_names_insert(&self->seen, key);
    free(key);
}

static void add(finder *self, const char *file, rec_neighbour neighbour)
{
    char *path = rec_path_join(self->path, file);
    rec_set_name set = rec_set_name_for(path);
    const char *wanted = self->search->first_user_of;
    neighbour.name = rec_set_name_text(&set);
    *REC_APPEND(self->found->items, self->found->count) = neighbour;
    self->done = wanted && rec_neighbour_uses(&neighbour, wanted);
    mark_seen(self, file);
    rec_set_name_free(&set);
    free(path);
}

static void add_listed(finder *self, const char *manifest_name, const rec_manifest *manifest)
{
    size_t at = 0;
    while (at < manifest->count && !is_new(self, manifest->shards[at].name))
        at++;
    if (at == manifest->count)
        return;
    rec_neighbour neighbour = {.manifest_name = rec_strdup(manifest_name),
                               .is_recorded = manifest->meaning.size > 0};
    for (size_t i = 0; i < manifest->side_count; i++)
        rec_manifest_cover(&neighbour.covers, manifest->side_files[i].name,
                           &manifest->side_files[i]);
    add(self, manifest->shards[at].name, neighbour);
    for (; at < manifest->count; at++)
        mark_seen(self, manifest->shards[at].name);
}

/* The shards of a manifest that cannot be read are then found by their names. */
static rec_status look_at_manifest(finder *self, const char *base, rec_error *err)
{
    char *name = rec_path_join(REC_BOOKKEEPING, base), *path = rec_path_join(self->path, name);
    rec_manifest manifest;
    rec_error why = {0};
    rec_status status = rec_manifest_read(self->store, path, &manifest, NULL, &why);
    if (status == REC_OK)
        add_listed(self, name, &manifest);
    rec_manifest_free(&manifest);
    free(path);
    free(name);
    return status == REC_BAD_DATA || status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
}

static rec_status look_at_manifests(finder *self, rec_error *err)
{
    const rec_entry *folder = rec_listing_find(&self->files, REC_BOOKKEEPING);
    if (!folder || folder->info.kind != REC_DIRECTORY)
        return REC_OK;
    char *path = rec_path_join(self->path, REC_BOOKKEEPING);
    rec_listing all = {0};
    rec_status status = rec_store_list(self->store, path, "", false, &all, err);
    for (size_t i = 0; status == REC_OK && !self->done && i < all.count; i++)
        if (all.entries[i].info.kind == REC_FILE && rec_ends_with(all.entries[i].name, ".json"))
            status = look_at_manifest(self, all.entries[i].name, err);
    rec_listing_free(&all);
    free(path);
    return status;
}

static bool holds_records(const finder *self, const rec_entry *entry)
{
    rec_likeness likeness = rec_name_likeness(entry->name);
    if (likeness != REC_LIKE_ANYTHING)
        return likeness == REC_LIKE_SHARD || likeness == REC_LIKE_PACKED;
    char *path = rec_path_join(self->path, entry->name);
    rec_file_start start = {0};
    rec_error ignored = {0};
    bool read = rec_read_file_start(self->store, path, &entry->info, &start, &ignored) == REC_OK;
    free(path);
    return read && start.records;
}

static rec_status search_folder(rec_store *store, const rec_neighbour_search *search, bool is_top,
                                rec_neighbours *found, bool *done, rec_error *err);

/* A label file used to lie only above the folders of DIR/{split}/NAME. */
static rec_status look_below(finder *self, const char *name, rec_error *err)
{
    rec_neighbour_search inner = *self->search;
    char *folder = rec_path_join(inner.folder, name);
    inner.folder = folder;
    rec_status status = search_folder(self->store, &inner, false, self->found, &self->done, err);
    free(folder);
    return status;
}

static rec_status look_at_files(finder *self, bool goes_below, rec_error *err)
{
    REC_TRY(look_at_manifests(self, err));
    for (size_t i = 0; !self->done && i < self->files.count; i++) {
        const rec_entry *entry = &self->files.entries[i];
        if (entry->name[0] == '.' || rec_find_bookkeeping(entry->name))
            continue;
        if (goes_below && entry->info.kind == REC_DIRECTORY)
            REC_TRY(look_below(self, entry->name, err));
        else if (is_new(self, entry->name) && holds_records(self, entry))
            add(self, entry->name, (rec_neighbour){0});
    }
    return REC_OK;
}

static rec_status search_folder(rec_store *store, const rec_neighbour_search *search, bool is_top,
                                rec_neighbours *found, bool *done, rec_error *err)
{
    finder self = {store, search, found,
                   .path = strcmp(search->folder, ".") == 0
                               ? rec_strdup(search->root)
                               : rec_path_join(search->root, search->folder)};
    rec_status status = rec_store_list(store, self.path, "", false, &self.files, err);
    if (status == REC_OK && is_top) {
        found->in_tfds = rec_listing_find(&self.files, REC_TFDS_INFO);
        /* To a writer that is no bad data, but another writer. */
        if (rec_side_files_refuse_guard(self.path, &self.files, err) != REC_OK) {
            status = err->status = REC_EXISTS;
            err->has_finding = false;
        }
    }
    if (status == REC_OK && (is_top || !rec_listing_find(&self.files, search->first_user_of)))
        status = look_at_files(&self, is_top && search->below, err);
    *done = self.done;
    rec_names_free(&self.seen);
    rec_listing_free(&self.files);
    free(self.path);
    return status;
}

rec_status rec_neighbours_find(rec_store *store, const rec_neighbour_search *search,
                               rec_neighbours *neighbours, rec_error *err)
{
    bool done;
    return search_folder(store, search, true, neighbours, &done, err);
}

void rec_neighbours_free(rec_neighbours *neighbours)
{
    for (size_t i = 0; i < neighbours->count; i++) {
        free(neighbours->items[i].name);
        free(neighbours->items[i].manifest_name);
        rec_manifest_free(&neighbours->items[i].covers);
    }
    free(neighbours->items);
    *neighbours = (rec_neighbours){0};
}
