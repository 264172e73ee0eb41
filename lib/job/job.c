#include "job/job.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "base/names.h"
#include "base/parallel.h"
#include "job/plan.h"
#include "json/json.h"
#include "store/path.h"
#include "store/through.h"
#include "txn/journal.h"
#include "txn/recover.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#define MAX_LISTED_BYTES 200
/* Of stored results, at once. */
#define MAX_READERS 16
#define OUTDATED "another release began this job by other rules"

struct rec_job {
    const rec_context *context;
    rec_txn *txn; /* NULL if it writes no files and keeps no results */
    bool writes, durable;
    rec_plan plan; /* its id is NULL until the job has one in staging */
    bool plan_is_new;
    uint64_t recipe;      /* a hash of the options */
    uint64_t fingerprint; /* and of the inputs too */
    uint64_t side_inputs, rules;
    bool has_other_phases; /* than its plan */
    bool lacks_units;      /* of a phase that had to be done */
    bool names_files;
    rec_short_text named_files; /* their hash; "" unless this process looked at them */
    bool reads_stream;
    atomic_bool made_progress;

    const rec_phase *phase;
    void *self;
    rec_status (*before_phases)(void *self, rec_error *err);
    pthread_mutex_t mutex;
    char **waiting; /* results that came before their turn, as text, which is smaller */
    size_t units, absorbed;
    rec_error absorb_error;
    rec_strings files; /* of a durable job's latest phase: what each unit staged, or "" */
};

/* The fingerprint: what a job is held to. */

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

void rec_job_add_rule(rec_job *job, const char *text)
{
    job->rules = hash_text(text, job->rules);
}

static bool is_outdated(const rec_job *job)
{
    const char *planned = job->plan.rules;
    bool same_rules =
        planned ? strcmp(planned, rec_hex64_text(job->rules).text) == 0 : job->rules == 0;
    return job->plan.id && (!same_rules || job->has_other_phases);
}

static bool is_step_of_plan(const rec_job *job)
{
    return job->context->job.mode == REC_JOB_TASK || job->context->job.mode == REC_JOB_COMMIT;
}

bool rec_job_is_redone(const rec_job *job)
{
    return is_step_of_plan(job) && is_outdated(job);
}

static uint64_t hash_with_rules(const rec_job *job)
{
    uint64_t hash = hash_text(rec_hex64_text(job->side_inputs).text, job->fingerprint);
    return job->rules ? hash_text(rec_hex64_text(job->rules).text, hash) : hash;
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
    return rec_hex64_text(hash_text(job->named_files.text, hash_with_rules(job)));
}

/* The master plan: the copy in staging, to which every later run is held. */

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
    /* Version 1 counted other files as inputs, and none of its work will be used. */
    if (!plan->rules && is_outdated(job))
        return NULL;
    if (differs(plan->fingerprint, rec_hex64_text(job->fingerprint)))
        return "inputs or the destination";
    if (plan->rules && differs(plan->side_inputs, rec_hex64_text(job->side_inputs)))
        return "inputs, their ctimes or their side files";
    return differs(plan->named_files, job->named_files) ? "files that the rows name" : NULL;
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
        .rules = rec_strdup(rec_hex64_text(job->rules).text),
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
    bool outdated = job->writes && is_outdated(job);
    job->plan_is_new = !job->plan.id || !job->writes || outdated;
    if (outdated)
        rec_log(job->context->observer, REC_LOG_NOTE, OUTDATED ", so it starts again");
    if (!job->plan_is_new && !planning)
        return REC_OK;
    if (job->plan_is_new) {
        rec_plan_free(&job->plan);
        job->has_other_phases = false;
        REC_TRY(rec_area_sweep(area, staging, outdated, err));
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

/* Once the inputs are known: refuses a job that changed, and stores the plan of a new one. */
static rec_status settle_plan(rec_job *job, const rec_phase *phases, size_t count, rec_error *err)
{
    rec_job_mode mode = job->context->job.mode;
    if (job->reads_stream) {
        rec_error_set(err, REC_USAGE,
                      "--resume and --plan need inputs that can be read again, not a pipe");
        return rec_hint(err, "save the stream to a file first, or leave that option out");
    }
    bool replanning_report = mode == REC_JOB_PLAN && !job->writes;
    const char *changed = job->plan.id && !replanning_report ? what_changed(job) : NULL;
    if (changed) {
        rec_error_set(err, REC_CHANGED, "the %s changed since this job began, so it cannot go on",
                      changed);
        return rec_hint_job_command(err,
                                    "give the command as it was, or discard the job's progress",
                                    "abort", rec_txn_area(job->txn)->path);
    }
    job->has_other_phases = count != job->plan.phases.count;
    for (size_t i = 0; i < count; i++)
        job->has_other_phases |= !rec_job_has_phase(job, phases[i].name);
    return is_step_of_plan(job) ? REC_OK : store_plan(job, phases, count, err);
}

/* Opening a job, which may have been begun, or may need only the end of its commit. */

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
    if (job->context->job.plan)
        REC_TRY(confine_reports(job, err));
    REC_TRY(load_master(job, err));
    if (is_step_of_plan(job))
        REC_TRY(check_given_plan(job, finished, err));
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
    return job->plan.id && !job->plan_is_new && (is_step_of_plan(job) || !is_outdated(job));
}

