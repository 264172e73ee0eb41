/* --accept-edits: manifests take the word of side files that were edited on purpose. */
#ifndef REC_TOOLS_VERIFY_ACCEPT_EDITS_H
#define REC_TOOLS_VERIFY_ACCEPT_EDITS_H

#include "dataset/dataset.h"
#include "job/context.h"

/*
 * Replaces each manifest that covers a changed side file, in one step each, so a run that was cut
 * short can be repeated. What a manifest says of its shards stays. One that covers a missing file
 * is left for the verification to report.
 */
REC_MUST rec_status rec_accept_edits(const rec_context *context, const char *const *arguments,
                                     size_t count, const rec_find_options *find, rec_error *err);

#endif
