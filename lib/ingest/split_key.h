/* What --split-key hashes: the text as the source has it, so that no type can move the row. */
#ifndef REC_INGEST_SPLIT_KEY_H
#define REC_INGEST_SPLIT_KEY_H

#include "ingest/row.h"

/* Replaces the content of `text`. Several values are joined by commas. */
REC_MUST rec_status rec_row_key_text(rec_row *row, const char *name, rec_buf *text, rec_error *err);

#endif
