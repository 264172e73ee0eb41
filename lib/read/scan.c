#include "read/scan.h"

#include "base/torn.h"
#include "container/tfrecord/framer.h"
#include "container/tfrecord/sniff.h"
#include "read/explain.h"

#include <stdlib.h>

/* How often the same place is read again before the machine is given up on. */
#define MAX_REREADS 4

struct rec_scan {
    rec_scan_options options;
    rec_stored_reader medium;
    rec_members members;
    rec_framer *framer;
    rec_recheck *recheck; /* made at the first damage */
    rec_scan_result result;
    bool seekable;

    size_t faults_reported;
    rec_batch waiting;          /* read on the way to a fault that lies before it */
    uint64_t holes_reported_to; /* a stored offset */
    rec_verdict stream_verdict; /* on the compressed bytes that were read so far */

    /* After wrong bytes: a plain file is read from the medium up to here. */
    uint64_t reread_until;
    uint64_t reread_at;
    unsigned rereads;

    rec_finding finding;
};

static const char *path_of(const rec_scan *scan)
{
    return scan->medium.file->path;
}

static bool is_compressed(const rec_scan *scan)
{
    return scan->result.compression != REC_PLAIN;
}

static uint64_t range_end(const rec_scan *scan)
{
    return scan->options.range_end > 0 ? scan->options.range_end : REC_UNKNOWN;
}

/* Consumes `stored`, which is NULL for a plain file that is not read from its start. */
static void start_framer(rec_scan *scan, rec_source *stored)
{
    rec_framer_options options = {.source = stored,
                                  .context = &scan->medium,
                                  .size = scan->medium.file->info.size,
                                  .whole_bytes = scan->options.whole_bytes,
                                  .first_damage_only = scan->options.first_damage_only,
                                  .never_join = scan->options.never_join};
    if (is_compressed(scan)) {
        scan->members.compression = scan->result.compression;
        if (scan->seekable && !scan->options.first_damage_only)
            scan->members.medium = &scan->medium;
        options.source = rec_members_decode(&scan->members, &stored);
    } else if (scan->seekable) {
        options.reopen = rec_stored_reader_open;
    }
    scan->framer = rec_framer_new(&options);
}

static rec_status open_at_start(rec_scan *scan, rec_source **supplied, rec_error *err)
{
    rec_source *stored = NULL;
    rec_view head;
    if (supplied)
        stored = rec_stored_reader_wrap(&scan->medium, supplied);
    else
        REC_TRY(rec_stored_reader_open(&scan->medium, 0, &stored, err));
    rec_status status = rec_source_peek(stored, REC_SNIFF_BYTES, &head, err);
    if (status != REC_OK) {
        rec_source_free(stored);
        return status;
    }
    scan->result.compression = rec_sniff_compression(head);
    if (is_compressed(scan))
        rec_stored_reader_log_reads(&scan->medium, head);
    start_framer(scan, stored);
    return REC_OK;
}

static rec_status start(rec_scan *scan, rec_source **supplied, rec_error *err)
{
    const rec_scan_options *options = &scan->options;
    if (options->offset == 0)
        REC_TRY(open_at_start(scan, supplied, err));
    else
        start_framer(scan, NULL);
    rec_framer_stop_at(scan->framer, range_end(scan));
    if (options->offset > 0 && options->guess)
        REC_TRY(rec_framer_guess(scan->framer, options->offset, err));
    else if (options->offset > 0)
        rec_framer_seek(scan->framer, options->offset, options->record);
    scan->result.start = rec_framer_offset(scan->framer);
    return REC_OK;
}

rec_status rec_scan_open(const rec_context *context, const rec_input *file,
                         const rec_scan_options *options, rec_source **stored, rec_scan **scan,
                         rec_error *err)
{
    rec_scan *self = rec_alloc(1, sizeof *self);
    self->options = *options;
    self->seekable = !stored && file->info.kind == REC_FILE;
    self->medium = (rec_stored_reader){
        .context = context,
        .file = file,
        .memory_bytes = options->memory_bytes,
        .direct = options->direct,
        .skip_unreadable = self->seekable && !options->first_damage_only,
        .count_progress = options->count_progress,
        .want_crc32c = options->want_crc32c || file->expected,
        .want_crc64 = options->want_crc64,
        .window_end = range_end(self),
        .sums = {.from = options->offset, .at = options->offset},
    };
    self->result.sums_are_true = true;
    self->members.tf_stops_at = REC_UNKNOWN;
    rec_status status = start(self, stored, err);
    if (status != REC_OK)
        rec_scan_free(self);
    *scan = status == REC_OK ? self : NULL;
    return status;
}

