#include "tools/verify/check.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/torn.h"
#include "read/scan.h"
#include "store/directory.h"
#include "store/path.h"
#include "tools/verify/ranges.h"
#include "tools/verify/tf_trouble.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Reading ahead gains nothing from more, and a scan on two cores must stay small. */
#define READ_AHEAD_BYTES_PER_JOB (16 * REC_MIB)
/* Buffers, and the way back that a search through damage needs. */
#define RANGE_WORKER_BYTES (8 * REC_MIB)
/* No protobuf is larger. */
#define INSPECTED_RECORD_BYTES (2 * REC_GIB)

struct rec_verifier {
    const rec_context *context;
    const rec_verify_options *options;
    rec_inspector *inspector; /* NULL if no content is checked */
    rec_walk *walk;
    rec_walk_plan plan;
    rec_findings **slots;
    unsigned range_threads;
    uint64_t total_bytes; /* REC_UNKNOWN if a stream is among the files */
};

/* What one pass over the file found wrong with its bytes. */
typedef struct {
    uint64_t faults, misreads, open_questions;
    uint64_t signature; /* equal for passes that found the same */
} pass_record;

typedef struct {
    const rec_verifier *run;
    rec_walker *walker;
    const rec_place *place;
    rec_file_emit_fn *emit;
    void *emit_context;
    rec_findings *content;
    pass_record pass;
    bool silent;
    rec_names reported;    /* the signatures of findings, if there are several passes */
    rec_finding *constant; /* the first record with a constant CRC, stretched over the others */
    uint64_t constant_records;
} file_check;

static void report(const file_check *self, const rec_finding *finding)
{
    self->emit(self->emit_context, self->place->file_index, finding);
}

static void count_finding(file_check *self, const rec_finding *finding)
{
    if (rec_finding_is_about_content(finding)) {
        report(self, finding);
        return;
    }
    uint64_t signature = rec_mix64(rec_mix64(finding->offset + finding->id) ^ finding->byte) ^
                         rec_mix64(finding->length + finding->bit);
    self->pass.faults++;
    self->pass.misreads += finding->id == REC_FINDING_UNSTABLE_READ;
    self->pass.open_questions += strcmp(finding->verdict, "open") == 0;
    self->pass.signature += signature;
    size_t known = self->reported.count;
    bool is_new = self->run->options->repeat <= 1 ||
                  rec_names_add(&self->reported, rec_view_of(&signature, 8)) == known;
    if (is_new && !self->silent)
        report(self, finding);
}

static void take_finding(void *context, const rec_finding *finding)
{
    file_check *self = context;
    if (finding->id != REC_FINDING_CONSTANT_CRC) {
        count_finding(self, finding);
        return;
    }
    if (self->constant_records++ == 0) {
        self->constant = rec_alloc(1, sizeof *finding);
        *self->constant = *finding;
    }
    self->constant->length = finding->offset + finding->length - self->constant->offset;
}

static void flush_constant(file_check *self)
{
    rec_finding *finding = self->constant;
    if (!finding)
        return;
    size_t used = strlen(finding->message);
    snprintf(finding->message + used, sizeof finding->message - used, ", in %" PRIu64 " record%s",
             self->constant_records, rec_plural(self->constant_records));
    count_finding(self, finding);
    free(finding);
    self->constant = NULL;
    self->constant_records = 0;
}

static rec_status inspect_chunk(void *state, const rec_chunk *chunk, rec_error *err)
{
    const file_check *self = state;
    rec_findings **findings = &self->run->slots[chunk->slot];
    rec_findings_free(*findings);
    *findings = rec_findings_of_chunk(self->content, chunk);
    return self->run->inspector->inspect(self->run->inspector, self->place, chunk, *findings, err);
}

static rec_status report_chunk(void *state, const rec_chunk *chunk, rec_error *err)
{
    (void)err;
    rec_findings_pass_on(((const file_check *)state)->run->slots[chunk->slot]);
    return REC_OK;
}

