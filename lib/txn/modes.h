/*
 * Who may read what a local transaction writes.
 *
 * A new file gets the owner, group, mode and ACL of the one that it replaces. A shard under a new
 * name gets what the old shards of its set have in common; any other file, what all the replaced
 * data has. A copied file that replaces nothing has its source's mode instead.
 *
 * Until the commit, the staging directory protects the files: only those who may write the root can
 * enter it, and not even they if the data is private.
 */
#ifndef REC_TXN_MODES_H
#define REC_TXN_MODES_H

#include "txn/claims.h"

/* The modes of a copy's sources, by the names that they land under. Starts zeroed. */
typedef struct {
    rec_names names;
    mode_t *modes; /* with S_IFDIR for a directory */
} rec_source_modes;

/* The first mode of a name stays. */
void rec_modes_set(rec_source_modes *sources, const char *name, mode_t mode);
/* The mode to create this file with, or 0 for the default. `name` may be NULL. */
mode_t rec_modes_get(const rec_source_modes *sources, const char *name);
/* After the claims, and before any data is staged: closes staging if the data is private. */
REC_MUST rec_status rec_modes_shield(const rec_source_modes *sources, const rec_claims *claims,
                                     const rec_journal *journal, rec_error *err);
/* Before the journal is stored: gives each file its access, and makes a copy's directories. */
REC_MUST rec_status rec_modes_settle(const rec_source_modes *sources, const rec_claims *claims,
                                     const rec_journal *journal, rec_error *err);
void rec_modes_free(rec_source_modes *sources);

#endif
