/* The text of some records, and the forms in which an Example is written on it. */
#ifndef REC_TOOLS_CAT_PAGE_H
#define REC_TOOLS_CAT_PAGE_H

#include "example/example.h"
#include "tools/cat/cat.h"

typedef struct {
    const rec_cat_options *options;
    const rec_names *keys; /* to print, in order; none for all */
    bool *found;           /* for each of those, whether some record had it */
    rec_example example;
    rec_buf text, scratch;
    /* If set, text goes here as it grows, so that a huge record's is never held whole. */
    rec_sink *overflow;
    rec_error *overflow_err;
    bool in_cell;        /* of CSV, between its quotes */
    size_t unescaped_at; /* then: where in `text` the part starts that is still to be escaped */
} rec_page;

/* These append the parsed Example, or else return why they cannot and in which key. */
const char *rec_page_add_json(rec_page *page, rec_view *key);
const char *rec_page_add_csv(rec_page *page, rec_view *key);
void rec_page_add_csv_header(rec_page *page);

/* The pieces that CSV shares with JSON Lines. */
void rec_page_add_feature(rec_page *page, const rec_feature *feature, bool scalars);
void rec_page_add_steps(rec_page *page, const rec_feature *list);

/* What is appended between these two becomes one quoted cell of CSV. */
void rec_page_open_cell(rec_page *page);
void rec_page_close_cell(rec_page *page);

/* Appends `bytes` through `encode` in parts, cut between characters or base64 groups. */
void rec_page_add_encoded(rec_page *page, rec_view bytes, bool is_text,
                          void (*encode)(rec_buf *, rec_view));
/* The same for text that needs no encoding, unless it goes to a terminal. */
void rec_page_add_text(rec_page *page, rec_view text);
/* Sends the text to `overflow`, if there is one and enough text. */
void rec_page_spill(rec_page *page);

#endif
