#include "base/alloc.h"
#include "example/image/decoders.h"

#include <png.h>
#include <stdlib.h>

static void on_error(png_structp png, png_const_charp message)
{
    rec_image_fail(png_get_error_ptr(png), message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

/* So that a lack of memory is never taken for a bad image. */
static png_voidp allocate(png_structp png, png_alloc_size_t size)
{
    (void)png;
    return rec_allocated(malloc(size));
}

static void read_bytes(png_structp png, png_bytep into, size_t size)
{
    rec_view *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, REC_IMAGE_CUT_SHORT);
    if (size > 0)
        memcpy(into, rest->data, size);
    *rest = rec_view_of(rest->data + size, rest->size - size);
}

static bool decode(png_structp png, png_infop info, bool whole, rec_image *image)
{
    /* Text and profiles do not decide whether it decodes, and can inflate without bound. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    image->channels = png_get_channels(png, info);
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE)
        image->channels = png_get_valid(png, info, PNG_INFO_tRNS) ? 4 : 3;
    if (!rec_image_set_size(image, png_get_image_height(png, info), png_get_image_width(png, info)))
        return false;
    if (!whole)
        return true;
    uint32_t rows = image->height * (uint32_t)png_set_interlace_handling(png);
    for (uint32_t row = 0; row < rows; row++)
        png_read_row(png, NULL, NULL);
    png_read_end(png, info);
    return true;
}

static bool guard(png_structp png, png_infop info, bool whole, rec_image *image)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return decode(png, info, whole, image);
}

bool rec_png_read(rec_view bytes, bool whole, rec_image *image)
{
    png_structp png = rec_allocated(png_create_read_struct_2(PNG_LIBPNG_VER_STRING, image, on_error,
                                                             on_warning, NULL, allocate, NULL));
    png_infop info = rec_allocated(png_create_info_struct(png));
    png_set_read_fn(png, &bytes, read_bytes);
    bool good = guard(png, info, whole, image);
    png_destroy_read_struct(&png, &info, NULL);
    return good;
}
