#include "ops/cat/page.h"

#include "base/alloc.h"

#define PART_BYTES (3 * (64 * REC_KIB))

void rec_page_spill(rec_page *page)
{
    if (!page->overflow || page->text.size < PART_BYTES)
        return;
    rec_error *err = page->overflow_err;
    if (err->status == REC_OK)
        err->status = rec_sink_write(page->overflow, rec_buf_view(&page->text), err);
    page->text.size = 0;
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