/* Damage is reported after the findings on the records before it. */
static rec_status scan_to_end(file_check *self, rec_scan *scan, bool inspects, rec_error *err)
{
    for (rec_scan_event event = {0}; !event.batch.end;) {
        REC_TRY(rec_scan_next(scan, &event, err));
        if (inspects && event.batch.fragment)
            return rec_fail(err, REC_LIMIT,
                            "cannot check the content of record %" PRIu64
                            " of \"%s\": it passes 2 GiB",
                            event.batch.record, self->place->file->path);
        if (inspects)
            REC_TRY(event.finding ? rec_walk_flush(self->walker, err)
                                  : rec_walk_add(self->walker, &event.batch, self, err));
        if (event.finding)
            take_finding(self, event.finding);
    }
    return REC_OK;
}

static rec_status inspect_file(file_check *self, rec_scan *scan, rec_error *err)
{
    self->content = rec_findings_of_file(self->run->options->max_findings, take_finding, self);
    err->status = scan_to_end(self, scan, true, err);
    rec_status status = rec_walk_flush(self->walker, err);
    rec_findings_sum_up(self->content, self->place->file->path);
    rec_findings_free(self->content);
    return status;
}

/* A store's source fetches ranges in parallel by itself, and a CRC-64 cannot be split. */
static unsigned threads_for_ranges(const file_check *self, const rec_scan_options *options,
                                   rec_scan *scan)
{
    const rec_verifier *run = self->run;
    const rec_input *file = self->place->file;
    if (rec_path_is_url(file->path) || file->info.size < 2 * REC_LEAST_RANGE_BYTES ||
        options->want_crc64 ||
        !rec_input_stores_frames(file, rec_scan_get_result(scan)->compression))
        return 1;
    if (run->total_bytes == REC_UNKNOWN || run->context->job.mode == REC_JOB_TASK)
        return run->range_threads;
    /* Threads go with a file's share of the bytes, so that one giant among dwarfs gets them all. */
    return (unsigned)ceil(run->range_threads * (double)file->info.size / (double)run->total_bytes);
}

static rec_status find_silent_misread(file_check *self, bool was_direct, rec_scan_result *result,
                                      rec_error *err)
{
    rec_finding finding;
    bool misread;
    REC_TRY(rec_scan_find_misread(self->run->context, self->place->file, was_direct, result,
                                  &misread, &finding, err));
    if (misread)
        count_finding(self, &finding);
    return REC_OK;
}

static rec_status run_pass(file_check *self, bool first, rec_scan_result *result, rec_error *err)
{
    const rec_verifier *run = self->run;
    bool inspects = first && run->inspector;
    bool sums = first && run->options->save_manifest;
    rec_scan_options options = {.whole_bytes = inspects ? INSPECTED_RECORD_BYTES : 0,
                                .memory_bytes = run->plan.read_ahead_bytes,
                                .direct = run->options->direct && !self->silent,
                                .count_progress = !self->silent,
                                .want_crc32c = sums,
                                .want_crc64 = sums};
    rec_scan *scan = NULL;
    self->pass = (pass_record){0};
    REC_TRY(rec_scan_open(run->context, self->place->file, &options, NULL, &scan, err));
    unsigned threads = inspects ? 1 : threads_for_ranges(self, &options, scan);
    rec_status status;
    if (threads > 1) {
        rec_range_scan job = {run->context, self->place->file, &options,
                              threads,      take_finding,      self};
        status = rec_scan_in_ranges(&job, scan, result, err);
    } else {
        status = inspects ? inspect_file(self, scan, err) : scan_to_end(self, scan, false, err);
        *result = *rec_scan_get_result(scan);
    }
    rec_scan_free(scan);
    flush_constant(self);
    if (status == REC_OK && self->pass.faults == 0)
        status = find_silent_misread(self, options.direct, result, err);
    return status;
}

