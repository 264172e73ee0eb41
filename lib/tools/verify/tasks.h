/* A verification as a planned job: each file is a unit, and the commit merges their reports. */
#ifndef REC_TOOLS_VERIFY_TASKS_H
#define REC_TOOLS_VERIFY_TASKS_H

#include "tools/verify/results.h"

typedef struct {
    unsigned workers;
    uint64_t total_bytes;
    /* Checks one file; see rec_check_file. */
    rec_status (*check)(void *context, size_t file, rec_emit_fn *emit, void *emit_context,
                        rec_file_outcome *outcome, rec_error *err);
    void *context;
    uint64_t rules_hash; /* the inspector's */
} rec_verify_work;

/* Plans, does a task or commits. `merged` says that the results has got every file. */
REC_MUST rec_status rec_verify_as_job(const rec_context *context, const rec_verify_work *work,
                                      rec_verify_results *results, bool *merged, rec_error *err);

#endif
