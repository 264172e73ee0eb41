#include "base/alloc.h"
#include "base/checksum.h"
#include "base/json.h"
#include "dataset/txn/recover.h"
#include "ops/job/state.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_fact(rec_job *job, const char *text)
{
    job->fingerprint = rec_hash64(rec_view_of(text, strlen(text) + 1), job->fingerprint);
}

static void add_recipe(rec_job *job)
{
    const rec_job_options *options = &job->context->job;
    rec_strings sorted = {0};
    for (size_t i = 0; i < options->recipe.count; i++)
        rec_strings_add(&sorted, options->recipe.items[i]);
    rec_strings_sort_unique(&sorted);
    add_fact(job, options->tool ? options->tool : "");
    for (size_t i = 0; i < sorted.count; i++)
        add_fact(job, sorted.items[i]);
    rec_strings_free(&sorted);
}

void rec_job_add_input(rec_job *job, const char *path, const rec_file_info *info)
{
    /* A URL that is signed anew still names the same input. */
    char *name = rec_path_printable(path);
    add_fact(job, name);
    free(name);
    if (!info)
        return;
    add_fact(job, rec_hex64_text(info->size).text);
    add_fact(job, info->version);
    job->reads_stream = job->reads_stream || info->kind == REC_STREAM;
}

rec_label rec_job_fingerprint(const rec_job *job)
{
    return job->reads_stream ? (rec_label){""} : rec_hex64_text(job->fingerprint);
}

static rec_status begin_txn(rec_job *job, const rec_txn_options *place, rec_error *err)
{
    const rec_context *context = job->context;
    rec_txn_options options = place ? *place : (rec_txn_options){0};
    char *beside_plan = NULL;
    if (!place) {
        options.root = beside_plan = rec_path_directory(context->job.plan);
        options.key = rec_path_base(context->job.plan);
    }
    options.overwrite = context->overwrite;
    options.read_back = context->read_back;
    options.dry_run = context->dry_run;
    options.durable = job->durable;
    options.shared = context->job.mode == REC_JOB_TASK;
    options.wait = context->job.mode == REC_JOB_TASK || context->job.mode == REC_JOB_COMMIT;
    options.observer = context->observer;
    rec_status status = rec_txn_begin(context->output, &options, &job->txn, err);
    free(beside_plan);
    return status;
}

static rec_status load_master_plan(rec_job *job, rec_error *err)
{
    const char *staging = rec_txn_staging(job->txn);
    json_object *json;
    REC_TRY(rec_area_read_note(rec_txn_area(job->txn), staging, REC_PLAN_FILE, &json, err));
    rec_status status = json ? rec_plan_from_json(json, staging, &job->plan, err) : REC_OK;
    json_object_put(json);
    return status;
}

static bool lies_below(const char *directory, const char *path)
{
    char *base = rec_path_absolute(directory), *whole = rec_path_absolute(path);
    char *prefix = rec_path_join(base, "");
    const char *rest = rec_starts_with(whole, prefix) ? whole + strlen(prefix) : "";
    bool below =
        rec_path_is_inside(rest) && (rec_path_is_url(base) || !rec_path_crosses_link(base, rest));
    free(prefix);
    free(whole);
    free(base);
    return below;
}

/* Someone else's plan must not be able to aim a report at any file of yours. */
static rec_status confine_side_outputs(const rec_job *job, rec_error *err)
{
    static const char *const options[] = {"--rejects=", "--junit=", "--save-manifest="};
    const rec_job_options *given = &job->context->job;
    char *beside_plan = rec_path_directory(given->plan);
    rec_status status = REC_OK;
    for (char *const *word = given->arguments.items; status == REC_OK && strcmp(*word, "--") != 0;
         word++) {
        for (size_t i = 0; i < REC_COUNT(options); i++) {
            const char *path =
                rec_starts_with(*word, options[i]) ? *word + strlen(options[i]) : NULL;
            if (path && !lies_below(rec_txn_area(job->txn)->root, path) &&
                !lies_below(beside_plan, path))
                status = rec_fail(
                    err, REC_USAGE,
                    "with a plan, %s must lie in the plan's directory or the destination's", *word);
        }
    }
    free(beside_plan);
    return status;
}

