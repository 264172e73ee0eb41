/* What is at the destination already, and whether that is proven to be the copy. */
#ifndef REC_OPS_COPY_TARGET_H
#define REC_OPS_COPY_TARGET_H

#include "dataset/txn.h"
#include "ops/copy/layout.h"

/* Marks as UNSURE the items whose targets have their size. It reads no file. */
REC_MUST rec_status rec_copy_find_targets(const rec_context *context, rec_copy_layout *layout,
                                          unsigned lanes, rec_error *err);
/* Settles an UNSURE item, reading only what no checksum vouches for. Fills its result if SAME. */
REC_MUST rec_status rec_copy_compare(const rec_context *context, const rec_copy_layout *layout,
                                     const rec_copy_item *item, size_t memory_bytes, bool *same,
                                     rec_transfer_result *result, rec_error *err);
/* Whether the manifest, or for a file with no records the store, says what the source must be. */
REC_MUST rec_status rec_copy_find_voucher(const rec_context *context, const rec_copy_item *item,
                                          bool *vouched, rec_transfer_result *result,
                                          rec_error *err);
/* Claims the groups that have no UNSURE item left, sparing what is the SAME. */
REC_MUST rec_status rec_copy_claim(const rec_context *context, rec_copy_layout *layout,
                                   rec_txn *txn, rec_error *err);

#endif
