#include "tools/verify/locate.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "container/tfrecord/damage.h"
#include "container/tfrecord/tfrecord.h"
#include "read/scan.h"

#include <stdlib.h>

/* A look at this much before the offset rules out most files of a dataset. */
#define GLANCE_BYTES (4 * REC_MIB)

typedef struct {
    const rec_context *context;
    uint64_t target;
    bool direct;
    const rec_input **files;
    rec_located *results; /* one for each file; without a path where nothing is there */
} search;

static void take_excerpt(rec_byte_excerpt *excerpt, uint64_t offset, rec_view bytes, size_t skip)
{
    if (skip >= bytes.size)
        return;
    excerpt->offset = offset + skip;
    excerpt->size = REC_MIN(bytes.size - skip, REC_EXCERPT_BYTES);
    memcpy(excerpt->bytes, bytes.data + skip, excerpt->size);
}

/* `bytes` are those of the record or extent from its start, as far as they are at hand. */
static void note_place(rec_located *found, uint64_t record, uint64_t offset, uint64_t length,
                       rec_view bytes)
{
    found->record = record;
    found->offset = offset;
    found->length = length;
    take_excerpt(&found->start, offset, bytes, 0);
    uint64_t byte = found->finding_count > 0 ? found->findings[found->finding_count - 1].byte : 0;
    if (byte != REC_UNKNOWN && byte >= offset + REC_EXCERPT_BYTES && byte - offset < bytes.size)
        take_excerpt(&found->around_fault, offset, bytes,
                     (size_t)REC_MAX((byte - offset) / 16 * 16 - 16, REC_EXCERPT_BYTES));
}

static bool search_batch(const rec_batch *batch, uint64_t target, rec_located *found)
{
    rec_batch rest = *batch;
    rec_record record = {.frame = batch->bytes, .place = {batch->record, batch->offset}};
    if (batch->fragment_at > 0 || batch->end ||
        rec_tfrecord_payload_offset(batch->offset + batch->bytes.size) <= target)
        return false;
    while (batch->fragment || rec_batch_next(&rest, &record)) {
        uint64_t offset = record.place.offset;
        if (offset == target || rec_tfrecord_payload_offset(offset) == target) {
            note_place(found, record.place.index, offset,
                       batch->fragment ? batch->frame_bytes : record.frame.size, record.frame);
            return true;
        }
        if (batch->fragment)
            break;
    }
    return false;
}

static bool search_finding(const rec_scan_event *event, uint64_t target, rec_located *found)
{
    const rec_finding *finding = event->finding;
    bool misread = finding->id == REC_FINDING_UNSTABLE_READ;
    bool covers =
        finding->offset <= target &&
        (target - finding->offset < finding->length ||
         rec_tfrecord_payload_offset(finding->offset) == target || finding->tf_offset == target);
    if (!covers && (misread || found->damaged_earlier || finding->offset > target))
        return false;
    *REC_APPEND(found->findings, found->finding_count) = *finding;
    if (!covers) {
        found->damaged_earlier = true;
        return false;
    }
    *(misread ? &found->misread : &found->damaged) = true;
    note_place(found, finding->record, finding->offset, finding->length,
               event->damage ? event->damage->head : rec_view_of("", 0));
    return true;
}

static rec_status search_scan(rec_scan *scan, uint64_t target, rec_located *found, bool *hit,
                              rec_error *err)
{
    rec_scan_event event;
    do {
        REC_TRY(rec_scan_next(scan, &event, err));
        if (event.finding ? search_finding(&event, target, found)
                          : search_batch(&event.batch, target, found))
            *hit = true;
    } while (!event.batch.end && rec_scan_get_result(scan)->offset <= target);
    return REC_OK;
}

/* Only a chain of intact records that passes over the offset proves that none starts there. */
static rec_status glance(const search *self, const rec_input *file, bool *ruled_out, rec_error *err)
{
    rec_scan_options options = {.offset = self->target - GLANCE_BYTES,
                                .range_end = self->target + 1,
                                .guess = true,
                                .direct = self->direct,
                                .first_damage_only = true};
    rec_scan *scan;
    rec_located found = {0};
    bool hit = false;
    REC_TRY(rec_scan_open(self->context, file, &options, NULL, &scan, err));
    bool in_time = rec_tfrecord_payload_offset(rec_scan_get_result(scan)->start) <= self->target;
    rec_status status = search_scan(scan, self->target, &found, &hit, err);
    *ruled_out = status == REC_OK && in_time && !hit && found.finding_count == 0;
    free(found.findings);
    rec_scan_free(scan);
    return status;
}

static rec_status search_file(void *context, size_t index, unsigned worker, rec_error *err)
{
    (void)worker;
    const search *self = context;
    const rec_input *file = self->files[index];
    rec_located *found = &self->results[index];
    rec_scan *scan;
    if (rec_container_or_default(file->container) != &rec_tfrecord)
        return REC_OK;
    REC_TRY(rec_scan_open(self->context, file, &(rec_scan_options){.direct = self->direct}, NULL,
                          &scan, err));
    found->compression = rec_scan_get_result(scan)->compression;
    bool seekable = rec_input_stores_frames(file, found->compression);
    /* The payload of a record that is cut after its header starts at the very end. */
    bool ruled_out = seekable && file->info.size < self->target;
    bool hit = false;
    rec_status status = REC_OK;
    if (seekable && !ruled_out && self->target > GLANCE_BYTES)
        status = glance(self, file, &ruled_out, err);
    if (status == REC_OK && !ruled_out)
        status = search_scan(scan, self->target, found, &hit, err);
    rec_scan_free(scan);
    found->path = hit ? rec_strdup(file->path) : NULL;
    return status;
}

rec_status rec_locate(const rec_context *context, const char *const *arguments, size_t count,
                      uint64_t tf_offset, bool direct, rec_located_list *found, rec_error *err)
{
    rec_datasets datasets = {0};
    search self = {.context = context, .target = tf_offset, .direct = direct};
    size_t files = 0;
    rec_status status = rec_datasets_find(context->input, arguments, count, NULL, &datasets, err);
    for (size_t d = 0; status == REC_OK && d < datasets.count; d++) {
        for (size_t f = 0; f < datasets.items[d].count; f++)
            *REC_APPEND(self.files, files) = &datasets.items[d].files[f];
    }
    self.results = rec_alloc(files + 1, sizeof *self.results);
    rec_progress_phase(context->observer, "search", REC_UNKNOWN);
    if (status == REC_OK)
        status = rec_parallel_for(files, rec_context_workers(context, 0, 16 * REC_MIB), search_file,
                                  &self, err);
    *found = (rec_located_list){.items = self.results, .files_searched = files};
    for (size_t i = 0; i < files; i++) {
        if (self.results[i].path)
            found->items[found->count++] = self.results[i];
        else
            free(self.results[i].findings);
    }
    free(self.files);
    rec_datasets_free(&datasets);
    return status;
}

void rec_located_list_free(rec_located_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].findings);
    }
    free(list->items);
}
