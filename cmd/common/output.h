/* The report and other results on standard output, and diagnostics on standard error. */
#ifndef REC_COMMON_OUTPUT_H
#define REC_COMMON_OUTPUT_H

#include "common/cli.h"
#include "record/tally.h"

/* One line of results. Control characters in it are escaped, and the newline is added. */
void cli_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* `TOOL: MESSAGE` on standard error, escaped likewise. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_print_error(const rec_error *err);
/* The errno of the first write to standard output that failed, or 0. EPIPE cancels the work. */
int cli_flush_output(void);
/* From here on, results go to standard error, since standard output carries a file. */
void cli_print_to_stderr(void);
void cli_set_tool_name(const char *name);
/* Draws the progress bar, which other output wipes; NULL only wipes it. */
void cli_show_bar(const char *text);

/* One line that is safe for a terminal already. */
void cli_print_raw(const char *line);
void cli_print_finding(const rec_finding *finding);

/* Consumes `line`. */
void cli_report(cli_run *cli, json_object *line);
/* The last line of a report, to which the caller may add members. */
json_object *cli_summary(uint64_t files, const rec_tally *total, uint64_t errors, uint64_t warnings,
                         bool complete);
/* rec_report_end, where the exit status does not depend on it: a sink's failure is only printed. */
void cli_end_report(cli_run *cli, json_object *summary, const rec_error *failure);
/* The same, after the finding of the failure, if it has one. */
void cli_abandon_report(cli_run *cli, json_object *summary, const rec_error *failure);
/* The answer to --dry-run, with its summary. */
void cli_report_estimate(cli_run *cli, const rec_estimate *estimate);

/* For text that is drawn from lines. A missing member gives NULL, or REC_UNKNOWN. */
const char *cli_text_of(json_object *line, const char *key); /* a number too, as it is written */
uint64_t cli_count_of(json_object *line, const char *key);
bool cli_line_is(json_object *line, const char *type);

#endif
