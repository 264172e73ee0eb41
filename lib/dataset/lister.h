/* Lists directories by prefix, and keeps the whole listing of one that is asked about often. */
#ifndef REC_DATASET_LISTER_H
#define REC_DATASET_LISTER_H

#include "store/store.h"

typedef struct rec_lister rec_lister;

rec_lister *rec_lister_new(rec_store *store);
/* The entries beside `start` whose paths begin with it. They are valid until the next call. */
REC_MUST rec_status rec_lister_list(rec_lister *lister, const char *start, rec_listing *entries,
                                    rec_error *err);
/* Whether a file is surely absent. It asks the store only once that saves requests. */
bool rec_lister_rules_out(rec_lister *lister, const char *path);
void rec_lister_free(rec_lister *lister);

#endif
