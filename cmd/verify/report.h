/* rec-verify's report: JSON Lines for scripts, or text for people. */
#ifndef REC_CMD_VERIFY_REPORT_H
#define REC_CMD_VERIFY_REPORT_H

#include "common/cli.h"
#include "tools/verify/locate.h"
#include "tools/verify/verify.h"

/* Both arguments must outlive it. Release it through its `free`. */
rec_reporter *cli_json_report_new(cli_run *cli, const rec_verify_options *options);
rec_reporter *cli_text_report_new(cli_run *cli, const rec_verify_options *options);

/* Ends the JSON of a verification that failed with `cause`, with the totals up to there. */
void cli_json_report_abandon(rec_reporter *report, const rec_verify_summary *summary,
                             const rec_error *cause);

/* The answer to --at. Sets the exit status. */
void cli_print_located(cli_run *cli, uint64_t tf_offset, const rec_located_list *found);

#endif
