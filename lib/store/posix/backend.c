#include "base/alloc.h"
#include "store/directory.h"
#include "store/posix/posix.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    rec_backend base;
    rec_observer *observer;
} posix_backend;

static rec_status posix_stat(rec_backend *backend, const char *path, rec_file_info *info,
                             rec_error *err)
{
    (void)backend;
    struct stat status;
    if (strcmp(path, "-") == 0)
        *info = (rec_file_info){.kind = REC_STREAM, .size = REC_UNKNOWN};
    else if (stat(path, &status) == 0)
        rec_posix_describe(&status, info);
    else
        return rec_fail_errno(err, errno, "could not find \"%s\"", path);
    return REC_OK;
}

static rec_status posix_list(rec_backend *backend, const char *directory, const char *prefix,
                             bool recursive, rec_listing *listing, rec_error *err)
{
    rec_list_options options = {
        .prefix = prefix, .recursive = recursive, .observer = ((posix_backend *)backend)->observer};
    return rec_directory_list(directory, &options, listing, err);
}

static rec_status posix_remove(rec_backend *backend, const char *path, rec_error *err)
{
    (void)backend;
    if (unlink(path) != 0 && errno != ENOENT && errno != ENOTDIR)
        return rec_fail_errno(err, errno, "could not remove \"%s\"", path);
    return REC_OK;
}

static void posix_free(rec_backend *backend)
{
    free(backend);
}

rec_status rec_posix_backend_new(const rec_store_options *options, rec_backend **backend,
                                 rec_error *err)
{
    (void)err;
    static const rec_backend_ops ops = {
        .free = posix_free,
        .stat = posix_stat,
        .open = rec_posix_open,
        .read_range = rec_posix_read_range,
        .list = posix_list,
        .remove = posix_remove,
        .create = rec_posix_create,
        .load = rec_posix_load,
    };
    posix_backend *self = rec_alloc(1, sizeof *self);
    self->observer = options->observer;
    *backend = &self->base;
    (*backend)->ops = &ops;
    (*backend)->traits = (rec_store_traits){.has_directories = true,
                                            .can_list = true,
                                            .min_source_bytes = 256 * REC_KIB,
                                            .min_sink_bytes = 32 * REC_KIB};
    return REC_OK;
}
