/* Shell patterns over any store. A wildcard matches no slash, no leading dot, and not _rec. */
#ifndef REC_DATASET_GLOB_H
#define REC_DATASET_GLOB_H

#include "dataset/folders.h"

bool rec_is_glob(const char *text);
/* A component that is `**` stands for any number of directories. */
bool rec_glob_matches(const char *pattern, const char *path);
/* What matches, in byte order, each named by its whole path. `folders` may be NULL. */
REC_MUST rec_status rec_glob_list(rec_store *store, rec_folders *folders, const char *pattern,
                                  rec_listing *matches, rec_error *err);

#endif
