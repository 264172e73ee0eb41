/*
 * Holds borrowed records to what is left of them in the source. Another version of a dataset has
 * the same anchors round a gap, and only the damaged bytes can tell the two apart:
 *
 *   source     header  some ........row 700  CRC a
 *   borrowed   header  SOME text of row 700  CRC b
 *
 * The bytes agree again after the damage, so it did not reach the CRC, and that CRC is not b.
 */
#ifndef REC_TOOLS_REPAIR_EVIDENCE_H
#define REC_TOOLS_REPAIR_EVIDENCE_H

#include "dataset/dataset.h"
#include "job/context.h"

/* Whole records of another copy, and the damaged bytes of the source that they would replace. */
typedef struct {
    uint64_t offset, length;
    uint64_t source_offset, source_length;
    bool shifted; /* bytes were added or lost, so that only the two ends line up */
} rec_overlay;

/*
 * The overlays ascend. `*contradicted` is where in the source a record starts whose remains are
 * not those of the borrowed one, or REC_UNKNOWN.
 */
REC_MUST rec_status rec_evidence_check(const rec_context *context, const rec_input *source,
                                       const rec_input *other, const rec_overlay *overlays,
                                       size_t count, uint64_t *contradicted, rec_error *err);

#endif
