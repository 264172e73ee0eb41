/* Turns the values of one field into its key's type, in place, or says why that would lose data. */
#ifndef REC_INGEST_COERCE_H
#define REC_INGEST_COERCE_H

#include "ingest/typing.h"

/* Appends the content of a file that a row names. REC_BAD_DATA blames the row; REC_LIMIT,
 * `max_bytes`. */
typedef struct {
    rec_status (*load)(const void *context, const char *name, size_t max_bytes, rec_buf *content,
                       rec_error *err);
    const void *context;
} rec_loader;

typedef struct {
    rec_row *row;
    rec_typing *typing;
    rec_loader loader;
    bool decode_images, refuses_gifs;
    bool doubts_guess;    /* set by a failure that a later row of a table could undo */
    rec_strings warnings; /* about this row; the caller takes them */
} rec_coercion;

/* The forms that rule out writing values of a type just as they were parsed; `spec` may be NULL. */
uint32_t rec_forms_to_coerce(rec_type type, const rec_feature_spec *spec);
REC_MUST rec_status rec_coerce(rec_coercion *coercion, rec_field *field, const rec_key_type *plan,
                               rec_error *err);
/* Puts the content of the file that a value of the field names in its place. */
REC_MUST rec_status rec_coerce_load(rec_coercion *coercion, rec_field *field, rec_datum *value,
                                    rec_error *err);

#endif
