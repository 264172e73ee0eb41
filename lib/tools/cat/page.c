#include "tools/cat/page.h"

#include "base/alloc.h"

#define PART_BYTES (3 * (64 * REC_KIB))

/* Doubles each quote that was appended since the cell was opened, or last spilled. */
static void escape_cell(rec_page *page)
{
    rec_view part = rec_view_from(rec_buf_view(&page->text), page->unescaped_at);
    page->scratch.size = 0;
    uint8_t *to = rec_buf_reserve(&page->scratch, 2 * part.size);
    for (size_t i = 0; i < part.size; i++) {
        *to++ = part.data[i];
        if (part.data[i] == '"')
            *to++ = '"';
    }
    page->text.size = page->unescaped_at;
    rec_buf_add(&page->text, page->scratch.data, (size_t)(to - page->scratch.data));
}

void rec_page_open_cell(rec_page *page)
{
    rec_buf_add_byte(&page->text, '"');
    page->in_cell = true;
    page->unescaped_at = page->text.size;
}

void rec_page_close_cell(rec_page *page)
{
    escape_cell(page);
    page->in_cell = false;
    rec_buf_add_byte(&page->text, '"');
}

void rec_page_spill(rec_page *page)
{
    if (!page->overflow || page->text.size < PART_BYTES)
        return;
    if (page->in_cell)
        escape_cell(page);
    rec_error *err = page->overflow_err;
    if (err->status == REC_OK)
        err->status = rec_sink_write(page->overflow, rec_buf_view(&page->text), err);
    page->text.size = page->unescaped_at = 0;
}

void rec_page_add_encoded(rec_page *page, rec_view bytes, bool is_text,
                          void (*encode)(rec_buf *, rec_view))
{
    while (bytes.size > PART_BYTES) {
        size_t size = PART_BYTES;
        while (is_text && size > PART_BYTES - 3 && (bytes.data[size] & 0xc0) == 0x80)
            size--;
        encode(&page->text, rec_view_of(bytes.data, size));
        rec_page_spill(page);
        bytes = rec_view_of(bytes.data + size, bytes.size - size);
    }
    encode(&page->text, bytes);
}

static void add_unchanged(rec_buf *text, rec_view bytes)
{
    rec_buf_add(text, bytes.data, bytes.size);
}

void rec_page_add_text(rec_page *page, rec_view text)
{
    rec_page_add_encoded(page, text, true,
                         page->options->terminal ? rec_buf_add_printable : add_unchanged);
}
