#include "tools/verify/verify.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "tools/verify/accept_edits.h"
#include "tools/verify/meanings.h"
#include "tools/verify/save_manifest.h"
#include "tools/verify/tasks.h"

static rec_status check_file(void *context, rec_walker *walker, size_t file, rec_error *err)
{
    const rec_verification *self = context;
    rec_file_outcome outcome;
    rec_status status =
        rec_verifier_check(self->verifier, walker, rec_verify_results_place(self->results, file),
                           rec_verify_results_add, self->results, &outcome, err);
    if (status == REC_OK && (status = rec_cancel_check(err)) == REC_OK)
        rec_verify_results_finish(self->results, file, &outcome);
    else
        rec_file_outcome_free(&outcome);
    return status;
}

static rec_status conclude(const rec_verification *self, const rec_datasets *datasets,
                           const char *const *arguments, size_t count, rec_error *err)
{
    const rec_verify_options *options = self->options;
    REC_TRY(rec_verify_meanings(self->context, datasets, arguments, count, options, self->results,
                                err));
    REC_TRY(rec_verify_results_close(self->results, err));
    if (options->save_manifest)
        REC_TRY(
            rec_save_manifest(self->context, datasets, self->results, options->save_manifest, err));
    return options->listener->end(options->listener, rec_verify_results_summary(self->results),
                                  err);
}

static rec_status run(rec_verification *self, const rec_datasets *datasets,
                      const char *const *arguments, size_t count, rec_error *err)
{
    bool all_checked = true;
    uint64_t bytes = rec_datasets_stored_bytes(datasets);
    self->total_bytes = bytes == REC_UNKNOWN ? bytes : bytes * REC_MAX(self->options->repeat, 1);
    if (self->options->save_manifest)
        REC_TRY(rec_check_manifest_names(self->results, err));
    REC_TRY(rec_verifier_new(self->context, self->options, datasets, &self->verifier, err));
    if (self->context->job.mode != REC_JOB_ONCE) {
        REC_TRY(rec_verify_as_job(self, &all_checked, err));
    } else {
        /* Not as a job, whose results are held whole: here findings flow out as they are made. */
        rec_progress_phase(self->context->observer, "verify", self->total_bytes);
        REC_TRY(rec_verifier_run(self->verifier, rec_verify_results_file_count(self->results),
                                 check_file, self, err));
    }
    return all_checked ? conclude(self, datasets, arguments, count, err) : REC_OK;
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
    if (options->accept_edits)
        REC_TRY(rec_accept_edits(context, arguments, count, &find, err));
    rec_status status = rec_datasets_find(context->input, arguments, count, &find, &datasets, err);
    if (status == REC_OK) {
        rec_count_side_files_as_checked(&datasets);
        rec_verification self = {context, options,
                                 .results = rec_verify_results_new(&datasets, options)};
        status = run(&self, &datasets, arguments, count, err);
        *summary = *rec_verify_results_summary(self.results);
        rec_verifier_free(self.verifier);
        rec_verify_results_free(self.results);
    }
    rec_datasets_free(&datasets);
    return status;
}
