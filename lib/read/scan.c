/*
 * A container knows that bytes are wrong, but not who made them so. The scan finds that out.
 *
 * Say that record 7, at bytes 700 to 800, fails its checksum. The container gives a finding, and
 * names those bytes as suspects. The scan then asks three things, in this order:
 *
 *   1. Did the disk refuse a sector there? The container got zeros in its place, so the finding is
 *      reworded as `unreadable`.
 *   2. Does a second read, past the page cache, give other bytes? Then the machine is at fault. The
 *      finding becomes `unstable-read`, and the container restarts at record 7, reading past the
 *      cache. So the caller gets the true record 7 next, or else its true damage. At byte 800 the
 *      container restarts once more, through the cache, whose other bad pages should be found too.
 *   3. Otherwise the file is damaged, and the finding says so. The next event is record 8.
 *
 * Two things always hold. Events come in the file's order, and each intact record comes once,
 * because a restart goes back only to a finding's own place. And a place is read again at most
 * MAX_REREADS times in a row, so the scan ends however the machine behaves.
 */
#include "read/scan.h"

#include "base/alloc.h"
#include "base/torn.h"
#include "container/tfrecord/sniff.h"
#include "read/recheck.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAX_REREADS 4

struct rec_scan {
    const rec_context *context;
    const rec_input *input;
    const rec_container *container;
    rec_scan_options options;
    rec_stored_options stored;
    rec_file *file;
    rec_container_reader *reader;
    rec_recheck *recheck; /* made at the first damage */
    rec_scan_result result;
    uint64_t reached;           /* the offset of the latest batch */
    uint64_t holes_reported_to; /* a stored offset */
    rec_verdict verdict;        /* in a compressed file, on all that was read so far */

    /* After wrong bytes: the stretch that is read from the medium, and how often it was. */
    uint64_t reread_at, reread_until;
    unsigned rereads;
    bool distrust_cpu;

    rec_finding finding;
};

static bool is_compressed(const rec_scan *scan)
{
    return scan->reader->compression != REC_PLAIN;
}

static bool stores_frames(const rec_scan *scan)
{
    return rec_stores_frames(scan->container, scan->reader->compression);
}

rec_status rec_scan_open(const rec_context *context, const rec_input *file,
                         const rec_scan_options *options, rec_source **stored, rec_scan **scan,
                         rec_error *err)
{
    assert(options->range_end == 0 || rec_input_stores_frames(file, REC_PLAIN));
    uint64_t end = options->range_end > 0 ? options->range_end : REC_UNKNOWN;
    rec_scan *self = rec_alloc(1, sizeof *self);
    self->context = context;
    self->input = file;
    self->container = rec_container_or_default(file->container);
    self->options = *options;
    self->options.range_end = end;
    self->stored = (rec_stored_options){
        .memory_bytes = options->memory_bytes,
        .direct = options->direct,
        .skip_unreadable = !stored && !options->first_damage_only,
        .count_progress = options->count_progress,
        .want_crc32c = options->want_crc32c || file->expected,
        .want_crc64 = options->want_crc64,
        .window_start = options->offset,
        .window_end = end,
    };
    self->file = rec_stored_reader_new(context, file, &self->stored, stored);
    rec_container_options reading = {.from = {options->record, options->offset},
                                     .whole_bytes = options->whole_bytes,
                                     .never_join = options->never_join,
                                     .first_damage_only = options->first_damage_only,
                                     .guess_until = options->guess ? end : 0};
    rec_status status = self->container->open(self->file, &reading, &self->reader, err);
    self->result = (rec_scan_result){.start = self->reader->next.offset, .sums_are_true = true};
    if (status != REC_OK)
        rec_scan_free(self);
    *scan = status == REC_OK ? self : NULL;
    return status;
}

void rec_scan_free(rec_scan *scan)
{
    if (!scan)
        return;
    scan->container->close(scan->reader);
    rec_recheck_free(scan->recheck);
    rec_stored_reader_free(scan->file);
    free(scan);
}

const rec_scan_result *rec_scan_get_result(rec_scan *scan)
{
    rec_scan_result *result = &scan->result;
    result->compression = scan->reader->compression;
    result->tally = scan->reader->tally;
    result->offset = scan->reader->next.offset;
    result->record = scan->reader->next.index;
    result->sums = rec_stored_reader_sums(scan->file);
    result->sums_are_true &= !rec_stored_reader_find_hole(scan->file, 0, REC_UNKNOWN);
    result->tf_stops_at = is_compressed(scan) ? scan->reader->tf_stops_at : REC_UNKNOWN;
    return result;
}

static rec_status restart(rec_scan *scan, rec_record_place place, rec_error *err)
{
    return scan->container->restart(scan->reader, place, scan->distrust_cpu, err);
}