/* What vouches for an empty shard does not vouch for a dataset without any records. */
static void check_emptiness(const file_check *self)
{
    const rec_place *place = self->place;
    const rec_dataset *dataset = place->dataset;
    bool has_siblings = dataset->count > 1 || dataset->partial || dataset->is_part;
    if (self->run->options->allow_empty ||
        (has_siblings && place->file->if_empty == REC_EMPTY_IS_MEANT))
        return;
    rec_finding finding;
    rec_describe_empty_file(place->file, &finding);
    report(self, &finding);
}

/* For a file whose stored records are all intact. */
static void check_whole(const file_check *self, const rec_scan_result *result)
{
    const rec_place *place = self->place;
    const rec_input *file = place->file;
    rec_finding finding;
    bool size_was_reported =
        file->expected && file->info.kind == REC_FILE && file->expected->size != file->info.size;
    if (!size_was_reported && !rec_scan_is_as_listed(file, result, &finding))
        report(self, &finding);
    if (result->tally.records == 0)
        check_emptiness(self);
    if (rec_tf_has_trouble(place, result, &finding))
        report(self, &finding);
}

/* `all` starts as the first pass, and gathers the others. */
static rec_status repeat_passes(file_check *self, pass_record *all, rec_file_outcome *outcome,
                                rec_error *err)
{
    const rec_input *file = self->place->file;
    uint64_t passes = self->run->options->repeat;
    if (passes > 1 && file->info.kind == REC_STREAM)
        return rec_fail(err, REC_UNSUPPORTED, "cannot read \"%s\" again: it is a stream",
                        file->path);
    for (uint64_t done = 1; done < passes; done++) {
        rec_scan_result result;
        REC_TRY(run_pass(self, false, &result, err));
        outcome->faulty_passes += self->pass.faults > 0;
        outcome->passes_agree = outcome->passes_agree && self->pass.signature == all->signature;
        all->misreads += self->pass.misreads;
    }
    if (outcome->passes_agree || all->misreads > 0)
        return REC_OK;
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_UNSTABLE_READ, file->path,
                     "the %" PRIu64 " passes did not find the same damage", passes);
    rec_finding_set_cause(&finding, "varying-reads", "machine");
    rec_finding_hint(&finding, "check the file on another machine before you fetch it again");
    report(self, &finding);
    return REC_OK;
}

/* Stored damage is left cached, for the cache may then hold the last good copy. */
static rec_status evict(file_check *self, const pass_record *before, rec_file_outcome *outcome,
                        rec_error *err)
{
    const rec_input *file = self->place->file;
    if (file->info.kind != REC_FILE || rec_path_is_url(file->path) || self->run->options->direct ||
        before->misreads + before->open_questions == 0)
        return REC_OK;
    REC_TRY(rec_file_evict(file->path, err));
    rec_scan_result result;
    self->silent = outcome->evicted = true;
    REC_TRY(run_pass(self, false, &result, err));
    outcome->cured = self->pass.misreads + self->pass.open_questions == 0;
    return REC_OK;
}

static rec_status scan_file(file_check *self, rec_file_outcome *outcome, rec_error *err)
{
    const rec_verify_options *options = self->run->options;
    rec_scan_result result = {0};
    rec_status status = run_pass(self, true, &result, err);
    outcome->compression = result.compression;
    outcome->tally = result.tally;
    outcome->stream_bytes = result.offset;
    REC_TRY(status);

    pass_record all = self->pass;
    outcome->scanned = outcome->passes_agree = true;
    outcome->faulty_passes = all.faults > 0;
    outcome->stored_bytes = result.sums.at;
    outcome->crc32c = result.sums.crc32c;
    outcome->crc64 = result.sums.crc64;
    if (all.faults == all.misreads)
        check_whole(self, &result);
    REC_TRY(repeat_passes(self, &all, outcome, err));
    return options->evict ? evict(self, &all, outcome, err) : REC_OK;
}

