/*
 * What all commands share: options, --help, signals, progress, error messages and exit statuses.
 * A command describes itself in a cli_tool, and its main returns cli_main.
 */
#ifndef REC_COMMON_CLI_H
#define REC_COMMON_CLI_H

#include "job/context.h"
#include "report/report.h"

typedef enum {
    CLI_FLAG,     /* bool */
    CLI_TEXT,     /* const char * */
    CLI_PATH,     /* the same: a path, or a URL whose credentials are concealed */
    CLI_PLACE,    /* a path where a job writes, which has no say in what it writes */
    CLI_DEST,     /* such a place for records, which becomes "-" if it is written through */
    CLI_REPORT,   /* the path of a file that is written beside the result, which a plan confines */
    CLI_OPTIONAL, /* const char *: --name gives "", --name=VALUE the value */
    CLI_TEXTS,    /* rec_strings; repeatable */
    CLI_PATHS,    /* the same, of paths */
    CLI_CHECKS,   /* CLI_TEXTS, with a value that is optional as in CLI_OPTIONAL */
    CLI_COUNT,    /* uint64_t */
    CLI_POSITIVE, /* uint64_t, not 0 */
    CLI_SIZE,     /* uint64_t, not 0; takes K, M, G, T */
} cli_kind;

/* A table ends with a zeroed row. */
typedef struct {
    const char *name;
    char letter; /* or 0 */
    cli_kind kind;
    void *target;
    const char *value; /* its name in --help; NULL for a flag */
    const char *help;  /* NULL lists it among the common options, by name only */
} cli_option;

enum {
    CLI_WRITES = 1 << 0,       /* --overwrite, --dry-run, --read-back, --source-... */
    CLI_RESUMES = 1 << 1,      /* --resume */
    CLI_PLANS = 1 << 2,        /* --plan, --tasks */
    CLI_OWN_JSON = 1 << 3,     /* stdout holds records, so a failure adds no JSON summary */
    CLI_ENDS_IN_DEST = 1 << 4, /* the last operand is the destination */
};

typedef struct {
    rec_context context;
    const char *const *operands;
    size_t operand_count;
    rec_store_options store_options;
    rec_strings common_options; /* as given, for passing on to another tool */
    bool json, quiet, verbose;
    rec_report report; /* to --json or to the tool's `describe`; a tool may add sinks */
    int status;        /* the exit status if `run` returns REC_OK */
} cli_run;

/* For the tools that read datasets. */
extern const cli_option cli_dataset_options[];

typedef struct {
    const char *name;
    const char *usage; /* what follows the name */
    const char *about;
    const char *examples; /* whole lines */
    const cli_option *options[4];
    unsigned traits;
    rec_status (*run)(cli_run *cli, rec_error *err);
    /*
     * Optional. Prints an entry of the report for people, or the summary of a run that succeeded.
     */
    void (*describe)(const cli_run *cli, const rec_report_entry *entry);
} cli_tool;

/* Prints an error, with --json as its finding and a summary too, and tears stdout if set to. */
int cli_main(int argc, char **argv, const cli_tool *tool);
int cli_exit_status(rec_status status);
/* If the destination is written through, it becomes "-", and rec_stdout_sink leads there. */
REC_MUST rec_status cli_route_destination(const char **destination, rec_error *err);

#endif
