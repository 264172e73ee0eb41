#include "base/alloc.h"
#include "common/progress.h"
#include "dataset/dataset.h"
#include "job/list.h"
#include "store/path.h"
#include "store/temp_file.h"
#include "txn/area.h"
#include "txn/scratch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t task = REC_UNKNOWN;
static const char *phase;
static bool brief;

static const cli_option own_options[] = {
    {"task", 0, CLI_COUNT, &task, "I", "run: which task, from 0"},
    {"phase", 0, CLI_TEXT, &phase, "NAME", "run: in which phase, if the job has several"},
    {"brief", 0, CLI_FLAG, &brief, NULL, "list: only PHASE TASKS MISSING, for scripts"},
    {0},
};

static const char *ours_or_planned(const char *ours, const rec_plan *plan, const char *option)
{
    for (char *const *word = plan->arguments.items; !ours && strcmp(*word, "--") != 0; word++)
        if (rec_starts_with(*word, option))
            return *word + strlen(option);
    return ours;
}

/* A store with the settings that the plan was made with, where ours give none. */
static rec_store *store_of_plan(const cli_run *cli, const rec_plan *plan)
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

/*
 * Hands one step to the tool that made the plan, which lies beside this program. `step` is a value
 * for REC_JOB_STEP_OPTION. Returns only if the tool could not be started.
 */
static rec_status exec_step(const cli_run *cli, const rec_plan *plan, const char *plan_path,
                            const char *step, rec_error *err)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return rec_fail_errno(err, errno, "could not find where %s is installed", plan->tool);
    char *directory = rec_path_directory(self);
    char *program = rec_path_join(directory, plan->tool);
    rec_strings words = {0};
    build_command(cli, plan, plan_path, step, &words);

    /* A job that names only URLs and absolute paths runs as well without that directory. */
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

typedef struct {
    cli_run *cli;
    rec_store *store;
    const char *name;
    rec_plan plan; /* its id is NULL if the target is a destination */
    rec_unfinished found;
} target;

static rec_status find(target *self, bool with_uploads, rec_error *err)
{
    if (self->plan.id)
        return rec_unfinished_find_plan(self->store, &self->plan, &self->found, err);
    return rec_unfinished_find(self->store, self->name, with_uploads, &self->found, err);
}

static rec_status list(target *self, rec_error *err)
{
    bool committed = false;
    REC_TRY(find(self, true, err));
    if (self->plan.id && self->found.count == 0) {
        REC_TRY(rec_plan_has_receipt(self->store, self->name, &self->plan, &committed, err));
        if (!committed) {
            rec_error_set(err, REC_NOT_FOUND,
                          "the job of \"%s\" was aborted, was committed without its plan, or "
                          "cannot be reached from here",
                          self->name);
            return rec_hint(err,
                            "plan it again, or run this on a machine that shares that storage");
        }
    }
    if (self->found.count + self->found.uploads.count == 0)
        rec_log(self->cli->context.observer, REC_LOG_NOTE, "%s",
                committed ? "the job is finished" : "nothing is unfinished");
    return cli_list_unfinished(self->cli, self->store, &self->found, brief, err);
}

static rec_status run_task(target *self, rec_error *err)
{
    const rec_strings *phases = &self->plan.phases;
    if (!self->plan.id)
        return rec_fail(err, REC_NOT_FOUND,
                        "found no plan at \"%s\"; --plan PLAN --tasks N makes one", self->name);
    if (task >= self->plan.tasks)
        return rec_fail(err, REC_USAGE, "pass --task with a number from 0 to %" PRIu64,
                        self->plan.tasks - 1);
    if (phase ? !rec_strings_contain(phases, phase) : phases->count > 1) {
        rec_buf names = {0};
        for (size_t i = 0; i < phases->count; i++)
            rec_buf_printf(&names, "%s%s", i > 0 ? ", then " : "", phases->items[i]);
        rec_error_set(err, REC_USAGE, "pass --phase with one of this job's phases: %s",
                      rec_buf_text(&names));
        rec_buf_free(&names);
        return rec_hint(err, "every task of a phase must be done before the next phase starts");
    }
    char *step = rec_format("%" PRIu64 ":%s", task, phase ? phase : phases->items[0]);
    rec_status status = exec_step(self->cli, &self->plan, self->name, step, err);
    free(step);
    return status;
}

/* Such as one in a subdirectory, whose staging area was not looked for. */
static rec_status refuse_guard(const rec_dataset *dataset, rec_error *err)
{
    for (size_t i = 0; i < dataset->finding_count; i++) {
        const rec_dataset_finding *finding = &dataset->findings[i];
        if (finding->id != REC_FINDING_UNCOMMITTED)
            continue;
        char *directory = rec_path_directory(finding->file);
        rec_error_set(err, REC_NOT_FOUND, "\"%s\" guards one of another destination",
                      finding->file);
        rec_status status = rec_hint_job_command(err, "finish that with", "commit", directory);
        free(directory);
        return status;
    }
    return REC_OK;
}

/* With nothing to finish, a commit has succeeded only if the data is there. */
static rec_status confirm_committed(const target *self, rec_error *err)
{
    rec_datasets datasets = {0};
    bool names_no_dataset = rec_find_bookkeeping(self->name) || strstr(self->name, "{split}");
    rec_status status = names_no_dataset
                            ? REC_OK
                            : rec_datasets_find(self->store, &self->name, 1, NULL, &datasets, err);
    for (size_t i = 0; status == REC_OK && i < datasets.count; i++)
        status = refuse_guard(&datasets.items[i], err);
    rec_datasets_free(&datasets);
    if (status == REC_OK)
        rec_log(self->cli->context.observer, REC_LOG_NOTE, "nothing is unfinished");
    return status == REC_OK ? REC_OK : rec_error_prefix(err, "there is no commit to finish");
}

