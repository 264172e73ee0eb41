#include "common/verify_report.h"

#include "base/alloc.h"
#include "base/json.h"
#include "common/output.h"
#include "ops/verify/tf_trouble.h"

#include <stdlib.h>

typedef struct {
    rec_reporter reporter;
    cli_run *cli;
    const rec_verify_options *options;
} json_report;

static void print_finding(rec_reporter *reporter, const rec_place *place,
                          const rec_finding *finding)
{
    (void)place;
    cli_print_finding(((json_report *)reporter)->cli, finding);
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
    if (outcome->failure) {
        rec_json_set_text(line, "message", outcome->failure);
        cli_say("%s", outcome->failure);
    }
    if (outcome->failure_hint)
        rec_json_set_text(line, "hint", outcome->failure_hint);
    cli_print_json(line);
}

static rec_status print_summary(rec_reporter *reporter, const rec_verify_summary *summary,
                                rec_error *err)
{
    (void)err;
    cli_print_json(cli_summary(((json_report *)reporter)->cli, summary->files, &summary->tally,
                               summary->errors, summary->warnings, summary->complete));
    return REC_OK;
}

static void free_report(rec_reporter *reporter)
{
    free(reporter);
}

rec_reporter *cli_json_report_new(cli_run *cli, const rec_verify_options *options)
{
    json_report *self = rec_alloc(1, sizeof *self);
    *self = (json_report){{print_finding, print_file, print_summary, free_report}, cli, options};
    return &self->reporter;
}
