/* Records as text: JSON Lines that rec-write reads back as equal Examples, CSV, lines or base64. */
#ifndef REC_TOOLS_CAT_PAGE_H
#define REC_TOOLS_CAT_PAGE_H

#include "example/example.h"
#include "tools/cat/cat.h"

#include <stdatomic.h>

typedef struct {
    const rec_cat_options *options;
    const rec_names *keys; /* to print, in order; none for all */
    atomic_bool *found;    /* for each of those, set once a record has it; or NULL */
} rec_page_format;

/* Text that is handed on as it grows, so that a huge record's is never held whole. */
typedef struct rec_page rec_page;
struct rec_page {
    rec_buf text;
    size_t most_bytes;
    void (*empty)(rec_page *page); /* called when it has more */
    const rec_schema *types;       /* see tools/cat/types.h; or NULL */
};

/* Appends the parsed Example, or else returns why it cannot and in which key. */
const char *rec_page_add_example(rec_page *page, const rec_page_format *format,
                                 rec_example *example, rec_view *key);
void rec_page_add_payload(rec_page *page, const rec_page_format *format, rec_view payload);
void rec_page_add_csv_header(rec_page *page, const rec_page_format *format);

#endif
