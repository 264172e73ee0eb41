#include "common/verify_report.h"

#include "base/alloc.h"
#include "base/names.h"
#include "common/output.h"
#include "common/verify_advice.h"

#include <inttypes.h>
#include <stdlib.h>

/* Without -v, so that the closing advice is not lost in a flood. */
#define SHOWN_PER_FILE 10
#define SHOWN_IN_ALL 50

typedef struct {
    rec_reporter reporter;
    cli_run *cli;
    const rec_verify_options *options;
    uint64_t shown_in_file, hidden;
    uint64_t shown[2]; /* errors and warnings, so that warnings cannot crowd out errors */
    rec_names hints;   /* each is given once */
    rec_names kinds;   /* ids and keys of the content findings so far */
    cli_advice advice;
} text_report;

static void print_hint(text_report *self, const char *hint, bool to_stderr)
{
    size_t known = self->hints.count;
    if (!hint || !*hint || rec_names_add(&self->hints, rec_view_text(hint)) < known)
        return;
    if (to_stderr)
        cli_say("hint: %s", hint);
    else
        cli_print("  hint: %s", hint);
}

/* A flood of one content fault must hide neither the first of another, nor its own count. */
static bool stands_out(text_report *self, const rec_finding *finding)
{
    size_t known = self->kinds.count;
    if (!rec_finding_is_about_content(finding) || known >= SHOWN_IN_ALL)
        return false;
    char *kind = rec_format("%d %d %d %s", finding->id, finding->warning,
                            finding->record == REC_UNKNOWN, finding->key);
    bool is_new = rec_names_add(&self->kinds, rec_view_text(kind)) == known;
    free(kind);
    return is_new;
}

static void print_finding(rec_reporter *reporter, const rec_place *place,
                          const rec_finding *finding)
{
    text_report *self = (text_report *)reporter;
    cli_advice_add_finding(&self->advice, place, finding);
    bool floods = self->shown[finding->warning] >= SHOWN_IN_ALL ||
                  (place && place->file && self->shown_in_file >= SHOWN_PER_FILE);
    if (!stands_out(self, finding) && floods && !self->cli->verbose) {
        self->hidden++;
        return;
    }
    self->shown[finding->warning]++;
    self->shown_in_file += place && place->file;

    rec_buf text = {0};
    rec_finding_describe(finding, &text);
    cli_print("%s", rec_buf_text(&text));
    text.size = 0;
    if (finding->length != REC_UNKNOWN && finding->length > 0)
        rec_buf_printf(&text, "; extent: %" PRIu64 " byte%s", finding->length,
                       rec_plural(finding->length));
    if (finding->tf_offset != REC_UNKNOWN)
        rec_buf_printf(&text, "; TensorFlow would say \"%s record at %" PRIu64 "\"",
                       finding->id == REC_FINDING_TRUNCATED ? "truncated" : "corrupted",
                       finding->tf_offset);
    if (text.size > 0)
        cli_print("  %s", rec_buf_text(&text) + 2);
    rec_buf_free(&text);
    print_hint(self, finding->hint, false);
}

static void print_file(rec_reporter *reporter, const rec_place *place,
                       const rec_file_outcome *outcome)
{
    text_report *self = (text_report *)reporter;
    const char *path = place->file->path;
    uint64_t passes = self->options->repeat;
    if (outcome->failure) {
        cli_say("%s", outcome->failure);
        print_hint(self, outcome->failure_hint, true);
    }
    if (passes > 1 && outcome->faulty_passes > 0)
        cli_print("%s: faults in %" PRIu64 " of %" PRIu64 " passes; %s", path,
                  outcome->faulty_passes, passes,
                  outcome->passes_agree ? "they stay in the same place"
                                        : "they move or come and go, as with failing hardware");
    if (outcome->evicted)
        cli_print("%s: its cached pages were evicted, %s", path,
                  outcome->cured ? "and that cured it: it now reads as it is stored"
                                 : "but it still reads wrong: another process may have it mapped, "
                                   "or the fault is not in the cache");
    if (self->cli->verbose && outcome->scanned)
        cli_print("%s: %s, %" PRIu64 " record%s, compression %s", path,
                  outcome->errors > 0 ? "bad" : "ok", outcome->tally.records,
                  rec_plural(outcome->tally.records), rec_compression_name(outcome->compression));
    self->shown_in_file = 0;
    cli_advice_add_file(&self->advice, place, outcome);
}

static rec_status print_end(rec_reporter *reporter, const rec_verify_summary *summary,
                            rec_error *err)
{
    (void)err;
    text_report *self = (text_report *)reporter;
    if (self->hidden > 0)
        cli_print("%" PRIu64 " more finding%s not shown; -v or --json lists them all", self->hidden,
                  self->hidden == 1 ? " is" : "s are");
    if (!self->cli->quiet)
        cli_advice_print(&self->advice, self->cli, self->options, summary);
    return REC_OK;
}

static void free_report(rec_reporter *reporter)
{
    text_report *self = (text_report *)reporter;
    rec_names_free(&self->hints);
    rec_names_free(&self->kinds);
    cli_advice_free(&self->advice);
    free(self);
}

rec_reporter *cli_text_report_new(cli_run *cli, const rec_verify_options *options)
{
    text_report *self = rec_alloc(1, sizeof *self);
    self->reporter = (rec_reporter){print_finding, print_file, print_end, free_report};
    self->cli = cli;
    self->options = options;
    return &self->reporter;
}
