#include "base/alloc.h"
#include "base/names.h"
#include "base/parallel.h"
#include "job/state.h"
#include "txn/journal.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LISTED_BYTES 200

typedef struct {
    rec_job *job;
    size_t *units;
    size_t count, calls;
} to_do;

static size_t share_start(size_t count, uint64_t share, uint64_t shares)
{
    return (size_t)((unsigned __int128)count * share / shares);
}

static rec_status run_share(void *context, size_t call, unsigned worker, rec_error *err)
{
    (void)worker;
    const to_do *work = context;
    size_t first = share_start(work->count, call, work->calls);
    size_t end = share_start(work->count, call + 1, work->calls);
    return work->job->phase->run(work->job->self, work->units + first, end - first, err);
}

static rec_status run_missing(rec_job *job, const rec_phase_size *size, const bool *done,
                              rec_error *err)
{
    const rec_job_options *options = &job->context->job;
    size_t first = 0, end = size->units;
    if (options->mode == REC_JOB_TASK) {
        first = share_start(size->units, options->task, job->plan.tasks);
        end = share_start(size->units, options->task + 1, job->plan.tasks);
    }
    to_do work = {.job = job, .units = rec_alloc(end - first, sizeof *work.units)};
    for (size_t unit = first; unit < end; unit++)
        if (!done[unit])
            work.units[work.count++] = unit;
    if (work.count < end - first)
        rec_log(job->context->observer, REC_LOG_NOTE, "%s: %zu of %zu units are done already",
                job->phase->name, end - first - work.count, end - first);

    uint64_t bytes = size->total_bytes;
    if (bytes != REC_UNKNOWN && size->units > 0)
        bytes = share_start(bytes, work.count, size->units);
    if (work.count > 0)
        rec_progress_phase(job->context->observer, job->phase->name, bytes);
    unsigned workers = REC_MAX(size->workers, 1);
    work.calls = size->contiguous ? REC_MIN(workers, work.count) : work.count;
    rec_status status = rec_parallel_for(work.calls, workers, run_share, &work, err);
    free(work.units);
    return status;
}

static char *numbered(char *prefix, uint64_t number)
{
    char *name = rec_format("%s%" PRIu64, prefix, number);
    free(prefix);
    return name;
}

