/*
 * What the readers of text share: cutting a stream into chunks of whole rows, and counting lines.
 */
#ifndef REC_INGEST_TEXT_ROWS_H
#define REC_INGEST_TEXT_ROWS_H

#include "ingest/format.h"

/* The next stretch of some text. */
typedef struct {
    size_t size;    /* 0 if it goes on past the text */
    rec_view row;   /* inside the stretch, on its first line; its data is NULL if there is none */
    uint64_t lines; /* line ends in the stretch */
} rec_cut;

typedef struct rec_text_rows rec_text_rows;
struct rec_text_rows {
    rec_rows rows;
    /*
     * NULL if each line is a row. `text` is not empty; `last` says that the input ends with it.
     * `cut` comes zeroed.
     */
    rec_status (*cut)(rec_text_rows *reader, rec_view text, bool last, rec_cut *cut,
                      rec_error *err);
    /* Optional: whether the input may end here. */
    rec_status (*end)(rec_text_rows *reader, rec_error *err);
    const char *long_row_hint;
    uint8_t newline;
    rec_source *source;
    rec_buf pending; /* read ahead, for the layout or past the end of a long row */
    size_t taken;    /* of those, what chunks have had */
    rec_charge charge;
    rec_text_position position; /* of the first byte that is pending or unread */
    bool ended;
};

/* Consumes `*source`, and moves past a byte order mark. Takes lines to end in '\n'. */
REC_MUST rec_status rec_text_rows_start(rec_text_rows *reader, rec_source **source, rec_error *err);
/* Shows at least `size` bytes from the position on, unless the input has fewer. */
REC_MUST rec_status rec_text_rows_peek(rec_text_rows *reader, size_t size, rec_view *head,
                                       rec_error *err);
/* Moves past bytes that were just shown. */
void rec_text_rows_skip(rec_text_rows *reader, size_t size);
/* Refuses UTF-16 and binary files, and finds out whether lines end in a bare carriage return. */
REC_MUST rec_status rec_text_rows_sniff(rec_text_rows *reader, rec_view head, rec_error *err);

rec_status rec_text_rows_fill(rec_rows *rows, rec_row_chunk *chunk, rec_error *err);
void rec_text_rows_seek(rec_rows *rows, rec_text_position position, rec_source **source);
void rec_text_rows_free(rec_rows *rows);

REC_MUST rec_status rec_encoding_check(const char *encoding, rec_error *err);
/* Cuts one line; the row lacks its line end. */
void rec_cut_line(rec_view text, uint8_t newline, bool last, rec_cut *cut);
uint64_t rec_count_bytes(rec_view text, uint8_t byte);
rec_view rec_without_bom(rec_view text);
/* Fails, saying what to do, unless the row is UTF-8. */
REC_MUST rec_status rec_require_text(rec_view row, rec_error *err);

#endif