/* A plan has power only over a destination that holds its master copy. */
static rec_status check_given_plan(rec_job *job, bool *finished, rec_error *err)
{
    const rec_context *context = job->context;
    rec_plan given;
    rec_status status = rec_plan_read(context->output, context->job.plan, &given, err);
    if (status == REC_OK && !(job->plan.id && rec_plan_same(&given, &job->plan))) {
        status = rec_plan_has_receipt(context->output, context->job.plan, &given, finished, err);
        if (status == REC_OK && !*finished) {
            status = rec_fail(err, REC_NOT_FOUND, "\"%s\" is not the plan of a job in \"%s\"",
                              context->job.plan, rec_txn_area(job->txn)->path);
            rec_hint(err, "it was aborted, edited or planned anew, or this machine does not share "
                          "that storage");
        }
    }
    rec_plan_free(&given);
    return status;
}

static rec_status conclude(rec_job *job, rec_error *err)
{
    const rec_context *context = job->context;
    if (context->job.mode == REC_JOB_COMMIT)
        REC_TRY(rec_plan_write_receipt(context->output, context->job.plan, &job->plan, err));
    if (job->durable)
        rec_txn_release(job->txn);
    return REC_OK;
}

/* Once the journal is written the inputs no longer matter, and may even have been replaced. */
static rec_status finish_interrupted_commit(rec_job *job, bool *finished, rec_error *err)
{
    const rec_area *area = rec_txn_area(job->txn);
    rec_job_mode mode = job->context->job.mode;
    json_object *journal = NULL;
    if (mode == REC_JOB_TASK) {
        REC_TRY(
            rec_area_read_note(area, rec_txn_staging(job->txn), REC_JOURNAL_FILE, &journal, err));
        *finished = journal != NULL;
        json_object_put(journal);
        return REC_OK;
    }
    bool had_journal;
    REC_TRY(rec_recover_commit(area, rec_txn_staging(job->txn), &had_journal, err));
    if (!had_journal)
        return REC_OK;
    REC_TRY(conclude(job, err));
    *finished =
        mode == REC_JOB_COMMIT ||
        (mode == REC_JOB_RESUME && strcmp(job->plan.recipe, rec_hex64_text(job->recipe).text) == 0);
    if (*finished)
        return REC_OK;
    rec_error_set(err, REC_EXISTS,
                  "finished the interrupted commit of an earlier job, in place of this one");
    return rec_hint(err, "run the command again");
}

static rec_status take_up(rec_job *job, bool *finished, rec_error *err)
{
    rec_job_mode mode = job->context->job.mode;
    if (job->context->job.plan)
        REC_TRY(confine_side_outputs(job, err));
    REC_TRY(load_master_plan(job, err));
    if (mode == REC_JOB_TASK || mode == REC_JOB_COMMIT)
        REC_TRY(check_given_plan(job, finished, err));
    if (*finished || !job->plan.id || job->context->dry_run)
        return REC_OK;
    return finish_interrupted_commit(job, finished, err);
}

rec_status rec_job_open(const rec_context *context, const rec_txn_options *place, rec_job **job,
                        rec_error *err)
{
    *job = NULL;
    bool durable = context->job.mode != REC_JOB_ONCE;
    if (durable && !place && !context->job.plan)
        return rec_fail(err, REC_USAGE, "--resume needs a destination that is not standard output");
    rec_job *self = rec_alloc(1, sizeof *self);
    *self = (rec_job){.context = context,
                      .writes = place != NULL,
                      .durable = durable,
                      .mutex = PTHREAD_MUTEX_INITIALIZER};
    add_recipe(self);
    self->recipe = self->fingerprint;

    bool finished = false;
    rec_status status = place || durable ? begin_txn(self, place, err) : REC_OK;
    if (status == REC_OK && durable)
        status = take_up(self, &finished, err);
    if (status == REC_OK && finished)
        rec_log(context->observer, REC_LOG_NOTE, "the job is finished");
    if (status != REC_OK || finished)
        rec_job_free(self);
    else
        *job = self;
    return status;
}

