#include "tools/verify/ranges.h"

#include "base/alloc.h"
#include "base/parallel.h"

#include <stdlib.h>

/* Enough to even out the threads' speeds; each costs a search and a fresh start of read-ahead. */
#define RANGES_PER_THREAD 16
#define MAX_MISREADS 16
#define MAX_SMALL_HOPS 8

typedef struct {
    uint64_t from, to;
    bool sound;
    rec_scan_result result;
    rec_finding *misreads; /* with record indexes that count from the range's start */
    size_t misread_count;
} range;

typedef struct {
    const rec_range_scan *job;
    uint64_t size, range_bytes, assigned;
    uint64_t header; /* the next one, while they are followed; or REC_UNKNOWN */
    range *slots;
} splitter;

/* Among large records it is far cheaper to follow the headers than to search for one. */
static uint64_t hop_past(splitter *self, uint64_t offset)
{
    const rec_input *file = self->job->file;
    for (unsigned small = 0; self->header < offset;) {
        uint8_t header[REC_FRAME_START_BYTES];
        rec_error ignored = {0};
        rec_read_options options = {.offset = self->header,
                                    .length = sizeof header,
                                    .pinned = &file->info,
                                    .direct = self->job->options->direct};
        bool read =
            small < MAX_SMALL_HOPS && rec_store_read_range(self->job->context->input, file->path,
                                                           &options, header, &ignored) == REC_OK;
        uint64_t size = read ? rec_frame_checked_bytes(header) : 0;
        small = size < REC_MIB / 2 ? small + 1 : 0;
        self->header = size > 0 && size <= self->size ? self->header + size : REC_UNKNOWN;
    }
    return self->header == REC_UNKNOWN ? offset : REC_MIN(self->header, self->size);
}

static rec_status assign_range(void *context, size_t slot, bool *end, rec_error *err)
{
    (void)err;
    splitter *self = context;
    range *part = &self->slots[slot];
    free(part->misreads);
    *part = (range){.from = self->assigned,
                    .to = hop_past(self, REC_MIN(self->assigned + self->range_bytes, self->size))};
    *end = self->assigned == self->size;
    self->assigned = part->to;
    return REC_OK;
}

static rec_status scan_to_damage(rec_scan *scan, range *part, rec_error *err)
{
    for (rec_scan_event event = {0}; !event.batch.end;) {
        REC_TRY(rec_scan_next(scan, &event, err));
        if (!event.finding)
            continue;
        if (event.finding->id != REC_FINDING_UNSTABLE_READ || part->misread_count == MAX_MISREADS)
            return REC_OK;
        *REC_APPEND(part->misreads, part->misread_count) = *event.finding;
    }
    part->sound = true;
    return REC_OK;
}

/* It never fails: the second scan meets a real failure again, and in its proper order. */
static rec_status scan_range(void *context, size_t slot, unsigned worker, rec_error *unused)
{
    (void)worker;
    (void)unused;
    splitter *self = context;
    range *part = &self->slots[slot];
    const rec_input *file = self->job->file;
    rec_scan_options options = *self->job->options;
    options.offset = part->from;
    options.range_end = part->to;
    options.guess = options.first_damage_only = options.never_join = true;

    rec_error err = {0};
    rec_scan *scan = NULL;
    rec_status status = rec_scan_open(self->job->context, file, &options, NULL, &scan, &err);
    if (status == REC_OK)
        status = scan_to_damage(scan, part, &err);
    if (status == REC_OK && file->expected)
        status = rec_scan_finish_sums(scan, &err);
    if (status == REC_OK)
        part->result = *rec_scan_get_result(scan);
    part->sound = part->sound && status == REC_OK;
    rec_scan_free(scan);
    return REC_OK;
}

/* Scans a range in order, and tells whether it met wrong bytes. */
static rec_status scan_again(const rec_range_scan *job, rec_scan *scan, bool *misread,
                             rec_error *err)
{
    for (rec_scan_event event = {0}; !event.batch.end;) {
        REC_TRY(rec_scan_next(scan, &event, err));
        if (event.finding)
            job->emit(job->emit_context, event.finding);
        *misread |= event.finding && event.finding->id == REC_FINDING_UNSTABLE_READ;
    }
    return REC_OK;
}

/* `total` holds all ranges so far, but for the records of those that `scan` went over. */
static rec_status join_range(splitter *self, range *part, rec_scan *scan, rec_scan_result *total,
                             rec_error *err)
{
    const rec_scan_result *found = &part->result;
    bool lines_up = found->start == total->offset;
    uint64_t first_record = total->record;
    bool misread_again = false;
    if (part->sound && lines_up) {
        rec_tally_merge(&total->tally, &found->tally);
        total->offset = found->offset;
        total->record += found->record;
    } else if (total->offset < part->to) {
        REC_TRY(
            rec_scan_move(scan, (rec_record_place){total->record, total->offset}, part->to, err));
        REC_TRY(scan_again(self->job, scan, &misread_again, err));
        total->offset = rec_scan_get_result(scan)->offset;
        total->record = rec_scan_get_result(scan)->record;
    }
    /* A fault that came and went is evidence that no second scan can bring back. */
    for (size_t i = 0; i < part->misread_count && !misread_again; i++) {
        part->misreads[i].record = lines_up ? first_record + part->misreads[i].record : REC_UNKNOWN;
        self->job->emit(self->job->emit_context, &part->misreads[i]);
    }
    total->sums_are_true = total->sums_are_true && found->sums_are_true;
    total->sums.crc32c =
        rec_crc32c_combine(total->sums.crc32c, found->sums.crc32c, part->to - part->from);
    total->sums.at = part->to;
    return REC_OK;
}

/* No thread reads to the end of the file, where a source would notice a change. */
static rec_status require_unchanged(const rec_range_scan *job, rec_error *err)
{
    const rec_input *file = job->file;
    rec_file_info now;
    REC_TRY(rec_store_stat(job->context->input, file->path, &now, err));
    return strcmp(now.version, file->info.version) == 0
               ? REC_OK
               : rec_fail(err, REC_CHANGED, "\"%s\" changed while it was being read", file->path);
}

rec_status rec_scan_in_ranges(const rec_range_scan *job, rec_scan *scan, rec_scan_result *result,
                              rec_error *err)
{
    splitter self = {.job = job, .size = job->file->info.size};
    uint64_t share = self.size / job->threads / RANGES_PER_THREAD;
    self.range_bytes = REC_MAX(share + REC_MIB - share % REC_MIB, REC_LEAST_RANGE_BYTES);
    rec_pipeline_steps steps = {.fill = assign_range,
                                .work = scan_range,
                                .context = &self,
                                .slot_count = 4 * (size_t)job->threads,
                                .threads = job->threads};
    self.slots = rec_alloc(steps.slot_count, sizeof *self.slots);
    *result = (rec_scan_result){.sums_are_true = true, .tf_stops_at = REC_UNKNOWN};

    rec_pipeline *pipeline = NULL;
    rec_status status = rec_pipeline_start(&steps, &pipeline, err);
    for (size_t slot; status == REC_OK &&
                      (status = rec_pipeline_next(pipeline, &slot, err)) == REC_OK &&
                      slot != REC_PIPELINE_END;)
        status = join_range(&self, &self.slots[slot], scan, result, err);
    rec_pipeline_free(pipeline);
    for (size_t i = 0; i < steps.slot_count; i++)
        free(self.slots[i].misreads);
    free(self.slots);
    rec_tally_merge(&result->tally, &rec_scan_get_result(scan)->tally);
    return status == REC_OK ? require_unchanged(job, err) : status;
}
