#include "txn/scratch.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "store/path.h"
#include "store/temp_file.h"
#include "txn/recover.h"

#include <dirent.h>
#include <stdlib.h>

#define KEY_PREFIX ".scratch-"

/* No later run has the same key, so each looks at the areas of all the earlier ones. */
static size_t clear_dead_areas(rec_store *store, const char *directory)
{
    char *bookkeeping = rec_path_join(directory, REC_BOOKKEEPING);
    rec_listing listing;
    rec_error unlisted = {0};
    size_t cleared = 0;
    rec_status status = rec_store_list(store, bookkeeping, KEY_PREFIX, false, &listing, &unlisted);
    for (size_t i = 0; status == REC_OK && i < listing.count; i++) {
        char *key = listing.entries[i].name;
        if (!rec_ends_with(key, REC_AREA_SUFFIX))
            continue;
        key[strlen(key) - strlen(REC_AREA_SUFFIX)] = '\0';
        rec_area area;
        rec_error ignored = {0};
        rec_strings left = {0};
        cleared += rec_area_open(store, directory, key, &area, &ignored) == REC_OK &&
                   rec_area_lock(&area, false, &ignored) == REC_OK &&
                   rec_recover_area(&area, NULL, &ignored) == REC_OK &&
                   rec_area_list(&area, &left, &ignored) == REC_OK && left.count == 0;
        rec_strings_free(&left);
        rec_area_close(&area);
    }
    rec_listing_free(&listing);
    free(bookkeeping);
    return cleared;
}

size_t rec_scratch_clear_below(rec_store *store, const char *directory)
{
    DIR *listing = rec_path_is_url(directory) ? NULL : opendir(directory);
    rec_strings below = {0};
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            rec_path_is_inside(entry->d_name))
            rec_strings_take(&below, rec_path_join(directory, entry->d_name));
    if (listing)
        closedir(listing);
    size_t cleared = 0;
    for (size_t i = 0; i < below.count && !rec_cancelled(); i++) {
        const char *path = below.items[i];
        if (!rec_is_local_link(path) && !rec_path_is_staged(path))
            cleared += rec_temp_files_clear(path, false) + clear_dead_areas(store, path) +
                       rec_scratch_clear_below(store, path);
    }
    rec_strings_free(&below);
    return cleared;
}

rec_status rec_txn_begin_scratch(rec_store *store, const char *directory, rec_txn **txn,
                                 const char **scratch, rec_error *err)
{
    if (!rec_path_is_url(directory))
        clear_dead_areas(store, directory);
    char *key = rec_format(KEY_PREFIX "%s", rec_random_id().text);
    /* Another that is clearing may hold our lock for a moment. */
    rec_txn_options options = {.root = directory, .key = key, .wait = true};
    rec_status status = rec_txn_begin(store, &options, txn, err);
    free(key);
    return status == REC_OK && scratch ? rec_txn_scratch(*txn, NULL, scratch, err) : status;
}