void rec_scan_free(rec_scan *scan)
{
    if (!scan)
        return;
    rec_framer_free(scan->framer);
    rec_recheck_free(scan->recheck);
    rec_members_free(&scan->members);
    rec_stored_reader_free(&scan->medium);
    free(scan);
}

const rec_scan_result *rec_scan_get_result(rec_scan *scan)
{
    rec_scan_result *result = &scan->result;
    result->tally = *rec_framer_tally(scan->framer);
    result->offset = rec_framer_offset(scan->framer);
    result->record = rec_framer_record(scan->framer);
    result->sums = scan->medium.sums;
    result->sums_are_true = result->sums_are_true && scan->medium.hole_count == 0;
    result->tf_stops_at = scan->members.tf_stops_at;
    return result;
}

void rec_scan_move(rec_scan *scan, uint64_t offset, uint64_t record, uint64_t end)
{
    if (offset != rec_framer_offset(scan->framer) || record != rec_framer_record(scan->framer))
        rec_framer_seek(scan->framer, offset, record);
    scan->options.range_end = end;
    scan->medium.window_end = 0;
    rec_framer_stop_at(scan->framer, end);
}

rec_status rec_scan_finish_sums(rec_scan *scan, rec_error *err)
{
    rec_stored_reader *medium = &scan->medium;
    uint64_t end = REC_MIN(medium->window_end, medium->file->info.size);
    if (!scan->seekable || medium->sums.at >= end)
        return REC_OK;
    rec_source *rest = NULL;
    rec_view bytes = rec_view_of("", 1);
    rec_status status = rec_stored_reader_open(medium, medium->sums.at, &rest, err);
    while (status == REC_OK && bytes.size > 0 && medium->sums.at < end)
        status = rec_source_next(rest, &bytes, err);
    rec_source_free(rest);
    return status;
}

static rec_status judge(rec_scan *scan, rec_suspect suspect, rec_verdict *verdict, rec_error *err)
{
    if (!scan->recheck)
        scan->recheck = rec_recheck_new(scan->medium.context, scan->medium.file);
    suspect.was_direct = scan->medium.direct;
    return rec_recheck_judge(scan->recheck, &suspect, verdict, err);
}

static rec_status judge_plain(rec_scan *scan, const rec_damage *damage, rec_verdict *verdict,
                              rec_error *err)
{
    bool has_bytes = damage->head.size >= damage->seen_bytes;
    bool known_constant = damage->cause == REC_CAUSE_CONSTANT_CRC && damage->record > 0;
    /* Where nothing after the header was believed, the rest has no bearing on the finding. */
    bool header_decides = damage->cause == REC_CAUSE_CUT || damage->foreign;
    rec_suspect suspect = {
        .offset = damage->offset,
        .length = REC_MAX(header_decides ? damage->head.size : damage->length, damage->seen_bytes),
        .seen_bytes = damage->seen_bytes,
        .seen_crc = damage->seen_crc,
        .seen = has_bytes ? damage->head : rec_view_of("", 0),
        .test_cpu = !has_bytes && !known_constant && scan->rereads == 0,
    };
    return judge(scan, suspect, verdict, err);
}

/* A wrong stored byte spoils what is decoded any time later, so all that was read is suspect. */
static rec_status judge_compressed(rec_scan *scan, rec_verdict *verdict, rec_error *err)
{
    rec_stored_reader *medium = &scan->medium;
    *verdict = scan->stream_verdict;
    for (size_t i = 0; i < medium->read_count; i++) {
        const rec_sums *read = &medium->reads[i];
        rec_suspect suspect = {.offset = read->from,
                               .length = read->at - read->from,
                               .seen_bytes = read->at - read->from,
                               .seen_crc = read->crc32c};
        REC_TRY(judge(scan, suspect, verdict, err));
        if (rec_verdict_blames_machine(verdict))
            break;
        if (scan->stream_verdict.difference.bytes == 0)
            scan->stream_verdict = *verdict;
        *verdict = scan->stream_verdict;
    }
    rec_stored_reader_clear_reads(medium);
    return REC_OK;
}

/* Decodes from the start again, and passes over what was yielded before `offset`. */
static rec_status replay(rec_scan *scan, uint64_t offset, uint64_t record, rec_error *err)
{
    rec_framer *old = scan->framer;
    rec_members_free(&scan->members);
    scan->medium.log_reads = false;
    rec_stored_reader_clear_reads(&scan->medium);
    REC_TRY(open_at_start(scan, NULL, err));
    if (offset > 0 && !is_compressed(scan))
        rec_framer_seek(scan->framer, offset, record);
    rec_framer_free(old);
    rec_framer_stop_at(scan->framer, offset);
    rec_batch batch;
    const rec_damage *damage;
    do {
        REC_TRY(rec_framer_next(scan->framer, &batch, &damage, err));
    } while (batch.bytes.size > 0 || damage);
    return REC_OK;
}