rec_status rec_scan_move(rec_scan *scan, rec_record_place from, uint64_t end, rec_error *err)
{
    rec_record_place next = scan->reader->next;
    scan->options.range_end = end;
    scan->stored.window_end = 0;
    return from.offset == next.offset && from.index == next.index ? REC_OK
                                                                  : restart(scan, from, err);
}

rec_status rec_scan_finish_sums(rec_scan *scan, rec_error *err)
{
    rec_file *file = scan->file;
    uint64_t at = rec_stored_reader_sums(file).at;
    uint64_t end = REC_MIN(scan->stored.window_end, file->size);
    if (file->size == REC_UNKNOWN || at >= end)
        return REC_OK;
    rec_source *rest = NULL;
    rec_view bytes = rec_view_of("", 1);
    rec_status status = file->open(file, at, false, &rest, err);
    for (; status == REC_OK && bytes.size > 0 && at < end; at += bytes.size)
        status = rec_source_next(rest, &bytes, err);
    rec_source_free(rest);
    return status;
}

/* In a compressed file each event's suspects add to the earlier ones, and so does the verdict. */
static rec_status judge(rec_scan *scan, const rec_scan_event *event, rec_verdict *verdict,
                        rec_error *err)
{
    if (!scan->recheck)
        scan->recheck = rec_recheck_new(scan->context, scan->input);
    if (!is_compressed(scan))
        scan->verdict = (rec_verdict){0};
    for (size_t i = 0; i < event->suspect_count; i++) {
        rec_suspect suspect = event->suspects[i];
        suspect.test_cpu &= scan->rereads == 0;
        REC_TRY(rec_recheck_judge(scan->recheck, &suspect, scan->stored.direct, verdict, err));
        if (rec_verdict_blames_machine(verdict))
            return REC_OK;
        if (scan->verdict.difference.bytes == 0)
            scan->verdict = *verdict;
    }
    *verdict = scan->verdict;
    return REC_OK;
}

/* Makes the scan's own finding the event's, at the place that the container gave. */
static void replace_finding(rec_scan *scan, rec_scan_event *event)
{
    scan->finding.record = event->finding->record;
    scan->finding.offset = event->finding->offset;
    scan->finding.length = event->finding->length;
    scan->finding.records = event->finding->records;
    event->finding = &scan->finding;
}

static void blame_machine(rec_scan *scan, const rec_verdict *verdict, rec_scan_event *event)
{
    rec_explain_machine(scan->input->path, is_compressed(scan), verdict, &scan->finding);
    scan->finding.tf_offset =
        event->damage ? rec_damage_tf_offset(event->damage) : event->finding->tf_offset;
    replace_finding(scan, event);
    *event = (rec_scan_event){.finding = event->finding};
    scan->result.sums_are_true = false;
}

/* Arranges for the true bytes to be read in the place of those that the scan's finding names. */
static rec_status start_reread(rec_scan *scan, const rec_verdict *verdict, rec_error *err)
{
    const rec_finding *finding = &scan->finding;
    bool again = scan->rereads > 0 && scan->reread_at == finding->offset;
    scan->rereads = again ? scan->rereads + 1 : 1;
    /* True bytes can end before records that wrong ones gave, and those must not come twice. */
    if (scan->rereads > MAX_REREADS || finding->offset < scan->reached)
        return rec_fail_finding(err, finding);
    scan->reread_at = finding->offset;
    scan->stored.direct = verdict->bypassed;
    scan->distrust_cpu = verdict->kind == REC_VERDICT_CPU;
    /* Only a file can be read twice, though its first bytes may have been supplied as a stream. */
    assert(scan->input->info.kind == REC_FILE);
    scan->file->size = scan->input->info.size;
    REC_TRY(restart(scan, (rec_record_place){finding->record, finding->offset}, err));
    scan->reread_until =
        is_compressed(scan) ? REC_UNKNOWN : finding->offset + REC_MAX(finding->length, 1);
    return REC_OK;
}

static void explain_hole(rec_scan *scan, const rec_range *hole)
{
    rec_finding *finding = &scan->finding;
    rec_finding_init(finding, REC_FINDING_UNREADABLE, scan->input->path,
                     "the medium could not deliver the %" PRIu64 " bytes from byte %" PRIu64,
                     hole->length, hole->offset);
    finding->offset = finding->byte = hole->offset;
    finding->length = finding->missing_bytes = hole->length;
    rec_finding_hint(finding, "the disk may be failing (see dmesg and smartctl): fetch the file "
                              "again onto another; rec-repair can salvage the other records");
    scan->holes_reported_to = hole->offset + hole->length;
}

