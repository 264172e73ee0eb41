/*
 * Rows and cells of CSV. libcsv cannot serve: threads need the ends of rows before any cell is
 * parsed, and messages need their lines. A quote is special only at the start of a cell.
 */
#ifndef REC_INGEST_CSV_SYNTAX_H
#define REC_INGEST_CSV_SYNTAX_H

#include "ingest/text_rows.h"

typedef struct {
    uint8_t delimiter, newline;
    bool quotes;
    uint8_t escape; /* inside quotes, it makes a quote or itself mere text; or 0 */
} rec_csv_syntax;

typedef struct {
    rec_view text; /* without the quotes round it */
    bool quoted;
    bool escaped; /* its quotes are still doubled or escaped */
} rec_cell;

/* Cuts one row, blank or not. With `last`, cut->size stays 0 only if a quote is never closed. */
void rec_csv_cut(const rec_csv_syntax *syntax, rec_view text, bool last, rec_cut *cut);
/*
 * Takes the next cell off a row; `rest->data` becomes NULL with the last.
 * False if more than spaces follow its closing quote.
 */
bool rec_csv_next_cell(const rec_csv_syntax *syntax, rec_view *rest, rec_cell *cell);
/* Undoes doubled quotes and escapes into `to`, which has room for the cell's text. */
rec_view rec_cell_unescape(const rec_csv_syntax *syntax, rec_cell cell, uint8_t *to);
/* Whether every cell is empty, as in the rows that spreadsheets leave below a table. */
bool rec_csv_is_blank(const rec_csv_syntax *syntax, rec_view row);
/* Of the stretches between spaces. */
size_t rec_count_words(rec_view text);

#endif
