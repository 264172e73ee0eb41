#include "dataset/glob.h"

#include "base/alloc.h"
#include "dataset/dataset.h"
#include "store/path.h"

#include <fnmatch.h>
#include <stdlib.h>

#define WILDCARDS "*?["

bool rec_is_glob(const char *text)
{
    return strpbrk(text, WILDCARDS) != NULL;
}

static const char *next_component(const char *path)
{
    path += strcspn(path, "/");
    return path + strspn(path, "/");
}

static bool is_any_depth(const char *pattern)
{
    return rec_starts_with(pattern, "**/") || strcmp(pattern, "**") == 0;
}

static bool component_matches(const char *pattern, const char *path)
{
    char *wanted = rec_strndup(pattern, strcspn(pattern, "/"));
    char *name = rec_strndup(path, strcspn(path, "/"));
    bool matches = strcmp(wanted, name) == 0 ||
                   (strcmp(name, REC_BOOKKEEPING) != 0 && fnmatch(wanted, name, FNM_PERIOD) == 0);
    free(name);
    free(wanted);
    return matches;
}

bool rec_glob_matches(const char *pattern, const char *path)
{
    /* Only the last `**` is ever retried, which keeps the time polynomial. */
    const char *retry_pattern = NULL, *retry_path = NULL;
    while (*path != '\0') {
        if (is_any_depth(pattern)) {
            retry_pattern = pattern = next_component(pattern);
            retry_path = path;
        } else if (*pattern != '\0' && component_matches(pattern, path)) {
            pattern = next_component(pattern);
            path = next_component(path);
        } else if (retry_pattern && component_matches("*", retry_path)) {
            pattern = retry_pattern;
            path = retry_path = next_component(retry_path);
        } else {
            return false;
        }
    }
    return *pattern == '\0';
}

/* Lists the directory of the first wildcard. Longer patterns that remain go to `pending`. */
static rec_status expand_once(rec_store *store, rec_folders *folders, const char *directory,
                              const char *pattern, rec_listing *matches, rec_strings *pending,
                              rec_error *err)
{
    bool any_depth = is_any_depth(pattern);
    const char *rest = next_component(pattern);
    char *prefix = rec_strndup(pattern, strcspn(pattern, WILDCARDS "/\\"));
    rec_listing own = {0};
    const rec_listing *whole = folders && !any_depth ? rec_folders_ask(folders, directory) : NULL;
    rec_status st = whole ? REC_OK : rec_store_list(store, directory, prefix, any_depth, &own, err);
    rec_listing listing = whole ? rec_listing_with_prefix(whole, prefix) : own;
    for (size_t i = 0; st == REC_OK && i < listing.count; i++) {
        const rec_entry *entry = &listing.entries[i];
        if (!(any_depth ? rec_glob_matches : component_matches)(pattern, entry->name))
            continue;
        bool is_directory = entry->info.kind == REC_DIRECTORY;
        if (any_depth || (*rest == '\0' && (is_directory || !rec_ends_with(pattern, "/")))) {
            rec_listing_add(matches, rec_path_join(directory, entry->name), entry->info);
        } else if (*rest != '\0' && is_directory) {
            rec_strings_take(pending, rec_path_join(directory, entry->name));
        }
    }
    rec_listing_free(&own);
    free(prefix);
    return st;
}

/* Moves the components that have no wildcard, but never the last, onto the directories. */
static const char *skip_literal(const char *pattern, rec_strings *directories)
{
    const char *start = pattern + strcspn(pattern, WILDCARDS);
    while (start > pattern && start[-1] == '/' && *start == '\0')
        start--;
    while (start > pattern && start[-1] != '/')
        start--;
    if (start == pattern)
        return pattern;
    char *literal = rec_strndup(pattern, (size_t)(start - pattern));
    for (size_t i = 0; i < directories->count; i++) {
        char *joined = rec_path_join(directories->items[i], literal);
        free(directories->items[i]);
        directories->items[i] = rec_path_trim_slashes(joined);
        free(joined);
    }
    free(literal);
    return start;
}

rec_status rec_glob_list(rec_store *store, rec_folders *folders, const char *pattern,
                         rec_listing *matches, rec_error *err)
{
    rec_strings directories = {0};
    rec_status st = REC_OK;
    *matches = (rec_listing){0};
    rec_strings_add(&directories, ".");
    while (st == REC_OK && directories.count > 0) {
        rec_strings pending = {0};
        pattern = skip_literal(pattern, &directories);
        for (size_t i = 0; st == REC_OK && i < directories.count; i++)
            st = expand_once(store, folders, directories.items[i], pattern, matches, &pending, err);
        rec_strings_free(&directories);
        directories = pending;
        pattern = next_component(pattern);
    }
    rec_strings_free(&directories);
    rec_listing_sort(matches);
    return st;
}

rec_status rec_glob_expand(rec_store *store, const char *pattern, rec_strings *paths,
                           rec_error *err)
{
    rec_store_traits traits = {0};
    rec_file_info info;
    rec_error absent = {0};
    if (rec_is_glob(pattern))
        REC_TRY(rec_store_get_traits(store, pattern, &traits, err));
    if (!traits.can_list || rec_store_stat(store, pattern, &info, &absent) == REC_OK) {
        rec_strings_add(paths, pattern);
        return REC_OK;
    }
    rec_listing matches = {0};
    rec_status st = rec_glob_list(store, NULL, pattern, &matches, err);
    if (st == REC_OK && matches.count == 0)
        st = rec_fail(err, REC_NOT_FOUND, "nothing matches \"%s\"", pattern);
    for (size_t i = 0; st == REC_OK && i < matches.count; i++)
        rec_strings_add(paths, matches.entries[i].name);
    rec_listing_free(&matches);
    return st;
}