static rec_status assign_blame(rec_scan *scan, rec_scan_event *event, rec_error *err)
{
    rec_verdict verdict = {.kind = REC_VERDICT_CPU};
    if (event->miscomputed) {
        blame_machine(scan, &verdict, event);
        return REC_OK;
    }
    bool compressed = is_compressed(scan);
    uint64_t from = compressed ? 0 : event->finding->offset;
    uint64_t length = compressed ? scan->reader->stored_offset + 1 : event->finding->length;
    const rec_range *hole = rec_stored_reader_find_hole(scan->file, from, length);
    if (hole) {
        explain_hole(scan, hole);
        replace_finding(scan, event);
        scan->holes_reported_to = REC_MAX(scan->holes_reported_to, compressed ? 0 : from + length);
    } else {
        REC_TRY(judge(scan, event, &verdict, err));
        if (rec_verdict_blames_machine(&verdict)) {
            blame_machine(scan, &verdict, event);
            return start_reread(scan, &verdict, err);
        }
        rec_explain_stored(&verdict, event->finding);
    }
    if (compressed && !event->of_compression)
        event->finding->stored_offset = scan->reader->stored_offset;
    return REC_OK;
}

static rec_status meet_end(rec_scan *scan, rec_scan_event *event, rec_error *err)
{
    /* A container may pass over padding, but a manifest's sums cover that too. */
    if (!(scan->container->traits & REC_STORES_FRAMES) && scan->stored.want_crc32c)
        REC_TRY(rec_scan_finish_sums(scan, err));
    /* A bad sector that held zeros spoils no record, but other readers would fail on it. */
    uint64_t from = REC_MAX(scan->holes_reported_to, scan->result.start);
    uint64_t end = stores_frames(scan) ? scan->reader->next.offset : scan->input->info.size;
    const rec_range *hole =
        from < end ? rec_stored_reader_find_hole(scan->file, from, end - from) : NULL;
    if (hole) {
        explain_hole(scan, hole);
        *event = (rec_scan_event){.finding = &scan->finding};
    }
    return REC_OK;
}

rec_status rec_scan_next(rec_scan *scan, rec_scan_event *event, rec_error *err)
{
    *event = (rec_scan_event){0};
    if (scan->rereads > 0 && scan->reader->next.offset >= scan->reread_until) {
        scan->rereads = 0;
        scan->stored.direct = scan->options.direct;
        REC_TRY(restart(scan, scan->reader->next, err));
    }
    uint64_t until =
        REC_MIN(scan->options.range_end, scan->rereads > 0 ? scan->reread_until : REC_UNKNOWN);
    REC_TRY(scan->container->next(scan->reader, until, event, err));
    if (event->finding)
        return rec_finding_is_tear(event->finding) ? REC_OK : assign_blame(scan, event, err);
    event->can_restart &= scan->input->info.kind == REC_FILE;
    if (event->batch.end)
        return meet_end(scan, event, err);
    assert(event->batch.offset >= scan->reached);
    scan->reached = event->batch.offset;
    return REC_OK;
}

rec_status rec_scan_find_misread(const rec_context *context, const rec_input *file, bool was_direct,
                                 rec_scan_result *result, bool *misread, rec_finding *finding,
                                 rec_error *err)
{
    const rec_shard_entry *entry = file->expected;
    const rec_sums *sums = &result->sums;
    *misread = false;
    if (!entry || !result->sums_are_true || sums->from != 0 || sums->at != entry->size ||
        sums->crc32c == entry->crc32c)
        return REC_OK;
    rec_suspect suspect = {.length = sums->at, .seen_bytes = sums->at, .seen_crc = sums->crc32c};
    rec_verdict verdict;
    rec_recheck *recheck = rec_recheck_new(context, file);
    rec_status status = rec_recheck_judge(recheck, &suspect, was_direct, &verdict, err);
    rec_recheck_free(recheck);
    *misread = status == REC_OK && rec_verdict_blames_machine(&verdict) &&
               verdict.stored_crc == entry->crc32c;
    if (*misread) {
        rec_explain_machine(file->path, result->compression != REC_PLAIN, &verdict, finding);
        result->tally = entry->tally;
        result->sums_are_true = false;
    }
    return status;
}

static bool differs_from_entry(const rec_input *file, const rec_scan_result *result,
                               rec_finding *finding)
{
    const rec_shard_entry *entry = file->expected;
    const rec_finding_id id = REC_FINDING_MANIFEST_MISMATCH;
    bool summed = result->sums_are_true && result->sums.from == 0;
    if (result->tally.records != entry->tally.records)
        rec_finding_init(finding, id, file->path,
                         "it holds %" PRIu64 " record%s, but the manifest lists %" PRIu64,
                         result->tally.records, rec_plural(result->tally.records),
                         entry->tally.records);
    else if (!rec_tally_equal(&result->tally, &entry->tally))
        rec_finding_init(finding, id, file->path,
                         "its records are intact, but not those that the manifest lists (digest "
                         "%s, not %s)",
                         rec_digest_text(result->tally.digest).text,
                         rec_digest_text(entry->tally.digest).text);
    else if (summed && (result->sums.at != entry->size || result->sums.crc32c != entry->crc32c))
        rec_finding_init(finding, id, file->path,
                         "it holds the records that the manifest lists, but in another order or "
                         "compression (CRC-32C 0x%08" PRIx32 ", not 0x%08" PRIx32 ")",
                         result->sums.crc32c, entry->crc32c);
    else
        return false;
    rec_finding_hint(finding, "it was cut between records, swapped or rewritten: fetch it again");
    return true;
}

