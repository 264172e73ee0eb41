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

#include "base/names.h"
#include "txn/txn.h"

/* The modes of a copy's sources, by the names that they land under. Starts zeroed. */
typedef struct {
    rec_names names;
    mode_t *modes; /* with S_IFDIR for a directory */
    bool shielded; /* the staging directory has been made fit for the claims */
} rec_txn_modes;

/* The mode to create this file with, or 0 for the default. `name` may be NULL. */
mode_t rec_txn_mode_of(const rec_txn *txn, const char *name);
/* After the claims, and before any data is staged. It acts once. */
REC_MUST rec_status rec_txn_shield(rec_txn *txn, rec_error *err);
/* Makes a local directory for scratch files that is as closed as the staging directory. */
REC_MUST rec_status rec_txn_make_scratch(const rec_txn *txn, const char *path, rec_error *err);
/* Before the journal is stored: gives each file its access, and makes a copy's directories. */
REC_MUST rec_status rec_txn_settle_modes(rec_txn *txn, rec_error *err);
void rec_txn_modes_free(rec_txn_modes *modes);

#endif
