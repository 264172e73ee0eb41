#include "verify/junit.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/late.h"
#include "base/names.h"
#include "common/output.h"
#include "store/staged.h"

#include <inttypes.h>
#include <libxml/tree.h>
#include <stdio.h>
#include <stdlib.h>

#define LINES_PER_CASE 50

/* A file, or a whole dataset. Findings that span files come last, so none is written before. */
typedef struct {
    size_t suite;
    uint64_t listed, left_out;
    bool awaits_verdict;
    rec_buf lines;
    const char *failure_id;
    char *failure; /* the first finding that fails it */
    char *error;   /* why it could not be checked */
} test_case;

typedef struct {
    rec_reporter reporter;
    const cli_run *cli;
    const char *path;
    const rec_verify_options *options;
    bool written;
    rec_names suites, names;
    test_case *cases;
} junit;

static test_case *case_named(junit *self, const rec_place *place, const char *name)
{
    size_t known = self->names.count, number = rec_names_add(&self->names, rec_view_text(name));
    if (number == known)
        REC_APPEND(self->cases, known)->suite = rec_names_add(
            &self->suites, rec_view_text(place ? place->dataset->name : "rec-verify"));
    return &self->cases[number];
}

/* XML 1.0 has no way to hold control characters, U+FFFE or U+FFFF. */
static void add_escaped(rec_buf *out, const char *text)
{
    size_t start = out->size;
    rec_buf_add_printable(out, rec_view_text(text));
    for (size_t i = start; i + 2 < out->size; i++) {
        if (out->data[i] == 0xef && out->data[i + 1] == 0xbf && out->data[i + 2] >= 0xbe)
            out->data[i + 2] = 0xbd;
    }
}

static void take_finding(rec_reporter *reporter, const rec_place *place, const rec_finding *finding)
{
    junit *self = (junit *)reporter;
    test_case *test = case_named(self, place, finding->file);
    rec_buf line = {0};
    rec_finding_describe(finding, &line);
    if (!test->failure && (self->options->strict || !finding->warning)) {
        test->failure = rec_strdup(rec_buf_text(&line));
        test->failure_id = rec_finding_name(finding->id);
    }
    /* Even as a warning this leaves the run unfinished, so the case must not pass. */
    if (!test->error &&
        (finding->id == REC_FINDING_UNCHECKED || finding->id == REC_FINDING_UNREADABLE))
        test->error = rec_strdup(rec_buf_text(&line));
    uint64_t most = self->options->limits_findings ? self->options->max_findings : LINES_PER_CASE;
    if (test->listed >= most) {
        test->left_out += rec_finding_count(finding);
    } else {
        test->listed++;
        add_escaped(&test->lines, rec_buf_text(&line));
        rec_buf_add_byte(&test->lines, '\n');
    }
    rec_buf_free(&line);
}

static void take_file(rec_reporter *reporter, const rec_place *place,
                      const rec_file_outcome *outcome)
{
    test_case *test = case_named((junit *)reporter, place, place->file->path);
    if (outcome->failure && !test->error)
        test->error = rec_strdup(outcome->failure);
    test->awaits_verdict = true;
}

static void take_verdict(rec_reporter *reporter, const rec_place *place,
                         const rec_file_outcome *outcome)
{
    (void)outcome;
    case_named((junit *)reporter, place, place->file->path)->awaits_verdict = false;
}

static void set_text(xmlNode *node, const char *name, const char *text)
{
    rec_buf escaped = {0};
    add_escaped(&escaped, text);
    if (!REC_XML(xmlNewProp)(node, BAD_CAST name, BAD_CAST rec_buf_text(&escaped)))
        rec_out_of_memory();
    rec_buf_free(&escaped);
}

static xmlNode *add_child(xmlNode *parent, const char *name, const char *content)
{
    return rec_allocated(REC_XML(xmlNewTextChild)(parent, NULL, BAD_CAST name, BAD_CAST content));
}

typedef struct {
    xmlNode *node;
    size_t tests, failures, errors;
} suite_count;

