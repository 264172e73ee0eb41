/* Flattens JSON into the fields of a row. reckit-input(5) defines the forms. */
#ifndef REC_INGEST_JSON_ROW_H
#define REC_INGEST_JSON_ROW_H

#include "ingest/row.h"

/* `text` is UTF-8 with no space round it, and outlives the row. */
REC_MUST rec_status rec_row_read_json(rec_row *row, rec_view text, rec_error *err);
/* Adds one JSON array, which is such a text, under `key`. */
REC_MUST rec_status rec_row_read_json_array(rec_row *row, rec_view key, rec_view text,
                                            rec_error *err);

#endif