static rec_status commit_job_in(target *self, const rec_unfinished_write *job, rec_error *err)
{
    char *master = rec_path_join(job->staging, REC_PLAN_FILE);
    rec_status status = exec_step(self->cli, &job->plan, master, "commit", err);
    free(master);
    return status;
}

static rec_status commit(target *self, rec_error *err)
{
    if (self->plan.id)
        return exec_step(self->cli, &self->plan, self->name, "commit", err);
    REC_TRY(find(self, false, err));
    if (self->found.count == 0)
        return confirm_committed(self, err);

    const rec_unfinished_write *writes = self->found.writes, *job = NULL;
    bool any_finished = false;
    for (size_t i = 0; i < self->found.count; i++) {
        bool finished = false;
        if (writes[i].plan.id)
            job = &writes[i];
        else if (writes[i].has_journal)
            REC_TRY(rec_unfinished_commit(self->store, &writes[i], &finished, err));
        if (finished)
            rec_log(self->cli->context.observer, REC_LOG_NOTE, "finished the commit in \"%s\"",
                    writes[i].staging);
        any_finished = any_finished || finished;
    }
    if (job)
        return commit_job_in(self, job, err);
    if (any_finished)
        return REC_OK;
    rec_error_set(err, REC_NOT_FOUND,
                  "the write in \"%s\" has no commit under way, so there is none to finish",
                  writes->staging);
    return rec_hint_job_command(err, "if its writer is dead, run the write again after", "abort",
                                self->name);
}

/* Reports are written beside their names. The user's word counts only for DEST itself. */
static void clear_temp_files(const target *self)
{
    char *parent = rec_path_directory(self->name);
    size_t count = rec_temp_files_clear(self->name, true) + rec_temp_files_clear(parent, false) +
                   rec_scratch_clear_below(self->store, self->name);
    if (count > 0)
        rec_log(self->cli->context.observer, REC_LOG_NOTE,
                "removed %zu leftover%s of reports, indexes or scratch space", count,
                rec_plural(count));
    free(parent);
}

static rec_status abort_all(target *self, rec_error *err)
{
    clear_temp_files(self);
    REC_TRY(find(self, true, err));
    const rec_unfinished *found = &self->found;
    /* Commits first: if one cannot be undone, nothing is cleared. */
    for (int committing = 1; committing >= 0; committing--)
        for (size_t i = 0; i < found->count; i++)
            if (found->writes[i].has_journal == committing)
                REC_TRY(rec_unfinished_abort(self->store, &found->writes[i], err));
    size_t own = 0, others = 0;
    for (size_t i = 0; i < found->uploads.count; i++) {
        if (found->own_uploads[i])
            REC_TRY(rec_store_abort_upload(self->store, &found->uploads.items[i], err));
        *(found->own_uploads[i] ? &own : &others) += 1;
    }
    rec_observer *observer = self->cli->context.observer;
    rec_log(observer, REC_LOG_NOTE, "cleared %zu unfinished write%s and %zu upload%s", found->count,
            rec_plural(found->count), own, rec_plural(own));
    if (others > 0)
        rec_log(observer, REC_LOG_NOTE,
                "left %zu upload%s that no write to this destination began; rec-job list shows "
                "them",
                others, rec_plural(others));
    return REC_OK;
}

static rec_status run(cli_run *cli, rec_error *err)
{
    static const struct {
        const char *name;
        rec_status (*act)(target *self, rec_error *err);
    } verbs[] = {{"list", list}, {"run", run_task}, {"commit", commit}, {"abort", abort_all}};
    size_t verb = 0;
    while (cli->operand_count == 2 && verb < REC_COUNT(verbs) &&
           strcmp(verbs[verb].name, cli->operands[0]) != 0)
        verb++;
    if (cli->operand_count != 2 || verb == REC_COUNT(verbs))
        return rec_fail(err, REC_USAGE,
                        "expected list, run, commit or abort, and then a plan or a destination");

    target self = {.cli = cli, .store = cli->context.output, .name = cli->operands[1]};
    rec_status status = rec_target_read_plan(self.store, self.name, &self.plan, err);
    if (status == REC_OK && self.plan.id)
        self.store = store_of_plan(cli, &self.plan);
    if (status == REC_OK)
        status = verbs[verb].act(&self, err);
    rec_unfinished_free(&self.found);
    if (self.store != cli->context.output)
        rec_store_free(self.store);
    rec_plan_free(&self.plan);
    return status;
}

static void describe(const cli_run *cli, const rec_report_entry *entry)
{
    (void)cli;
    cli_describe_unfinished(entry->line, brief);
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-job",
        .usage = "[OPTION...] list|run|commit|abort PLAN|DEST",
        .about = "Run the tasks of a plan; show, finish or clear writes that are unfinished.",
        .examples = "  rec-job list s3://bucket/data/train.tfrecord@\n"
                    "  rec-job run job.plan --phase write --task 3\n"
                    "  rec-job commit job.plan\n",
        .options = {own_options},
        .run = run,
        .describe = describe,
    };
    return cli_main(argc, argv, &tool);
}
