#include "tools/verify/verify.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "tools/verify/check.h"
#include "tools/verify/save_manifest.h"
#include "tools/verify/tasks.h"

typedef struct {
    const rec_context *context;
    const rec_verify_options *options;
    rec_verify_results *results;
    rec_verifier *verifier;
} verification;

typedef struct {
    rec_verify_results *results;
    size_t file;
} file_results;

static void add_to_results(void *context, const rec_finding *finding)
{
    const file_results *own = context;
    rec_verify_results_add(own->results, own->file, finding);
}

static rec_status check_file(void *context, rec_walker *walker, size_t file, rec_error *err)
{
    const verification *self = context;
    rec_file_outcome outcome;
    rec_status status =
        rec_verifier_check(self->verifier, walker, rec_verify_results_place(self->results, file),
                           add_to_results, &(file_results){self->results, file}, &outcome, err);
    if (status == REC_OK && (status = rec_cancel_check(err)) == REC_OK)
        rec_verify_results_finish(self->results, file, &outcome);
    else
        rec_file_outcome_free(&outcome);
    return status;
}

static rec_status check_files(verification *self, uint64_t bytes, bool *all_checked, rec_error *err)
{
    if (bytes != REC_UNKNOWN)
        bytes *= REC_MAX(self->options->repeat, 1);
    if (self->context->job.mode != REC_JOB_ONCE) {
        const rec_inspector *inspector = self->options->inspector;
        rec_verify_job job = {self->verifier, self->results, bytes,
                              inspector ? inspector->rules_hash : 0};
        return rec_verify_as_job(self->context, &job, all_checked, err);
    }
    /* Not as a job, whose results are held whole: here findings flow out as they are made. */
    *all_checked = true;
    rec_progress_phase(self->context->observer, "verify", bytes);
    return rec_verifier_run(self->verifier, rec_verify_results_file_count(self->results),
                            check_file, self, err);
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
    REC_TRY(rec_verifier_new(self->context, self->options, datasets, &self->verifier, err));
    REC_TRY(check_files(self, rec_datasets_stored_bytes(datasets), &all_checked, err));
    return all_checked ? conclude(self, err) : REC_OK;
}

rec_status rec_verify(const rec_context *context, const char *const *arguments, size_t count,
                      const rec_verify_options *options, rec_verify_summary *summary,
                      rec_error *err)
{
    rec_datasets datasets = {0};
    uint64_t findings_that_fit = rec_budget_left() / 2 / sizeof(rec_finding);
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
        rec_verifier_free(self.verifier);
        rec_verify_results_free(self.results);
    }
    rec_datasets_free(&datasets);
    return status;
}
