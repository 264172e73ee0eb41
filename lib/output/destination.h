/* What a destination that the user typed stands for. */
#ifndef REC_OUTPUT_DESTINATION_H
#define REC_OUTPUT_DESTINATION_H

#include "store/store.h"

/* Whether it ends in a slash, is a whole bucket, or is a directory that exists. */
REC_MUST rec_status rec_names_a_directory(rec_store *store, const char *destination,
                                          bool *is_directory, rec_error *err);
/* Whether it has the @ form, well made or not. */
bool rec_names_a_set(const char *destination);
/* One spelling for each place, existing or not, with links followed. The caller frees it. */
char *rec_resolve_path(const char *path);
/* Likewise, but a link in the last part is not followed, since a write replaces the link. */
char *rec_resolve_entry(const char *path);

#endif
