#include "tools/repair/copy.h"

#include "base/alloc.h"
#include "container/tfrecord/members.h"
#include "container/tfrecord/sniff.h"
#include "read/stored_reader.h"

#include <stdlib.h>

/* Past what was known to be needed, requests grow from this size. */
#define FIRST_STEP_BYTES (16 * REC_KIB)
#define LAST_STEP_BYTES (64 * REC_MIB)

typedef struct {
    rec_repair_copy base;
    const rec_context *context;
    const rec_input *input;
    rec_compression compression;
    rec_file *stored;
} shard_copy;

typedef struct {
    rec_source source;
    const shard_copy *copy;
    rec_source *request; /* or NULL */
    uint64_t offset, step;
} ranged_source;

static rec_status start_request(ranged_source *self, rec_error *err)
{
    const shard_copy *copy = self->copy;
    rec_read_options range = {.offset = self->offset, .pinned = &copy->input->info};
    if (self->offset < copy->base.needed_until) {
        range.length = REC_MIN(copy->base.needed_until, copy->input->info.size) - self->offset;
    } else {
        range.length = self->step;
        self->step = REC_MIN(2 * self->step, LAST_STEP_BYTES);
    }
    return rec_store_open(copy->context->input, copy->input->path, &range, &self->request, err);
}

static rec_status ranged_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    ranged_source *self = (ranged_source *)source;
    *bytes = rec_view_of("", 0);
    while (self->offset < self->copy->input->info.size) {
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

static rec_status open_source(rec_file *file, uint64_t offset, bool aside, rec_source **source,
                              rec_error *err)
{
    static const rec_source_ops ops = {ranged_next, ranged_free};
    shard_copy *copy = (shard_copy *)file;
    if (copy->base.is_plain) {
        ranged_source *self = rec_alloc(1, sizeof *self);
        *self = (ranged_source){{.ops = &ops}, copy, .offset = offset, .step = FIRST_STEP_BYTES};
        *source = &self->source;
        return REC_OK;
    }
    rec_source *stored = NULL;
    REC_TRY(copy->stored->open(copy->stored, 0, aside, &stored, err));
    *source = rec_members_new(copy->compression, copy->stored, &stored);
    return REC_OK;
}

rec_status rec_repair_copy_open(const rec_context *context, const rec_input *file,
                                rec_repair_copy **opened, rec_error *err)
{
    static const rec_stored_options past_holes = {.skip_unreadable = true};
    uint8_t head[REC_SNIFF_BYTES];
    rec_read_options start = {.length = REC_MIN(file->info.size, sizeof head),
                              .pinned = &file->info};
    if (start.length > 0)
        REC_TRY(rec_store_read_range(context->input, file->path, &start, head, err));
    rec_compression compression = rec_sniff_compression(rec_view_of(head, (size_t)start.length));
    bool is_plain = compression == REC_PLAIN;
    shard_copy *copy = rec_alloc(1, sizeof *copy);
    *copy = (shard_copy){
        {{file->path, is_plain ? file->info.size : REC_UNKNOWN, open_source}, is_plain, 0},
        context,
        file,
        compression,
        rec_stored_reader_new(context, file, &past_holes, NULL)};
    *opened = &copy->base;
    return REC_OK;
}

void rec_repair_copy_close(rec_repair_copy *opened)
{
    if (opened)
        rec_stored_reader_free(((shard_copy *)opened)->stored);
    free(opened);
}
