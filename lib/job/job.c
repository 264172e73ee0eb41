#include "base/alloc.h"
#include "base/checksum.h"
#include "job/state.h"
#include "store/path.h"
#include "store/through.h"
#include "txn/recover.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t hash_text(const char *text, uint64_t hash)
{
    return rec_hash64(rec_view_of(text, strlen(text) + 1), hash);
}

static void add_fact(rec_job *job, const char *text)
{
    job->fingerprint = hash_text(text, job->fingerprint);
}

static void add_side_number(rec_job *job, uint64_t number)
{
    job->side_inputs = hash_text(rec_hex64_text(number).text, job->side_inputs);
}

/* By name, and those of one name as they were given, since there the last one wins. */
static int compare_options(const void *first, const void *second)
{
    char *const *a = *(char **const *)first, *const *b = *(char **const *)second;
    int order = strncmp(*a, *b, strcspn(*a, "=") + 1);
    return order != 0 ? order : (a > b) - (a < b);
}

static void add_recipe(rec_job *job)
{
    const rec_job_options *options = &job->context->job;
    char ***sorted = rec_alloc(options->recipe.count, sizeof *sorted);
    for (size_t i = 0; i < options->recipe.count; i++)
        sorted[i] = &options->recipe.items[i];
    qsort(sorted, options->recipe.count, sizeof *sorted, compare_options);
    add_fact(job, options->tool ? options->tool : "");
    for (size_t i = 0; i < options->recipe.count; i++)
        add_fact(job, *sorted[i]);
    free(sorted);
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
    add_side_number(job, info->changed_ns);
    job->reads_stream = job->reads_stream || info->kind == REC_STREAM;
}

void rec_job_add_shard(rec_job *job, const rec_input *file)
{
    rec_job_add_input(job, file->path, &file->info);
    add_side_number(job, file->tfds_records);
    json_object *listed = file->expected ? rec_shard_entry_to_json(file->expected) : NULL;
    rec_job_add_side_input(job, listed ? rec_json_line(listed) : "", NULL);
    json_object_put(listed);
}

void rec_job_add_side_input(rec_job *job, const char *text, const rec_file_info *info)
{
    job->side_inputs = hash_text(text, job->side_inputs);
    if (!info)
        return;
    job->side_inputs = hash_text(info->version, job->side_inputs);
    add_side_number(job, info->changed_ns);
}

bool rec_job_expect_named_files(rec_job *job)
{
    job->names_files = true;
    return job->durable && job->context->job.mode != REC_JOB_TASK && !job->context->dry_run &&
           !job->reads_stream;
}

void rec_job_set_named_files(rec_job *job, uint64_t hash)
{
    job->named_files = rec_hex64_text(hash);
}

rec_short_text rec_job_fingerprint(const rec_job *job)
{
    if (job->reads_stream || (job->names_files && !job->named_files.text[0]))
        return (rec_short_text){""};
    uint64_t hash = hash_text(rec_hex64_text(job->side_inputs).text, job->fingerprint);
    return rec_hex64_text(hash_text(job->named_files.text, hash));
}

static rec_status begin_txn(rec_job *job, const rec_txn_options *place, rec_error *err)
{
    const rec_context *context = job->context;
    rec_txn_options options = place ? *place : (rec_txn_options){0};
    char *beside_plan = NULL;
    if (!place && rec_is_written_through(context->job.plan))
        return rec_fail(
            err, REC_USAGE,
            "this job keeps its state beside its plan, so --plan needs the name of a file");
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
    bool committed;
    REC_TRY(rec_recover_commit(area, rec_txn_staging(job->txn), job->context->read_back, &committed,
                               err));
    if (!committed)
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
    REC_TRY(rec_master_plan_take_up(job, finished, err));
    if (*finished || !job->writes || !job->plan.id || job->context->dry_run)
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

rec_status rec_job_check_plan(const rec_context *context, rec_error *err)
{
    rec_job *job = NULL;
    rec_status status =
        context->job.mode == REC_JOB_COMMIT ? rec_job_open(context, NULL, &job, err) : REC_OK;
    rec_job_free(job);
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
        REC_TRY(rec_master_plan_settle(job, phases, count, err));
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

rec_status rec_job_fail_damaged(const rec_job *job, const char *what, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA, "the job's stored %s is damaged", what);
    if (job->durable)
        rec_hint_job_command(err, "run the job afresh, after", "abort",
                             rec_txn_area(job->txn)->path);
    return REC_BAD_DATA;
}

rec_status rec_job_commit(rec_job *job, rec_error *err)
{
    if (!job->writes)
        return REC_OK;
    job->made_progress = true;
    if (rec_txn_commit(job->txn, err) == REC_OK)
        return conclude(job, err);
    rec_phase_forget_lost(job, err);
    return err->status;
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
    rec_strings_free(&job->files);
    pthread_mutex_destroy(&job->mutex);
    free(job);
}
