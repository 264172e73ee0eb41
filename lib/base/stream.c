#include "base/stream.h"

#include "base/alloc.h"

#include <stdlib.h>

static rec_status pull(rec_source *source, rec_view *bytes, rec_error *err)
{
    *bytes = (rec_view){0};
    if (source->deferred)
        return rec_error_copy(err, source->deferred);
    if (source->ended)
        return REC_OK;
    REC_TRY(source->ops->next(source, bytes, err));
    source->ended = bytes->size == 0;
    return REC_OK;
}

rec_status rec_source_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    if (source->unread.size == 0)
        return pull(source, bytes, err);
    *bytes = source->unread;
    source->unread = (rec_view){0};
    return REC_OK;
}

rec_status rec_source_peek(rec_source *source, size_t size, rec_view *bytes, rec_error *err)
{
    if (source->unread.size == 0)
        REC_TRY(pull(source, &source->unread, err));
    if (source->unread.size >= size || source->ended || source->deferred) {
        *bytes = source->unread;
        return REC_OK;
    }

    rec_buf joined = {0};
    rec_error failure = {0};
    for (rec_view more = source->unread; more.size > 0;) {
        rec_buf_add(&joined, more.data, more.size);
        if (joined.size >= size)
            break;
        /* The bytes before a failure are still to be read, so it waits its turn. */
        if (pull(source, &more, &failure) != REC_OK) {
            source->deferred = memcpy(rec_alloc(1, sizeof failure), &failure, sizeof failure);
            break;
        }
    }
    rec_buf_free(&source->joined);
    source->joined = joined;
    *bytes = source->unread = rec_buf_view(&joined);
    return REC_OK;
}

void rec_source_unread(rec_source *source, rec_view tail)
{
    source->unread = tail;
}

rec_status rec_source_read(rec_source *source, void *into, size_t size, size_t *got, rec_error *err)
{
    for (*got = 0; *got < size;) {
        rec_view bytes;
        REC_TRY(rec_source_next(source, &bytes, err));
        if (bytes.size == 0)
            break;
        size_t taken = REC_MIN(bytes.size, size - *got);
        memcpy((uint8_t *)into + *got, bytes.data, taken);
        *got += taken;
        rec_source_unread(source, rec_view_of(bytes.data + taken, bytes.size - taken));
    }
    return REC_OK;
}

void rec_source_free(rec_source *source)
{
    if (!source)
        return;
    rec_buf_free(&source->joined);
    free(source->deferred);
    source->ops->free(source);
}

typedef struct {
    rec_source source;
    rec_view left;
    size_t step;
} memory_source;

static rec_status memory_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    (void)err;
    memory_source *self = (memory_source *)source;
    *bytes = rec_view_of(self->left.data, REC_MIN(self->left.size, self->step));
    if (bytes->size > 0)
        self->left = rec_view_of(bytes->data + bytes->size, self->left.size - bytes->size);
    return REC_OK;
}

static void memory_source_free(rec_source *source)
{
    free(source);
}

rec_source *rec_source_from_memory(rec_view bytes, size_t step)
{
    static const rec_source_ops ops = {memory_next, memory_source_free};
    memory_source *self = rec_alloc(1, sizeof *self);
    *self = (memory_source){.source.ops = &ops, .left = bytes, .step = step ? step : SIZE_MAX};
    return &self->source;
}

rec_status rec_sink_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    return bytes.size > 0 ? sink->ops->write(sink, bytes, err) : REC_OK;
}

rec_status rec_sink_finish(rec_sink *sink, rec_error *err)
{
    return sink->ops->finish ? sink->ops->finish(sink, err) : REC_OK;
}

void rec_sink_free(rec_sink *sink)
{
    if (sink && sink->ops->free)
        sink->ops->free(sink);
}

typedef struct {
    rec_sink sink;
    rec_buf *buf;
} memory_sink;

static rec_status memory_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    (void)err;
    rec_buf_add(((memory_sink *)sink)->buf, bytes.data, bytes.size);
    return REC_OK;
}

static void memory_sink_free(rec_sink *sink)
{
    free(sink);
}

rec_sink *rec_sink_to_memory(rec_buf *buf)
{
    static const rec_sink_ops ops = {.write = memory_write, .free = memory_sink_free};
    memory_sink *self = rec_alloc(1, sizeof *self);
    *self = (memory_sink){{&ops}, buf};
    return &self->sink;
}
