/* The copy of a job's plan in its staging area, to which every later run is held. */
#include "base/alloc.h"
#include "job/state.h"
#include "store/path.h"
#include "store/through.h"
#include "txn/recover.h"
#include "json/json.h"

#include <stdlib.h>

static rec_status load_master(rec_job *job, rec_error *err)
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
static rec_status confine_reports(const rec_job *job, rec_error *err)
{
    const rec_job_options *given = &job->context->job;
    char *beside_plan = rec_path_directory(given->plan);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < given->reports.count; i++) {
        const char *word = given->reports.items[i], *path = strchr(word, '=') + 1;
        if (!lies_below(rec_txn_area(job->txn)->root, path) && !lies_below(beside_plan, path) &&
            !rec_is_written_through(path))
            status = rec_fail(
                err, REC_USAGE,
                "with a plan, %s must lie in the plan's directory or the destination's", word);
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
        if (job->writes)
            status =
                rec_plan_has_receipt(context->output, context->job.plan, &given, finished, err);
        if (status == REC_OK && !*finished) {
            status = rec_fail(err, REC_NOT_FOUND, "\"%s\" is not the plan of a job in \"%s\"",
                              context->job.plan, rec_txn_area(job->txn)->path);
            rec_hint(err, "it was committed without this plan, aborted, edited or planned anew, or "
                          "this machine does not share that storage");
        }
    }
    rec_plan_free(&given);
    return status;
}

rec_status rec_master_plan_take_up(rec_job *job, bool *finished, rec_error *err)
{
    rec_job_mode mode = job->context->job.mode;
    if (job->context->job.plan)
        REC_TRY(confine_reports(job, err));
    REC_TRY(load_master(job, err));
    return mode == REC_JOB_TASK || mode == REC_JOB_COMMIT ? check_given_plan(job, finished, err)
                                                          : REC_OK;
}

static bool differs(const char *planned, rec_short_text now)
{
    return planned && now.text[0] && strcmp(planned, now.text) != 0;
}

/* NULL if nothing has. */
static const char *what_changed(const rec_job *job)
{
    const rec_plan *plan = &job->plan;
    if (differs(plan->recipe, rec_hex64_text(job->recipe)))
        return "options";
    if (differs(plan->fingerprint, rec_hex64_text(job->fingerprint)))
        return "inputs or the destination";
    if (differs(plan->side_inputs, rec_hex64_text(job->side_inputs)))
        return "inputs, their ctimes or their side files";
    return differs(plan->named_files, job->named_files) ? "files that the rows name" : NULL;
}

static rec_status refuse_changed_job(const rec_job *job, const char *what, rec_error *err)
{
    rec_error_set(err, REC_CHANGED, "the %s changed since this job began, so it cannot go on",
                  what);
    return rec_hint_job_command(err, "give the command as it was, or discard the job's progress",
                                "abort", rec_txn_area(job->txn)->path);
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
        .fingerprint = rec_strdup(rec_hex64_text(job->fingerprint).text),
        .side_inputs = rec_strdup(rec_hex64_text(job->side_inputs).text),
        .named_files = job->named_files.text[0] ? rec_strdup(job->named_files.text) : NULL,
        .tasks = REC_MAX(options->tasks, 1),
    };
    rec_plan_free(&job->plan);
    job->plan = plan;
    for (size_t i = 0; i < count; i++)
        rec_strings_add(&job->plan.phases, phases[i].name);
    for (size_t i = 0; i < options->arguments.count; i++) {
        bool secret = holds_secret(options->arguments.items[i]) &&
                      !rec_strings_contain(&options->texts, options->arguments.items[i]);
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
        !rec_is_written_through(context->job.plan) &&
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

rec_status rec_master_plan_settle(rec_job *job, const rec_phase *phases, size_t count,
                                  rec_error *err)
{
    rec_job_mode mode = job->context->job.mode;
    if (job->reads_stream) {
        rec_error_set(err, REC_USAGE,
                      "--resume and --plan need inputs that can be read again, not a pipe");
        return rec_hint(err, "save the stream to a file first, or leave that option out");
    }
    bool replanning_report = mode == REC_JOB_PLAN && !job->writes;
    const char *changed = job->plan.id && !replanning_report ? what_changed(job) : NULL;
    if (changed)
        return refuse_changed_job(job, changed, err);
    return mode == REC_JOB_PLAN || mode == REC_JOB_RESUME ? store_plan(job, phases, count, err)
                                                          : REC_OK;
}
