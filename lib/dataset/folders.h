/* Lists directories by prefix, and keeps the whole listing of one that is asked about often. */
#ifndef REC_DATASET_FOLDERS_H
#define REC_DATASET_FOLDERS_H

#include "store/store.h"

typedef struct rec_folders rec_folders;

rec_folders *rec_folders_new(rec_store *store);
/* The whole listing of a directory, or NULL while single requests are the better way. */
const rec_listing *rec_folders_ask(rec_folders *folders, const char *directory);
/* The entries beside `start` whose paths begin with it. They are valid until the next call. */
REC_MUST rec_status rec_folders_list(rec_folders *folders, const char *start, rec_listing *entries,
                                     rec_error *err);
/* Whether a file is surely absent. It asks the store only once that saves requests. */
bool rec_folders_rule_out(rec_folders *folders, const char *path);
/* Whether anything lies at `path`. `*size` is 0 unless that is a file. */
bool rec_folders_find(rec_folders *folders, const char *path, uint64_t *size);
void rec_folders_free(rec_folders *folders);

#endif
