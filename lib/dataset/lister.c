#include "dataset/lister.h"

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

struct rec_lister {
    rec_store *store;
    rec_names paths;
    folder *folders; /* in the order of the paths */
    size_t count;
    rec_listing last;
};

rec_lister *rec_lister_new(rec_store *store)
{
    rec_lister *lister = rec_alloc(1, sizeof *lister);
    lister->store = store;
    return lister;
}

/* The whole listing of a directory, or NULL while single requests are the better way. */
static const rec_listing *ask(rec_lister *lister, const char *directory)
{
    size_t place = rec_names_add(&lister->paths, rec_view_text(directory));
    folder *known = place < lister->count ? &lister->folders[place]
                                          : REC_APPEND(lister->folders, lister->count);
    if (++known->questions == QUESTIONS_BEFORE_LISTING_ALL) {
        rec_error ignored = {0}; /* the single requests will meet it again, if it matters */
        known->listed =
            rec_store_list(lister->store, directory, "", false, &known->all, &ignored) == REC_OK;
    }
    return known->listed ? &known->all : NULL;
}

static rec_listing with_prefix(const rec_listing *all, const char *prefix)
{
    size_t first = 0;
    for (size_t past = all->count; first < past;) {
        size_t middle = first + (past - first) / 2;
        if (strcmp(all->entries[middle].name, prefix) < 0)
            first = middle + 1;
        else
            past = middle;
    }
    size_t end = first;
    while (end < all->count && rec_starts_with(all->entries[end].name, prefix))
        end++;
    return (rec_listing){end > first ? all->entries + first : NULL, end - first};
}

rec_status rec_lister_list(rec_lister *lister, const char *start, rec_listing *entries,
                           rec_error *err)
{
    char *directory = rec_path_directory(start);
    const rec_listing *all = ask(lister, directory);
    rec_status st = REC_OK;
    rec_listing_free(&lister->last);
    lister->last = (rec_listing){0};
    if (!all)
        st = rec_store_list(lister->store, directory, rec_path_base(start), false, &lister->last,
                            err);
    *entries = all ? with_prefix(all, rec_path_base(start)) : lister->last;
    free(directory);
    return st;
}

bool rec_lister_rules_out(rec_lister *lister, const char *path)
{
    char *directory = rec_path_directory(path);
    const rec_listing *all = ask(lister, directory);
    free(directory);
    return all && !rec_listing_find(all, rec_path_base(path));
}

void rec_lister_free(rec_lister *lister)
{
    if (!lister)
        return;
    for (size_t i = 0; i < lister->count; i++)
        rec_listing_free(&lister->folders[i].all);
    free(lister->folders);
    rec_names_free(&lister->paths);
    rec_listing_free(&lister->last);
    free(lister);
}
