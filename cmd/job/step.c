#include "job/step.h"

#include "base/alloc.h"
#include "common/progress.h"
#include "store/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *ours_or_planned(const char *ours, const rec_plan *plan, const char *option)
{
    for (char *const *word = plan->arguments.items; !ours && strcmp(*word, "--") != 0; word++)
        if (rec_starts_with(*word, option))
            return *word + strlen(option);
    return ours;
}

rec_store *cli_store_of_plan(const cli_run *cli, const rec_plan *plan)
{
    rec_store_options options = cli->store_options;
    options.endpoint_url = ours_or_planned(options.endpoint_url, plan, "--endpoint-url=");
    options.region = ours_or_planned(options.region, plan, "--region=");
    options.profile = ours_or_planned(options.profile, plan, "--profile=");
    options.no_sign_request =
        options.no_sign_request || ours_or_planned(NULL, plan, "--no-sign-request");
    return rec_store_new(&options);
}

/* Our own options come after the plan's, and so override them. */
static void build_command(const cli_run *cli, const rec_plan *plan, const char *plan_path,
                          const char *step, rec_strings *words)
{
    char *absolute = rec_path_absolute(plan_path);
    size_t next = 0;
    rec_strings_add(words, plan->tool);
    for (; strcmp(plan->arguments.items[next], "--") != 0; next++)
        rec_strings_add(words, plan->arguments.items[next]);
    for (size_t i = 0; i < cli->common_options.count; i++)
        rec_strings_add(words, cli->common_options.items[i]);
    rec_strings_take(words, rec_format("--plan=%s", absolute));
    rec_strings_take(words, rec_format("--tasks=%" PRIu64, plan->tasks));
    rec_strings_take(words, rec_format("--" REC_JOB_STEP_OPTION "=%s", step));
    for (; next < plan->arguments.count; next++)
        rec_strings_add(words, plan->arguments.items[next]);
    rec_strings_take(words, NULL);
    free(absolute);
}

rec_status cli_exec_step(const cli_run *cli, const rec_plan *plan, const char *plan_path,
                         const char *step, rec_error *err)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return rec_fail_errno(err, errno, "could not find where %s is installed", plan->tool);
    char *directory = rec_path_directory(self);
    char *program = rec_path_join(directory, plan->tool);
    rec_strings words = {0};
    build_command(cli, plan, plan_path, step, &words);

    /* A job that names only URLs and absolute paths runs as well where that directory is missing.
     */
    if (chdir(plan->directory) != 0)
        rec_log(cli->context.observer, REC_LOG_DETAIL,
                "the plan's directory, \"%s\", is not on this machine", plan->directory);
    cli_progress_stop();
    fflush(stdout);
    execv(program, words.items);
    rec_status status = rec_fail_errno(err, errno, "could not run \"%s\"", program);
    rec_strings_free(&words);
    free(program);
    free(directory);
    free(self);
    return status;
}
