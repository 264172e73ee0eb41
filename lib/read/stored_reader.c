#include "read/stored_reader.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    rec_file file;
    const rec_context *context;
    const rec_input *input;
    const rec_stored_options *options;
    rec_source *supplied; /* until it is opened */
    rec_sums sums;
    rec_range *holes;
    size_t hole_count;
} stored_reader;

typedef struct {
    rec_source source;
    stored_reader *reader;
    rec_source *stored; /* NULL after a hole */
    bool aside;
    uint64_t offset;
    uint64_t hole_from, hole_end; /* the latest stretch that could not be read */
} stored_source;

static rec_status open_stored(stored_source *self, rec_error *err)
{
    const stored_reader *reader = self->reader;
    const rec_input *input = reader->input;
    rec_read_options options = {.offset = self->offset,
                                .pinned = input->info.kind == REC_FILE ? &input->info : NULL,
                                .direct = reader->options->direct,
                                .memory_bytes = self->aside ? 0 : reader->options->memory_bytes};
    return rec_store_open(reader->context->input, input->path, &options, &self->stored, err);
}

const rec_range *rec_stored_reader_find_hole(const rec_file *file, uint64_t offset, uint64_t length)
{
    const stored_reader *reader = (const stored_reader *)file;
    for (size_t i = 0; i < reader->hole_count; i++) {
        const rec_range *hole = &reader->holes[i];
        if (hole->offset < offset + length && offset < hole->offset + hole->length)
            return hole;
    }
    return NULL;
}

static void note_hole(stored_reader *reader, uint64_t offset, uint64_t end)
{
    for (size_t i = reader->hole_count; i-- > 0;) {
        rec_range *hole = &reader->holes[i];
        if (hole->offset <= end && offset <= hole->offset + hole->length) {
            end = REC_MAX(end, hole->offset + hole->length);
            hole->offset = REC_MIN(hole->offset, offset);
            hole->length = end - hole->offset;
            return;
        }
    }
    *REC_APPEND(reader->holes, reader->hole_count) = (rec_range){offset, end - offset};
}

/* A failing disk takes seconds for each attempt, so a long hole is crossed in growing steps. */
static void step_over_hole(stored_source *self)
{
    if (self->offset != self->hole_end)
        self->hole_from = self->offset;
    uint64_t end = self->offset + (self->offset - self->hole_from) / 256 + REC_PAGE_BYTES;
    self->hole_end = REC_MIN(end - end % REC_PAGE_BYTES, self->reader->input->info.size);
    if (!self->aside)
        note_hole(self->reader, self->offset, self->hole_end);
    rec_source_free(self->stored);
    self->stored = NULL;
}

static rec_status read_or_skip(stored_source *self, rec_view *bytes, rec_error *err)
{
    static const uint8_t zeros[REC_PAGE_BYTES];
    stored_reader *reader = self->reader;
    if (self->offset >= self->hole_end) {
        if (!self->stored)
            REC_TRY(open_stored(self, err));
        rec_status status = rec_source_next(self->stored, bytes, err);
        if (status != REC_UNREADABLE || !reader->options->skip_unreadable ||
            reader->input->info.kind != REC_FILE)
            return status;
        rec_error_clear(err);
        step_over_hole(self);
    }
    *bytes = rec_view_of(zeros, (size_t)REC_MIN(sizeof zeros, self->hole_end - self->offset));
    return REC_OK;
}

static void account(stored_reader *reader, uint64_t offset, rec_view bytes)
{
    rec_sums *sums = &reader->sums;
    uint64_t end = REC_MIN(offset + bytes.size, reader->options->window_end);
    if (offset > sums->at || end <= sums->at)
        return;
    const uint8_t *fresh = bytes.data + (sums->at - offset);
    size_t size = (size_t)(end - sums->at);
    if (reader->options->want_crc32c)
        sums->crc32c = rec_crc32c(sums->crc32c, fresh, size);
    if (reader->options->want_crc64)
        sums->crc64 = rec_crc64(sums->crc64, fresh, size);
    if (reader->options->count_progress)
        rec_progress_add(reader->context->observer, size);
    sums->at = end;
}

static rec_status next_bytes(rec_source *source, rec_view *bytes, rec_error *err)
{
    stored_source *self = (stored_source *)source;
    REC_TRY(read_or_skip(self, bytes, err));
    if (bytes->size > 0 && !self->aside)
        account(self->reader, self->offset, *bytes);
    self->offset += bytes->size;
    return REC_OK;
}

static void free_source(rec_source *source)
{
    rec_source_free(((stored_source *)source)->stored);
    free(source);
}

static rec_status open_file(rec_file *file, uint64_t offset, bool aside, rec_source **source,
                            rec_error *err)
{
    static const rec_source_ops ops = {.next = next_bytes, .free = free_source};
    stored_reader *reader = (stored_reader *)file;
    assert(offset == 0 || file->size != REC_UNKNOWN);
    stored_source opened = {{.ops = &ops}, reader, reader->supplied, aside, .offset = offset};
    reader->supplied = NULL;
    if (!opened.stored)
        REC_TRY(open_stored(&opened, err));
    *source = memcpy(rec_alloc(1, sizeof opened), &opened, sizeof opened);
    return REC_OK;
}

rec_file *rec_stored_reader_new(const rec_context *context, const rec_input *input,
                                const rec_stored_options *options, rec_source **supplied)
{
    stored_reader *self = rec_alloc(1, sizeof *self);
    bool is_stream = supplied || input->info.kind != REC_FILE;
    *self = (stored_reader){
        .file = {input->path, is_stream ? REC_UNKNOWN : input->info.size, open_file},
        .context = context,
        .input = input,
        .options = options,
        .supplied = supplied ? *supplied : NULL,
        .sums = {.from = options->window_start, .at = options->window_start}};
    if (supplied)
        *supplied = NULL;
    return &self->file;
}

rec_sums rec_stored_reader_sums(const rec_file *file)
{
    return ((const stored_reader *)file)->sums;
}

void rec_stored_reader_free(rec_file *file)
{
    stored_reader *self = (stored_reader *)file;
    if (!self)
        return;
    rec_source_free(self->supplied);
    free(self->holes);
    free(self);
}