/* Reports wrong bytes, and arranges for the true ones to be read in their place. */
static rec_status reread(rec_scan *scan, const rec_damage *damage, const rec_verdict *verdict,
                         rec_scan_event *event, rec_error *err)
{
    rec_explain_machine(path_of(scan), is_compressed(scan), damage, verdict, &scan->finding);
    *event = (rec_scan_event){.finding = &scan->finding};
    scan->waiting = (rec_batch){0};
    scan->result.sums_are_true = false;
    scan->rereads = scan->rereads > 0 && scan->reread_at == damage->offset ? scan->rereads + 1 : 1;
    if (scan->rereads > MAX_REREADS)
        return rec_fail_finding(err, &scan->finding);
    scan->reread_at = damage->offset;
    scan->medium.direct = verdict->bypassed;
    scan->seekable = true;
    /* A wrong first read can also have hidden, or faked, a codec's magic. */
    if (is_compressed(scan) || damage->offset == 0 || !rec_framer_can_seek(scan->framer)) {
        uint64_t length = REC_MAX(damage->length, 1);
        REC_TRY(replay(scan, damage->offset, damage->record, err));
        scan->reread_until = is_compressed(scan) ? REC_UNKNOWN : scan->reread_at + length;
    } else {
        scan->reread_until = damage->offset + damage->length;
        rec_framer_seek(scan->framer, damage->offset, damage->record);
    }
    rec_framer_stop_at(scan->framer, REC_MIN(scan->reread_until, range_end(scan)));
    rec_framer_distrust_cpu(scan->framer, verdict->kind == REC_VERDICT_CPU);
    return REC_OK;
}

/* Back to the cache once past the wrong bytes, so that its other bad pages are found too. */
static void end_reread(rec_scan *scan)
{
    uint64_t offset = rec_framer_offset(scan->framer);
    if (scan->rereads == 0 || offset < scan->reread_until)
        return;
    scan->rereads = 0;
    rec_framer_stop_at(scan->framer, range_end(scan));
    scan->medium.direct = scan->options.direct;
    rec_framer_seek(scan->framer, offset, rec_framer_record(scan->framer));
}

/* The first fault of the compressed stream that is not yet reported, if it lies before `end`. */
static const rec_stream_fault *pending_fault(const rec_scan *scan, uint64_t end)
{
    if (scan->faults_reported >= scan->members.fault_count)
        return NULL;
    const rec_stream_fault *fault = &scan->members.faults[scan->faults_reported];
    return fault->decoded_offset <= end ? fault : NULL;
}

static bool loses_data(const rec_stream_fault *fault)
{
    return fault->kind == REC_DECODE_TRUNCATED || fault->kind == REC_DECODE_DAMAGED;
}

/* Blames a bad sector, if there is one behind `damage`. */
static bool blame_hole(rec_scan *scan, const rec_damage *damage)
{
    const rec_range *hole =
        is_compressed(scan)
            ? rec_stored_reader_find_hole(&scan->medium, 0, scan->members.stored_offset + 1)
            : rec_stored_reader_find_hole(&scan->medium, damage->offset, damage->length);
    if (!hole)
        return false;
    rec_explain_hole(path_of(scan), hole, damage, &scan->finding);
    scan->holes_reported_to = REC_MAX(hole->offset + hole->length,
                                      is_compressed(scan) ? 0 : damage->offset + damage->length);
    return true;
}

/* `fault` is the fault of the compressed stream that goes with the damage, or NULL. */
static rec_status report(rec_scan *scan, const rec_damage *damage, const rec_stream_fault *fault,
                         rec_scan_event *event, rec_error *err)
{
    rec_verdict verdict = {.kind = REC_VERDICT_CPU};
    event->finding = &scan->finding;
    event->damage = damage->length > 0 ? damage : NULL;
    event->loss_unknown = damage->cause == REC_CAUSE_CUT || (fault && loses_data(fault));
    if (damage->cause == REC_CAUSE_MISCOMPUTED) {
        rec_explain_machine(path_of(scan), is_compressed(scan), damage, &verdict, &scan->finding);
        scan->finding.length = damage->seen_bytes;
        scan->result.sums_are_true = false;
        return REC_OK;
    }
    if (!blame_hole(scan, damage)) {
        REC_TRY(is_compressed(scan) ? judge_compressed(scan, &verdict, err)
                                    : judge_plain(scan, damage, &verdict, err));
        if (rec_verdict_blames_machine(&verdict))
            return reread(scan, damage, &verdict, event, err);
        if (fault)
            rec_explain_stream_fault(path_of(scan), scan->result.compression, fault, damage,
                                     &verdict, &scan->finding);
        else
            rec_explain_damage(path_of(scan), damage, &verdict, &scan->finding);
    }
    if (is_compressed(scan) && !fault)
        scan->finding.stored_offset = scan->members.stored_offset;
    scan->faults_reported += fault != NULL;
    return REC_OK;
}

