/* rec-verify's report: which entries it has, and their text for people. */
#ifndef REC_CMD_VERIFY_REPORT_H
#define REC_CMD_VERIFY_REPORT_H

#include "common/output.h"
#include "tools/verify/locate.h"
#include "tools/verify/verify.h"

typedef struct {
    rec_verify_options verify;
    bool strict;
    bool limits_findings; /* to verify.max_findings of each kind */
    const char *junit;    /* or NULL */
} cli_verify_settings;

/* Feeds the report of `cli`. Both arguments must outlive it. */
rec_verify_listener *cli_verify_listener_new(cli_run *cli, const cli_verify_settings *settings);
/* After a `failure`, this ends the report with the totals up to there. */
void cli_verify_listener_close(rec_verify_listener *listener, const rec_verify_summary *summary,
                               const rec_error *failure);
void cli_verify_describe(const cli_run *cli, const rec_report_entry *entry);

/* The answer to --at. Sets the exit status. */
void cli_print_located(cli_run *cli, uint64_t tf_offset, const rec_located_list *found);

#endif
