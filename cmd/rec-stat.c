#include "stat/report.h"
#include "store/stdout.h"
#include "store/through.h"

#include <inttypes.h>

static bool count_only, emit_schema, overwrite;
static const char *index_directory;

static const cli_option own_options[] = {
    {"count", 'c', CLI_FLAG, &count_only, NULL, "print only the number of records"},
    {"emit-schema", 0, CLI_FLAG, &emit_schema, NULL, "print a schema that these records obey"},
    {"index", 0, CLI_REPORT, &index_directory, "DIR",
     "write an index of each file, for DALI or PyTorch"},
    {"overwrite", 0, CLI_FLAG, &overwrite, NULL, "let --index replace files"},
    {0},
};

static rec_status print_report(cli_run *cli, const rec_stat_report *report, rec_error *err)
{
    if (emit_schema) {
        rec_buf text = {0};
        rec_schema_format(&report->schema, &text);
        rec_status status = rec_sink_write(rec_stdout_sink(), rec_buf_view(&text), err);
        rec_buf_free(&text);
        return status;
    }
    if (count_only && !cli->json)
        cli_print("%" PRIu64, report->total.records);
    else if (cli->json || !cli->quiet || !index_directory)
        cli_stat_report(cli, report);
    return REC_OK;
}

static rec_status check_options(const cli_run *cli, rec_error *err)
{
    if (cli->operand_count == 0)
        return rec_fail(err, REC_USAGE, "name a dataset, or - for standard input");
    if (emit_schema && (count_only || cli->json))
        return rec_fail(err, REC_USAGE,
                        "--emit-schema prints only the schema, so it takes neither "
                        "--count nor --json");
    if (emit_schema && index_directory && rec_names_stdout(index_directory))
        return rec_fail(err, REC_USAGE, "the schema and the index cannot share standard output");
    if (index_directory ? !*index_directory : overwrite)
        return rec_fail(err, REC_USAGE, "name the directory for the indexes with --index DIR");
    return REC_OK;
}

static rec_status run(cli_run *cli, rec_error *err)
{
    REC_TRY(check_options(cli, err));
    rec_stat_options options = {REC_STAT_FEATURES, index_directory};
    if (emit_schema)
        options.depth = REC_STAT_SCHEMA;
    else if (count_only || index_directory)
        options.depth = REC_STAT_COUNTS;
    cli->context.overwrite = overwrite;

    rec_datasets datasets = {0};
    rec_find_options finding = {.allow_empty = cli->context.allow_empty};
    rec_stat_report report = {0};
    rec_status status = rec_datasets_find(cli->context.input, cli->operands, cli->operand_count,
                                          &finding, &datasets, err);
    if (status == REC_OK)
        status = rec_datasets_require_whole(&datasets, cli->context.observer, err);
    if (status == REC_OK)
        status = rec_stat(&cli->context, &datasets, &options, &report, err);
    if (status == REC_OK)
        status = print_report(cli, &report, err);
    rec_stat_report_free(&report);
    rec_datasets_free(&datasets);
    return status;
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-stat",
        .usage = "[OPTION...] DATASET...",
        .about = "Describe datasets: their shards, their features, and the records that stand out.",
        .examples = "  rec-stat data/\n"
                    "  rec-stat --emit-schema data/train.tfrecord@ >schema.json\n"
                    "  rec-stat --index index/ data/\n",
        .options = {own_options, cli_dataset_options},
        .run = run,
        .describe = cli_stat_describe,
    };
    return cli_main(argc, argv, &tool);
}
