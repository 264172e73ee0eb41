/* The end of rec-verify's text: whose fault it is, which files to fetch again, what to run next. */
#ifndef REC_COMMON_VERIFY_ADVICE_H
#define REC_COMMON_VERIFY_ADVICE_H

#include "common/cli.h"
#include "common/damage_map.h"
#include "ops/verify/verify.h"

/* Some files or datasets that share a remedy. */
typedef struct {
    rec_strings lines; /* for the first few */
    uint64_t count;
    char *first; /* as one would name it in a command */
} cli_group;

/* What the findings on the file at hand came to. */
typedef struct {
    cli_damage_map map;
    uint64_t damages, misreads, misreads_from_cache, rule_breaks;
    bool in_doubt, beyond_repair, loses_records, has_constant_crc, unread;
    char label[32]; /* the first damage's cause, or its id */
} cli_file_state;

/* Starts zeroed. */
typedef struct {
    cli_file_state file;
    cli_group damaged, miswritten, misread, incomplete, breaking_rules, unread;
    bool in_doubt, cache_needs_evicting;
    bool repair_loses_records, repair_rewrites_crcs, repair_is_tfds;
    char *repairable; /* the first dataset that rec-repair can do something for */
    bool compressions[REC_ZSTD + 1];
} cli_advice;

void cli_advice_add_finding(cli_advice *advice, const rec_place *place, const rec_finding *finding);
void cli_advice_add_file(cli_advice *advice, const rec_place *place,
                         const rec_file_outcome *outcome);
void cli_advice_print(const cli_advice *advice, const cli_run *cli,
                      const rec_verify_options *options, const rec_verify_summary *summary);
void cli_advice_free(cli_advice *advice);

#endif
