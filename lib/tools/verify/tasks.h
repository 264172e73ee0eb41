/* A verification as a planned job: each file is a unit, and the commit merges their reports. */
#ifndef REC_TOOLS_VERIFY_TASKS_H
#define REC_TOOLS_VERIFY_TASKS_H

#include "tools/verify/check.h"
#include "tools/verify/results.h"

/* One run of rec_verify. */
typedef struct {
    const rec_context *context;
    const rec_verify_options *options;
    rec_verifier *verifier;
    rec_verify_results *results;
    uint64_t total_bytes; /* of all passes */
} rec_verification;

/* Plans, does a task or commits. `merged` says that the results hold every file. */
REC_MUST rec_status rec_verify_as_job(const rec_verification *work, bool *merged, rec_error *err);

#endif
