#include "tools/verify/tasks.h"

#include "job/job.h"
#include "json/json.h"
#include "store/path.h"
#include "tfds/info.h"

#include <inttypes.h>
#include <stdlib.h>

/* A unit's result is held in memory whole. */
#define MAX_KEPT_FINDINGS 5000

typedef struct {
    const rec_verification *work;
    rec_job *job;
    const size_t *units; /* that are being checked */
} verify_job;

typedef struct {
    json_object *findings;
    uint64_t left_out[REC_FINDING_ID_COUNT][2]; /* errors and warnings */
} unit_report;

static void keep_finding(void *context, size_t file, const rec_finding *finding)
{
    (void)file;
    unit_report *report = context;
    if (rec_json_length(report->findings) < MAX_KEPT_FINDINGS)
        rec_json_push(report->findings, rec_finding_to_json(finding));
    else
        report->left_out[finding->id][finding->warning] += rec_finding_count(finding);
}

static void note_left_out(unit_report *report, const char *path, rec_finding_id id, bool warning)
{
    uint64_t count = report->left_out[id][warning];
    if (count == 0)
        return;
    rec_finding finding;
    rec_finding_init(&finding, id, path, "%" PRIu64 " more findings in the file are not listed",
                     count);
    finding.warning = warning;
    finding.count = count;
    rec_finding_hint(&finding, "check this file without --plan to see them all");
    rec_json_push(report->findings, rec_finding_to_json(&finding));
}

static void outcome_to_json(const rec_file_outcome *outcome, json_object *json)
{
    rec_json_set_text(json, "compression", rec_compression_name(outcome->compression));
    rec_tally_to_json(&outcome->tally, json);
    rec_json_set_count(json, "stream_bytes", outcome->stream_bytes);
    rec_json_set_count(json, "stored_bytes", outcome->stored_bytes);
    rec_json_set_count(json, "crc32c", outcome->crc32c);
    rec_json_set_text(json, "crc64", rec_hex64_text(outcome->crc64).text);
    rec_json_set_count(json, "faulty_passes", outcome->faulty_passes);
    rec_json_set_bool(json, "scanned", outcome->scanned);
    rec_json_set_bool(json, "passes_agree", outcome->passes_agree);
    rec_json_set_bool(json, "evicted", outcome->evicted);
    rec_json_set_bool(json, "cured", outcome->cured);
}

static bool outcome_from_json(json_object *json, rec_file_outcome *outcome)
{
    const char *compression = rec_json_text(json, "compression");
    const char *crc64 = rec_json_text(json, "crc64");
    rec_error ignored = {0};
    rec_codec codec = {0};
    uint64_t crc32c = 0;
    *outcome = (rec_file_outcome){.scanned = rec_json_bool(json, "scanned"),
                                  .passes_agree = rec_json_bool(json, "passes_agree"),
                                  .evicted = rec_json_bool(json, "evicted"),
                                  .cured = rec_json_bool(json, "cured")};
    bool valid = compression && rec_codec_parse(compression, &codec, &ignored) == REC_OK && crc64 &&
                 rec_parse_hex(crc64, &outcome->crc64) && rec_json_count(json, "crc32c", &crc32c) &&
                 rec_tally_from_json(json, &outcome->tally) &&
                 rec_json_count(json, "stream_bytes", &outcome->stream_bytes) &&
                 rec_json_count(json, "stored_bytes", &outcome->stored_bytes) &&
                 rec_json_count(json, "faulty_passes", &outcome->faulty_passes);
    outcome->compression = codec.compression;
    outcome->crc32c = (uint32_t)crc32c;
    return valid;
}

static rec_status prepare(void *context, rec_phase_size *size, rec_error *err)
{
    (void)err;
    const verify_job *self = context;
    *size = (rec_phase_size){.units = rec_verify_results_file_count(self->work->results),
                             .workers = 1,
                             .contiguous = true, /* so that one walk gets them all */
                             .total_bytes = self->work->total_bytes};
    return REC_OK;
}

