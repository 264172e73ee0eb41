/*
 * The report of a run: findings and lines of --json, and last a summary. Each goes to every sink,
 * so a sink knows no tool, and a tool no format. Calls come one at a time, in the report's order.
 */
#ifndef REC_REPORT_REPORT_H
#define REC_REPORT_REPORT_H

#include "json/json.h"
#include "store/store.h"

/* A sink that prints takes the first two roles. One that counts for itself ignores stand-ins. */
typedef enum {
    REC_ENTRY_LISTED,
    REC_ENTRY_STAND_IN, /* it repeats what is told otherwise, as "12 more" does */
    REC_ENTRY_UNLISTED, /* the user asked not to see it, as with --max-findings */
    REC_ENTRY_DRAFT,    /* a "file" line whose verdict is to come, unless the run fails first */
} rec_entry_role;

typedef struct {
    json_object *line;
    const rec_finding *finding; /* in place of the line that rec_finding_to_json makes of it */
    const char *dataset;        /* or NULL */
    rec_entry_role role;
} rec_report_entry;

/* An implementation embeds this first. It borrows what it gets. */
typedef struct rec_report_sink rec_report_sink;
struct rec_report_sink {
    void (*add)(rec_report_sink *sink, const rec_report_entry *entry);
    /* The last call, which frees the sink. `failure` is NULL unless the run could not finish. */
    rec_status (*end)(rec_report_sink *sink, json_object *summary, const rec_error *failure,
                      rec_error *err);
    rec_report_sink *next;
};

/* Starts zeroed, and is so again after its end. */
typedef struct {
    rec_report_sink *sinks;
} rec_report;

void rec_report_add_sink(rec_report *report, rec_report_sink *sink);
/* A new object with its "type". */
json_object *rec_report_new_line(const char *type);
/* Consumes the line. */
void rec_report_add(rec_report *report, rec_report_entry entry);
/*
 * Consumes the summary, and first adds the failure to it, if there is one. Sinks end in the reverse
 * order of their adding, so the summary of the first can still tell that another has failed.
 */
rec_status rec_report_end(rec_report *report, json_object *summary, const rec_error *failure,
                          rec_error *err);

/* `print` gets each line without its newline. */
rec_report_sink *rec_jsonl_sink_new(void (*print)(const char *line));

typedef struct {
    rec_store *store;
    const char *path; /* replaced at the end, after a failure too, so that no old report stays */
    const char *tool;
    bool strict;             /* a warning fails its test case */
    uint64_t lines_per_case; /* further findings are only counted */
} rec_junit_options;

/* A suite for each dataset, and a test case for each file. The strings must outlive it. */
rec_report_sink *rec_junit_sink_new(const rec_junit_options *options);

#endif
