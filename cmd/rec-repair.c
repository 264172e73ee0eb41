/* rec-repair: mends or salvages a dataset into a new one. */
#include "common/output.h"
#include "store/stdout.h"
#include "tools/repair/repair.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Lines for each file that a person gets without -v. */
#define STEPS_SHOWN 20

static rec_repair_options options;
static rec_repair_report report;

static const cli_option own_options[] = {
    {"output", 'o', CLI_DEST, &options.destination, "DEST", "a file, NAME@, or a directory"},
    {"other", 0, CLI_PATHS, &options.others, "COPY", "take good records from here; repeatable"},
    {"max-loss", 0, CLI_TEXT, &options.max_loss, "N|P%", "records that may be lost (default 0)"},
    {"rewrite-crcs", 0, CLI_FLAG, &options.rewrite_crcs, NULL,
     "give true checksums to records that have a constant"},
    {"tfds", 0, CLI_FLAG, &options.tfds, NULL, "repair all splits of a TFDS version directory"},
    {"compress", 0, CLI_TEXT, &options.compress, "CODEC", "none, gzip, zlib or zstd[:LEVEL]"},
    {"manifest", 0, CLI_FLAG, &options.manifest, NULL, "give a single file a manifest"},
    {"no-manifest", 0, CLI_FLAG, &options.no_manifest, NULL, "write no manifest"},
    {0},
};

/* Standard error, where the records take standard output. */
static void (*tell)(const char *format, ...) __attribute__((format(printf, 1, 2))) = cli_print;

static void set_if_known(json_object *line, const char *key, uint64_t value)
{
    if (value != REC_UNKNOWN)
        rec_json_set_count(line, key, value);
}

static json_object *step_line(const char *file, const rec_repair_step *step)
{
    bool lost = step->action == REC_REPAIR_LOST;
    json_object *line = rec_report_new_line(lost ? "loss" : "mend");
    rec_json_set_text(line, "file", file);
    if (!lost)
        rec_json_set_text(line, "action", rec_repair_action_name(step->action));
    set_if_known(line, "record", step->record);
    set_if_known(line, "offset", step->offset);
    set_if_known(line, "length", step->length);
    set_if_known(line, "byte", step->byte);
    set_if_known(line, "bit", step->bit);
    rec_json_set_count(line, "records", step->records);
    rec_json_set_bool(line, lost ? "exact" : "confirmed", step->certain);
    if (step->action == REC_REPAIR_BIT && !step->certain) {
        char digits[32];
        bool whole = step->coincidence == floor(step->coincidence);
        snprintf(digits, sizeof digits, whole ? "%.1f" : "%.17g", step->coincidence);
        rec_json_set(line, "coincidence", rec_json_new_real(step->coincidence, digits));
    }
    rec_json_set_text(line, "message", step->message);
    return line;
}

static void report_steps(cli_run *cli, const rec_repaired_shard *shard)
{
    size_t shown = 0, hidden = 0;
    for (const rec_repair_step *step = shard->steps; step < shard->steps + shard->step_count;
         step++) {
        if (!cli->json && cli->quiet && step->certain && step->action != REC_REPAIR_LOST)
            continue;
        if (cli->json || cli->verbose || shown++ < STEPS_SHOWN)
            cli_report(cli, step_line(shard->from, step));
        else
            hidden++;
    }
    if (hidden > 0)
        tell("%s: and %zu more; -v or --json lists them all", shard->from, hidden);
    if (!shard->changes_length)
        return;
    json_object *line = rec_report_new_line("shard_length");
    rec_json_set_text(line, "file", shard->from);
    rec_json_set_count(line, "old", shard->old_length);
    rec_json_set_count(line, "new", shard->entry.tally.records);
    cli_report(cli, line);
}

static void report_file(cli_run *cli, const rec_repaired_shard *shard)
{
    json_object *line = rec_report_new_line("file");
    rec_json_set_text(line, "file", shard->to);
    rec_json_set_text(line, "source", shard->from);
    rec_json_set_text(line, "compression", rec_compression_name(shard->entry.compression));
    rec_json_set_count(line, "size", shard->entry.size);
    rec_tally_to_json(&shard->entry.tally, line);
    rec_json_set_bool(line, "ok", true);
    cli_report(cli, line);
}

