/* Lays a typed row out as an Example: keys in byte order, and ragged lists as TFDS stores them. */
#ifndef REC_INGEST_ROW_EXAMPLE_H
#define REC_INGEST_ROW_EXAMPLE_H

#include "ingest/typing.h"

/* Starts zeroed. Serves one rec_row, whose keys mostly come in the same order every time. */
typedef struct {
    REC_VECTOR(rec_feature_draft) entries, sorted;
    REC_VECTOR(size_t) order;
    REC_VECTOR(const uint8_t *) ordered_keys; /* the entries that `order` sorts */
    bool has_ragged;
} rec_row_example;

void rec_row_example_begin(rec_row_example *example);
/* The field's values must have been coerced. */
void rec_row_example_add(rec_row_example *example, rec_row *row, const rec_field *field,
                         const rec_key_type *plan);
/* The draft is valid until the next row begins. */
REC_MUST rec_status rec_row_example_finish(rec_row_example *example, rec_row *row,
                                           rec_example_draft *draft, rec_error *err);
void rec_row_example_free(rec_row_example *example);

#endif
