/* Works out how a table was saved: its delimiter, what lies above it, and its columns' names. */
#ifndef REC_INGEST_CSV_LAYOUT_H
#define REC_INGEST_CSV_LAYOUT_H

#include "ingest/csv/syntax.h"

typedef struct {
    rec_csv_syntax syntax;
    rec_decimal decimal;
    rec_strings names;      /* "" for a column with no name */
    rec_buf header;         /* as it was written */
    bool padded;            /* spaces round cells only line them up */
    bool *quotes_mean_text; /* for each column; NULL if they do in none */
} rec_csv_layout;

/* Reads up to the first row of data. Free the layout whatever the result. */
REC_MUST rec_status rec_csv_layout_read(rec_text_rows *reader, rec_csv_layout *layout,
                                        rec_error *err);
void rec_csv_layout_free(rec_csv_layout *layout);
/* Whether a row of several lines would also read as whole rows, were its quotes mere text. */
bool rec_csv_may_hide_rows(const rec_csv_layout *layout, rec_view row);

#endif