static void report_repair(cli_run *cli, const rec_error *failure)
{
    rec_tally total = {0};
    for (size_t i = 0; i < report.count; i++) {
        report_steps(cli, &report.shards[i]);
        if (report.committed) {
            report_file(cli, &report.shards[i]);
            rec_tally_merge(&total, &report.shards[i].entry.tally);
        }
    }
    json_object *summary = cli_summary(report.committed ? report.count : 0, &total, failure != NULL,
                                       0, !failure || failure->status == REC_BAD_DATA);
    rec_json_set_count(summary, "kept", report.kept);
    rec_json_set_count(summary, "mended", report.mended);
    rec_json_set_count(summary, "unconfirmed", report.unconfirmed);
    rec_json_set_count(summary, "lost", report.lost);
    rec_json_set_bool(summary, "lost_exact", !report.loss_is_estimate);
    rec_json_set_count(summary, "changed_lengths", report.changed_lengths);
    rec_json_set_bool(summary, "published", report.committed);
    if (cli->context.dry_run)
        rec_json_set_bool(summary, "dry_run", true);
    cli_end_report(cli, summary, failure);
}

static void describe_step(json_object *line)
{
    const char *file = cli_text_of(line, "file"), *message = cli_text_of(line, "message");
    const char *record = cli_text_of(line, "record"), *offset = cli_text_of(line, "offset");
    if (record && offset)
        tell("%s: record %s at byte %s: %s", file, record, offset, message);
    else if (offset)
        tell("%s: at byte %s: %s", file, offset, message);
    else
        tell("%s: %s", file, message);
}

/* The summary of a dry run counts no files, so that part is drawn from `report`. */
static void describe(const cli_run *cli, const rec_report_entry *entry)
{
    json_object *line = entry->line;
    if (cli_line_is(line, "mend") || cli_line_is(line, "loss"))
        describe_step(line);
    else if (cli_line_is(line, "shard_length"))
        tell("%s: %s shardLengths in dataset_info.json from %s to %s", cli_text_of(line, "file"),
             report.committed ? "changed" : "would change", cli_text_of(line, "old"),
             cli_text_of(line, "new"));
    else if (cli_line_is(line, "summary") && !cli->quiet)
        tell("%s %" PRIu64 " record%s in %zu file%s: %" PRIu64 " mended (%" PRIu64
             " unconfirmed), %s%" PRIu64 " lost",
             report.committed ? "wrote" : "dry run: would write", report.kept,
             rec_plural(report.kept), report.count, rec_plural(report.count), report.mended,
             report.unconfirmed, report.loss_is_estimate ? "about " : "", report.lost);
}

static rec_status run(cli_run *cli, rec_error *err)
{
    if (!options.destination || cli->operand_count == 0)
        return rec_fail(err, REC_USAGE, "give a dataset, and where to write its repair with -o");
    options.sources = cli->operands;
    options.source_count = cli->operand_count;
    if (strcmp(options.destination, "-") == 0) {
        rec_stdout_set_tear(REC_TEAR_RECORDS);
        tell = cli_say;
    }
    rec_status status = rec_repair_run(&cli->context, &options, &report, err);
    if (report.count > 0)
        report_repair(cli, status == REC_OK ? NULL : err);
    rec_repair_report_free(&report);
    return status;
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-repair",
        .usage = "[OPTION]... -o DEST DATASET",
        .about = "Write a mended copy of a damaged dataset, and say what was mended and lost.\n"
                 "The source is never touched. Nothing is written if too much would be lost.",
        .examples = "  rec-repair -o fixed/ data/train.tfrecord@\n"
                    "  rec-repair -o fixed/ --other s3://bucket/v1/ data/train.tfrecord@\n"
                    "  rec-repair -o saved.tfrecord --max-loss 0.1% damaged.tfrecord\n",
        .options = {own_options, cli_dataset_options},
        .traits = CLI_WRITES,
        .run = run,
        .describe = describe,
    };
    return cli_main(argc, argv, &tool);
}
