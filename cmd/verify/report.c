#include "verify/report.h"

#include "base/alloc.h"
#include "base/names.h"
#include "tools/verify/tf_trouble.h"
#include "verify/advice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Without -v or --max-findings, so that the closing advice is not lost in a flood. */
#define SHOWN_PER_FILE 10
#define SHOWN_IN_ALL 50
#define LINES_PER_TEST_CASE 50
#define SIDES_SHOWN 12

/* Findings of one id, severity and key. Those left out are counted, so that the lines add up. */
typedef struct {
    rec_finding_id id;
    bool warning;
    uint64_t listed, left_out;
    char *key, *first_file; /* of those that are left out */
} finding_kind;

typedef struct {
    rec_verify_listener listener;
    cli_run *cli;
    const cli_verify_settings *settings;
    rec_names kind_names;
    finding_kind *kinds; /* one for each name */
    /* The rest is for people. */
    uint64_t shown_in_file, hidden;
    uint64_t shown[2]; /* errors and warnings, so that warnings cannot crowd out errors */
    cli_advice *advice;
} reporter;

/* Each is given once. */
static void print_hint(const char *hint, bool to_stderr)
{
    static rec_names hints;
    size_t known = hints.count;
    if (!hint || !*hint || rec_names_add(&hints, rec_view_text(hint)) < known)
        return;
    if (to_stderr)
        cli_say("hint: %s", hint);
    else
        cli_print("  hint: %s", hint);
}

static void describe_finding(const rec_finding *finding)
{
    rec_buf text = {0};
    cli_print_finding(finding);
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
    print_hint(finding->hint, false);
}

static void describe_verdict(json_object *line)
{
    uint64_t records = cli_count_of(line, "records"), errors = cli_count_of(line, "errors");
    rec_buf text = {0};
    rec_buf_printf(&text, "%s: %s, %" PRIu64 " record%s, compression %s", cli_text_of(line, "file"),
                   errors > 0 ? "bad" : "ok", records, rec_plural(records),
                   cli_text_of(line, "compression"));
    if (cli_text_of(line, "side"))
        rec_buf_printf(&text, ", side %s", cli_text_of(line, "side"));
    if (errors > 0)
        rec_buf_printf(&text, ", %" PRIu64 " error%s", errors, rec_plural(errors));
    cli_print("%s", rec_buf_text(&text));
    rec_buf_free(&text);
}

static void describe_sides(json_object *sides)
{
    size_t count = rec_json_length(sides);
    rec_buf text = {0};
    for (size_t i = 0; i < REC_MIN(count, SIDES_SHOWN); i++)
        rec_buf_printf(&text, "%s%s", i > 0 ? ", " : "",
                       rec_json_as_text(json_object_array_get_idx(sides, i)));
    if (count > SIDES_SHOWN)
        rec_buf_printf(&text, ", and %zu more; -v gives each file's", count - SIDES_SHOWN);
    cli_print("--disjoint compared these sides: %s", rec_buf_text(&text));
    rec_buf_free(&text);
}

void cli_verify_describe(const cli_run *cli, const rec_report_entry *entry)
{
    json_object *line = entry->line, *sides = rec_json_get(line, "sides", json_type_array);
    if (entry->finding)
        describe_finding(entry->finding);
    else if (cli_line_is(line, "file"))
        describe_verdict(line);
    else if (cli_line_is(line, "unchecked"))
        cli_print("%s: passed over, %s", cli_text_of(line, "file"),
                  rec_size_text(cli_count_of(line, "size")).text);
    else if (sides && !cli->quiet)
        describe_sides(sides);
}

static finding_kind *kind_of(reporter *self, const rec_finding *finding, bool is_count)
{
    size_t known = self->kind_names.count;
    char *name = rec_format("%d %d %d %s", finding->id, finding->warning, is_count, finding->key);
    size_t number = rec_names_add(&self->kind_names, rec_view_text(name));
    free(name);
    if (number == known)
        *REC_APPEND(self->kinds, known) = (finding_kind){
            .id = finding->id, .warning = finding->warning, .key = rec_strdup(finding->key)};
    return &self->kinds[number];
}

