/* The report as JUnit XML. Findings that span files come last, so no case is written before. */
#include "report/report.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"
#include "base/names.h"
#include "store/staged.h"

#include <inttypes.h>
#include <stdlib.h>

/* What a test case takes beside its texts, here and in the document. */
#define CASE_BYTES 512

/* A file, or a whole dataset. */
typedef struct {
    size_t suite;
    uint64_t listed, left_out;
    bool awaits_verdict;
    rec_buf lines; /* escaped */
    const char *failure_id;
    char *failure; /* the first finding that fails it */
    char *error;   /* why it could not be checked */
} test_case;

typedef struct {
    rec_report_sink sink;
    rec_junit_options options;
    rec_names suites, names;
    test_case *cases; /* one for each name */
    rec_charge charge;
} junit;

typedef struct {
    rec_buf xml;
    size_t tests, failures, errors;
} suite;

/* At the end each text is held up to three times, as it is copied into the document. */
static void charge(junit *self, size_t bytes)
{
    rec_charge_buffer(&self->charge, self->charge.bytes + bytes);
}

static test_case *case_named(junit *self, const char *dataset, const char *name)
{
    /* A finding has the bytes of a name that is not UTF-8, and a line has their escapes. */
    rec_buf shown = {0};
    rec_buf_add_printable(&shown, rec_view_text(name));
    size_t known = self->names.count, number = rec_names_add(&self->names, rec_buf_view(&shown));
    rec_buf_free(&shown);
    if (number == known) {
        REC_APPEND(self->cases, known)->suite =
            rec_names_add(&self->suites, rec_view_text(dataset ? dataset : self->options.tool));
        charge(self, CASE_BYTES + 3 * strlen(name));
    }
    return &self->cases[number];
}

/* XML 1.0 has no way to hold control characters, U+FFFE or U+FFFF. */
static void add_escaped(rec_buf *xml, const char *text, bool in_quotes)
{
    static const char marks[] = "<>&\"", *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;"};
    rec_buf printable = {0};
    rec_buf_add_printable(&printable, rec_view_text(text));
    for (const char *at = rec_buf_text(&printable); *at; at++) {
        const char *mark = memchr(marks, *at, in_quotes ? 4 : 3);
        if (mark) {
            rec_buf_add_text(xml, entities[mark - marks]);
        } else if (at[0] == '\xef' && at[1] == '\xbf' && (uint8_t)at[2] >= 0xbe) {
            rec_buf_add_text(xml, "\xef\xbf\xbd");
            at += 2;
        } else {
            rec_buf_add_byte(xml, (uint8_t)*at);
        }
    }
    rec_buf_free(&printable);
}

static void take_finding(junit *self, test_case *test, const rec_finding *finding)
{
    rec_buf line = {0};
    rec_finding_describe(finding, &line);
    if (!test->failure && (self->options.strict || !finding->warning)) {
        test->failure = rec_strdup(rec_buf_text(&line));
        test->failure_id = rec_finding_name(finding->id);
    }
    /* Even as a warning this leaves the run unfinished, so the case must not pass. */
    if (!test->error &&
        (finding->id == REC_FINDING_UNCHECKED || finding->id == REC_FINDING_UNREADABLE))
        test->error = rec_strdup(rec_buf_text(&line));
    if (test->listed >= self->options.lines_per_case) {
        test->left_out += rec_finding_count(finding);
    } else {
        test->listed++;
        add_escaped(&test->lines, rec_buf_text(&line), false);
        rec_buf_add_byte(&test->lines, '\n');
        charge(self, 3 * line.size);
    }
    rec_buf_free(&line);
}

static void take_entry(rec_report_sink *sink, const rec_report_entry *entry)
{
    junit *self = (junit *)sink;
    if (entry->finding && entry->role != REC_ENTRY_STAND_IN) {
        take_finding(self, case_named(self, entry->dataset, entry->finding->file), entry->finding);
    } else if (entry->line && strcmp(rec_json_text(entry->line, "type"), "file") == 0) {
        test_case *test = case_named(self, entry->dataset, rec_json_text(entry->line, "file"));
        const char *failure = rec_json_text(entry->line, "message");
        if (failure && !test->error)
            test->error = rec_strdup(failure);
        test->awaits_verdict = entry->role == REC_ENTRY_DRAFT;
    }
}

