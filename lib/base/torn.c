#include "base/torn.h"

#include "base/alloc.h"

#include <stdlib.h>

#define CAUSE "writer-failed"

static const rec_view line_mark = {(const uint8_t *)REC_TORN_LINE, REC_TORN_LINE_BYTES};
static const rec_view record_mark = {(const uint8_t *)REC_TORN_RECORD, REC_TORN_RECORD_BYTES};

static bool starts_with(rec_view bytes, rec_view start)
{
    return bytes.size >= start.size && rec_view_equal(rec_view_of(bytes.data, start.size), start);
}

static bool ends_with_mark(rec_view bytes)
{
    return bytes.size >= line_mark.size &&
           rec_view_equal(rec_view_from(bytes, bytes.size - line_mark.size), line_mark);
}

bool rec_shows_tear(rec_view bytes)
{
    return starts_with(bytes, record_mark) || starts_with(bytes, line_mark) ||
           ends_with_mark(bytes);
}

void rec_explain_tear(const char *path, rec_finding *finding)
{
    rec_finding_init(finding, REC_FINDING_TRUNCATED, path,
                     "the writer of this stream failed, so it is incomplete; that program's "
                     "message says why");
    rec_finding_set_cause(finding, CAUSE, NULL);
}

bool rec_finding_is_tear(const rec_finding *finding)
{
    return strcmp(finding->cause, CAUSE) == 0;
}

typedef struct {
    rec_source source;
    rec_source *inner;
    char *path;
    rec_buf joined; /* what was held back, and the bytes that followed it */
    size_t held_size;
    uint8_t held[REC_TORN_RECORD_BYTES];
} tear_filter;

/* How many of the last bytes are the start of a mark, or a whole one. */
static size_t doubtful_tail(rec_view bytes)
{
    size_t size = REC_MIN(bytes.size, record_mark.size);
    for (; size > 0; size--) {
        rec_view tail = rec_view_from(bytes, bytes.size - size);
        if (starts_with(record_mark, tail) || starts_with(line_mark, tail))
            break;
    }
    return size;
}

static rec_status end_stream(tear_filter *self, rec_view *bytes, rec_error *err)
{
    rec_view held = rec_view_of(self->held, self->held_size);
    if (!ends_with_mark(held)) {
        *bytes = held;
        self->held_size = 0;
        return REC_OK;
    }
    rec_finding finding;
    rec_explain_tear(self->path, &finding);
    return rec_fail_finding(err, &finding);
}

static rec_status next_before_tear(rec_source *source, rec_view *bytes, rec_error *err)
{
    tear_filter *self = (tear_filter *)source;
    do {
        REC_TRY(rec_source_next(self->inner, bytes, err));
        if (bytes->size == 0)
            return end_stream(self, bytes, err);
        if (self->held_size > 0) {
            self->joined.size = 0;
            rec_buf_add(&self->joined, self->held, self->held_size);
            rec_buf_add(&self->joined, bytes->data, bytes->size);
            *bytes = rec_buf_view(&self->joined);
        }
        self->held_size = doubtful_tail(*bytes);
        bytes->size -= self->held_size;
        memcpy(self->held, bytes->data + bytes->size, self->held_size);
    } while (bytes->size == 0);
    return REC_OK;
}

static void free_filter(rec_source *source)
{
    tear_filter *self = (tear_filter *)source;
    rec_source_free(self->inner);
    rec_buf_free(&self->joined);
    free(self->path);
    free(self);
}

void rec_source_refuse_torn(rec_source **source, const char *path)
{
    static const rec_source_ops ops = {next_before_tear, free_filter};
    tear_filter *self = rec_alloc(1, sizeof *self);
    *self = (tear_filter){.source.ops = &ops, .inner = *source, .path = rec_strdup(path)};
    *source = &self->source;
}