rec_txn *rec_job_txn(rec_job *job)
{
    return job->writes ? job->txn : NULL;
}

bool rec_job_is_durable(const rec_job *job)
{
    return job->durable;
}

bool rec_job_was_begun(const rec_job *job)
{
    return job->plan.id && !job->plan_is_new;
}

bool rec_job_has_phase(const rec_job *job, const char *name)
{
    return rec_strings_contain(&job->plan.phases, name);
}

static rec_status refuse_changed_job(const rec_job *job, rec_error *err)
{
    rec_buf word = {0};
    rec_buf_add_shell_word(&word, rec_txn_area(job->txn)->path);
    bool same_options = strcmp(job->plan.recipe, rec_hex64_text(job->recipe).text) == 0;
    rec_error_set(err, REC_CHANGED, "the %s changed since this job began, so it cannot go on",
                  same_options ? "inputs or the destination" : "options");
    rec_hint(err, "put them back as they were, or discard the job's progress: rec-job abort %s",
             rec_buf_text(&word));
    rec_buf_free(&word);
    return REC_CHANGED;
}

/* User information or a query in a URL may be a credential. */
static bool holds_secret(const char *argument)
{
    const char *equals = strchr(argument, '=');
    const char *value = equals && !rec_path_is_url(argument) ? equals + 1 : argument;
    char *printable = rec_path_printable(value);
    bool secret = strcmp(printable, value) != 0;
    free(printable);
    return secret;
}

static rec_status draw_up(rec_job *job, const rec_phase *phases, size_t count, rec_error *err)
{
    const rec_job_options *options = &job->context->job;
    const rec_area *area = rec_txn_area(job->txn);
    rec_plan plan = {
        .id = rec_strdup(job->plan.id ? job->plan.id : rec_random_id().text),
        .tool = rec_strdup(options->tool),
        .directory = rec_path_absolute("."),
        .root = rec_strdup(area->root),
        .key = rec_strdup(area->key),
        .recipe = rec_strdup(rec_hex64_text(job->recipe).text),
        .fingerprint = rec_strdup(rec_job_fingerprint(job).text),
        .tasks = REC_MAX(options->tasks, 1),
    };
    rec_plan_free(&job->plan);
    job->plan = plan;
    for (size_t i = 0; i < count; i++)
        rec_strings_add(&job->plan.phases, phases[i].name);
    for (size_t i = 0; i < options->arguments.count; i++) {
        bool secret = holds_secret(options->arguments.items[i]);
        if (secret && options->mode == REC_JOB_PLAN)
            return rec_fail(
                err, REC_USAGE,
                "a plan holds no credentials, so it cannot take a URL with a query or a password");
        rec_strings_add(&job->plan.arguments,
                        secret ? "(a URL that is not kept)" : options->arguments.items[i]);
    }
    return REC_OK;
}

static rec_status write_plan_file(const rec_job *job, json_object *json, rec_error *err)
{
    const rec_context *context = job->context;
    json_object *old = NULL;
    rec_error ignored = {0};
    bool replace =
        rec_store_read_json(context->output, context->job.plan, &old, &ignored) == REC_OK &&
        rec_json_is_plan(old);
    json_object_put(old);
    char *text = rec_format("%s\n", rec_json_pretty(json));
    rec_status status =
        rec_store_put(context->output, context->job.plan, NULL, rec_view_text(text), replace, err);
    free(text);
    if (status == REC_EXISTS)
        return rec_hint(err, "\"%s\" exists and is no plan; choose another name for --plan",
                        context->job.plan);
    return status;
}

static rec_status store_plan(rec_job *job, const rec_phase *phases, size_t count, rec_error *err)
{
    const rec_area *area = rec_txn_area(job->txn);
    const char *staging = rec_txn_staging(job->txn);
    bool planning = job->context->job.mode == REC_JOB_PLAN;
    /* A report must be of today's data, so planning one again starts afresh. */
    job->plan_is_new = !job->plan.id || !job->writes;
    if (!job->plan_is_new && !planning)
        return REC_OK;
    if (job->plan_is_new) {
        rec_plan_free(&job->plan);
        REC_TRY(rec_area_sweep(area, staging, false, err));
    }
    REC_TRY(draw_up(job, phases, count, err));
    json_object *json = rec_plan_to_json(&job->plan);
    rec_status status =
        rec_area_write_note(area, staging, REC_PLAN_FILE, json, !job->plan_is_new, err);
    if (status == REC_EXISTS)
        job->plan_is_new = false;
    if (status == REC_OK && planning)
        status = write_plan_file(job, json, err);
    json_object_put(json);
    return status;
}

