/* What a table's quotes tell: which numbers are text, and whether it was written with escapes. */
#ifndef REC_INGEST_CSV_QUOTING_H
#define REC_INGEST_CSV_QUOTING_H

#include "ingest/csv/layout.h"

/*
 * R and many databases quote all text and leave numbers bare, so their "90210" is text. If the
 * first rows of data were written so, says for each column whether its quoted numbers are text;
 * else NULL. The caller frees it.
 */
bool *rec_csv_find_quoted_text(const rec_csv_layout *layout, const rec_view *rows, size_t count);
/* After a failure: names --escape if `text` has a backslash before a quote. Returns the status. */
rec_status rec_csv_hint_at_escape(const rec_csv_syntax *syntax, rec_view text, rec_error *err);
/*
 * Whether a cell that was read without quotes has escapes that would stay in its text: one before
 * a quote under --escape, or all the marks of Spark's "\"hi\"" under --no-quotes.
 */
bool rec_csv_keeps_escapes(const rec_csv_syntax *syntax, rec_view text);
rec_status rec_csv_refuse_escapes(const rec_csv_syntax *syntax, rec_view text, rec_error *err);

#endif
