/* --save-manifest: one manifest for all that a verification found good. */
#ifndef REC_TOOLS_VERIFY_SAVE_MANIFEST_H
#define REC_TOOLS_VERIFY_SAVE_MANIFEST_H

#include "tools/verify/results.h"

/* Before the work: REC_USAGE if two files would have one name in it. */
REC_MUST rec_status rec_check_manifest_names(const rec_verify_results *results, rec_error *err);
/* It covers the datasets' side files, and records their meaning if they all have the same. */
REC_MUST rec_status rec_save_manifest(const rec_context *context, const rec_datasets *datasets,
                                      const rec_verify_results *results, const char *path,
                                      rec_error *err);

#endif