bool rec_job_has_phase(const rec_job *job, const char *name)
{
    return rec_strings_contain(&job->plan.phases, name);
}

/* Running one phase. */

typedef struct {
    rec_job *job;
    size_t *units;
    size_t count, calls;
} to_do;

static rec_status run_share(void *context, size_t call, unsigned worker, rec_error *err)
{
    (void)worker;
    const to_do *work = context;
    size_t first = rec_share_of(work->count, call, work->calls);
    size_t end = rec_share_of(work->count, call + 1, work->calls);
    return work->job->phase->run(work->job->self, work->units + first, end - first, err);
}

static rec_status run_missing(rec_job *job, const rec_phase_size *size, const bool *done,
                              rec_error *err)
{
    const rec_job_options *options = &job->context->job;
    size_t first = 0, end = size->units;
    if (options->mode == REC_JOB_TASK) {
        first = rec_share_of(size->units, options->task, job->plan.tasks);
        end = rec_share_of(size->units, options->task + 1, job->plan.tasks);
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
        bytes = rec_share_of(bytes, work.count, size->units);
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

/* Tasks may run at once, so none can clear an outdated job's units. They are passed over. */
static char *unit_prefix(const rec_job *job)
{
    char *usual = rec_plan_unit_prefix(job->phase->name);
    if (!rec_job_is_redone(job))
        return usual;
    char *prefix = rec_format("%s-%s", rec_hex64_text(hash_with_rules(job)).text, usual);
    free(usual);
    return prefix;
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

    char *file = numbered(unit_prefix(job), unit);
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

static rec_status absorb_in_turn(rec_job *job, size_t unit, json_object *result, rec_error *err)
{
    rec_error *failure = &job->absorb_error;
    pthread_mutex_lock(&job->mutex);
    if (unit != job->absorbed)
        job->waiting[unit] = rec_strdup(rec_json_line(result));
    else if (job->phase->absorb(job->self, unit, result, failure) == REC_OK)
        job->absorbed++;
    while (failure->status == REC_OK && job->absorbed < job->units && job->waiting[job->absorbed]) {
        char **text = &job->waiting[job->absorbed];
        json_object *waited = rec_json_revive(*text);
        if (job->phase->absorb(job->self, job->absorbed, waited, failure) == REC_OK)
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

static rec_status load_result(rec_job *job, size_t unit, json_object *note, rec_error *err)
{
    json_object *file = rec_json_get(note, "file", json_type_object);
    json_object *result = rec_json_get(note, "result", json_type_object);
    const char *name = rec_json_text(file, "name");
    job->files.items[unit] = rec_strdup(name ? name : "");
    if (file && job->context->job.mode != REC_JOB_TASK)
        REC_TRY(rec_txn_load(job->txn, file, err));
    /* The phase says in its own words what an empty result lacks. */
    return absorb_in_turn(job, unit,
                          result ? result : rec_json_set(note, "result", rec_json_object()), err);
}

static rec_status read_result(void *context, size_t unit, unsigned worker, rec_error *err)
{
    (void)worker;
    rec_job *job = context;
    const char *staging = rec_txn_staging(job->txn);
    char *file = numbered(unit_prefix(job), unit);
    json_object *note = NULL;
    rec_status status = rec_area_read_note(rec_txn_area(job->txn), staging, file, &note, err);
    const char *id = rec_json_text(note, "job");
    if (status == REC_OK && (!id || strcmp(id, job->plan.id) != 0)) {
        rec_error_set(err, REC_CHANGED, "\"%s/%s\" is gone, or belongs to another job", staging,
                      file);
        status = rec_hint(err, "remove that file, and run its task again");
    }
    if (status == REC_OK)
        status = load_result(job, unit, note, err);
    json_object_put(note);
    free(file);
    return status;
}

static rec_status gather(rec_job *job, rec_error *err)
{
    unsigned threads = REC_MIN(REC_MAX(rec_txn_area(job->txn)->traits.streams, 1), MAX_READERS);
    rec_strings_free(&job->files);
    job->files = (rec_strings){rec_alloc(job->units, sizeof *job->files.items), job->units};
    return rec_parallel_for(job->units, threads, read_result, job, err);
}

static rec_status require_all_done(rec_job *job, const bool *done, rec_error *err)
{
    uint64_t tasks = job->plan.tasks;
    bool *task_done = rec_alloc(tasks, sizeof *task_done);
    for (uint64_t task = 0; task < tasks; task++) {
        size_t first = rec_share_of(job->units, task, tasks),
               end = rec_share_of(job->units, task + 1, tasks);
        task_done[task] = !memchr(done + first, false, end - first);
    }
    rec_buf missing = {0};
    rec_plan_list_missing(task_done, tasks, &missing);
    rec_status status = REC_OK;
    job->lacks_units = missing.size > 0;
    if (job->lacks_units) {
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
    const rec_job_options *options = &job->context->job;
    char *name = numbered(rec_plan_task_prefix(&job->plan, options->phase), options->task);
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
        while (rec_share_of(job->units, task + 1, job->plan.tasks) <= unit)
            task++;
        if (task_done[task])
            REC_TRY(remove_note(job, numbered(rec_plan_task_prefix(&job->plan, phase), task), err));
        task_done[task] = false;
        REC_TRY(remove_note(job, numbered(unit_prefix(job), unit), err));
    }
    return REC_OK;
}

/* After a failed commit: forgets the units whose files were lost, and says how to redo them. */
static void forget_lost(const rec_job *job, rec_error *err)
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
    char *prefix = unit_prefix(job);
    rec_status status = rec_plan_find_done(job->context->output, rec_txn_staging(job->txn), prefix,
                                           done, size->units, err);
    free(prefix);
    REC_TRY(status);
    REC_TRY(execute ? run_missing(job, size, done, err) : require_all_done(job, done, err));
    return absorb_all ? gather(job, err) : mark_task_done(job, err);
}

/* Runs what is missing of a phase, or of one task's share, if `execute`. Then absorbs, if asked. */
static rec_status run_phase(rec_job *job, const rec_phase *phase, bool execute, bool absorb_all,
                            rec_error *err)
{
    rec_phase_size size = {.total_bytes = REC_UNKNOWN};
    job->phase = phase;
    REC_TRY(phase->prepare(job->self, &size, err));
    job->units = size.units;
    bool *done = rec_alloc(size.units, sizeof *done);
    job->waiting = rec_alloc(size.units, sizeof *job->waiting);
    job->absorbed = 0;
    rec_error_clear(&job->absorb_error);
    rec_status status = job->durable ? run_durably(job, &size, done, execute, absorb_all, err)
                                     : run_missing(job, &size, done, err);
    if (status == REC_OK && absorb_all && job->absorbed < size.units)
        status =
            rec_fail(err, REC_IO, "internal error: unit %zu of the phase \"%s\" gave no result",
                     job->absorbed, phase->name);
    for (size_t unit = 0; unit < size.units; unit++)
        free(job->waiting[unit]);
    free(job->waiting);
    free(done);
    return status;
}

/* Running and ending the whole job. */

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
    if (!rec_job_has_phase(job, options->phase) || options->task >= job->plan.tasks)
        return rec_fail(err, REC_USAGE, "the job has no task %" PRIu64 " in a phase \"%s\"",
                        options->task, options->phase);
    if (wanted == count)
        return mark_task_done(job, err);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < wanted; i++)
        status = run_phase(job, &phases[i], false, true, err);
    if (status == REC_OK)
        return run_phase(job, &phases[wanted], true, false, err);
    if (!job->lacks_units || !rec_job_is_redone(job))
        return status;
    /* Were each task to redo the earlier phases, all of them would do the same work. */
    rec_error_clear(err);
    return mark_task_done(job, err);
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
    bool redone = rec_job_is_redone(job);
    if (redone)
        rec_log(job->context->observer, REC_LOG_NOTE,
                OUTDATED ", so the commit does what no task has done again; to share that work "
                         "among tasks, plan the job again");
    if (mode == REC_JOB_TASK)
        return run_task(job, phases, count, err);
    for (size_t i = 0; i < count; i++)
        REC_TRY(run_phase(job, &phases[i], mode != REC_JOB_COMMIT || redone, true, err));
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
    forget_lost(job, err);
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
