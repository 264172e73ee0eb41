/*
 * Converts chunks of rows to framed records. Say that the input starts with these rows:
 *
 *   {"id": 7, "x": 1, "at": {"city": "Bern"}}
 *   {"id": 8, "x": 2.5, "at": {"city": "Oslo"}}
 *
 * The first takes the full path, which has four steps.
 *
 *   parse    The format flattens it into three fields: id, x and at/city. Each value keeps its
 *            text, and its forms: 7 and 1 are integers, and "Bern" is text.
 *   type     The forms are added to the evidence on each key, from which the typing decides one
 *            type for the whole dataset. Since the second row has 2.5, x is a float.
 *   coerce   Each value is turned into its key's type, so 1 becomes 1.0. Had it been 16777217,
 *            which a float32 cannot hold, the row would fail here, with its line and key.
 *   encode   The fields are sorted by key and written as an Example, inside a frame.
 *
 * A row that needed no coercion, such as the second, can then be the model for a template: the text
 * between its values, and the type of each. A later row such as {"id": 9, "x": 0.5, "at": {"city":
 * "Rome"}} has the same text between its values, so the fast path writes 9, 0.5 and "Rome" straight
 * into the Example. One with "x": 3 does not fit, and takes the full path. Only that path reports
 * faults, and both give the same bytes.
 *
 * A converter serves one thread at a time:
 *
 *   rec_converter_run (any thread) -> rec_converter_confirm (in input order) -> use the result
 *
 * While types are guessed, a run works with the types known so far, and notes what it sees.
 * Confirming hands that to the typing, and converts again if a type turns out otherwise. So the
 * first chunk above is run twice: once to learn the types, and once to write.
 */
#ifndef REC_TOOLS_WRITE_CONVERTER_H
#define REC_TOOLS_WRITE_CONVERTER_H

#include "base/split.h"
#include "ingest/coerce.h"
#include "ingest/format.h"
#include "ingest/rows.h"

typedef enum {
    REC_CONVERT_SURVEY,  /* only observe */
    REC_CONVERT_COUNT,   /* only count */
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
    const rec_split_options *split;  /* or NULL */
    const rec_source_format *format; /* of the rows */
    const rec_schema *rules;         /* or NULL */
    const rec_fills *fills;          /* or NULL */
    const rec_gap *sought;           /* or NULL; the first good row with it fails, with its text */
    bool rejects, tfds, one_pass;
    bool for_tfds; /* that, or the records must suit a features.json that goes with them */
    size_t max_output_bytes; /* a run stops after the row that passes this */
} rec_convert_options;

typedef struct {
    rec_buf frames;
    rec_buf hashes, tags; /* with `split`: as in rec_feed_batch */
    size_t count;
    rec_buf rejects; /* JSON Lines */
    size_t reject_count;
    /* The names in the rejected rows that were parsed; a view of nothing ends each row. */
    REC_VECTOR(rec_view) rejected_names;
    rec_strings warnings;
} rec_converted;

/* How far a chunk has come. Confirming moves it on, and any converter may take the next run. */
typedef struct {
    rec_row_chunk chunk;
    size_t next_row;
    bool observed; /* its evidence was handed over */
} rec_convert_task;

typedef struct rec_converter rec_converter;

rec_converter *rec_converter_new(const rec_convert_options *options);
/* Converts from the task's next row on. A failure waits for rec_converter_confirm. */
void rec_converter_run(rec_converter *self, rec_convert_task *task, rec_row_limits limits);
/* Once a result is used, gives back the memory of an unusually large one. */
void rec_converter_trim(rec_converter *self);
/*
 * A survey adds to `profile`, which is NULL otherwise. The result lasts until the next run. If a
 * row passed a limit, there is none, and `outgrown` says which: run the task again with more.
 */
REC_MUST rec_status rec_converter_confirm(rec_converter *self, rec_profile *profile,
                                          const rec_converted **result, rec_row_part *outgrown,
                                          rec_error *err);
void rec_converter_free(rec_converter *self);

#endif
