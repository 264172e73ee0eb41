#include "common/shard_options.h"

#include "common/output.h"
#include "store/stdout.h"

#include <inttypes.h>
#include <stdlib.h>

cli_shard_settings cli_shard = {.shard = {.expect_records = REC_UNKNOWN}};

const cli_option cli_shard_options[] = {
    {"output", 'o', CLI_DEST, &cli_shard.shard.destination, "DEST",
     "FILE, NAME@N, NAME@ or -; add .gz to compress"},
    {"compress", 0, CLI_TEXT, &cli_shard.shard.compress, "CODEC",
     "none, gzip, zlib or zstd, each with :LEVEL"},
    {"shard-size", 0, CLI_SIZE, &cli_shard.shard.shard_bytes, "SIZE",
     "for NAME@, before compression (default 256M)"},
    {"balance", 0, CLI_TEXT, &cli_shard.balance, "WHAT",
     "give shards equal records (default) or bytes"},
    {"shuffle", 0, CLI_FLAG, &cli_shard.shard.shuffle, NULL,
     "a uniform permutation of all records"},
    {"no-shuffle", 0, CLI_FLAG, &cli_shard.shard.no_shuffle, NULL,
     "keep the order of class folders with --tfds"},
    {"seed", 0, CLI_COUNT, &cli_shard.shard.seed, "N", "which permutation (default 0)"},
    {"temp", 0, CLI_PLACE, &cli_shard.shard.temp, "DIR",
     "where a shuffle spills (default: beside DEST)"},
    {"split", 0, CLI_TEXT, &cli_shard.shard.split.shares, "SHARES",
     "train=80,test=20; DEST then holds {split}"},
    {"split-key", 0, CLI_TEXT, &cli_shard.shard.split.key, "KEY",
     "keep equal values of KEY in one split"},
    {"split-seed", 0, CLI_COUNT, &cli_shard.shard.split.seed, "N",
     "which assignment to splits (default 0)"},
    {"stratify", 0, CLI_TEXT, &cli_shard.shard.split.stratify, "KEY",
     "give each value of KEY the shares"},
    {"like", 0, CLI_PATH, &cli_shard.model.like, "DATASET",
     "take types and class numbers from a dataset"},
    {"features", 0, CLI_PATH, &cli_shard.model.features, "FILE",
     "take them from a TFDS features.json"},
    {"tfds", 0, CLI_FLAG, &cli_shard.shard.tfds, NULL,
     "DEST is a TFDS directory, DATA_DIR/NAME/X.Y.Z"},
    {"shards", 0, CLI_POSITIVE, &cli_shard.shard.shard_count, "N",
     "with --tfds: shards in each split"},
    {"supervised", 0, CLI_TEXT, &cli_shard.shard.supervised, "X,Y",
     "the keys that TFDS's as_supervised gives"},
    {"expect-records", 0, CLI_COUNT, &cli_shard.shard.expect_records, "N",
     "publish nothing unless there are exactly N"},
    {"manifest", 0, CLI_FLAG, &cli_shard.shard.manifest, NULL, "give a single file a manifest"},
    {"no-manifest", 0, CLI_FLAG, &cli_shard.shard.no_manifest, NULL, "give a set none"},
    {0},
};

static rec_status check_options(cli_run *cli, rec_error *err)
{
    rec_shard_options *options = &cli_shard.shard;
    const char *balance = cli_shard.balance ? cli_shard.balance : "records";
    if (!options->destination)
        return rec_fail(err, REC_USAGE, "no destination: pass -o DEST");
    if (strcmp(options->destination, "-") == 0 && !cli->context.dry_run)
        rec_stdout_set_tear(REC_TEAR_RECORDS);
    options->balance_bytes = strcmp(balance, "bytes") == 0;
    if (!options->balance_bytes && strcmp(balance, "records") != 0)
        return rec_fail(err, REC_USAGE, "--balance takes records or bytes, not \"%s\"", balance);
    const rec_split_options *split = &options->split;
    if (!split->shares && (split->key || split->stratify || split->seed))
        return rec_fail(err, REC_USAGE, "%s needs --split",
                        split->key        ? "--split-key"
                        : split->stratify ? "--stratify"
                                          : "--split-seed");
    if (split->key && split->stratify && strcmp(split->key, split->stratify) == 0)
        return rec_fail(
            err, REC_USAGE,
            "--split-key keeps each value of \"%s\" together, so --stratify cannot share it out",
            split->key);
    if (options->shuffle && options->no_shuffle)
        return rec_fail(err, REC_USAGE, "--shuffle and --no-shuffle contradict each other");
    if (options->supervised && !strchr(options->supervised, ','))
        return rec_fail(err, REC_USAGE, "--supervised takes two keys, as in image,label");
    for (size_t i = 0; i < cli->context.job.recipe.count; i++)
        options->has_seed |= rec_starts_with(cli->context.job.recipe.items[i], "--seed=");
    return REC_OK;
}

static void report_shard(cli_run *cli, const rec_output *output, size_t index)
{
    const rec_shard_entry *entry = &output->manifest.shards[index];
    char *path = rec_shard_path(&output->set, index, output->set.count);
    json_object *line = rec_report_new_line("file");
    rec_json_set_text(line, "file", path);
    rec_json_set_text(line, "compression", rec_compression_name(entry->compression));
    rec_tally_to_json(&entry->tally, line);
    rec_json_set_count(line, "size", entry->size);
    rec_json_set_bool(line, "ok", true);
    cli_report(cli, line);
    free(path);
}

static void report_shards(cli_run *cli, const rec_shard_report *report)
{
    rec_tally total = {0};
    size_t count = 0;
    for (const rec_output *output = report->outputs; output < report->outputs + report->count;
         output++) {
        for (size_t i = 0; i < output->manifest.count; i++, count++) {
            report_shard(cli, output, i);
            rec_tally_merge(&total, &output->manifest.shards[i].tally);
        }
    }
    cli_end_report(cli, cli_summary(count, &total, 0, 0, true), NULL);
}

/* For people, whose lines are of sets and not of shards. */
static void log_sets(const cli_run *cli, const rec_shard_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        char *name = rec_set_name_text(&report->outputs[i].set);
        rec_tally total = rec_manifest_total(&report->outputs[i].manifest);
        rec_log(cli->context.observer, strcmp(name, "-") == 0 ? REC_LOG_DETAIL : REC_LOG_NOTE,
                "wrote %s: %" PRIu64 " record%s, %s, digest %s", name, total.records,
                rec_plural(total.records), rec_size_text(rec_tally_framed_bytes(&total)).text,
                rec_digest_text(total.digest).text);
        free(name);
    }
}

rec_status cli_run_shard(cli_run *cli, rec_feed_maker *make_feed, const void *argument,
                         rec_error *err)
{
    REC_TRY(check_options(cli, err));
    rec_shard_report report;
    rec_status status =
        rec_shard_run(&cli->context, &cli_shard.shard, make_feed, argument, &report, err);
    if (status == REC_OK && cli->context.dry_run)
        cli_report_estimate(cli, &report.estimate);
    else if (status == REC_OK && report.committed && cli->json)
        report_shards(cli, &report);
    else if (status == REC_OK && report.committed)
        log_sets(cli, &report);
    rec_outputs_free(report.outputs, report.count);
    return status;
}
