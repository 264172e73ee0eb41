#include "base/alloc.h"
#include "job/job.h"
#include "stream/split_names.h"
#include "tools/verify/content/content.h"
#include "verify/report.h"

#include <inttypes.h>
#include <stdlib.h>

static cli_verify_settings settings;
static rec_content_options content;
static uint64_t at = REC_UNKNOWN;
static const char *max_findings;
static bool overwrite;

static const cli_option own_options[] = {
    {"quick", 0, CLI_FLAG, &settings.verify.quick, NULL, "check names and sizes only"},
    {"strict", 0, CLI_FLAG, &settings.strict, NULL, "fail on warnings too"},
    {"max-findings", 0, CLI_TEXT, &max_findings, "N|all", "how many of each kind to list"},
    {"against", 0, CLI_PATH, &settings.verify.against, "MANIFEST", "compare with this manifest"},
    {"save-manifest", 0, CLI_REPORT, &settings.verify.save_manifest, "FILE",
     "write a manifest of good data"},
    {"overwrite", 0, CLI_FLAG, &overwrite, NULL, "let it replace another"},
    {"accept-edits", 0, CLI_FLAG, &settings.verify.accept_edits, NULL,
     "first record edited side files in the manifests"},
    {"at", 0, CLI_COUNT, &at, "OFFSET", "show the record that TensorFlow's message means"},
    {"direct", 0, CLI_FLAG, &settings.verify.direct, NULL, "read from the medium, not the cache"},
    {"repeat", 0, CLI_POSITIVE, &settings.verify.repeat, "N",
     "read N times, to see if faults move"},
    {"evict", 0, CLI_FLAG, &settings.verify.evict, NULL, "drop a misread file's cached pages"},
    {0},
};

static const cli_option content_options[] = {
    {"schema", 0, CLI_PATHS, &content.schemas, "FILE",
     "hold each Example to these rules; repeatable"},
    {"unique", 0, CLI_CHECKS, &content.unique, "KEYS",
     "find duplicates, whole or by KEYS; repeatable"},
    {"disjoint", 0, CLI_CHECKS, &content.disjoint, "KEYS", "find leaks between splits; repeatable"},
    {"temp", 0, CLI_PLACE, &content.temp, "DIR", "where those two spill ($TMPDIR or /var/tmp)"},
    {"no-features", 0, CLI_FLAG, &content.skip_tfds, NULL, "ignore a TFDS features.json"},
    {"junit", 0, CLI_REPORT, &settings.junit, "FILE", "write a report for CI systems"},
    {0},
};

static rec_status check_content_usage(rec_error *err)
{
    bool quick = settings.verify.quick, locates = at != REC_UNKNOWN;
    bool compares = content.unique.count + content.disjoint.count > 0;
    if ((quick || locates) && (content.schemas.count > 0 || compares))
        return rec_fail(
            err, REC_USAGE,
            "--schema, --unique and --disjoint read every record, so they cannot go with %s",
            quick ? "--quick" : "--at");
    if (settings.junit && (locates || !*settings.junit || strcmp(settings.junit, "-") == 0))
        return rec_fail(err, REC_USAGE,
                        "--junit needs the name of a file, and cannot go with --at");
    if (content.temp && !compares)
        return rec_fail(err, REC_USAGE, "--temp goes with --unique or --disjoint");
    return REC_OK;
}

