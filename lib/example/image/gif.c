#include "base/alloc.h"
#include "example/image/decoders.h"

#include <gif_lib.h>
#include <stdlib.h>

static int read_bytes(GifFileType *gif, GifByteType *into, int wanted)
{
    rec_view *rest = gif->UserData;
    size_t size = REC_MIN((size_t)wanted, rest->size);
    memcpy(into, rest->data, size);
    *rest = rec_view_of(rest->data + size, rest->size - size);
    return (int)size;
}

static bool fail_with(int code, rec_image *image)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        rec_out_of_memory();
    const char *why = code == D_GIF_ERR_READ_FAILED ? REC_IMAGE_CUT_SHORT : GifErrorString(code);
    return rec_image_fail(image, why ? why : "its structure is damaged");
}

static bool read_rows(GifFileType *gif, int colours, rec_image *image)
{
    GifPixelType *row = rec_alloc((size_t)gif->Image.Width, sizeof *row);
    bool good = true;
    for (int y = 0; good && y < gif->Image.Height; y++) {
        good = DGifGetLine(gif, row, gif->Image.Width) == GIF_OK || fail_with(gif->Error, image);
        for (int x = 0; good && x < gif->Image.Width; x++)
            good = row[x] < colours || rec_image_fail(image, "a pixel is outside the palette");
    }
    free(row);
    return good;
}

/* TensorFlow sizes the image by its largest frame, not by its canvas. */
static bool read_frame(GifFileType *gif, bool whole, rec_image *image)
{
    if (DGifGetImageHeader(gif) != GIF_OK)
        return fail_with(gif->Error, image);
    const GifImageDesc *frame = &gif->Image;
    const ColorMapObject *palette = frame->ColorMap ? frame->ColorMap : gif->SColorMap;
    if (!palette || frame->Width == 0 || frame->Height == 0)
        return rec_image_fail(image, "a frame has no palette or no pixels");
    image->frames++;
    if (!rec_image_set_size(image, REC_MAX(image->height, (uint32_t)frame->Height),
                            REC_MAX(image->width, (uint32_t)frame->Width)))
        return false;
    return !whole || read_rows(gif, palette->ColorCount, image);
}

static bool skip_extension(GifFileType *gif)
{
    int code;
    GifByteType *block;
    int result = DGifGetExtension(gif, &code, &block);
    while (result == GIF_OK && block)
        result = DGifGetExtensionNext(gif, &block);
    return result == GIF_OK;
}

static bool decode(GifFileType *gif, bool whole, rec_image *image)
{
    image->channels = 3;
    image->frames = 0;
    while (whole || image->frames == 0) {
        GifRecordType type;
        if (DGifGetRecordType(gif, &type) != GIF_OK ||
            (type == EXTENSION_RECORD_TYPE && !skip_extension(gif)))
            return fail_with(gif->Error, image);
        if (type == TERMINATE_RECORD_TYPE)
            break;
        if (type == IMAGE_DESC_RECORD_TYPE && !read_frame(gif, whole, image))
            return false;
    }
    return image->frames > 0 || rec_image_fail(image, "it has no frame");
}

bool rec_gif_read(rec_view bytes, bool whole, rec_image *image)
{
    int code = 0;
    GifFileType *gif = DGifOpen(&bytes, read_bytes, &code);
    if (!gif)
        return fail_with(code, image);
    bool good = decode(gif, whole, image);
    DGifCloseFile(gif, &code);
    return good;
}
