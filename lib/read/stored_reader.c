#include "read/stored_reader.h"

#include "base/alloc.h"

#include <stdlib.h>

typedef struct {
    rec_source source;
    rec_stored_reader *medium;
    rec_source *stored; /* NULL after a hole */
    uint64_t offset;
    uint64_t hole_from, hole_end; /* the latest stretch that could not be read */
} medium_source;

static rec_status open_stored(const rec_stored_reader *medium, uint64_t offset, rec_source **stored,
                              rec_error *err)
{
    const rec_input *file = medium->file;
    rec_read_options options = {.offset = offset,
                                .pinned = file->info.kind == REC_FILE ? &file->info : NULL,
                                .direct = medium->direct,
                                .memory_bytes = medium->memory_bytes};
    return rec_store_open(medium->context->input, file->path, &options, stored, err);
}

const rec_range *rec_stored_reader_find_hole(const rec_stored_reader *medium, uint64_t offset,
                                             uint64_t length)
{
    for (size_t i = 0; i < medium->hole_count; i++) {
        const rec_range *hole = &medium->holes[i];
        if (hole->offset < offset + length && offset < hole->offset + hole->length)
            return hole;
    }
    return NULL;
}

static void note_hole(rec_stored_reader *medium, uint64_t offset, uint64_t end)
{
    for (size_t i = medium->hole_count; i-- > 0;) {
        rec_range *hole = &medium->holes[i];
        if (hole->offset <= end && offset <= hole->offset + hole->length) {
            end = REC_MAX(end, hole->offset + hole->length);
            hole->offset = REC_MIN(hole->offset, offset);
            hole->length = end - hole->offset;
            return;
        }
    }
    *REC_APPEND(medium->holes, medium->hole_count) = (rec_range){offset, end - offset};
}

/* A failing disk takes seconds for each attempt, so a long hole is crossed in growing steps. */
static void step_over_hole(medium_source *self)
{
    if (self->offset != self->hole_end)
        self->hole_from = self->offset;
    uint64_t end = self->offset + (self->offset - self->hole_from) / 256 + REC_PAGE_BYTES;
    self->hole_end = REC_MIN(end - end % REC_PAGE_BYTES, self->medium->file->info.size);
    note_hole(self->medium, self->offset, self->hole_end);
    rec_source_free(self->stored);
    self->stored = NULL;
}

static rec_status read_or_skip(medium_source *self, rec_view *bytes, rec_error *err)
{
    static const uint8_t zeros[REC_PAGE_BYTES];
    rec_stored_reader *medium = self->medium;
    if (self->offset >= self->hole_end) {
        if (!self->stored)
            REC_TRY(open_stored(medium, self->offset, &self->stored, err));
        rec_status status = rec_source_next(self->stored, bytes, err);
        if (status != REC_UNREADABLE || !medium->skip_unreadable ||
            medium->file->info.kind != REC_FILE)
            return status;
        rec_error_clear(err);
        step_over_hole(self);
    }
    *bytes = rec_view_of(zeros, (size_t)REC_MIN(sizeof zeros, self->hole_end - self->offset));
    return REC_OK;
}

/* Entries stay short enough for one flipped bit to be told from their CRC alone. */
static void log_read(rec_stored_reader *medium, uint64_t offset, rec_view bytes)
{
    rec_sums *last = medium->read_count > 0 ? &medium->reads[medium->read_count - 1] : NULL;
    if (!last || last->at != offset || last->at - last->from >= 4 * REC_MIB) {
        last = REC_APPEND(medium->reads, medium->read_count);
        last->from = last->at = offset;
    }
    last->crc32c = rec_crc32c(last->crc32c, bytes.data, bytes.size);
    last->at += bytes.size;
}

void rec_stored_reader_log_reads(rec_stored_reader *medium, rec_view head)
{
    medium->log_reads = true;
    log_read(medium, 0, head);
}

void rec_stored_reader_clear_reads(rec_stored_reader *medium)
{
    free(medium->reads);
    medium->reads = NULL;
    medium->read_count = 0;
}

static void account(rec_stored_reader *medium, uint64_t offset, rec_view bytes)
{
    if (medium->log_reads)
        log_read(medium, offset, bytes);
    rec_sums *sums = &medium->sums;
    uint64_t end = REC_MIN(offset + bytes.size, medium->window_end);
    if (offset > sums->at || end <= sums->at)
        return;
    const uint8_t *fresh = bytes.data + (sums->at - offset);
    size_t size = (size_t)(end - sums->at);
    if (medium->want_crc32c)
        sums->crc32c = rec_crc32c(sums->crc32c, fresh, size);
    if (medium->want_crc64)
        sums->crc64 = rec_crc64(sums->crc64, fresh, size);
    if (medium->count_progress)
        rec_progress_add(medium->context->observer, size);
    sums->at = end;
}

static rec_status medium_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    medium_source *self = (medium_source *)source;
    REC_TRY(read_or_skip(self, bytes, err));
    if (bytes->size > 0)
        account(self->medium, self->offset, *bytes);
    self->offset += bytes->size;
    return REC_OK;
}

static void medium_source_free(rec_source *source)
{
    rec_source_free(((medium_source *)source)->stored);
    free(source);
}

static rec_source *wrap_at(rec_stored_reader *medium, uint64_t offset, rec_source *stored)
{
    static const rec_source_ops ops = {.next = medium_next, .free = medium_source_free};
    medium_source *self = rec_alloc(1, sizeof *self);
    *self =
        (medium_source){.source.ops = &ops, .medium = medium, .stored = stored, .offset = offset};
    return &self->source;
}

rec_status rec_stored_reader_open(void *medium, uint64_t offset, rec_source **source,
                                  rec_error *err)
{
    rec_source *stored = NULL;
    REC_TRY(open_stored(medium, offset, &stored, err));
    *source = wrap_at(medium, offset, stored);
    return REC_OK;
}

rec_source *rec_stored_reader_wrap(rec_stored_reader *medium, rec_source **stored)
{
    rec_source *source = wrap_at(medium, 0, *stored);
    *stored = NULL;
    return source;
}

void rec_stored_reader_free(rec_stored_reader *medium)
{
    free(medium->holes);
    free(medium->reads);
}