static void add_attribute(rec_buf *xml, const char *name, const void *text)
{
    rec_buf_printf(xml, " %s=\"", name);
    add_escaped(xml, text, true);
    rec_buf_add_byte(xml, '"');
}

/* Ends the start tag, and then the element. Frees `content`. */
static void close_element(rec_buf *xml, const char *tag, rec_buf *content, const char *indent)
{
    if (content->size > 0) {
        rec_buf_add_text(xml, indent ? ">\n" : ">");
        rec_buf_add(xml, content->data, content->size);
        rec_buf_printf(xml, "%s</%s", indent ? indent : "", tag);
    }
    rec_buf_add_text(xml, content->size > 0 ? ">\n" : "/>\n");
    rec_buf_free(content);
}

/* Appends why the case did not pass, or else its warnings. Frees what the case holds. */
static void add_result(rec_buf *xml, suite *counts, test_case *test)
{
    bool erred = !test->failure && (test->error || test->awaits_verdict);
    const char *tag = test->failure ? "failure" : erred ? "error" : "system-out";
    if (test->left_out > 0)
        rec_buf_printf(&test->lines, "and %" PRIu64 " more\n", test->left_out);
    if (!test->failure && !erred && test->lines.size == 0)
        return;
    rec_buf_printf(xml, "      <%s", tag);
    if (test->failure) {
        add_attribute(xml, "type", test->failure_id);
        add_attribute(xml, "message", test->failure);
        counts->failures++;
    } else if (erred) {
        add_attribute(xml, "message",
                      test->error ? test->error : "the run ended before all its checks were done");
        counts->errors++;
    }
    close_element(xml, tag, &test->lines, NULL);
    free(test->failure);
    free(test->error);
}

static void add_suite(rec_buf *xml, const char *indent, const char *tag, const void *name,
                      suite *content)
{
    rec_buf_printf(xml, "%s<%s", indent, tag);
    add_attribute(xml, "name", name);
    rec_buf_printf(xml, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", content->tests,
                   content->failures, content->errors);
    close_element(xml, tag, &content->xml, indent);
}

static void add_document(rec_buf *xml, junit *self)
{
    suite all = {0}, *suites = rec_alloc(self->suites.count, sizeof *suites);
    for (size_t i = 0; i < self->names.count; i++) {
        suite *own = &suites[self->cases[i].suite];
        rec_buf result = {0};
        rec_buf_add_text(&own->xml, "    <testcase");
        add_attribute(&own->xml, "classname", self->suites.items[self->cases[i].suite].data);
        add_attribute(&own->xml, "name", self->names.items[i].data);
        add_result(&result, own, &self->cases[i]);
        close_element(&own->xml, "testcase", &result, "    ");
        own->tests++;
    }
    for (size_t i = 0; i < self->suites.count; i++) {
        add_suite(&all.xml, "  ", "testsuite", self->suites.items[i].data, &suites[i]);
        all.tests += suites[i].tests;
        all.failures += suites[i].failures;
        all.errors += suites[i].errors;
    }
    rec_buf_add_text(xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    add_suite(xml, "", "testsuites", self->options.tool, &all);
    free(suites);
}

static rec_status write_document(rec_report_sink *sink, json_object *summary,
                                 const rec_error *failure, rec_error *err)
{
    junit *self = (junit *)sink;
    rec_buf xml = {0};
    (void)summary;
    if (failure) {
        test_case *test = case_named(self, NULL, "the verification as a whole");
        free(test->error);
        test->error = rec_strdup(failure->message);
        rec_cleanup_begin();
    }
    add_document(&xml, self);
    rec_status status =
        rec_store_put(self->options.store, self->options.path, NULL, rec_buf_view(&xml), true, err);
    if (failure)
        rec_cleanup_end();
    rec_buf_free(&xml);
    free(self->cases);
    rec_names_free(&self->suites);
    rec_names_free(&self->names);
    rec_charge_free(&self->charge);
    free(self);
    return status;
}

rec_report_sink *rec_junit_sink_new(const rec_junit_options *options)
{
    junit *self = rec_alloc(1, sizeof *self);
    *self = (junit){{take_entry, write_document, NULL}, .options = *options};
    return &self->sink;
}