static rec_status settle_plan(rec_job *job, const rec_phase *phases, size_t count, rec_error *err)
{
    rec_job_mode mode = job->context->job.mode;
    if (job->reads_stream)
        return rec_fail(err, REC_USAGE,
                        "--resume and --plan need inputs that can be read again, not a pipe");
    bool replanning_report = mode == REC_JOB_PLAN && !job->writes;
    if (job->plan.id && !replanning_report &&
        strcmp(job->plan.fingerprint, rec_job_fingerprint(job).text) != 0)
        return refuse_changed_job(job, err);
    return mode == REC_JOB_PLAN || mode == REC_JOB_RESUME ? store_plan(job, phases, count, err)
                                                          : REC_OK;
}

static void tell_of_plan(const rec_job *job)
{
    rec_buf phases = {0};
    for (size_t i = 0; i < job->plan.phases.count; i++)
        rec_buf_printf(&phases, "%s%s", i > 0 ? ", then " : "", job->plan.phases.items[i]);
    rec_log(job->context->observer, REC_LOG_NOTE,
            "planned %" PRIu64 " task%s for each phase (%s); see rec-job list %s", job->plan.tasks,
            rec_plural(job->plan.tasks), rec_buf_text(&phases), job->context->job.plan);
    rec_buf_free(&phases);
}

static rec_status run_task(rec_job *job, const rec_phase *phases, size_t count, rec_error *err)
{
    const rec_job_options *options = &job->context->job;
    size_t wanted = 0;
    while (wanted < count && strcmp(phases[wanted].name, options->phase) != 0)
        wanted++;
    if (wanted == count || options->task >= job->plan.tasks)
        return rec_fail(err, REC_USAGE, "the job has no task %" PRIu64 " in a phase \"%s\"",
                        options->task, options->phase);
    for (size_t i = 0; i < wanted; i++)
        REC_TRY(rec_phase_run(job, &phases[i], false, true, err));
    return rec_phase_run(job, &phases[wanted], true, false, err);
}

void rec_job_before_phases(rec_job *job, rec_status (*hook)(void *self, rec_error *err))
{
    job->before_phases = hook;
}

rec_status rec_job_run(rec_job *job, const rec_phase *phases, size_t count, void *self, bool *ready,
                       rec_error *err)
{
    rec_job_mode mode = job->context->job.mode;
    *ready = false;
    job->self = self;
    if (job->context->dry_run)
        return REC_OK;
    if (job->durable)
        REC_TRY(settle_plan(job, phases, count, err));
    if (job->txn)
        REC_TRY(rec_txn_announce(job->txn, err));
    if (job->before_phases)
        REC_TRY(job->before_phases(self, err));
    if (mode == REC_JOB_PLAN) {
        job->made_progress = true;
        tell_of_plan(job);
        return REC_OK;
    }
    if (mode == REC_JOB_TASK)
        return run_task(job, phases, count, err);
    for (size_t i = 0; i < count; i++)
        REC_TRY(rec_phase_run(job, &phases[i], mode != REC_JOB_COMMIT, true, err));
    *ready = true;
    return REC_OK;
}

rec_status rec_job_commit(rec_job *job, rec_error *err)
{
    if (!job->writes)
        return REC_OK;
    job->made_progress = true;
    REC_TRY(rec_txn_commit(job->txn, err));
    return conclude(job, err);
}

void rec_job_free(rec_job *job)
{
    if (!job)
        return;
    /* A job that has nothing to show should not stand in the next one's way. */
    if (job->plan_is_new && !job->made_progress)
        rec_txn_release(job->txn);
    rec_txn_free(job->txn);
    rec_plan_free(&job->plan);
    pthread_mutex_destroy(&job->mutex);
    free(job);
}
