#include "verify/report.h"

#include "base/alloc.h"
#include "base/names.h"
#include "common/output.h"
#include "verify/advice.h"
#include "verify/listing.h"

#include <inttypes.h>
#include <stdlib.h>

/* Without -v or --max-findings, so that the closing advice is not lost in a flood. */
#define SHOWN_PER_FILE 10
#define SHOWN_IN_ALL 50
#define SIDES_SHOWN 12

typedef struct {
    rec_reporter reporter;
    cli_run *cli;
    const rec_verify_options *options;
    uint64_t shown_in_file, hidden;
    uint64_t shown[2]; /* errors and warnings, so that warnings cannot crowd out errors */
    rec_names hints;   /* each is given once */
    rec_names kinds;   /* ids and keys of the content findings so far */
    cli_listing listing;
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
    bool is_count = finding->count != REC_UNKNOWN;
    if (!(rec_finding_is_about_content(finding) || is_count) || known >= SHOWN_IN_ALL)
        return false;
    char *kind = rec_format("%d %d %d %s", finding->id, finding->warning, is_count, finding->key);
    bool is_new = rec_names_add(&self->kinds, rec_view_text(kind)) == known;
    free(kind);
    return is_new;
}

static void print_finding(void *context, const rec_finding *finding)
{
    text_report *self = context;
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

static bool admits(text_report *self, const rec_place *place, const rec_finding *finding)
{
    if (self->options->limits_findings || self->cli->verbose)
        return cli_listing_admits(&self->listing, finding);
    bool in_file = place && place->file;
    bool floods = self->shown[finding->warning] >= SHOWN_IN_ALL ||
                  (in_file && self->shown_in_file >= SHOWN_PER_FILE);
    if (!stands_out(self, finding) && floods) {
        self->hidden += rec_finding_count(finding);
        return false;
    }
    self->shown[finding->warning]++;
    self->shown_in_file += in_file;
    return true;
}

static void take_finding(rec_reporter *reporter, const rec_place *place, const rec_finding *finding)
{
    text_report *self = (text_report *)reporter;
    cli_advice_add_finding(&self->advice, place, finding);
    if (admits(self, place, finding))
        print_finding(self, finding);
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
    self->shown_in_file = 0;
    cli_advice_add_file(&self->advice, place, outcome);
}

static void print_verdict(rec_reporter *reporter, const rec_place *place,
                          const rec_file_outcome *outcome)
{
    if (!((text_report *)reporter)->cli->verbose || !outcome->scanned)
        return;
    rec_buf line = {0};
    rec_buf_printf(&line, "%s: %s, %" PRIu64 " record%s, compression %s", place->file->path,
                   outcome->errors > 0 ? "bad" : "ok", outcome->tally.records,
                   rec_plural(outcome->tally.records), rec_compression_name(outcome->compression));
    if (outcome->side)
        rec_buf_printf(&line, ", side %s", outcome->side);
    if (outcome->errors > 0)
        rec_buf_printf(&line, ", %" PRIu64 " error%s", outcome->errors,
                       rec_plural(outcome->errors));
    cli_print("%s", rec_buf_text(&line));
    rec_buf_free(&line);
}

static void print_sides(const rec_names *sides)
{
    rec_buf line = {0};
    for (size_t i = 0; i < REC_MIN(sides->count, SIDES_SHOWN); i++)
        rec_buf_printf(&line, "%s%s", i > 0 ? ", " : "", (const char *)sides->items[i].data);
    if (sides->count > SIDES_SHOWN)
        rec_buf_printf(&line, ", and %zu more; -v gives each file's", sides->count - SIDES_SHOWN);
    cli_print("--disjoint compared these sides: %s", rec_buf_text(&line));
    rec_buf_free(&line);
}

static rec_status print_end(rec_reporter *reporter, const rec_verify_summary *summary,
                            rec_error *err)
{
    (void)err;
    text_report *self = (text_report *)reporter;
    cli_listing_sum_up(&self->listing, print_finding, self);
    if (self->hidden > 0)
        cli_print("%" PRIu64 " more finding%s not shown; " REC_HINT_LIST_ALL, self->hidden,
                  self->hidden == 1 ? " is" : "s are");
    for (size_t i = 0; self->cli->verbose && i < summary->unchecked_files; i++)
        cli_print("%s: passed over, %s", summary->unchecked[i].path,
                  rec_size_text(summary->unchecked[i].size).text);
    if (!self->cli->quiet && summary->sides)
        print_sides(summary->sides);
    if (!self->cli->quiet)
        cli_advice_print(&self->advice, self->cli, self->options, summary);
    return REC_OK;
}

static void free_report(rec_reporter *reporter)
{
    text_report *self = (text_report *)reporter;
    rec_names_free(&self->hints);
    rec_names_free(&self->kinds);
    cli_listing_free(&self->listing);
    cli_advice_free(&self->advice);
    free(self);
}

rec_reporter *cli_text_report_new(cli_run *cli, const rec_verify_options *options)
{
    text_report *self = rec_alloc(1, sizeof *self);
    self->reporter =
        (rec_reporter){take_finding, print_file, print_verdict, print_end, free_report};
    self->cli = cli;
    self->options = self->listing.options = options;
    return &self->reporter;
}