static void report_change(const file_check *self)
{
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_FILE_CHANGED, self->place->file->path,
                     "it changed while it was being read, so nothing is known of its state");
    rec_finding_hint(&finding, "wait until its writer has finished, then check it again");
    report(self, &finding);
}

rec_status rec_verifier_check(rec_verifier *verifier, rec_walker *walker, const rec_place *place,
                              rec_file_emit_fn *emit, void *context, rec_file_outcome *outcome,
                              rec_error *err)
{
    file_check self = {verifier, walker, place, emit, .emit_context = context};
    *outcome = (rec_file_outcome){0};
    if (verifier->options->quick) {
        if (place->file->info.size == 0)
            check_emptiness(&self);
        return REC_OK;
    }
    rec_status status = scan_file(&self, outcome, err);
    rec_names_free(&self.reported);
    /* The walk fails only if the inspector did. */
    if (status == REC_OK || status == REC_CANCELLED ||
        rec_walk_flush(walker, &(rec_error){0}) != REC_OK)
        return status;

    /* The other files can still be checked. */
    outcome->scanned = false;
    if (status == REC_CHANGED) {
        report_change(&self);
    } else if (err->has_finding && rec_finding_is_tear(&err->finding)) {
        report(&self, &err->finding);
    } else {
        if (status == REC_UNSUPPORTED && verifier->options->direct)
            rec_hint(err, "leave out --direct");
        outcome->failure = rec_strdup(err->message);
        outcome->failure_hint = err->hint[0] ? rec_strdup(err->hint) : NULL;
    }
    rec_error_clear(err);
    return REC_OK;
}

void rec_file_outcome_free(rec_file_outcome *outcome)
{
    free(outcome->failure);
    free(outcome->failure_hint);
}

static rec_status plan_walk(rec_verifier *self, const rec_datasets *datasets, rec_error *err)
{
    rec_walk_free(self->walk);
    rec_walk_options walking = {.parses = self->inspector != NULL,
                                .result_ratio = 1,
                                .read_ahead_bytes =
                                    REC_MIN(rec_budget_left() / (self->inspector ? 4 : 2),
                                            READ_AHEAD_BYTES_PER_JOB * self->context->jobs)};
    return rec_walk_new(self->context, datasets, &walking, &self->plan, &self->walk, err);
}

rec_status rec_verifier_new(const rec_context *context, const rec_verify_options *options,
                            const rec_datasets *datasets, rec_verifier **verifier, rec_error *err)
{
    rec_verifier *self = *verifier = rec_alloc(1, sizeof *self);
    *self = (rec_verifier){context, options, options->quick ? NULL : options->inspector,
                           .range_threads = rec_context_workers(context, 0, RANGE_WORKER_BYTES),
                           .total_bytes = rec_datasets_stored_bytes(datasets)};
    REC_TRY(plan_walk(self, datasets, err));
    if (self->inspector)
        REC_TRY(self->inspector->begin(self->inspector, datasets, self->plan.workers, err));
    if (!self->inspector || !self->inspector->idle)
        return REC_OK;
    self->inspector = NULL;
    return plan_walk(self, datasets, err);
}

rec_status rec_verifier_run(rec_verifier *verifier, size_t count, rec_walk_read_fn *check,
                            void *context, rec_error *err)
{
    verifier->slots = rec_alloc(verifier->plan.slots, sizeof(rec_findings *));
    rec_walk_steps steps = {check, inspect_chunk, report_chunk, context};
    rec_status status = rec_walk_run(verifier->walk, count, &steps, err);
    for (size_t i = 0; i < verifier->plan.slots; i++)
        rec_findings_free(verifier->slots[i]);
    free(verifier->slots);
    return status;
}

void rec_verifier_free(rec_verifier *verifier)
{
    if (verifier)
        rec_walk_free(verifier->walk);
    free(verifier);
}
