#include "tools/verify/verify.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "store/staged.h"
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

static rec_status check_manifest_names(const rec_verify_results *results, rec_error *err)
{
    rec_names names = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < rec_verify_results_file_count(results); i++) {
        const rec_input *file = rec_verify_results_place(results, i)->file;
        if (rec_names_insert(&names, file->name))
            continue;
        rec_error_set(err, REC_USAGE, "one manifest cannot list two files named \"%s\"",
                      file->name);
        status = rec_hint(err, "name the directory that holds them all, or save one for each");
    }
    rec_names_free(&names);
    return status;
}

/* A manifest that is there may be all that tells what the data once was. */
static rec_status put_unless_other(const rec_context *context, const char *path, rec_view text,
                                   rec_error *err)
{
    rec_status status = rec_store_put(context->output, path, NULL, text, context->overwrite, err);
    if (status != REC_EXISTS)
        return status;
    rec_error_clear(err);
    rec_buf old = {0};
    rec_error ignored = {0};
    bool same = rec_store_read_all(context->output, path, text.size, &old, &ignored) == REC_OK &&
                rec_view_equal(rec_buf_view(&old), text);
    rec_buf_free(&old);
    if (same)
        return REC_OK;
    rec_error_set(err, REC_EXISTS, "\"%s\" exists, and is not the manifest of this data", path);
    return rec_hint(err, "compare with it through --against, or replace it with --overwrite");
}

static rec_status save_manifest(const rec_context *context, const rec_verify_results *results,
                                const char *path, rec_error *err)
{
    const rec_verify_summary *summary = rec_verify_results_summary(results);
    if (summary->errors > 0 || !summary->complete) {
        rec_log(context->observer, REC_LOG_WARNING,
                "\"%s\" was not saved, since a manifest would vouch for this data", path);
        return REC_OK;
    }
    rec_manifest manifest = {0};
    for (size_t i = 0; i < rec_verify_results_file_count(results); i++) {
        const rec_file_outcome *outcome = rec_verify_results_outcome(results, i);
        *REC_APPEND(manifest.shards, manifest.count) =
            (rec_shard_entry){.name = rec_strdup(rec_verify_results_place(results, i)->file->name),
                              .compression = outcome->compression,
                              .size = outcome->stored_bytes,
                              .crc32c = outcome->crc32c,
                              .crc64 = outcome->crc64,
                              .tally = outcome->tally};
    }
    rec_buf text = {0};
    rec_manifest_format(&manifest, (rec_view){0}, &text);
    rec_status status = put_unless_other(context, path, rec_buf_view(&text), err);
    rec_buf_free(&text);
    rec_manifest_free(&manifest);
    return status;
}

static rec_status conclude(const rec_verification *self, rec_error *err)
{
    const rec_verify_options *options = self->options;
    REC_TRY(rec_verify_results_close(self->results, err));
    if (options->save_manifest)
        REC_TRY(save_manifest(self->context, self->results, options->save_manifest, err));
    return options->listener->end(options->listener, rec_verify_results_summary(self->results),
                                  err);
}

static rec_status run(rec_verification *self, const rec_datasets *datasets, rec_error *err)
{
    bool all_checked = true;
    uint64_t bytes = rec_datasets_stored_bytes(datasets);
    self->total_bytes = bytes == REC_UNKNOWN ? bytes : bytes * REC_MAX(self->options->repeat, 1);
    if (self->options->save_manifest)
        REC_TRY(check_manifest_names(self->results, err));
    REC_TRY(rec_verifier_new(self->context, self->options, datasets, &self->verifier, err));
    if (self->context->job.mode != REC_JOB_ONCE) {
        REC_TRY(rec_verify_as_job(self, &all_checked, err));
    } else {
        /* Not as a job, whose results are held whole: here findings flow out as they are made. */
        rec_progress_phase(self->context->observer, "verify", self->total_bytes);
        REC_TRY(rec_verifier_run(self->verifier, rec_verify_results_file_count(self->results),
                                 check_file, self, err));
    }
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
        rec_verification self = {context, options,
                                 .results = rec_verify_results_new(&datasets, options)};
        status = run(&self, &datasets, err);
        *summary = *rec_verify_results_summary(self.results);
        rec_verifier_free(self.verifier);
        rec_verify_results_free(self.results);
    }
    rec_datasets_free(&datasets);
    return status;
}
