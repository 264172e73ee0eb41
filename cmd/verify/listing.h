/*
 * --max-findings: which findings of a run are listed. Those of one id, severity and key are a kind.
 * Every finding that is left out is counted, so the counts of all lines add up to the totals.
 */
#ifndef REC_CMD_VERIFY_LISTING_H
#define REC_CMD_VERIFY_LISTING_H

#include "tools/verify/verify.h"

/* Starts zeroed, but for `options`. */
typedef struct {
    const rec_verify_options *options;
    rec_names names;
    struct cli_listed_kind *kinds; /* for each of those */
} cli_listing;

/* Whether to list it. Without the option, every finding is. */
bool cli_listing_admits(cli_listing *listing, const rec_finding *finding);
/* Emits, for each kind, a finding that says how many were left out. */
void cli_listing_sum_up(const cli_listing *listing, rec_emit_fn *emit, void *context);
void cli_listing_free(cli_listing *listing);

#endif
