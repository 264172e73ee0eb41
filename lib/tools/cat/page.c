#include "tools/cat/page.h"

#include "base/alloc.h"

#include <csv.h>

#define PART_BYTES (3 * (64 * REC_KIB))

static void escape_cell(rec_page *page)
{
    rec_buf *text = &page->text, *quoted = &page->scratch;
    size_t size = text->size - page->unescaped_at, room = 2 * size + 2;
    quoted->size = 0;
    size = csv_write(rec_buf_reserve(quoted, room), room, text->data + page->unescaped_at, size);
    text->size = page->unescaped_at;
    /* This may be only a part of the cell, so the quotes around it are left off. */
    rec_buf_add(text, quoted->data + 1, size - 2);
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
