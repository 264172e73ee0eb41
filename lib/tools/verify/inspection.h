/* Runs an inspector over scans, for any number of files at once. */
#ifndef REC_TOOLS_VERIFY_INSPECTION_H
#define REC_TOOLS_VERIFY_INSPECTION_H

#include "read/scan.h"
#include "tools/verify/inspector.h"

/* No protobuf is larger. */
#define REC_INSPECTED_RECORD_BYTES (2 * REC_GIB)

typedef struct rec_inspection rec_inspection;

/* `wanted_findings` is as in rec_findings. */
rec_inspection *rec_inspection_new(rec_inspector *inspector, unsigned workers,
                                   uint64_t wanted_findings);
/* Reads `scan` to its end, and emits its findings and the inspector's in the order of the file. */
REC_MUST rec_status rec_inspection_run(rec_inspection *inspection, const rec_place *place,
                                       rec_scan *scan, unsigned threads, rec_emit_fn *emit,
                                       void *context, rec_error *err);
/* Whether the inspector itself has failed, as opposed to the reading of some file. */
bool rec_inspection_failed(rec_inspection *inspection);
void rec_inspection_free(rec_inspection *inspection);

#endif
