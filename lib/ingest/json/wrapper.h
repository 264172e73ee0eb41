/* --rows: what lies round the array of rows in documents such as {"count": 2, "data": [...]}. */
#ifndef REC_INGEST_JSON_WRAPPER_H
#define REC_INGEST_JSON_WRAPPER_H

#include "ingest/json/scanner.h"
#include "ingest/text_rows.h"

/* Starts zeroed, but for `path`. Free `name`. */
typedef struct {
    const char *path; /* the keys that lead to the array, with slashes between */
    rec_json_scanner scanner;
    unsigned matched; /* how many of those keys lead to the object at hand */
    bool on_path;     /* the next value is that of the next of them */
    bool found;       /* in the document at hand */
    rec_buf name;
} rec_json_wrapper;

/*
 * Passes over whole tokens of `text`, which starts in `line`, and says in `size` how far. It stops
 * after the bracket that opens the rows, with `at_rows`. The next text starts after their end.
 */
REC_MUST rec_status rec_json_wrapper_skip(rec_json_wrapper *self, rec_view text, bool last,
                                          uint64_t line, size_t *size, bool *at_rows,
                                          rec_error *err);
/* Takes the state that it has while rows are read. */
void rec_json_wrapper_enter(rec_json_wrapper *self);

#endif
