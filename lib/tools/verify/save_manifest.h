/* Writes a manifest for data that others wrote, so that later checks can be held to it. */
#ifndef REC_TOOLS_VERIFY_SAVE_MANIFEST_H
#define REC_TOOLS_VERIFY_SAVE_MANIFEST_H

#include "tools/verify/results.h"

/* REC_USAGE unless a manifest can tell the files apart. */
REC_MUST rec_status rec_manifest_check_names(const rec_verify_results *results, rec_error *err);
/* Saves nothing, and says so, unless every file was found good. */
REC_MUST rec_status rec_manifest_save(const rec_context *context, const rec_verify_results *results,
                                      const char *path, rec_error *err);

#endif
