/*
 * A reader of one input's rows. `fill` only finds where rows start and end, which is quick and
 * sequential; `parse` does the real work on any thread. Where a chunk ends depends on the input
 * alone. An implementation embeds the struct as its first member.
 */
#ifndef REC_INGEST_ROWS_H
#define REC_INGEST_ROWS_H

#include "base/budget.h"
#include "base/observer.h"
#include "base/stream.h"
#include "ingest/template.h"

#include <stdlib.h>

#define REC_CHUNK_BYTES (256 * REC_KIB)
#define REC_USUAL_CHUNK_BYTES (2 * REC_MIB)
#define REC_CHUNK_ROWS 8192

typedef struct {
    size_t at, size; /* in the chunk's bytes */
    uint64_t line;   /* from 1; for files, their number */
} rec_span;

/* Where reading can start again. */
typedef struct {
    uint64_t offset, line;
} rec_text_position;

typedef struct {
    rec_buf bytes;
    REC_VECTOR(rec_span) spans; /* none at the end of the input */
    rec_text_position start;
    bool unmarked;     /* reading cannot start again there */
    rec_charge charge; /* nothing while it is of the usual size */
} rec_row_chunk;

enum {
    REC_LEVEL_UNSAID = 0, /* as the last, but doubted */
    REC_LEVEL_LAST = -1,
    REC_LEVEL_NONE = -2,
};

/* What the user said about the input; borrowed. */
typedef struct {
    unsigned traits; /* of the format */
    const rec_schema *schema;
    size_t max_row_bytes;
    size_t max_chunk_rows;
    bool needs_content; /* false lets an archive skip the bytes of its files */
    const char *name;   /* of the input, for notes */
    rec_observer *observer;
    rec_file *file;       /* NULL for a stream, and for a compressed file */
    const char *encoding; /* of text; NULL for UTF-8 */
    const char *line_key; /* of the feature that a line becomes */
    /* JSON. */
    const char *rows_key; /* of the array that holds a document's rows; or NULL */
    bool one_record;      /* an input's only object is a row, whatever it holds */
    bool piped;
    /* Tables. */
    char delimiter; /* 0 to find it */
    char decimal;   /* '.', ',' or 0 */
    char escape;    /* of quotes; or 0 */
    bool no_header, no_quotes;
    bool no_escape;      /* the user says so, and it is not doubted */
    uint64_t skip_lines; /* REC_UNKNOWN to find the header */
    const char *columns;
    rec_strings nulls;
    /* Folders and archives. */
    rec_strings patterns;
    int label_level; /* of the folder that is the class, from 1; or one of REC_LEVEL_... */
    /* Gets each wanted member of an archive, and NULL after the last. May be NULL itself. */
    rec_status (*check_member)(void *context, const char *name, rec_error *err);
    void *check_context;
    /* A rec_loader, for the files of a folder that must be read to tell their type. */
    rec_status (*load)(const void *context, const char *name, size_t max_bytes, rec_buf *content,
                       rec_error *err);
    const void *load_context;
} rec_rows_options;

typedef struct rec_rows rec_rows;
typedef struct {
    /* The chunk comes empty. Messages do not name the input. */
    rec_status (*fill)(rec_rows *rows, rec_row_chunk *chunk, rec_error *err);
    /* The row has just begun. REC_BAD_DATA is a fault of this row alone. */
    rec_status (*parse)(const rec_rows *rows, rec_view bytes, rec_row *row, rec_error *err);
    /* Goes on from a chunk's start. Text consumes `*source`, which begins at that offset. */
    void (*seek)(rec_rows *rows, rec_text_position position, rec_source **source);
    void (*free)(rec_rows *rows);
    /* For template.h, or NULL. `fit` gets a row that has just begun. */
    bool (*trace)(const rec_rows *rows, rec_view model, rec_template *tmpl);
    bool (*fit)(const rec_rows *rows, rec_view bytes, rec_template *tmpl, rec_row *row);
} rec_rows_ops;

struct rec_rows {
    const rec_rows_ops *ops;
    rec_rows_options options;
};

static inline rec_view rec_row_chunk_text(const rec_row_chunk *chunk, const rec_span *span)
{
    return rec_view_of(chunk->bytes.data + span->at, span->size);
}

/* Before a chunk grows to `size`: a long row, and the record made of it, are held whole. */
static inline rec_status rec_row_chunk_charge(rec_row_chunk *chunk, size_t size, rec_error *err)
{
    bool covered = size <= REC_USUAL_CHUNK_BYTES || 2 * size <= chunk->charge.bytes;
    return covered ? REC_OK : rec_charge_record(&chunk->charge, 2 * size, err);
}

static inline void rec_row_chunk_free(rec_row_chunk *chunk)
{
    rec_buf_free(&chunk->bytes);
    free(chunk->spans.items);
    rec_charge_free(&chunk->charge);
    *chunk = (rec_row_chunk){0};
}

static inline void rec_rows_free(rec_rows *rows)
{
    if (rows)
        rows->ops->free(rows);
}

#endif
