#include "tools/verify/verify.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"
#include "tools/verify/check.h"
#include "tools/verify/save_manifest.h"
#include "tools/verify/tasks.h"

#include <math.h>

/* Reading ahead gains nothing from more, and a scan on two cores must stay small. */
#define READ_AHEAD_BYTES_PER_JOB (16 * REC_MIB)
/* Buffers, a decoder, and the way back that a search through damage needs. */
#define WORKER_BYTES (8 * REC_MIB)

typedef struct {
    const rec_context *context;
    const rec_verify_options *options;
    rec_verify_results *results;
    rec_inspection *inspection;
    unsigned workers;
    uint64_t total_bytes; /* REC_UNKNOWN if a stream is among the files */
    size_t worker_read_ahead;
} verification;

typedef struct {
    rec_verify_results *results;
    size_t file;
} results_line;

static rec_status share_out(verification *self, rec_error *err)
{
    const rec_context *context = self->context;
    size_t count = rec_verify_results_file_count(self->results);
    size_t least_read_ahead = 1;
    unsigned streams = 0;
    for (size_t i = 0; i < count; i++) {
        const rec_input *file = rec_verify_results_place(self->results, i)->file;
        rec_store_traits traits;
        REC_TRY(rec_store_get_traits(context->input, file->path, &traits, err));
        streams = REC_MAX(streams, traits.streams);
        least_read_ahead = REC_MAX(least_read_ahead, traits.min_source_bytes);
        bool known = self->total_bytes != REC_UNKNOWN && file->info.size != REC_UNKNOWN;
        self->total_bytes = known ? self->total_bytes + file->info.size : REC_UNKNOWN;
    }
    size_t read_ahead =
        REC_MIN(context->memory_bytes / 2, READ_AHEAD_BYTES_PER_JOB * context->jobs);
    streams = (unsigned)REC_MIN(streams, read_ahead / least_read_ahead);
    unsigned workers = rec_context_workers(context, streams, WORKER_BYTES);
    self->workers = (unsigned)REC_MAX(REC_MIN(workers, count), 1);
    self->worker_read_ahead = read_ahead / self->workers;
    return REC_OK;
}

/* Threads go with a file's share of the bytes, so that one giant among dwarfs gets them all. */
static unsigned threads_for(const verification *self, const rec_input *file)
{
    unsigned jobs = rec_context_workers(self->context, 0, WORKER_BYTES);
    if (self->total_bytes == REC_UNKNOWN || self->context->job.mode == REC_JOB_TASK)
        return file->info.size < REC_MIB ? 1 : jobs;
    if (file->info.size < REC_MIB)
        return 1;
    return (unsigned)ceil((double)jobs * (double)file->info.size / (double)self->total_bytes);
}

static rec_status check_file(void *context, size_t file, rec_emit_fn *emit, void *emit_context,
                             rec_file_outcome *outcome, rec_error *err)
{
    const verification *self = context;
    const rec_place *place = rec_verify_results_place(self->results, file);
    unsigned threads = threads_for(self, place->file);
    rec_check check = {.context = self->context,
                       .options = self->options,
                       .inspection = self->inspection,
                       .place = place,
                       .threads = threads,
                       .memory_bytes = self->worker_read_ahead,
                       .emit = emit,
                       .emit_context = emit_context};
    return rec_check_file(&check, outcome, err);
}

static void add_to_results(void *context, const rec_finding *finding)
{
    const results_line *line = context;
    rec_verify_results_add(line->results, line->file, finding);
}

static rec_status check_into_results(void *context, size_t file, unsigned worker, rec_error *err)
{
    (void)worker;
    const verification *self = context;
    results_line line = {self->results, file};
    rec_file_outcome outcome;
    rec_status status = check_file(context, file, add_to_results, &line, &outcome, err);
    rec_verify_results_finish(self->results, file, status == REC_OK ? &outcome : NULL);
    return status;
}

static rec_status check_files(verification *self, bool *all_checked, rec_error *err)
{
    uint64_t total = self->total_bytes;
    if (total != REC_UNKNOWN)
        total *= REC_MAX(self->options->repeat, 1);
    if (self->context->job.mode != REC_JOB_ONCE) {
        const rec_inspector *inspector = self->options->inspector;
        rec_verify_work work = {self->workers, total, check_file, self,
                                inspector ? inspector->rules_hash : 0};
        return rec_verify_as_job(self->context, &work, self->results, all_checked, err);
    }
    /* Not as a job, whose results are held whole: here findings flow out as they are made. */
    *all_checked = true;
    rec_progress_phase(self->context->observer, "verify", total);
    return rec_parallel_for(rec_verify_results_file_count(self->results), self->workers,
                            check_into_results, self, err);
}

static rec_status begin_inspection(verification *self, const rec_datasets *datasets, rec_error *err)
{
    rec_inspector *inspector = self->options->inspector;
    if (!inspector || self->options->quick)
        return REC_OK;
    REC_TRY(inspector->begin(inspector, datasets, self->context->jobs, err));
    if (!inspector->idle)
        self->inspection =
            rec_inspection_new(inspector, self->context->jobs, self->options->max_findings);
    return REC_OK;
}

static rec_status conclude(const verification *self, rec_error *err)
{
    const rec_verify_options *options = self->options;
    rec_verify_results_close(self->results);
    if (options->inspector && !options->quick)
        REC_TRY(options->inspector->finish(options->inspector, rec_verify_results_add_last,
                                           self->results, err));
    rec_verify_results_judge_rest(self->results);
    if (options->save_manifest)
        REC_TRY(rec_manifest_save(self->context, self->results, options->save_manifest, err));
    return options->listener->end(options->listener, rec_verify_results_summary(self->results),
                                  err);
}

static rec_status run(verification *self, const rec_datasets *datasets, rec_error *err)
{
    bool all_checked = false;
    if (self->options->save_manifest)
        REC_TRY(rec_manifest_check_names(self->results, err));
    REC_TRY(share_out(self, err));
    REC_TRY(begin_inspection(self, datasets, err));
    REC_TRY(check_files(self, &all_checked, err));
    return all_checked ? conclude(self, err) : REC_OK;
}

rec_status rec_verify(const rec_context *context, const char *const *arguments, size_t count,
                      const rec_verify_options *options, rec_verify_summary *summary,
                      rec_error *err)
{
    rec_datasets datasets = {0};
    uint64_t findings_that_fit = context->memory_bytes / 2 / sizeof(rec_finding);
    rec_find_options find = {.against = options->against,
                             .threads = context->jobs,
                             .allow_empty = options->allow_empty,
                             .missing_named = REC_MIN(options->max_findings, findings_that_fit)};
    *summary = (rec_verify_summary){0};
    rec_status status = rec_datasets_find(context->input, arguments, count, &find, &datasets, err);
    if (status == REC_OK) {
        verification self = {.context = context,
                             .options = options,
                             .results = rec_verify_results_new(&datasets, options)};
        status = run(&self, &datasets, err);
        *summary = *rec_verify_results_summary(self.results);
        rec_inspection_free(self.inspection);
        rec_verify_results_free(self.results);
    }
    rec_datasets_free(&datasets);
    return status;
}