/* Of two processes that finish one unit, the first to store its result wins. */
static rec_status keep_result(rec_job *job, size_t unit, json_object *result, const char *name,
                              rec_staged *staged, rec_error *err)
{
    /* The commit reads it too, but perhaps on another machine, whose disk is not in question. */
    if (staged && job->context->job.mode == REC_JOB_TASK)
        REC_TRY(rec_txn_read_back(job->txn, staged, err));
    json_object *note = rec_json_object();
    rec_json_set_text(note, "job", job->plan.id);
    rec_json_set(note, "result", json_object_get(result));
    if (staged)
        rec_json_set(note, "file", rec_journal_save_file(name, staged));

    char *file = numbered(rec_plan_unit_prefix(job->phase->name), unit);
    rec_error failure = {0};
    rec_status status = rec_area_write_note(rec_txn_area(job->txn), rec_txn_staging(job->txn), file,
                                            note, false, &failure);
    /* After any other failure the result may be there all the same, and needs its file. */
    if (staged)
        rec_staged_keep(staged, status != REC_EXISTS);
    job->made_progress = true;
    free(file);
    json_object_put(note);
    return status == REC_EXISTS ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status absorb(rec_job *job, size_t unit, json_object *result, rec_error *err)
{
    return job->phase->absorb ? job->phase->absorb(job->self, unit, result, err) : REC_OK;
}

static rec_status absorb_in_turn(rec_job *job, size_t unit, json_object *result, rec_error *err)
{
    rec_error *failure = &job->absorb_error;
    pthread_mutex_lock(&job->mutex);
    if (unit != job->absorbed)
        job->waiting[unit] = rec_strdup(rec_json_line(result));
    else if (absorb(job, unit, result, failure) == REC_OK)
        job->absorbed++;
    while (failure->status == REC_OK && job->absorbed < job->units && job->waiting[job->absorbed]) {
        char **text = &job->waiting[job->absorbed];
        json_object *waited = rec_json_revive(*text);
        if (absorb(job, job->absorbed, waited, failure) == REC_OK)
            job->absorbed++;
        json_object_put(waited);
        free(*text);
        *text = NULL;
    }
    rec_status status = rec_error_copy(err, failure);
    pthread_mutex_unlock(&job->mutex);
    return status;
}

rec_status rec_job_finish_unit(rec_job *job, size_t unit, json_object *result, const char *name,
                               rec_staged **staged, rec_error *err)
{
    rec_staged *file = staged ? *staged : NULL;
    if (staged)
        *staged = NULL;
    if (!result)
        result = rec_json_object();
    rec_status status = REC_OK;
    if (job->durable) {
        status = keep_result(job, unit, result, name, file, err);
    } else {
        if (file)
            status = rec_txn_add(job->txn, name, &file, err);
        if (status == REC_OK)
            status = absorb_in_turn(job, unit, result, err);
    }
    rec_staged_free(file);
    json_object_put(result);
    return status;
}

/* Reads stored results ahead, in parallel. */
typedef struct {
    rec_job *job;
    size_t next;
    struct {
        size_t unit;
        json_object *note;
    } * slots;
} gathering;

static rec_status pick_unit(void *context, size_t slot, bool *end, rec_error *err)
{
    (void)err;
    gathering *self = context;
    *end = self->next == self->job->units;
    self->slots[slot].unit = self->next++;
    return REC_OK;
}

static rec_status read_unit(void *context, size_t slot, unsigned worker, rec_error *err)
{
    (void)worker;
    gathering *self = context;
    rec_txn *txn = self->job->txn;
    char *file = numbered(rec_plan_unit_prefix(self->job->phase->name), self->slots[slot].unit);
    json_object_put(self->slots[slot].note);
    rec_status status = rec_area_read_note(rec_txn_area(txn), rec_txn_staging(txn), file,
                                           &self->slots[slot].note, err);
    const char *id = rec_json_text(self->slots[slot].note, "job");
    if (status == REC_OK && (!id || strcmp(id, self->job->plan.id) != 0)) {
        status = rec_fail(err, REC_CHANGED, "\"%s/%s\" is gone, or belongs to another job",
                          rec_txn_staging(txn), file);
        rec_hint(err, "remove that file, and run its task again");
    }
    free(file);
    return status;
}

static rec_status gather(rec_job *job, rec_error *err)
{
    unsigned threads = REC_MIN(REC_MAX(rec_txn_area(job->txn)->traits.streams, 1), 16);
    gathering self = {.job = job, .slots = rec_alloc(threads + 1, sizeof *self.slots)};
    rec_pipeline_steps steps = {pick_unit, read_unit, &self, threads + 1, threads};
    rec_pipeline *pipeline = NULL;
    rec_strings_free(&job->files);
    rec_status status = rec_pipeline_start(&steps, &pipeline, err);
    size_t slot;
    while (status == REC_OK && (status = rec_pipeline_next(pipeline, &slot, err)) == REC_OK &&
           slot != REC_PIPELINE_END) {
        json_object *note = self.slots[slot].note;
        json_object *file = rec_json_get(note, "file", json_type_object);
        if (file && job->context->job.mode != REC_JOB_TASK)
            status = rec_txn_load(job->txn, file, err);
        const char *name = rec_json_text(file, "name");
        rec_strings_add(&job->files, name ? name : "");
        if (status == REC_OK)
            status = absorb(job, self.slots[slot].unit,
                            rec_json_get(note, "result", json_type_object), err);
    }
    rec_pipeline_free(pipeline);
    for (size_t i = 0; i < steps.slot_count; i++)
        json_object_put(self.slots[i].note);
    free(self.slots);
    return status;
}

static rec_status require_all_done(const rec_job *job, const bool *done, rec_error *err)
{
    uint64_t tasks = job->plan.tasks;
    bool *task_done = rec_alloc(tasks, sizeof *task_done);
    for (uint64_t task = 0; task < tasks; task++) {
        size_t first = share_start(job->units, task, tasks),
               end = share_start(job->units, task + 1, tasks);
        task_done[task] = !memchr(done + first, false, end - first);
    }
    rec_buf missing = {0};
    rec_plan_list_missing(task_done, tasks, &missing);
    rec_status status = REC_OK;
    if (missing.size > 0) {
        status = rec_fail(err, REC_NOT_FOUND, "the phase \"%s\" is not done: it lacks task %.*s%s",
                          job->phase->name, MAX_LISTED_BYTES, rec_buf_text(&missing),
                          missing.size > MAX_LISTED_BYTES ? "..." : "");
        rec_hint(err, "run each of them first: rec-job run PLAN --phase %s --task I",
                 job->phase->name);
    }
    rec_buf_free(&missing);
    free(task_done);
    return status;
}

static rec_status mark_task_done(const rec_job *job, rec_error *err)
{
    char *name =
        numbered(rec_plan_task_prefix(&job->plan, job->phase->name), job->context->job.task);
    json_object *nothing = rec_json_object();
    rec_status status = rec_area_write_note(rec_txn_area(job->txn), rec_txn_staging(job->txn), name,
                                            nothing, true, err);
    json_object_put(nothing);
    free(name);
    return status;
}

static rec_status remove_note(const rec_job *job, char *name, rec_error *err)
{
    rec_status status =
        rec_area_remove_note(rec_txn_area(job->txn), rec_txn_staging(job->txn), name, err);
    free(name);
    return status;
}

/* The task's mark goes first, so that it never speaks for a unit that is gone. */
static rec_status forget_units(const rec_job *job, const rec_names *lost, bool *task_done,
                               rec_error *err)
{
    const char *phase = job->phase->name;
    uint64_t task = 0;
    for (size_t unit = 0; unit < job->files.count; unit++) {
        if (rec_names_find(lost, rec_view_text(job->files.items[unit])) == REC_NAME_ABSENT)
            continue;
        while (share_start(job->units, task + 1, job->plan.tasks) <= unit)
            task++;
        if (task_done[task])
            REC_TRY(remove_note(job, numbered(rec_plan_task_prefix(&job->plan, phase), task), err));
        task_done[task] = false;
        REC_TRY(remove_note(job, numbered(rec_plan_unit_prefix(phase), unit), err));
    }
    return REC_OK;
}

void rec_phase_forget_lost(const rec_job *job, rec_error *err)
{
    const rec_strings *names = rec_txn_lost(job->txn);
    if (!job->durable || names->count == 0)
        return;
    rec_names lost = {0};
    for (size_t i = 0; i < names->count; i++)
        rec_names_add(&lost, rec_view_text(names->items[i]));
    bool *task_done = rec_alloc(job->plan.tasks, sizeof *task_done);
    memset(task_done, true, job->plan.tasks);
    rec_error failure = {0};
    rec_status status = forget_units(job, &lost, task_done, &failure);
    rec_buf tasks = {0};
    rec_plan_list_missing(task_done, job->plan.tasks, &tasks);
    *err->hint = 0;
    if (status != REC_OK || tasks.size == 0 || job->context->job.mode == REC_JOB_RESUME)
        rec_hint(err, "nothing was published; run the command again to write what was lost");
    else
        rec_hint(err,
                 "nothing was published; run task %.*s%s again, and then the commit: rec-job run "
                 "PLAN --phase %s --task I",
                 MAX_LISTED_BYTES, rec_buf_text(&tasks), tasks.size > MAX_LISTED_BYTES ? "..." : "",
                 job->phase->name);
    rec_buf_free(&tasks);
    free(task_done);
    rec_names_free(&lost);
}

static rec_status run_durably(rec_job *job, const rec_phase_size *size, bool *done, bool execute,
                              bool absorb_all, rec_error *err)
{
    char *prefix = rec_plan_unit_prefix(job->phase->name);
    rec_status status = rec_plan_find_done(job->context->output, rec_txn_staging(job->txn), prefix,
                                           done, size->units, err);
    free(prefix);
    REC_TRY(status);
    REC_TRY(execute ? run_missing(job, size, done, err) : require_all_done(job, done, err));
    return absorb_all ? gather(job, err) : mark_task_done(job, err);
}

static rec_status run_in_memory(rec_job *job, const rec_phase_size *size, const bool *done,
                                rec_error *err)
{
    job->waiting = rec_alloc(size->units, sizeof *job->waiting);
    job->absorbed = 0;
    rec_error_clear(&job->absorb_error);
    rec_status status = run_missing(job, size, done, err);
    if (status == REC_OK && job->absorbed < size->units)
        status =
            rec_fail(err, REC_IO, "internal error: unit %zu of the phase \"%s\" gave no result",
                     job->absorbed, job->phase->name);
    for (size_t unit = 0; unit < size->units; unit++)
        free(job->waiting[unit]);
    free(job->waiting);
    job->waiting = NULL;
    return status;
}

rec_status rec_phase_run(rec_job *job, const rec_phase *phase, bool execute, bool absorb_all,
                         rec_error *err)
{
    rec_phase_size size = {.total_bytes = REC_UNKNOWN};
    job->phase = phase;
    REC_TRY(phase->prepare(job->self, &size, err));
    job->units = size.units;
    bool *done = rec_alloc(size.units, sizeof *done);
    rec_status status = job->durable ? run_durably(job, &size, done, execute, absorb_all, err)
                                     : run_in_memory(job, &size, done, err);
    free(done);
    return status;
}
