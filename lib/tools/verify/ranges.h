/*
 * Scans one large plain file on several threads. Each guesses the first header of a range, and its
 * result counts only if the records before it arrive at that same offset and it met no damage.
 * Any other range is scanned again in order, so the findings are those of a single thread.
 */
#ifndef REC_TOOLS_VERIFY_RANGES_H
#define REC_TOOLS_VERIFY_RANGES_H

#include "read/scan.h"

#define REC_LEAST_RANGE_BYTES (4 * REC_MIB)

typedef struct {
    const rec_context *context;
    const rec_input *file;
    const rec_scan_options *options; /* with which the scan was just opened */
    unsigned threads;
    void (*emit)(void *context, const rec_finding *finding);
    void *emit_context;
} rec_range_scan;

REC_MUST rec_status rec_scan_in_ranges(const rec_range_scan *job, rec_scan *scan,
                                       rec_scan_result *result, rec_error *err);

#endif
