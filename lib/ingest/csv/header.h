/*
 * Whether the row that should be a table's header is one. It may be the first row of data, or a
 * title with as many cells as the header below it. Only the first rows of the table are looked at.
 */
#ifndef REC_INGEST_CSV_HEADER_H
#define REC_INGEST_CSV_HEADER_H

#include "ingest/csv/layout.h"

/*
 * Which of `rows` looks like the real header, or 0 if none does more than the first. Unless it is
 * `sure`, that row may as well hold units, or be data.
 */
size_t rec_csv_find_later_header(const rec_csv_layout *layout, const rec_rows_options *options,
                                 const rec_view *rows, size_t count, bool *sure);
/* `rows` are the first ones below the header, whose names the layout has. */
REC_MUST rec_status rec_csv_refuse_data_as_header(const rec_csv_layout *layout,
                                                  const rec_view *rows, size_t count,
                                                  rec_error *err);

#endif