static void add_case(suite_count *suite, const char *suite_name, const char *name, test_case *test)
{
    xmlNode *node = add_child(suite->node, "testcase", NULL);
    set_text(node, "classname", suite_name);
    set_text(node, "name", name);
    if (test->left_out > 0)
        rec_buf_printf(&test->lines, "and %" PRIu64 " more\n", test->left_out);
    const char *lines = test->lines.size > 0 ? rec_buf_text(&test->lines) : NULL;
    suite->tests++;
    if (test->failure) {
        xmlNode *failure = add_child(node, "failure", lines);
        set_text(failure, "type", test->failure_id);
        set_text(failure, "message", test->failure);
        suite->failures++;
    } else if (test->error || test->awaits_verdict) {
        set_text(add_child(node, "error", lines), "message",
                 test->error ? test->error : "the run ended before all its checks were done");
        suite->errors++;
    } else if (lines) {
        add_child(node, "system-out", lines);
    }
}

static void set_counts(const suite_count *suite)
{
    const char *const names[] = {"tests", "failures", "errors"};
    const size_t counts[] = {suite->tests, suite->failures, suite->errors};
    for (size_t i = 0; i < REC_COUNT(names); i++) {
        char text[24];
        snprintf(text, sizeof text, "%zu", counts[i]);
        set_text(suite->node, names[i], text);
    }
}

static xmlDoc *build_document(junit *self)
{
    xmlDoc *document = rec_allocated(REC_XML(xmlNewDoc)(BAD_CAST "1.0"));
    suite_count all = {
        .node = rec_allocated(REC_XML(xmlNewDocNode)(document, NULL, BAD_CAST "testsuites", NULL))};
    suite_count *suites = rec_alloc(self->suites.count, sizeof *suites);
    REC_XML(xmlDocSetRootElement)(document, all.node);
    set_text(all.node, "name", "rec-verify");
    for (size_t i = 0; i < self->suites.count; i++) {
        suites[i].node = add_child(all.node, "testsuite", NULL);
        set_text(suites[i].node, "name", (const char *)self->suites.items[i].data);
    }
    for (size_t i = 0; i < self->names.count; i++) {
        size_t suite = self->cases[i].suite;
        add_case(&suites[suite], (const char *)self->suites.items[suite].data,
                 (const char *)self->names.items[i].data, &self->cases[i]);
    }
    for (size_t i = 0; i < self->suites.count; i++) {
        set_counts(&suites[i]);
        all.tests += suites[i].tests;
        all.failures += suites[i].failures;
        all.errors += suites[i].errors;
    }
    set_counts(&all);
    free(suites);
    return document;
}

static rec_status write_report(rec_reporter *reporter, const rec_verify_summary *summary,
                               rec_error *err)
{
    junit *self = (junit *)reporter;
    REC_TRY(rec_late_load(REC_LIBXML, err));
    xmlDoc *document = build_document(self);
    xmlChar *text = NULL;
    int size = 0;
    (void)summary;
    REC_XML(xmlDocDumpFormatMemoryEnc)(document, &text, &size, "UTF-8", 1);
    REC_XML(xmlFreeDoc)(document);
    self->written = true;
    rec_status status = rec_store_put(self->cli->context.output, self->path, NULL,
                                      rec_view_of(rec_allocated(text), (size_t)size), true, err);
    free(text);
    return status;
}

void cli_junit_abandon(rec_reporter *reporter, const rec_error *cause)
{
    junit *self = (junit *)reporter;
    rec_error err = {0};
    if (self->written)
        return;
    test_case *test = case_named(self, NULL, "the verification as a whole");
    free(test->error);
    test->error = rec_strdup(cause->message);
    rec_cleanup_begin();
    if (write_report(reporter, NULL, &err) != REC_OK)
        cli_print_error(&err);
    rec_cleanup_end();
}

static void free_junit(rec_reporter *reporter)
{
    junit *self = (junit *)reporter;
    for (size_t i = 0; i < self->names.count; i++) {
        rec_buf_free(&self->cases[i].lines);
        free(self->cases[i].failure);
        free(self->cases[i].error);
    }
    free(self->cases);
    rec_names_free(&self->suites);
    rec_names_free(&self->names);
    free(self);
}

rec_reporter *cli_junit_new(const cli_run *cli, const char *path, const rec_verify_options *options)
{
    junit *self = rec_alloc(1, sizeof *self);
    *self = (junit){{take_finding, take_file, take_verdict, write_report, free_junit},
                    cli,
                    path,
                    .options = options};
    return &self->reporter;
}