bool rec_scan_is_as_listed(const rec_input *file, const rec_scan_result *result,
                           rec_finding *finding)
{
    if (file->expected && differs_from_entry(file, result, finding))
        return false;
    if (file->tfds_records == REC_UNKNOWN || file->tfds_records == result->tally.records)
        return true;
    rec_finding_init(finding, REC_FINDING_MANIFEST_MISMATCH, file->path,
                     "it holds %" PRIu64 " record%s, but shardLengths in dataset_info.json says "
                     "%" PRIu64,
                     result->tally.records, rec_plural(result->tally.records), file->tfds_records);
    rec_finding_hint(finding, "TFDS would fail, or slice the wrong records: fetch the shard and "
                              "dataset_info.json again");
    return false;
}

/* The machine returned wrong bytes; but if the true ones are damaged too, that matters more. */
static rec_status fail_unstable(rec_scan *scan, rec_finding unstable, rec_error *err)
{
    rec_scan_event event;
    do {
        REC_TRY(rec_scan_next(scan, &event, err));
        if (event.finding && event.finding->id != REC_FINDING_UNSTABLE_READ)
            return rec_fail_finding(err, event.finding);
    } while (!event.batch.end && scan->reader->next.offset < unstable.offset + unstable.length);
    return rec_fail_finding(err, &unstable);
}

static rec_status fail_too_large(const rec_scan *scan, const rec_batch *batch, rec_error *err)
{
    rec_error_set(
        err, REC_LIMIT, "record %" PRIu64 " of \"%s\" has %s, and must be held whole in at most %s",
        batch->record, scan->input->path, rec_size_text(rec_payload_bytes(batch->frame_bytes)).text,
        rec_size_text(scan->options.whole_bytes).text);
    return rec_hint(err, "rec-verify, rec-cp and rec-shard take records of any size");
}

static rec_status require_as_listed(rec_scan *scan, rec_error *err)
{
    rec_scan_result result = *rec_scan_get_result(scan);
    rec_finding finding;
    bool misread;
    REC_TRY(
        rec_scan_find_misread(scan->context, scan->input, false, &result, &misread, &finding, err));
    if (misread || !rec_scan_is_as_listed(scan->input, &result, &finding))
        return rec_fail_finding(err, &finding);
    if (result.tally.records > 0 || scan->input->if_empty != REC_EMPTY_IS_BAD)
        return REC_OK;
    rec_describe_empty_file(scan->input, &finding);
    return rec_fail_finding(err, &finding);
}

rec_status rec_scan_next_intact(rec_scan *scan, rec_scan_event *event, rec_error *err)
{
    assert(scan->options.first_damage_only);
    REC_TRY(rec_scan_next(scan, event, err));
    if (event->finding && event->finding->id == REC_FINDING_UNSTABLE_READ)
        return fail_unstable(scan, *event->finding, err);
    if (event->finding)
        return rec_fail_finding(err, event->finding);
    if (event->batch.fragment && scan->options.whole_bytes > 0)
        return fail_too_large(scan, &event->batch, err);
    return event->batch.end && scan->options.offset == 0 ? require_as_listed(scan, err) : REC_OK;
}

rec_status rec_scan_can_start_at(const rec_context *context, const rec_input *file, uint64_t offset,
                                 bool *can, rec_error *err)
{
    uint8_t head[REC_SNIFF_BYTES], start[REC_FRAME_START_BYTES];
    *can = rec_input_stores_frames(file, REC_PLAIN) && file->info.size >= sizeof head &&
           offset <= file->info.size - sizeof start;
    if (!*can)
        return REC_OK;
    rec_read_options first = {0, sizeof head, .pinned = &file->info};
    rec_read_options there = {offset, sizeof start, .pinned = &file->info};
    REC_TRY(rec_store_read_range(context->input, file->path, &first, head, err));
    REC_TRY(rec_store_read_range(context->input, file->path, &there, start, err));
    *can = rec_sniff_compression(rec_view_of(head, sizeof head)) == REC_PLAIN &&
           rec_frame_checked_bytes(start) > 0;
    return REC_OK;
}
