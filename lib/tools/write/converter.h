/*
 * Converts chunks of rows to framed records. Each converter serves one thread at a time:
 *
 *   rec_converter_run (any thread) -> rec_converter_confirm (in input order) -> use the result
 *
 * While types are guessed, a run works with the plans known so far and notes what it sees.
 * Confirming hands that to the typing, and converts again if any plan turns out otherwise.
 */
#ifndef REC_TOOLS_WRITE_CONVERTER_H
#define REC_TOOLS_WRITE_CONVERTER_H

#include "base/split.h"
#include "ingest/coerce.h"
#include "ingest/rows.h"

typedef enum {
    REC_CONVERT_SURVEY,  /* only observe */
    REC_CONVERT_COUNT,   /* only count, and pick splits */
    REC_CONVERT_MEASURE, /* make the records, but decode no image */
    REC_CONVERT_WRITE,
} rec_convert_depth;

/* Borrowed, like all that it points to. */
typedef struct {
    rec_convert_depth depth;
    const rec_rows *rows;
    size_t piece;
    rec_typing *typing;
    rec_loader loader;
    const rec_splits *splits; /* or NULL */
    const char *split_key;    /* or NULL */
    const rec_schema *rules;  /* or NULL */
    bool rejects, tfds;
    size_t max_values;
    size_t max_output_bytes;     /* a run stops after the row that passes this */
    size_t max_early_file_bytes; /* and before a row that names a larger file */
} rec_convert_options;

typedef struct {
    rec_buf frames;
    rec_buf splits; /* one for each record, if there are splits */
    size_t count;
    size_t next_row; /* the first of the chunk that is left for another run */
    rec_buf rejects; /* JSON Lines */
    size_t reject_count;
    /* The names in the rejected rows that were parsed; a view of nothing ends each row. */
    REC_VECTOR(rec_view) rejected_names;
    rec_strings warnings;
} rec_converted;

typedef struct rec_converter rec_converter;

rec_converter *rec_converter_new(const rec_convert_options *options);
/* A failure waits for rec_converter_confirm. */
void rec_converter_run(rec_converter *self, const rec_row_chunk *chunk);
/* Goes on with the rows that the last run left, once its result is used. Confirm this too. */
void rec_converter_resume(rec_converter *self);
/* Once a result is used, gives back the memory of an unusually large one. */
void rec_converter_trim(rec_converter *self);
/* A survey adds to `profile`, which is NULL otherwise. The result lasts until the next run. */
REC_MUST rec_status rec_converter_confirm(rec_converter *self, rec_profile *profile,
                                          const rec_converted **result, rec_error *err);
void rec_converter_free(rec_converter *self);

#endif
