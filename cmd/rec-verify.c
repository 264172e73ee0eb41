#include "common/cli.h"
#include "verify/content.h"
#include "verify/report.h"

#include <inttypes.h>

static rec_verify_options options;
static uint64_t at = REC_UNKNOWN;
static const char *max_findings;
static bool overwrite;

static const cli_option own_options[] = {
    {"quick", 0, CLI_FLAG, &options.quick, NULL, "check names and sizes only"},
    {"strict", 0, CLI_FLAG, &options.strict, NULL, "fail on warnings too"},
    {"max-findings", 0, CLI_TEXT, &max_findings, "N|all", "how many of each kind to list"},
    {"against", 0, CLI_PATH, &options.against, "MANIFEST", "compare with this manifest"},
    {"save-manifest", 0, CLI_REPORT, &options.save_manifest, "FILE",
     "write a manifest of good data"},
    {"overwrite", 0, CLI_FLAG, &overwrite, NULL, "let it replace another"},
    {"at", 0, CLI_COUNT, &at, "OFFSET", "show the record that TensorFlow's message means"},
    {"direct", 0, CLI_FLAG, &options.direct, NULL, "read from the medium, not the cache"},
    {"repeat", 0, CLI_POSITIVE, &options.repeat, "N", "read N times, to see if faults move"},
    {"evict", 0, CLI_FLAG, &options.evict, NULL, "drop a misread file's cached pages"},
    {0},
};

static rec_status check_usage(const cli_run *cli, rec_error *err)
{
    bool rereads = options.evict || options.repeat > 0;
    if (cli->operand_count == 0)
        return rec_fail(err, REC_USAGE, "name a dataset: a file, NAME@, a glob or a directory");
    if (options.quick && (rereads || options.direct || options.save_manifest || at != REC_UNKNOWN))
        return rec_fail(err, REC_USAGE,
                        "--quick reads no records, so it cannot go with --at, "
                        "--direct, --evict, --repeat or --save-manifest");
    if (at != REC_UNKNOWN &&
        (rereads || options.save_manifest || options.against || cli->context.job.plan))
        return rec_fail(err, REC_USAGE,
                        "--at looks at one record, so it cannot go with --against, "
                        "--evict, --plan, --repeat or --save-manifest");
    if (options.evict && options.direct)
        return rec_fail(err, REC_USAGE, "--direct never reads the cache that --evict is to cure");
    return cli_content_check_usage(options.quick, at != REC_UNKNOWN, err);
}

static rec_status parse_max_findings(rec_error *err)
{
    options.limits_findings = max_findings != NULL;
    if (max_findings && strcmp(max_findings, "all") == 0)
        options.max_findings = UINT64_MAX;
    else if (max_findings && !rec_parse_count(max_findings, &options.max_findings))
        return rec_fail(err, REC_USAGE, "--max-findings takes a whole number or all, not \"%s\"",
                        max_findings);
    return REC_OK;
}

static rec_status locate(cli_run *cli, rec_error *err)
{
    rec_located_list found = {0};
    rec_status status = rec_locate(&cli->context, cli->operands, cli->operand_count, at,
                                   options.direct, &found, err);
    if (status == REC_OK && found.count == 0) {
        rec_error_set(err, REC_NOT_FOUND, "no file has a record at %" PRIu64 " (%zu searched)", at,
                      found.files_searched);
        status = rec_hint(err, "TensorFlow may have read other files; to check these in full, "
                               "leave out --at");
    } else if (status == REC_OK) {
        cli_print_located(cli, at, &found);
    }
    rec_located_list_free(&found);
    return status;
}

static rec_status run(cli_run *cli, rec_error *err)
{
    REC_TRY(check_usage(cli, err));
    REC_TRY(parse_max_findings(err));
    if (at != REC_UNKNOWN)
        return locate(cli, err);

    rec_verify_summary summary;
    rec_reporter *report = (cli->json ? cli_json_report_new : cli_text_report_new)(cli, &options);
    options.reporters[0] = report;
    options.allow_empty = cli->context.allow_empty;
    cli->context.overwrite = overwrite;
    rec_status status = cli_verify_with_content(cli, options, &summary, err);
    cli->status = cli_exit_status(rec_verify_verdict(&summary, options.strict));
    if (status != REC_OK && cli->json)
        cli_json_report_abandon(report, &summary, err);
    report->free(report);
    return status;
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-verify",
        .usage = "[OPTION...] DATASET...",
        .about = "Checks TFRecord datasets, and says where and why they are wrong.",
        .examples = "  rec-verify data/\n"
                    "  rec-verify --at 6720637495 'data/train-*'\n",
        .options = {own_options, cli_dataset_options, cli_content_options},
        .traits = CLI_PLANS,
        .run = run,
    };
    return cli_main(argc, argv, &tool);
}
