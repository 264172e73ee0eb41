/* The parts of the back end for local files and standard input. */
#ifndef REC_STORE_POSIX_POSIX_H
#define REC_STORE_POSIX_POSIX_H

#include "store/backend.h"

#include <sys/stat.h>

void rec_posix_describe(const struct stat *status, rec_file_info *info);

rec_status rec_posix_open(rec_backend *backend, const char *path, const rec_read_options *options,
                          rec_source **source, rec_error *err);
rec_status rec_posix_read_range(rec_backend *backend, const char *path,
                                const rec_read_options *options, void *into, rec_error *err);
rec_status rec_posix_create(rec_backend *backend, const rec_write_options *options,
                            rec_staged **staged, rec_error *err);
rec_staged *rec_posix_load(rec_backend *backend, const rec_write_options *options,
                           json_object *token);

#endif
