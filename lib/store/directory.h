/* What only a file system can do: for paths whose traits say has_directories. */
#ifndef REC_STORE_DIRECTORY_H
#define REC_STORE_DIRECTORY_H

#include "store/store.h"

#include <sys/types.h>

/*
 * Makes a directory and its missing parents, durably. Those of store/bookkeeping.h take after their
 * root, whatever the umask: whoever may write there may write in _rec and in an area. A staging
 * directory is closed to everyone else, and below a sticky root to all but its maker.
 */
REC_MUST rec_status rec_directory_make(const char *path, rec_error *err);
/* Gives the last directory this mode, less the umask, unless it exists. */
REC_MUST rec_status rec_directory_make_as(const char *path, mode_t mode, bool *made,
                                          rec_error *err);
/* Makes the renames and removals in a directory durable. */
REC_MUST rec_status rec_directory_sync(const char *path, rec_error *err);
void rec_directory_remove_if_empty(const char *path);
/* Removes a directory and all below it, following no link. */
REC_MUST rec_status rec_directory_remove_tree(const char *path, rec_error *err);
/* Of the file system that holds, or will hold, `path`; REC_UNKNOWN if it does not say. */
uint64_t rec_directory_free_bytes(const char *path);
bool rec_directory_same_device(const char *a, const char *b);

typedef struct {
    const char *prefix;
    bool recursive;
    rec_observer *observer;
    /* Optional: whether to go on without a directory that is closed to this user. */
    bool (*may_skip)(void *context, const char *name, const rec_error *why);
    void *context;
    const char *containing; /* optional: names that lack it are not even looked at */
} rec_list_options;

/*
 * As rec_store_list, in no order. Free the listing after a failure too. Links are followed, and a
 * directory with two names has its files under both. A link back to a directory above it is passed
 * over. So are links that lead round in a circle, with a warning: their files have other names.
 */
REC_MUST rec_status rec_directory_list(const char *path, const rec_list_options *options,
                                       rec_listing *listing, rec_error *err);

/* Whether a directory on the way from `root` to `name` is a symbolic link, and may lead outside. */
bool rec_path_crosses_link(const char *root, const char *name);

/* Fails with REC_EXISTS unless `replace`. Makes the parents of `to`. */
REC_MUST rec_status rec_file_rename(const char *from, const char *to, bool replace, rec_error *err);
/* Drops one file's pages from the cache. */
REC_MUST rec_status rec_file_evict(const char *path, rec_error *err);

#endif
