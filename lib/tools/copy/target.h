/*
 * Whether a file at the destination is the copy already. Only equal bytes or an equal MD5 prove
 * that. A CRC can only prove the opposite: all files of one size that end in their own CRC have the
 * same one, and so do two TFRecord files whose payloads do.
 */
#ifndef REC_TOOLS_COPY_TARGET_H
#define REC_TOOLS_COPY_TARGET_H

#include "tools/copy/layout.h"

/*
 * Sets targets[i], for the caller to free, where item i would land on a file that may be the same.
 * It reads no file.
 */
REC_MUST rec_status rec_copy_find_targets(rec_store *store, const rec_copy_layout *layout,
                                          unsigned workers, rec_file_info **targets,
                                          rec_error *err);

typedef struct {
    const char *root;
    const rec_copy_item *item;
    const rec_file_info *target;
    size_t source_bytes, target_bytes; /* for reading ahead */
} rec_copy_pair;

/* Fills `result` if they are the same. A conflict gives REC_EXISTS. */
REC_MUST rec_status rec_copy_compare(const rec_context *context, const rec_copy_pair *pair,
                                     bool *same, rec_transfer_result *result, rec_error *err);
/*
 * Whether a source on a store may go unread: it holds no records to check, or a manifest lists it.
 * `result` then has the size and the CRC-32C that a copy must have.
 */
REC_MUST rec_status rec_copy_may_go_unread(const rec_context *context, const rec_copy_item *item,
                                           bool *may, rec_transfer_result *result, rec_error *err);

#endif
