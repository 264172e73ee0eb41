/* A row of JSON fits a stencil if all but its values is the model's text, byte for byte. */
#ifndef REC_INGEST_JSON_STENCIL_H
#define REC_INGEST_JSON_STENCIL_H

#include "ingest/rows.h"

bool rec_json_stencil_trace(const rec_rows *rows, rec_view model, rec_stencil *stencil);
bool rec_json_stencil_fit(const rec_rows *rows, rec_view bytes, rec_stencil *stencil, rec_row *row);

#endif