static rec_status check_usage(const cli_run *cli, rec_error *err)
{
    bool rereads = settings.verify.evict || settings.verify.repeat > 0;
    if (cli->operand_count == 0)
        return rec_fail(err, REC_USAGE, "name a dataset: a file, NAME@, a glob or a directory");
    if (settings.verify.quick &&
        (rereads || settings.verify.direct || settings.verify.save_manifest || at != REC_UNKNOWN))
        return rec_fail(err, REC_USAGE,
                        "--quick reads no records, so it cannot go with --at, "
                        "--direct, --evict, --repeat or --save-manifest");
    if (at != REC_UNKNOWN && (rereads || settings.verify.save_manifest || settings.verify.against ||
                              cli->context.job.plan))
        return rec_fail(err, REC_USAGE,
                        "--at looks at one record, so it cannot go with --against, "
                        "--evict, --plan, --repeat or --save-manifest");
    if (settings.verify.accept_edits &&
        (at != REC_UNKNOWN || settings.verify.against || cli->context.job.plan))
        return rec_fail(err, REC_USAGE,
                        "--accept-edits changes the datasets' own manifests, so it cannot go with "
                        "--against, --at or --plan");
    if (settings.verify.evict && settings.verify.direct)
        return rec_fail(err, REC_USAGE, "--direct never reads the cache that --evict is to cure");
    return check_content_usage(err);
}

static rec_status parse_max_findings(rec_error *err)
{
    settings.limits_findings = max_findings != NULL;
    if (max_findings && strcmp(max_findings, "all") == 0)
        settings.verify.max_findings = UINT64_MAX;
    else if (max_findings && !rec_parse_count(max_findings, &settings.verify.max_findings))
        return rec_fail(err, REC_USAGE, "--max-findings takes a whole number or all, not \"%s\"",
                        max_findings);
    return REC_OK;
}

static rec_status locate(cli_run *cli, rec_error *err)
{
    rec_located_list found = {0};
    rec_status status = rec_locate(&cli->context, cli->operands, cli->operand_count, at,
                                   settings.verify.direct, &found, err);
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

/* With --disjoint, an operand may be SIDE=DATASET. */
static rec_status verify_operands(cli_run *cli, rec_verify_options *options,
                                  rec_verify_summary *summary, rec_error *err)
{
    const char **datasets = rec_alloc(cli->operand_count, sizeof *datasets);
    for (size_t i = 0; i < cli->operand_count; i++) {
        const char *operand = cli->operands[i];
        char *side = content.disjoint.count > 0 ? rec_split_named_by(&cli->context, operand) : NULL;
        rec_strings_take(&content.side_names, side);
        datasets[i] = operand + (side ? strlen(side) + 1 : 0);
    }
    content.wanted_findings = options->max_findings;
    rec_status status = rec_content_new(&cli->context, &content, &options->inspector, err);
    if (status == REC_OK)
        status = rec_verify(&cli->context, datasets, cli->operand_count, options, summary, err);
    rec_content_free(options->inspector);
    rec_strings_free(&content.side_names);
    free(datasets);
    if (status == REC_NOT_FOUND &&
        (rec_strings_contain(&content.unique, "") || rec_strings_contain(&content.disjoint, "")))
        rec_hint(err, "if that is a key, join it to its option, as in --unique=KEY");
    return status;
}

static rec_status run(cli_run *cli, rec_error *err)
{
    REC_TRY(check_usage(cli, err));
    REC_TRY(parse_max_findings(err));
    if (at != REC_UNKNOWN)
        return locate(cli, err);

    rec_job_mode mode = cli->context.job.mode;
    bool reports = settings.junit && mode != REC_JOB_PLAN && mode != REC_JOB_TASK;
    rec_status status = reports ? rec_job_check_plan(&cli->context, err) : REC_OK;
    if (!reports || status != REC_OK)
        settings.junit = NULL;
    rec_verify_summary summary = {0};
    settings.verify.listener = cli_verify_listener_new(cli, &settings);
    settings.verify.no_features = content.skip_tfds;
    settings.verify.allow_empty = cli->context.allow_empty;
    cli->context.overwrite = overwrite;
    if (status == REC_OK)
        status = verify_operands(cli, &settings.verify, &summary, err);
    cli->status = cli_exit_status(rec_verify_verdict(&summary, settings.strict));
    cli_verify_listener_close(settings.verify.listener, &summary, status == REC_OK ? NULL : err);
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
        .options = {own_options, cli_dataset_options, content_options},
        .traits = CLI_PLANS,
        .run = run,
        .describe = cli_verify_describe,
    };
    return cli_main(argc, argv, &tool);
}
