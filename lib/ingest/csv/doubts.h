/* Signs in a table's first rows that its header is no header, or its delimiter not the real one. */
#ifndef REC_INGEST_CSV_DOUBTS_H
#define REC_INGEST_CSV_DOUBTS_H

#include "ingest/csv/layout.h"

/* `rows` are the first ones below the header. */
REC_MUST rec_status rec_csv_refuse_data_as_header(const rec_csv_layout *layout,
                                                  const rec_view *rows, size_t count,
                                                  rec_error *err);
/* Whether a single column is really several, with spaces between them. */
bool rec_csv_looks_spaced(const rec_csv_layout *layout, const rec_view *rows, size_t count);
/* Whether a row of several lines would also read as whole rows, were its quotes mere text. */
bool rec_csv_may_hide_rows(const rec_csv_layout *layout, rec_view row);

#endif
