#include "verify/report.h"

#include "base/alloc.h"
#include "common/output.h"
#include "tools/verify/tf_trouble.h"
#include "verify/listing.h"
#include "json/json.h"

#include <stdlib.h>

typedef struct {
    rec_reporter reporter;
    cli_run *cli;
    const rec_verify_options *options;
    cli_listing listing;
} json_report;

static void print_finding(void *cli, const rec_finding *finding)
{
    cli_print_finding(cli, finding);
}

static void take_finding(rec_reporter *reporter, const rec_place *place, const rec_finding *finding)
{
    json_report *self = (json_report *)reporter;
    (void)place;
    if (cli_listing_admits(&self->listing, finding))
        print_finding(self->cli, finding);
}

static void tell_failure(rec_reporter *reporter, const rec_place *place,
                         const rec_file_outcome *outcome)
{
    (void)reporter;
    (void)place;
    if (outcome->failure)
        cli_say("%s", outcome->failure);
}

static void print_file(rec_reporter *reporter, const rec_place *place,
                       const rec_file_outcome *outcome)
{
    const rec_verify_options *options = ((json_report *)reporter)->options;
    const char *type = rec_tf_compression_type(outcome->compression);
    json_object *line = cli_json_line("file");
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
    cli_print_json(line);
}

static void print_unchecked(const rec_unchecked_file *file)
{
    json_object *line = cli_json_line("unchecked");
    rec_json_set_text(line, "file", file->path);
    rec_json_set_count(line, "size", file->size);
    cli_print_json(line);
}

static void set_unchecked(json_object *line, const rec_verify_summary *summary)
{
    rec_json_set_count(line, "unchecked_files", summary->unchecked_files);
    rec_json_set_count(line, "unchecked_bytes", summary->unchecked_bytes);
}

static rec_status print_summary(rec_reporter *reporter, const rec_verify_summary *summary,
                                rec_error *err)
{
    (void)err;
    json_report *self = (json_report *)reporter;
    cli_listing_sum_up(&self->listing, print_finding, self->cli);
    for (size_t i = 0; self->cli->verbose && i < summary->unchecked_files; i++)
        print_unchecked(&summary->unchecked[i]);
    json_object *line = cli_summary(self->cli, summary->files, &summary->tally, summary->errors,
                                    summary->warnings, summary->complete);
    set_unchecked(line, summary);
    json_object *sides = summary->sides ? rec_json_set(line, "sides", rec_json_array()) : NULL;
    for (size_t i = 0; sides && i < summary->sides->count; i++)
        rec_json_push(sides, rec_json_new_text((const char *)summary->sides->items[i].data));
    cli_print_json(line);
    return REC_OK;
}

void cli_json_report_abandon(rec_reporter *report, const rec_verify_summary *summary,
                             const rec_error *cause)
{
    json_report *self = (json_report *)report;
    cli_listing_sum_up(&self->listing, print_finding, self->cli);
    if (cause->has_finding)
        print_finding(self->cli, &cause->finding);
    json_object *line = cli_summary(self->cli, summary->files, &summary->tally, summary->errors + 1,
                                    summary->warnings, false);
    set_unchecked(line, summary);
    cli_json_set_failure(line, cause);
    cli_print_json(line);
}

static void free_report(rec_reporter *reporter)
{
    cli_listing_free(&((json_report *)reporter)->listing);
    free(reporter);
}

rec_reporter *cli_json_report_new(cli_run *cli, const rec_verify_options *options)
{
    json_report *self = rec_alloc(1, sizeof *self);
    *self = (json_report){{take_finding, tell_failure, print_file, print_summary, free_report},
                          cli,
                          options,
                          {.options = options}};
    return &self->reporter;
}
