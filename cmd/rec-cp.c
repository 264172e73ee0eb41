/* rec-cp: verified, byte-identical copies between any two stores. */
#include "common/output.h"
#include "store/stdout.h"
#include "tools/copy/copy.h"

#include <inttypes.h>
#include <stdio.h>

static rec_copy_options options;

static const cli_option own_options[] = {
    {"recursive", 'r', CLI_FLAG, &options.recursive, NULL, "copy all that is below a directory"},
    {"no-verify", 0, CLI_FLAG, &options.no_verify, NULL, "copy damaged records as they are"},
    {"manifest", 0, CLI_FLAG, &options.manifest, NULL, "write a manifest where there is none"},
    {"no-manifest", 0, CLI_FLAG, &options.no_manifest, NULL, "leave manifests behind"},
    {0},
};

static void describe(const cli_run *cli, const rec_report_entry *entry)
{
    json_object *line = entry->line;
    if (cli_line_is(line, "file") && cli->verbose)
        cli_say("%s: %s -> %s", cli_text_of(line, "action"), cli_text_of(line, "source"),
                cli_text_of(line, "file"));
    if (!cli_line_is(line, "summary") || cli->quiet)
        return;
    uint64_t copied = cli_count_of(line, "copied"), records = cli_count_of(line, "records");
    uint64_t unchecked = cli_count_of(line, "unchecked_records");
    rec_short_text rest = {""};
    if (unchecked > 0)
        snprintf(rest.text, sizeof rest.text, ", %" PRIu64 " not checked", unchecked);
    cli_say("copied %" PRIu64 " file%s (%s), skipped %s identical; %" PRIu64 " record%s checked%s",
            copied, rec_plural(copied), rec_size_text(cli_count_of(line, "copied_bytes")).text,
            cli_text_of(line, "skipped"), records, rec_plural(records), rest.text);
}

typedef struct {
    cli_run *cli;
    rec_tally checked;
    uint64_t files, copied, copied_bytes, unchecked_records;
} totals;

static void report_file(void *context, const rec_copied_file *file)
{
    totals *sum = context;
    const rec_shard_entry *entry = &file->result.entry;
    json_object *line = rec_report_new_line("file");
    rec_json_set_text(line, "file", file->to);
    rec_json_set_text(line, "source", file->from);
    rec_json_set_text(line, "action", rec_copy_action_name(file->action));
    rec_json_set_count(line, "size", entry->size);
    rec_json_set_bool(line, "checked", file->result.checked);
    if (file->result.checked) {
        rec_json_set_text(line, "compression", rec_compression_name(entry->compression));
        rec_tally_to_json(&entry->tally, line);
        rec_tally_merge(&sum->checked, &entry->tally);
    }
    rec_json_set_bool(line, "ok", true);
    cli_report(sum->cli, line);
    sum->files++;
    sum->unchecked_records += file->unchecked_records;
    sum->copied += file->action != REC_COPY_SKIPPED;
    sum->copied_bytes += file->action != REC_COPY_SKIPPED ? entry->size : 0;
}

static void report_totals(const totals *sum, uint64_t warnings)
{
    json_object *summary = cli_summary(sum->files, &sum->checked, 0, warnings, true);
    rec_json_set_count(summary, "copied", sum->copied);
    rec_json_set_count(summary, "skipped", sum->files - sum->copied);
    rec_json_set_count(summary, "copied_bytes", sum->copied_bytes);
    rec_json_set_count(summary, "unchecked_records", sum->unchecked_records);
    cli_end_report(sum->cli, summary, NULL);
}

static rec_status run(cli_run *cli, rec_error *err)
{
    if (cli->operand_count < 2)
        return rec_fail(err, REC_USAGE, "give a source and a destination");
    options.sources = cli->operands;
    options.source_count = cli->operand_count - 1;
    options.destination = cli->operands[options.source_count];
    REC_TRY(cli_route_destination(&options.destination, err));
    /* Whatever the bytes are, no reader of records or of lines takes this ending. */
    if (strcmp(options.destination, "-") == 0)
        rec_stdout_set_tear(REC_TEAR_LINES);
    totals sum = {.cli = cli};
    options.copied = report_file;
    options.context = &sum;
    rec_copy_report report;
    rec_status status = rec_copy_run(&cli->context, &options, &report, err);
    if (status == REC_OK && cli->context.dry_run)
        cli_report_estimate(cli, &report.estimate);
    else if (status == REC_OK && report.committed)
        report_totals(&sum, report.warnings);
    return status;
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-cp",
        .usage = "[OPTION]... SOURCE... DEST",
        .about = "Copy datasets and other files byte for byte, checking records on the way.\n"
                 "A set appears whole or not at all, and what is identical already is skipped.\n"
                 "The content of a single SOURCE directory lands directly in DEST.",
        .examples = "  rec-cp -r data/ backup/\n"
                    "  rec-cp data/train.tfrecord@ s3://bucket/v1/\n"
                    "  rec-cp data/train.tfrecord@ data/renamed.tfrecord@\n"
                    "  rec-cp --resume -r s3://bucket/v1/ gs://bucket/v1/\n",
        .options = {own_options, cli_dataset_options},
        .traits = CLI_WRITES | CLI_ENDS_IN_DEST | CLI_RESUMES | CLI_PLANS,
        .run = run,
        .describe = describe,
    };
    return cli_main(argc, argv, &tool);
}
