/* The images of source rows on their way to TFDS; example/pixels.h has the rules. */
#ifndef REC_INGEST_IMAGES_H
#define REC_INGEST_IMAGES_H

#include "ingest/coerce.h"

/* Adds a field's images to the evidence, and loads those that coercion has not. */
REC_MUST rec_status rec_field_tally_images(rec_coercion *coercion, rec_field *field,
                                           rec_origin place, rec_evidence *evidence,
                                           rec_error *err);
/* Rewrites the palette images of a coerced field, so that TFDS gives their indexes. */
void rec_field_expose_indexes(rec_row *row, rec_field *field);

#endif
