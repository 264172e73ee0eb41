/* Transactions that never commit, and only own a directory for temporary files. */
#ifndef REC_TXN_SCRATCH_H
#define REC_TXN_SCRATCH_H

#include "txn/txn.h"

/*
 * Lends `*scratch`, which lies below `directory` and goes with the transaction. It first clears the
 * scratch directories of dead local writers there. `scratch` is NULL if only its upload log is
 * used.
 */
REC_MUST rec_status rec_txn_begin_scratch(rec_store *store, const char *directory, rec_txn **txn,
                                          const char **scratch, rec_error *err);
/*
 * In every local directory below this one, removes the scratch directories and temporary files of
 * writers that are proven dead, and counts them. It follows no link, and touches no dataset's area.
 */
size_t rec_scratch_clear_below(rec_store *store, const char *directory);

#endif
