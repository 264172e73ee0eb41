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
#include <stdio.h>
#include <stdlib.h>

/* What one pass over the file found wrong with its bytes. */
typedef struct {
    uint64_t faults, misreads, open_questions;
    uint64_t signature; /* equal for passes that found the same */
} pass_record;

typedef struct {
    const rec_check *check;
    pass_record pass;
    bool silent;
    rec_names reported;    /* the signatures of findings, if there are several passes */
    rec_finding *constant; /* the first record with a constant CRC, stretched over the others */
    uint64_t constant_records;
} file_check;

rec_status rec_scan_drain(rec_scan *scan, rec_emit_fn *emit, void *context, rec_error *err)
{
    rec_scan_event event;
    do {
        REC_TRY(rec_scan_next(scan, &event, err));
        if (event.finding)
            emit(context, event.finding);
    } while (!event.batch.end);
    return REC_OK;
}

static void emit(const file_check *self, const rec_finding *finding)
{
    self->check->emit(self->check->emit_context, finding);
}

static void count_finding(file_check *self, const rec_finding *finding)
{
    if (rec_finding_is_about_content(finding)) {
        emit(self, finding);
        return;
    }
    uint64_t signature = rec_mix64(rec_mix64(finding->offset + finding->id) ^ finding->byte) ^
                         rec_mix64(finding->length + finding->bit);
    self->pass.faults++;
    self->pass.misreads += finding->id == REC_FINDING_UNSTABLE_READ;
    self->pass.open_questions += strcmp(finding->verdict, "open") == 0;
    self->pass.signature += signature;
    size_t known = self->reported.count;
    bool is_new = self->check->options->repeat <= 1 ||
                  rec_names_add(&self->reported, rec_view_of(&signature, 8)) == known;
    if (is_new && !self->silent)
        emit(self, finding);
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

/* A store's source fetches ranges in parallel by itself, and a CRC-64 cannot be split. */
static bool can_split(const rec_check *check, const rec_scan_options *options, rec_scan *scan)
{
    const rec_input *file = check->place->file;
    return check->threads > 1 && !rec_path_is_url(file->path) &&
           file->info.size >= 2 * REC_LEAST_RANGE_BYTES && !options->want_crc64 &&
           rec_input_stores_frames(file, rec_scan_get_result(scan)->compression);
}

static rec_status find_silent_misread(file_check *self, bool was_direct, rec_scan_result *result,
                                      rec_error *err)
{
    rec_finding finding;
    bool misread;
    REC_TRY(rec_scan_find_misread(self->check->context, self->check->place->file, was_direct,
                                  result, &misread, &finding, err));
    if (misread)
        count_finding(self, &finding);
    return REC_OK;
}

static rec_status run_pass(file_check *self, bool first, rec_scan_result *result, rec_error *err)
{
    rec_check check = *self->check;
    check.emit = take_finding;
    check.emit_context = self;
    bool inspects = first && check.inspection;
    bool sums = first && check.options->save_manifest;
    rec_scan_options options = {.whole_bytes = inspects ? REC_INSPECTED_RECORD_BYTES : 0,
                                .memory_bytes = check.memory_bytes,
                                .direct = check.options->direct && !self->silent,
                                .count_progress = !self->silent,
                                .want_crc32c = sums,
                                .want_crc64 = sums};
    rec_scan *scan = NULL;
    self->pass = (pass_record){0};
    REC_TRY(rec_scan_open(check.context, check.place->file, &options, NULL, &scan, err));
    rec_status status;
    if (!inspects && can_split(&check, &options, scan)) {
        rec_range_scan job = {check.context, check.place->file, &options,
                              check.threads, take_finding,      self};
        status = rec_scan_in_ranges(&job, scan, result, err);
    } else {
        status = inspects ? rec_inspection_run(check.inspection, check.place, scan, check.threads,
                                               take_finding, self, err)
                          : rec_scan_drain(scan, take_finding, self, err);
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
    const rec_place *place = self->check->place;
    const rec_dataset *dataset = place->dataset;
    bool has_siblings = dataset->count > 1 || dataset->partial || dataset->is_part;
    if (self->check->options->allow_empty ||
        (has_siblings && place->file->if_empty == REC_EMPTY_IS_MEANT))
        return;
    rec_finding finding;
    rec_describe_empty_file(place->file, &finding);
    emit(self, &finding);
}

/* For a file whose stored records are all intact. */
static void check_whole(const file_check *self, const rec_scan_result *result)
{
    const rec_place *place = self->check->place;
    const rec_input *file = place->file;
    rec_finding finding;
    bool size_was_reported =
        file->expected && file->info.kind == REC_FILE && file->expected->size != file->info.size;
    if (!size_was_reported && !rec_scan_is_as_listed(file, result, &finding))
        emit(self, &finding);
    if (result->tally.records == 0)
        check_emptiness(self);
    if (rec_tf_has_trouble(place, result, &finding))
        emit(self, &finding);
}

/* `all` starts as the first pass, and gathers the others. */
static rec_status repeat_passes(file_check *self, pass_record *all, rec_file_outcome *outcome,
                                rec_error *err)
{
    const rec_input *file = self->check->place->file;
    uint64_t passes = self->check->options->repeat;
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
    emit(self, &finding);
    return REC_OK;
}

/* Stored damage is left cached, for the cache may then hold the last good copy. */
static rec_status evict(file_check *self, const pass_record *before, rec_file_outcome *outcome,
                        rec_error *err)
{
    const rec_input *file = self->check->place->file;
    if (file->info.kind != REC_FILE || rec_path_is_url(file->path) ||
        self->check->options->direct || before->misreads + before->open_questions == 0)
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
    const rec_verify_options *options = self->check->options;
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
    rec_finding_init(&finding, REC_FINDING_FILE_CHANGED, self->check->place->file->path,
                     "it changed while it was being read, so nothing is known of its state");
    rec_finding_hint(&finding, "wait until its writer has finished, then check it again");
    emit(self, &finding);
}

rec_status rec_check_file(const rec_check *check, rec_file_outcome *outcome, rec_error *err)
{
    file_check self = {.check = check};
    *outcome = (rec_file_outcome){0};
    if (check->options->quick) {
        if (check->place->file->info.size == 0)
            check_emptiness(&self);
        return REC_OK;
    }
    rec_status status = scan_file(&self, outcome, err);
    rec_names_free(&self.reported);
    if (status == REC_OK || status == REC_CANCELLED ||
        (check->inspection && rec_inspection_failed(check->inspection)))
        return status;

    /* The other files can still be checked. */
    outcome->scanned = false;
    if (status == REC_CHANGED) {
        report_change(&self);
    } else if (err->has_finding && rec_finding_is_tear(&err->finding)) {
        emit(&self, &err->finding);
    } else {
        if (status == REC_UNSUPPORTED && check->options->direct)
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
