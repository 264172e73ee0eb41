/*
 * Findings on content, with repeats summarised. Those of one id, variety and key are a group. A
 * file lists the first few of each group, so a flood of one fault cannot hide another.
 */
#ifndef REC_TOOLS_VERIFY_FINDINGS_H
#define REC_TOOLS_VERIFY_FINDINGS_H

#include "base/finding.h"
#include "base/names.h"

#define REC_FINDINGS_PER_GROUP 10
#define REC_HINT_LIST_ALL "--max-findings all lists them"
/* Past this many groups in a file, keys no longer make new ones. */
#define REC_FINDING_GROUPS 64

/* Takes findings one at a time, without limit. */
typedef void rec_emit_fn(void *context, const rec_finding *finding);

/* Of one batch, or the account of a whole file. Starts zeroed, but for `wanted`. */
typedef struct {
    uint64_t wanted;   /* raises how many of a group are listed */
    rec_buf packed;    /* all but the last, without the unused room in their texts */
    rec_finding *last; /* which the caller may still be filling */
    size_t count;
    size_t *item_groups;
    rec_names group_names;
    struct rec_finding_group *groups;
} rec_findings;

/*
 * Counts a finding, and returns it to be filled with rec_finding_init before the next call; NULL
 * if enough are kept. `variety` is the caller's own, and below 256.
 */
rec_finding *rec_findings_add(rec_findings *findings, rec_finding_id id, bool warning,
                              unsigned variety, rec_view key);
/* Emits those of the file's next batch that are still to be listed, and counts the rest. */
void rec_findings_pass_on(rec_findings *file, const rec_findings *batch, rec_emit_fn *emit,
                          void *context);
/* Emits, for each group, a finding that says how many were left out. */
void rec_findings_sum_up(const rec_findings *file, const char *path, rec_emit_fn *emit,
                         void *context);
/* Leaves it as it started. */
void rec_findings_free(rec_findings *findings);

#endif
