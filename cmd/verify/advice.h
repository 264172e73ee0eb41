/* The end of rec-verify's text: whose fault it is, which files to fetch again, what to run next. */
#ifndef REC_CMD_VERIFY_ADVICE_H
#define REC_CMD_VERIFY_ADVICE_H

#include "base/names.h"
#include "common/cli.h"
#include "tools/verify/verify.h"
#include "verify/damage_map.h"
#include "verify/repair.h"

/* Files and datasets are grouped by their remedy. */
typedef enum {
    CLI_MISREAD,
    CLI_DAMAGED,
    CLI_MISWRITTEN,
    CLI_CUT_BY_TF,
    CLI_INCOMPLETE,
    CLI_UNFIT, /* another copy of it would be no better */
    CLI_BREAKING_RULES,
    CLI_UNREAD,
    CLI_GROUP_COUNT
} cli_group;

/* What the findings on the file at hand came to. */
typedef struct {
    cli_damage_map map;
    uint64_t damages, misreads, misreads_from_cache;
    bool in_doubt, foreign, has_constant_crc;
    bool mismatched, cut_by_tf, breaks_rules, unread;
    const char *unfit; /* the id that tells why it does not belong in a dataset, or NULL */
    char label[32];    /* the first damage's cause, or its id */
} cli_file_state;

typedef struct {
    const rec_dataset *dataset;
    uint64_t count;
} cli_missing_shards;

/* Starts zeroed. */
typedef struct {
    cli_file_state file;
    rec_names groups[CLI_GROUP_COUNT]; /* the lines of each */
    uint64_t unnamed[CLI_GROUP_COUNT]; /* members that came only as a count */
    cli_missing_shards *missing;
    size_t missing_count;
    char *first_misread;
    bool in_doubt, cache_needs_evicting;
    cli_repair repair;
    bool compressions[REC_ZSTD + 1];
} cli_advice;

void cli_advice_add_finding(cli_advice *advice, const rec_place *place, const rec_finding *finding);
void cli_advice_add_file(cli_advice *advice, const rec_place *place,
                         const rec_file_outcome *outcome);
void cli_advice_print(const cli_advice *advice, const cli_run *cli,
                      const rec_verify_options *options, const rec_verify_summary *summary);
void cli_advice_free(cli_advice *advice);

#endif
