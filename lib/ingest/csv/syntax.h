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
} rec_csv_syntax;

typedef struct {
    rec_view text; /* without the quotes round it */
    bool quoted;
    bool escaped; /* its quotes are still doubled */
} rec_cell;

/* Cuts one row, blank or not. With `last`, cut->size stays 0 only if a quote is never closed. */
void rec_csv_cut(const rec_csv_syntax *syntax, rec_view text, bool last, rec_cut *cut);
/*
 * Takes the next cell off a row; `rest->data` becomes NULL with the last.
 * False if more than spaces follow its closing quote.
 */
bool rec_csv_next_cell(const rec_csv_syntax *syntax, rec_view *rest, rec_cell *cell);
/* Undoes the doubling of quotes into `to`, which has room for the cell's text. */
rec_view rec_cell_unescape(rec_cell cell, uint8_t *to);
/* Whether every cell is empty, as in the rows that spreadsheets leave below a table. */
bool rec_csv_is_blank(const rec_csv_syntax *syntax, rec_view row);

#endif