static bool is_within_limit(reporter *self, const rec_finding *finding)
{
    finding_kind *kind = kind_of(self, finding, false);
    bool within = kind->listed < self->settings->verify.max_findings;
    if (!within && !kind->first_file)
        kind->first_file = rec_strdup(finding->file);
    *(within ? &kind->listed : &kind->left_out) += rec_finding_count(finding);
    return within;
}

/* A flood of one content fault must hide neither the first of another, nor its own count. */
static bool stands_out(reporter *self, const rec_finding *finding)
{
    bool is_count = finding->count != REC_UNKNOWN;
    return (rec_finding_is_about_content(finding) || is_count) &&
           self->kind_names.count < SHOWN_IN_ALL && kind_of(self, finding, is_count)->listed++ == 0;
}

static bool is_listed(reporter *self, const rec_finding *finding, bool in_file)
{
    if (self->settings->limits_findings)
        return is_within_limit(self, finding);
    if (self->cli->json || self->cli->verbose)
        return true;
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

static void take_finding(rec_verify_listener *listener, const rec_place *place,
                         const rec_finding *finding)
{
    reporter *self = (reporter *)listener;
    bool listed = is_listed(self, finding, place && place->file);
    if (!self->cli->json)
        cli_advice_add_finding(self->advice, place, finding);
    rec_report_add(&self->cli->report,
                   (rec_report_entry){.finding = finding,
                                      .dataset = place ? place->dataset->name : NULL,
                                      .role = listed ? REC_ENTRY_LISTED : REC_ENTRY_UNLISTED});
}

static json_object *file_line(const rec_verify_options *options, const rec_place *place,
                              const rec_file_outcome *outcome)
{
    const char *type = rec_tf_compression_type(outcome->compression);
    json_object *line = rec_report_new_line("file");
    rec_json_set_text(line, "file", place->file->path);
    if (!options->quick) {
        rec_json_set_text(line, "compression", rec_compression_name(outcome->compression));
        if (type && *type)
            rec_json_set_text(line, "compression_type", type);
        rec_tally_to_json(&outcome->tally, line);
    }
    if (place->file->info.size != REC_UNKNOWN)
        rec_json_set_count(line, "size", place->file->info.size);
    if (outcome->side)
        rec_json_set_text(line, "side", outcome->side);
    rec_json_set_count(line, "errors", outcome->errors);
    rec_json_set_count(line, "warnings", outcome->warnings);
    rec_json_set_bool(line, "ok", outcome->errors == 0 && !outcome->failure);
    if (options->repeat > 1 && outcome->scanned) {
        rec_json_set_count(line, "passes", options->repeat);
        rec_json_set_count(line, "faulty_passes", outcome->faulty_passes);
        if (outcome->faulty_passes > 0)
            rec_json_set_text(line, "faults", outcome->passes_agree ? "stay" : "move");
    }
    if (outcome->evicted) {
        rec_json_set_bool(line, "evicted", true);
        rec_json_set_bool(line, "cured", outcome->cured);
    }
    if (outcome->failure)
        rec_json_set_text(line, "message", outcome->failure);
    if (outcome->failure_hint)
        rec_json_set_text(line, "hint", outcome->failure_hint);
    return line;
}

/* A line costs a good part of what checking a small file does, so none is made in vain. */
static void report_file(const reporter *self, const rec_place *place,
                        const rec_file_outcome *outcome, rec_entry_role role)
{
    if (role == REC_ENTRY_LISTED || self->settings->junit)
        rec_report_add(
            &self->cli->report,
            (rec_report_entry){.line = file_line(&self->settings->verify, place, outcome),
                               .dataset = place->dataset->name,
                               .role = role});
}

static void take_file(rec_verify_listener *listener, const rec_place *place,
                      const rec_file_outcome *outcome)
{
    reporter *self = (reporter *)listener;
    const char *path = place->file->path;
    uint64_t passes = self->settings->verify.repeat;
    report_file(self, place, outcome, REC_ENTRY_DRAFT);
    if (outcome->failure)
        cli_say("%s", outcome->failure);
    if (self->cli->json)
        return;
    if (outcome->failure)
        print_hint(outcome->failure_hint, true);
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
    cli_advice_add_file(self->advice, place, outcome);
}

static void take_verdict(rec_verify_listener *listener, const rec_place *place,
                         const rec_file_outcome *outcome)
{
    const reporter *self = (reporter *)listener;
    bool listed = self->cli->json || (self->cli->verbose && outcome->scanned);
    report_file(self, place, outcome, listed ? REC_ENTRY_LISTED : REC_ENTRY_UNLISTED);
}

static void report_left_out(const reporter *self)
{
    for (size_t i = 0; i < self->kind_names.count; i++) {
        const finding_kind *kind = &self->kinds[i];
        if (kind->left_out == 0)
            continue;
        rec_finding finding;
        rec_finding_init(&finding, kind->id, kind->first_file,
                         "%" PRIu64 " more%s%s, here and in later files, of %" PRIu64 " in all",
                         kind->left_out, *kind->key ? " about " : "", kind->key,
                         kind->listed + kind->left_out);
        snprintf(finding.key, sizeof finding.key, "%s", kind->key);
        finding.warning = kind->warning;
        finding.count = kind->left_out;
        rec_report_add(&self->cli->report,
                       (rec_report_entry){.finding = &finding, .role = REC_ENTRY_STAND_IN});
    }
}

static json_object *summary_line(const rec_verify_summary *summary, bool failed)
{
    json_object *line = cli_summary(summary->files, &summary->tally, summary->errors + failed,
                                    summary->warnings, summary->complete && !failed);
    rec_json_set_count(line, "unchecked_files", summary->unchecked_files);
    rec_json_set_count(line, "unchecked_bytes", summary->unchecked_bytes);
    return line;
}

static rec_status take_end(rec_verify_listener *listener, const rec_verify_summary *summary,
                           rec_error *err)
{
    const reporter *self = (reporter *)listener;
    cli_run *cli = self->cli;
    report_left_out(self);
    if (self->hidden > 0)
        cli_print("%" PRIu64 " more finding%s not shown; " REC_HINT_LIST_ALL, self->hidden,
                  self->hidden == 1 ? " is" : "s are");
    for (size_t i = 0; cli->verbose && i < summary->unchecked_files; i++) {
        json_object *line = rec_report_new_line("unchecked");
        rec_json_set_text(line, "file", summary->unchecked[i].path);
        rec_json_set_count(line, "size", summary->unchecked[i].size);
        cli_report(cli, line);
    }
    json_object *line = summary_line(summary, false);
    json_object *sides = summary->sides ? rec_json_set(line, "sides", rec_json_array()) : NULL;
    for (size_t i = 0; sides && i < summary->sides->count; i++)
        rec_json_push(sides, rec_json_new_text((const char *)summary->sides->items[i].data));
    REC_TRY(rec_report_end(&cli->report, line, NULL, err));
    if (!cli->json && !cli->quiet)
        cli_advice_print(self->advice, cli, summary, self->settings->verify.quick,
                         self->settings->strict);
    return REC_OK;
}

rec_verify_listener *cli_verify_listener_new(cli_run *cli, const cli_verify_settings *settings)
{
    reporter *self = rec_alloc(1, sizeof *self);
    *self = (reporter){{take_finding, take_file, take_verdict, take_end},
                       cli,
                       settings,
                       .advice = cli_advice_new()};
    rec_junit_options junit = {
        cli->context.output, settings->junit, cli->context.job.tool, settings->strict,
        settings->limits_findings ? settings->verify.max_findings : LINES_PER_TEST_CASE};
    if (settings->junit)
        rec_report_add_sink(&cli->report, rec_junit_sink_new(&junit));
    return &self->listener;
}

void cli_verify_listener_close(rec_verify_listener *listener, const rec_verify_summary *summary,
                               const rec_error *failure)
{
    reporter *self = (reporter *)listener;
    if (failure && self->cli->json)
        report_left_out(self);
    if (failure)
        cli_abandon_report(self->cli, summary_line(summary, true), failure);
    for (size_t i = 0; i < self->kind_names.count; i++) {
        free(self->kinds[i].key);
        free(self->kinds[i].first_file);
    }
    free(self->kinds);
    rec_names_free(&self->kind_names);
    cli_advice_free(self->advice);
    free(self);
}
