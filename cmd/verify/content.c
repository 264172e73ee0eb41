#include "verify/content.h"

#include "base/alloc.h"
#include "job/job.h"
#include "stream/split_names.h"
#include "tools/verify/content/content.h"
#include "verify/junit.h"

#include <stdlib.h>

static rec_content_options content;
static const char *junit_path;

const cli_option cli_content_options[] = {
    {"schema", 0, CLI_PATHS, &content.schemas, "FILE",
     "hold each Example to these rules; repeatable"},
    {"unique", 0, CLI_CHECKS, &content.unique, "KEYS",
     "find duplicates, whole or by KEYS; repeatable"},
    {"disjoint", 0, CLI_CHECKS, &content.disjoint, "KEYS", "find leaks between splits; repeatable"},
    {"temp", 0, CLI_PLACE, &content.temp, "DIR", "where those two spill ($TMPDIR or /var/tmp)"},
    {"no-features", 0, CLI_FLAG, &content.skip_tfds, NULL, "ignore a TFDS features.json"},
    {"junit", 0, CLI_REPORT, &junit_path, "FILE", "write a report for CI systems"},
    {0},
};

rec_status cli_content_check_usage(bool quick, bool at, rec_error *err)
{
    bool compares = content.unique.count + content.disjoint.count > 0;
    if ((quick || at) && (content.schemas.count > 0 || compares))
        return rec_fail(
            err, REC_USAGE,
            "--schema, --unique and --disjoint read every record, so they cannot go with %s",
            quick ? "--quick" : "--at");
    if (junit_path && (at || !*junit_path || strcmp(junit_path, "-") == 0))
        return rec_fail(err, REC_USAGE,
                        "--junit needs the name of a file, and cannot go with --at");
    if (content.temp && !compares)
        return rec_fail(err, REC_USAGE, "--temp goes with --unique or --disjoint");
    return REC_OK;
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
    return status;
}

rec_status cli_verify_with_content(cli_run *cli, rec_verify_options options,
                                   rec_verify_summary *summary, rec_error *err)
{
    rec_job_mode mode = cli->context.job.mode;
    bool reports = junit_path && mode != REC_JOB_PLAN && mode != REC_JOB_TASK;
    *summary = (rec_verify_summary){0};
    if (reports)
        REC_TRY(rec_job_check_plan(&cli->context, err));
    rec_reporter *junit = options.reporters[1] =
        reports ? cli_junit_new(cli, junit_path, &options) : NULL;
    rec_status status = verify_operands(cli, &options, summary, err);
    if (status == REC_NOT_FOUND &&
        (rec_strings_contain(&content.unique, "") || rec_strings_contain(&content.disjoint, "")))
        rec_hint(err, "if that is a key, join it to its option, as in --unique=KEY");
    if (junit && status != REC_OK)
        cli_junit_abandon(junit, err);
    if (junit)
        junit->free(junit);
    return status;
}
