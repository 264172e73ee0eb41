/*
 * Lays a typed row out as an Example, with keys in byte order and ragged lists as TFDS stores them,
 * and holds the result to a schema's rules, as rec-verify would. An encoder serves one rec_row,
 * whose keys mostly come in the same order every time.
 */
#ifndef REC_INGEST_ROW_ENCODER_H
#define REC_INGEST_ROW_ENCODER_H

#include "ingest/typing.h"

typedef struct rec_row_encoder rec_row_encoder;

/* Borrows both. `rules` may be NULL. */
rec_row_encoder *rec_row_encoder_new(rec_row *row, const rec_schema *rules);
void rec_row_encoder_begin(rec_row_encoder *self);
/* The field's values must have been coerced. */
void rec_row_encoder_add(rec_row_encoder *self, const rec_field *field, const rec_key_type *plan);
/* The draft is valid until the next row begins. */
REC_MUST rec_status rec_row_encoder_finish(rec_row_encoder *self, rec_example_draft *draft,
                                           rec_error *err);
/* Fails with the first rule that is broken, and blames its key. */
REC_MUST rec_status rec_row_encoder_check(rec_row_encoder *self, rec_view payload, rec_error *err);
void rec_row_encoder_free(rec_row_encoder *self);

#endif
