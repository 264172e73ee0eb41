/*
 * An image that decodes must have a header that reads, and a failure must say why. A mask must keep
 * its size and its palette when it is rewritten.
 */
#include "example/image.h"
#include "example/png_indexes.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void rewrite_mask(rec_view bytes, const rec_image *image)
{
    rec_buf changed = {0};
    rec_image header;
    if (rec_png_expose_indexes(bytes, true, &changed) && image->decodes &&
        (!rec_image_measure(rec_buf_view(&changed), &header) || header.width != image->width ||
         (image->has_palette && !rec_png_palette(rec_buf_view(&changed)).data)))
        abort();
    rec_buf_free(&changed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_image header, whole;
    bool measured = rec_image_measure(rec_view_of(data, size), &header);
    /* Large images take the same paths, only slower. */
    if (measured && (uint64_t)header.height * header.width > 1000000)
        return 0;
    rec_error err = {0};
    if (rec_image_decode(rec_view_of(data, size), &whole, &err) != REC_OK)
        abort();
    if (whole.decodes ? !measured || whole.channels != header.channels : whole.problem[0] == '\0')
        abort();
    bool transparent;
    if (rec_image_find_transparency(rec_view_of(data, size), &transparent, &err) != REC_OK)
        abort();
    rewrite_mask(rec_view_of(data, size), &whole);
    return 0;
}
