/*
 * Findings on content, with repeats summarised. Those of one id, variety and key are a group. A
 * file lists the first few of each group, so a flood of one fault cannot hide another.
 */
#ifndef REC_TOOLS_VERIFY_FINDINGS_H
#define REC_TOOLS_VERIFY_FINDINGS_H

#include "stream/walk.h"

#define REC_HINT_LIST_ALL "--max-findings all lists them"

/* Takes findings one at a time, without limit. */
typedef void rec_emit_fn(void *context, const rec_finding *finding);

/* Those of a whole file, or of one of its chunks. */
typedef struct rec_findings rec_findings;

/* `wanted` raises how many of a group are listed. */
rec_findings *rec_findings_of_file(uint64_t wanted, rec_emit_fn *emit, void *context);
/* For the work on `chunk`. It holds no more of them than the chunk's result may take. */
rec_findings *rec_findings_of_chunk(rec_findings *file, const rec_chunk *chunk);
/*
 * Counts a chunk's finding, and returns it to be filled with rec_finding_init before the next
 * call; NULL if enough are kept. `variety` is the caller's own, and below 256.
 */
rec_finding *rec_findings_add(rec_findings *findings, rec_finding_id id, bool warning,
                              unsigned variety, rec_view key);
/* Emits those of the file's next chunk that are still to be listed, and counts the rest. */
void rec_findings_pass_on(rec_findings *chunk);
/* Emits, for each group, a finding that says how many were left out. */
void rec_findings_sum_up(const rec_findings *file, const char *path);
void rec_findings_free(rec_findings *findings);

#endif
