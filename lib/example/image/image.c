#include "base/alloc.h"
#include "example/image/decoders.h"

#include <inttypes.h>
#include <stdio.h>

#define BMP_HEADER_BYTES 32

static bool has_at(rec_view bytes, size_t at, const char *signature)
{
    size_t size = strlen(signature);
    return bytes.size >= at + size && memcmp(bytes.data + at, signature, size) == 0;
}

rec_image_format rec_image_sniff(rec_view bytes)
{
    if (has_at(bytes, 0, "\xff\xd8\xff"))
        return REC_IMAGE_JPEG;
    if (has_at(bytes, 0, "\x89PNG\r\n\x1a\n"))
        return REC_IMAGE_PNG;
    if (has_at(bytes, 0, "GIF87a") || has_at(bytes, 0, "GIF89a"))
        return REC_IMAGE_GIF;
    /* Much text starts with BM, but none has a NUL in the size of the second header. */
    if (has_at(bytes, 0, "BM") && bytes.size >= BMP_HEADER_BYTES && bytes.data[17] == 0)
        return REC_IMAGE_BMP;
    return REC_IMAGE_UNKNOWN;
}

const char *rec_image_format_name(rec_image_format format)
{
    static const char *const names[] = {"unknown", "jpeg", "png", "gif", "bmp"};
    return names[format];
}

bool rec_image_fail(rec_image *image, const char *why)
{
    static const char *const names[] = {"image", "JPEG", "PNG", "GIF", "BMP"};
    snprintf(image->problem, sizeof image->problem, "the %s does not decode: %.200s",
             names[image->format], why);
    return false;
}

bool rec_image_set_size(rec_image *image, uint64_t height, uint64_t width)
{
    if (height == 0 || width == 0)
        return rec_image_fail(image, "it has no pixels");
    if (REC_MAX(height, width) > REC_MAX_IMAGE_SIDE ||
        height * width * image->frames > REC_MAX_IMAGE_PIXELS) {
        snprintf(image->problem, sizeof image->problem,
                 "the image is %" PRIu64 " wide and %" PRIu64 " high, past the limit of %d a side "
                 "and %" PRIu64 " pixels in all frames",
                 width, height, REC_MAX_IMAGE_SIDE, REC_MAX_IMAGE_PIXELS);
        return false;
    }
    image->height = (uint32_t)height;
    image->width = (uint32_t)width;
    return true;
}

/* TensorFlow takes the pixels as they lie, so the header tells all. */
static bool read_bmp(rec_view bytes, rec_image *image)
{
    uint64_t pixels_at = rec_load32(bytes.data + 10);
    int64_t height = (int32_t)rec_load32(bytes.data + 22);
    image->channels = (rec_load32(bytes.data + 28) & 0xffff) / 8;
    if (image->channels != 1 && image->channels != 3 && image->channels != 4)
        return rec_image_fail(image, "TensorFlow reads only 8, 24 or 32 bits a pixel");
    if (!rec_image_set_size(image, (uint64_t)imaxabs(height), rec_load32(bytes.data + 18)))
        return false;
    uint64_t row_bytes = ((uint64_t)image->channels * image->width + 3) / 4 * 4;
    if (pixels_at + row_bytes * image->height != bytes.size)
        return rec_image_fail(image, "its size is not that of its header and uncompressed rows");
    return true;
}

static bool refuse_format(rec_view bytes, rec_image *image)
{
    const char *what = bytes.size == 0                                     ? "empty"
                       : has_at(bytes, 8, "WEBP")                          ? "a WebP image"
                       : has_at(bytes, 4, "ftyp")                          ? "HEIC, AVIF or video"
                       : has_at(bytes, 0, "II*") || has_at(bytes, 0, "MM") ? "perhaps a TIFF image"
                       : has_at(bytes, 0, "<")                             ? "HTML or XML"
                                                                           : "of an unknown format";
    snprintf(image->problem, sizeof image->problem, "it is %s, not a JPEG, PNG, GIF or BMP", what);
    return false;
}

static bool read_image(rec_view bytes, bool whole, rec_image *image)
{
    *image = (rec_image){.format = rec_image_sniff(bytes), .frames = 1};
    if (has_at(bytes, 0, "BM") && bytes.size >= BMP_HEADER_BYTES)
        image->format = REC_IMAGE_BMP;
    switch (image->format) {
    case REC_IMAGE_JPEG:
        return rec_jpeg_read(bytes, whole, image);
    case REC_IMAGE_PNG:
        return rec_png_read(bytes, whole, image);
    case REC_IMAGE_GIF:
        return rec_gif_read(bytes, whole, image);
    case REC_IMAGE_BMP:
        return read_bmp(bytes, image);
    default:
        return refuse_format(bytes, image);
    }
}

bool rec_image_measure(rec_view bytes, rec_image *image)
{
    return read_image(bytes, false, image);
}

bool rec_image_decode(rec_view bytes, rec_image *image)
{
    return read_image(bytes, true, image);
}
