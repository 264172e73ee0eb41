/* Checks files: every checksum, the manifest, and through an inspector the content. */
#ifndef REC_TOOLS_VERIFY_CHECK_H
#define REC_TOOLS_VERIFY_CHECK_H

#include "tools/verify/verify.h"

typedef struct rec_verifier rec_verifier;

/* Plans threads and memory, and begins the inspector. Free the result in any case. */
REC_MUST rec_status rec_verifier_new(const rec_context *context, const rec_verify_options *options,
                                     const rec_datasets *datasets, rec_verifier **verifier,
                                     rec_error *err);
/* Calls `check` for each number below `count`, as a walk calls its `read`. */
REC_MUST rec_status rec_verifier_run(rec_verifier *verifier, size_t count, rec_walk_read_fn *check,
                                     void *context, rec_error *err);
/* For that function. A file that cannot be read is no failure, but noted in its outcome. */
REC_MUST rec_status rec_verifier_check(rec_verifier *verifier, rec_walker *walker,
                                       const rec_place *place, rec_file_emit_fn *emit,
                                       void *context, rec_file_outcome *outcome, rec_error *err);
void rec_verifier_free(rec_verifier *verifier);
void rec_file_outcome_free(rec_file_outcome *outcome);

#endif
