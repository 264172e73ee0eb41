/*
 * Whether a file at the destination is the copy already. Only equal bytes or an equal MD5 prove
 * that. A CRC can only prove the opposite: all files of one size that end in their own CRC have the
 * same one, and so do two TFRecord files whose payloads do.
 */
#ifndef REC_TOOLS_COPY_COMPARE_H
#define REC_TOOLS_COPY_COMPARE_H

#include "tools/copy/budget.h"

/* Settles an UNSURE item, and fills its result if it is the same. A conflict gives REC_EXISTS. */
REC_MUST rec_status rec_copy_compare(const rec_context *context, const rec_copy_layout *layout,
                                     const rec_copy_budget *budget, const rec_copy_item *item,
                                     bool *same, rec_transfer_result *result, rec_error *err);
/*
 * Whether a source on a store may go unread: it holds no records to check, or a manifest lists it.
 * `result` then has the size and the CRC-32C that a copy must have.
 */
REC_MUST rec_status rec_copy_may_go_unread(const rec_context *context, const rec_copy_item *item,
                                           bool *may, rec_transfer_result *result, rec_error *err);

#endif
