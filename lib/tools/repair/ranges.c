#include "tools/repair/ranges.h"

#include "base/alloc.h"
#include "container/tfrecord/sniff.h"

#include <stdlib.h>

/* Past what was known to be needed, requests grow from this size. */
#define FIRST_STEP_BYTES (16 * REC_KIB)
#define LAST_STEP_BYTES (64 * REC_MIB)

typedef struct {
    rec_source source;
    const rec_ranges *ranges;
    rec_source *request; /* or NULL */
    uint64_t offset, step;
} ranged_source;

static rec_status start_request(ranged_source *self, rec_error *err)
{
    const rec_stored_reader *medium = &self->ranges->medium;
    rec_read_options range = {.offset = self->offset, .pinned = &medium->file->info};
    if (self->offset < self->ranges->needed_until) {
        range.length = REC_MIN(self->ranges->needed_until, medium->file->info.size) - self->offset;
    } else {
        range.length = self->step;
        self->step = REC_MIN(2 * self->step, LAST_STEP_BYTES);
    }
    return rec_store_open(medium->context->input, medium->file->path, &range, &self->request, err);
}

static rec_status ranged_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    ranged_source *self = (ranged_source *)source;
    *bytes = rec_view_of("", 0);
    while (self->offset < self->ranges->medium.file->info.size) {
        if (!self->request)
            REC_TRY(start_request(self, err));
        REC_TRY(rec_source_next(self->request, bytes, err));
        self->offset += bytes->size;
        if (bytes->size > 0)
            break;
        rec_source_free(self->request);
        self->request = NULL;
    }
    return REC_OK;
}

static void ranged_free(rec_source *source)
{
    rec_source_free(((ranged_source *)source)->request);
    free(source);
}

rec_status rec_ranges_open(rec_ranges *ranges, const rec_context *context, const rec_input *file,
                           rec_error *err)
{
    uint8_t head[REC_FRAMING_BYTES];
    rec_read_options start = {.length = REC_MIN(file->info.size, sizeof head),
                              .pinned = &file->info};
    if (start.length > 0)
        REC_TRY(rec_store_read_range(context->input, file->path, &start, head, err));
    ranges->medium = (rec_stored_reader){
        .context = context, .file = file, .skip_unreadable = true, .window_end = REC_UNKNOWN};
    ranges->members.compression = rec_sniff_compression(rec_view_of(head, (size_t)start.length));
    ranges->members.medium = &ranges->medium;
    ranges->is_plain = ranges->members.compression == REC_PLAIN;
    return REC_OK;
}

rec_status rec_ranges_read(void *context, uint64_t offset, rec_source **source, rec_error *err)
{
    static const rec_source_ops ops = {ranged_next, ranged_free};
    rec_ranges *ranges = context;
    if (ranges->is_plain) {
        ranged_source *self = rec_alloc(1, sizeof *self);
        *self = (ranged_source){
            .source.ops = &ops, .ranges = ranges, .offset = offset, .step = FIRST_STEP_BYTES};
        *source = &self->source;
        return REC_OK;
    }
    rec_source *stored = NULL;
    rec_members_free(&ranges->members);
    REC_TRY(rec_stored_reader_open(&ranges->medium, 0, &stored, err));
    *source = rec_members_decode(&ranges->members, &stored);
    return REC_OK;
}

void rec_ranges_close(rec_ranges *ranges)
{
    rec_members_free(&ranges->members);
    rec_stored_reader_free(&ranges->medium);
}
