/*
 * Numbered parts are one dataset, but unlike a set's shards their names do not say how many there
 * are. If part-00000 and part-00001 replace two of four, the result is a mixture that verifies.
 */
#ifndef REC_OUTPUT_REPLACE_PARTS_H
#define REC_OUTPUT_REPLACE_PARTS_H

#include "job/context.h"
#include "txn/txn.h"

typedef struct {
    const char *source;
    const char *name; /* where it lands, relative to the root */
    bool is_part;     /* as its neighbours at the source show */
} rec_landing;

/*
 * With --overwrite, fails with REC_EXISTS if the files are all the parts of a dataset, and `root`
 * has more of them. Parts that were picked from their dataset, or renamed, pass.
 */
REC_MUST rec_status rec_refuse_stale_parts(const rec_context *context, const char *root,
                                           const rec_landing *files, size_t count, rec_error *err);
/* Guards each dataset that some of the files are parts of, so that no reader finds only some. */
void rec_guard_parts(rec_txn *txn, const rec_landing *files, size_t count);

#endif
