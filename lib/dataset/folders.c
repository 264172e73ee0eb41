#include "dataset/folders.h"

#include "base/alloc.h"
#include "base/names.h"
#include "store/path.h"

#include <stdlib.h>

#define QUESTIONS_BEFORE_LISTING_ALL 8

typedef struct {
    size_t questions;
    bool listed;
    rec_listing all;
} folder;

struct rec_folders {
    rec_store *store;
    rec_names paths;
    folder *known; /* in the order of the paths */
    size_t count;
    rec_listing last;
};

rec_folders *rec_folders_new(rec_store *store)
{
    rec_folders *folders = rec_alloc(1, sizeof *folders);
    folders->store = store;
    return folders;
}

const rec_listing *rec_folders_ask(rec_folders *folders, const char *directory)
{
    size_t place = rec_names_add(&folders->paths, rec_view_text(directory));
    folder *known = place < folders->count ? &folders->known[place]
                                           : REC_APPEND(folders->known, folders->count);
    if (++known->questions == QUESTIONS_BEFORE_LISTING_ALL) {
        rec_error ignored = {0}; /* the single requests will meet it again, if it matters */
        known->listed =
            rec_store_list(folders->store, directory, "", false, &known->all, &ignored) == REC_OK;
    }
    return known->listed ? &known->all : NULL;
}

rec_status rec_folders_list(rec_folders *folders, const char *start, rec_listing *entries,
                            rec_error *err)
{
    char *directory = rec_path_directory(start);
    const rec_listing *all = rec_folders_ask(folders, directory);
    rec_status st = REC_OK;
    rec_listing_free(&folders->last);
    folders->last = (rec_listing){0};
    if (!all)
        st = rec_store_list(folders->store, directory, rec_path_base(start), false, &folders->last,
                            err);
    *entries = all ? rec_listing_with_prefix(all, rec_path_base(start)) : folders->last;
    free(directory);
    return st;
}

bool rec_folders_rule_out(rec_folders *folders, const char *path)
{
    char *directory = rec_path_directory(path);
    const rec_listing *all = rec_folders_ask(folders, directory);
    free(directory);
    return all && !rec_listing_find(all, rec_path_base(path));
}

bool rec_folders_find(rec_folders *folders, const char *path, uint64_t *size)
{
    rec_file_info info = {0};
    rec_error absent = {0};
    bool found = !rec_folders_rule_out(folders, path) &&
                 rec_store_stat(folders->store, path, &info, &absent) == REC_OK;
    *size = found && info.kind == REC_FILE ? info.size : 0;
    return found;
}

void rec_folders_free(rec_folders *folders)
{
    if (!folders)
        return;
    for (size_t i = 0; i < folders->count; i++)
        rec_listing_free(&folders->known[i].all);
    free(folders->known);
    rec_names_free(&folders->paths);
    rec_listing_free(&folders->last);
    free(folders);
}
