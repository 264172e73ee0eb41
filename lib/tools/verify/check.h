/* Checks one file, on as many threads as it is given. What the parts of a verification share. */
#ifndef REC_TOOLS_VERIFY_CHECK_H
#define REC_TOOLS_VERIFY_CHECK_H

#include "read/scan.h"
#include "tools/verify/inspection.h"
#include "tools/verify/verify.h"

typedef struct {
    const rec_context *context;
    const rec_verify_options *options;
    rec_inspection *inspection; /* NULL if no content is checked */
    const rec_place *place;
    unsigned threads;
    size_t memory_bytes; /* for reading ahead */
    rec_emit_fn *emit;
    void *emit_context;
} rec_check;

/* A file that cannot be read is no failure, but noted in its outcome, which the caller frees. */
REC_MUST rec_status rec_check_file(const rec_check *check, rec_file_outcome *outcome,
                                   rec_error *err);
void rec_file_outcome_free(rec_file_outcome *outcome);

/* Emits the scan's findings up to its end. */
REC_MUST rec_status rec_scan_drain(rec_scan *scan, rec_emit_fn *emit, void *context,
                                   rec_error *err);

#endif
