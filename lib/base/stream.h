/*
 * Byte streams. Files, objects and decoders are sources; staged files and encoders are sinks.
 * An implementation embeds the struct as its first member. One thread at a time uses a stream.
 */
#ifndef REC_BASE_STREAM_H
#define REC_BASE_STREAM_H

#include "base/error.h"

typedef struct rec_source rec_source;
typedef struct {
    rec_status (*next)(rec_source *source, rec_view *bytes, rec_error *err);
    void (*free)(rec_source *source);
} rec_source_ops;

struct rec_source {
    const rec_source_ops *ops;
    rec_view unread;
    rec_buf joined;
    rec_error *deferred; /* met while peeking */
    bool ended;
};

/* Yields bytes that stay valid until the next call on the source; none at the end. */
REC_MUST rec_status rec_source_next(rec_source *source, rec_view *bytes, rec_error *err);
/*
 * Shows at least `size` bytes, fewer only before the end or a failure, and leaves them to be read.
 */
REC_MUST rec_status rec_source_peek(rec_source *source, size_t size, rec_view *bytes,
                                    rec_error *err);
/* Gives back the tail of what rec_source_next just yielded. */
void rec_source_unread(rec_source *source, rec_view tail);
/* Copies `size` bytes, fewer only at the end. */
REC_MUST rec_status rec_source_read(rec_source *source, void *into, size_t size, size_t *got,
                                    rec_error *err);
void rec_source_free(rec_source *source);
/* Yields the borrowed `bytes`, at most `step` at a time. */
rec_source *rec_source_from_memory(rec_view bytes, size_t step);

/* A file's stored bytes. An implementation embeds this as its first member. */
typedef struct rec_file rec_file;
struct rec_file {
    const char *path; /* for findings */
    uint64_t size;    /* REC_UNKNOWN for a stream, which opens once, at 0, and is read to its end */
    /* Reads from `offset` on. A look `aside`, such as a search, counts for no sums or progress. */
    rec_status (*open)(rec_file *file, uint64_t offset, bool aside, rec_source **source,
                       rec_error *err);
};

typedef struct rec_sink rec_sink;
typedef struct {
    rec_status (*write)(rec_sink *sink, rec_view bytes, rec_error *err);
    rec_status (*finish)(rec_sink *sink, rec_error *err);
    void (*free)(rec_sink *sink);
} rec_sink_ops;

struct rec_sink {
    const rec_sink_ops *ops;
};

REC_MUST rec_status rec_sink_write(rec_sink *sink, rec_view bytes, rec_error *err);
/* Ends the stream. It never publishes, and neither does freeing. */
REC_MUST rec_status rec_sink_finish(rec_sink *sink, rec_error *err);
void rec_sink_free(rec_sink *sink);
/* Appends to the borrowed `buf`. */
rec_sink *rec_sink_to_memory(rec_buf *buf);

#endif