/* For a mark that does not end a pipe: the stream was saved, compressed or joined to another. */
static void report_tear(rec_scan *scan, const rec_damage *damage, rec_scan_event *event)
{
    rec_explain_tear(path_of(scan), &scan->finding);
    scan->finding.record = damage->record;
    scan->finding.offset = damage->offset;
    scan->finding.length = damage->length;
    *event = (rec_scan_event){.finding = &scan->finding, .damage = damage, .loss_unknown = true};
}

static rec_status report_damage(rec_scan *scan, const rec_damage *damage, rec_scan_event *event,
                                rec_error *err)
{
    if (damage->cause != REC_CAUSE_MISCOMPUTED && rec_shows_tear(damage->head)) {
        report_tear(scan, damage, event);
        return REC_OK;
    }
    const rec_stream_fault *fault = pending_fault(scan, damage->offset + damage->length);
    bool explains = fault && loses_data(fault) && !damage->one_record && !damage->foreign &&
                    damage->cause != REC_CAUSE_MISCOMPUTED;
    return report(scan, damage, explains ? fault : NULL, event, err);
}

/* A fault with no damaged record to it, such as a missing trailer. */
static rec_status report_fault(rec_scan *scan, const rec_stream_fault *fault, rec_scan_event *event,
                               rec_error *err)
{
    rec_damage nothing = {.failed = REC_FAILED_END,
                          .record = rec_framer_record(scan->framer),
                          .offset = rec_framer_offset(scan->framer),
                          .payload_bytes = REC_UNKNOWN};
    if (scan->waiting.bytes.size > 0) {
        nothing.record = scan->waiting.record;
        nothing.offset = scan->waiting.offset;
    }
    *event = (rec_scan_event){0};
    return report(scan, &nothing, fault, event, err);
}

/* A bad sector that held zeros spoils no record, but other readers would fail on it. */
static void report_idle_hole(rec_scan *scan, rec_scan_event *event)
{
    uint64_t from = REC_MAX(scan->holes_reported_to, scan->result.start);
    uint64_t end =
        is_compressed(scan) ? scan->medium.file->info.size : rec_framer_offset(scan->framer);
    const rec_range *hole =
        from < end ? rec_stored_reader_find_hole(&scan->medium, from, end - from) : NULL;
    if (!hole)
        return;
    rec_explain_hole(path_of(scan), hole, NULL, &scan->finding);
    scan->holes_reported_to = hole->offset + hole->length;
    event->finding = &scan->finding;
}

/* A member that is lost whole comes to light only with the first records of the next one. */
static rec_status yield_waiting(rec_scan *scan, rec_scan_event *event, rec_error *err)
{
    const rec_stream_fault *fault = pending_fault(scan, scan->waiting.offset);
    if (fault && scan->waiting.fragment_at == 0)
        return report_fault(scan, fault, event, err);
    event->batch = scan->waiting;
    scan->waiting = (rec_batch){0};
    return REC_OK;
}

rec_status rec_scan_next(rec_scan *scan, rec_scan_event *event, rec_error *err)
{
    const rec_damage *damage;
    end_reread(scan);
    *event = (rec_scan_event){0};
    if (scan->waiting.bytes.size > 0)
        return yield_waiting(scan, event, err);
    const rec_stream_fault *fault = pending_fault(scan, rec_framer_offset(scan->framer));
    if (fault && !rec_framer_is_in_record(scan->framer))
        return report_fault(scan, fault, event, err);
    REC_TRY(rec_framer_next(scan->framer, &event->batch, &damage, err));
    if (damage)
        return report_damage(scan, damage, event, err);
    scan->waiting = event->batch;
    if (event->batch.bytes.size > 0)
        return yield_waiting(scan, event, err);
    fault = pending_fault(scan, REC_UNKNOWN);
    if (fault)
        return report_fault(scan, fault, event, err);
    report_idle_hole(scan, event);
    event->batch.end = !event->finding;
    return REC_OK;
}