static rec_status run_unit(void *context, rec_walker *walker, size_t piece, rec_error *err)
{
    const verify_job *self = context;
    size_t unit = self->units[piece];
    const rec_place *place = rec_verify_results_place(self->work->results, unit);
    unit_report report = {.findings = rec_json_array()};
    json_object *result = rec_json_object();
    rec_file_outcome outcome;
    rec_json_set(result, "findings", report.findings);
    rec_status status = rec_verifier_check(self->work->verifier, walker, place, keep_finding,
                                           &report, &outcome, err);
    /* A file that could not be read fails its task, so that the engine tries it again. */
    if (status == REC_OK && outcome.failure) {
        status = rec_fail(err, REC_IO, "%s", outcome.failure);
        rec_hint(err, "%s", outcome.failure_hint ? outcome.failure_hint : "run the task again");
    }
    for (rec_finding_id id = 0; id < REC_FINDING_ID_COUNT; id++) {
        note_left_out(&report, place->file->path, id, false);
        note_left_out(&report, place->file->path, id, true);
    }
    outcome_to_json(&outcome, result);
    rec_file_outcome_free(&outcome);
    if (status == REC_OK)
        return rec_job_finish_unit(self->job, unit, result, NULL, NULL, err);
    json_object_put(result);
    return status;
}

static rec_status run(void *context, const size_t *units, size_t count, rec_error *err)
{
    verify_job *self = context;
    self->units = units;
    return rec_verifier_run(self->work->verifier, count, run_unit, self, err);
}

static rec_status absorb(void *context, size_t unit, json_object *result, rec_error *err)
{
    const verify_job *self = context;
    json_object *findings = rec_json_get(result, "findings", json_type_array);
    rec_file_outcome outcome;
    bool valid = findings && outcome_from_json(result, &outcome);
    for (size_t i = 0; valid && i < rec_json_length(findings); i++) {
        rec_finding finding;
        valid = rec_finding_from_json(json_object_array_get_idx(findings, i), &finding);
        if (valid)
            rec_verify_results_add(self->work->results, unit, &finding);
    }
    if (!valid) {
        rec_error_set(err, REC_IO, "the task's report on \"%s\" is malformed",
                      rec_verify_results_place(self->work->results, unit)->file->path);
        return rec_hint(err, "abort the job with rec-job abort, and plan it again");
    }
    rec_verify_results_finish(self->work->results, unit, &outcome);
    return REC_OK;
}

/* A file that is absent, or may not be read, is the verdict's business. */
static rec_status add_tfds_file(const rec_context *context, rec_job *job, const char *directory,
                                const char *name, rec_error *err)
{
    char *path = rec_path_join(directory, name);
    rec_file_info info;
    rec_error failure = {0};
    rec_status status = rec_store_stat(context->input, path, &info, &failure);
    rec_job_add_side_input(job, name, status == REC_OK ? &info : NULL);
    free(path);
    return status == REC_NOT_FOUND || status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status add_inputs(const rec_context *context, const verify_job *self, rec_error *err)
{
    const rec_inspector *inspector = self->work->options->inspector;
    const char *last = "";
    rec_job_add_side_input(self->job, rec_hex64_text(inspector ? inspector->rules_hash : 0).text,
                           NULL);
    for (size_t i = 0; i < rec_verify_results_file_count(self->work->results); i++) {
        const rec_place *place = rec_verify_results_place(self->work->results, i);
        const char *directory = place->dataset->tfds_directory;
        rec_job_add_shard(self->job, place->file);
        if (!directory || strcmp(directory, last) == 0)
            continue;
        REC_TRY(add_tfds_file(context, self->job, directory, REC_TFDS_INFO, err));
        REC_TRY(add_tfds_file(context, self->job, directory, REC_TFDS_FEATURES, err));
        last = directory;
    }
    return REC_OK;
}

rec_status rec_verify_as_job(const rec_verification *work, bool *merged, rec_error *err)
{
    static const rec_phase phase = {"verify", prepare, run, absorb};
    verify_job self = {.work = work};
    *merged = false;
    REC_TRY(rec_job_open(work->context, NULL, &self.job, err));
    rec_status status = add_inputs(work->context, &self, err);
    if (status == REC_OK)
        status = rec_job_run(self.job, &phase, 1, &self, merged, err);
    if (status == REC_OK && *merged)
        status = rec_job_commit(self.job, err);
    rec_job_free(self.job);
    return status;
}
