/* rec-stat's report. The text for people is drawn from its lines, so the two cannot differ. */
#ifndef REC_CMD_STAT_REPORT_H
#define REC_CMD_STAT_REPORT_H

#include "common/output.h"
#include "tools/stat/stat.h"

/* All lines, and the summary. rec-stat(1) lists them. */
void cli_stat_report(cli_run *cli, const rec_stat_report *report);
void cli_stat_describe(const cli_run *cli, const rec_report_entry *entry);

#endif
