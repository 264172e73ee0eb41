/* What is at the destination already, and the claims that follow from it. */
#ifndef REC_TOOLS_COPY_TARGET_H
#define REC_TOOLS_COPY_TARGET_H

#include "tools/copy/layout.h"
#include "txn/txn.h"

/* Marks as UNSURE the items whose targets have their size. It reads no file. */
REC_MUST rec_status rec_copy_find_targets(const rec_context *context, rec_copy_layout *layout,
                                          unsigned workers, rec_error *err);
/* Claims the groups that have no UNSURE item left, sparing what is the SAME. */
REC_MUST rec_status rec_copy_claim(const rec_context *context, rec_copy_layout *layout,
                                   rec_txn *txn, rec_error *err);

#endif
