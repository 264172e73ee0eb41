/* Proves that an image decodes as tf.io.decode_image would. Any thread may call. */
#ifndef REC_EXAMPLE_IMAGE_H
#define REC_EXAMPLE_IMAGE_H

#include "base/error.h"

/* A larger image is refused on its header. All frames of a GIF count towards the pixels. */
#define REC_MAX_IMAGE_SIDE 65535
#define REC_MAX_IMAGE_PIXELS ((uint64_t)1 << 27)

#define REC_GIF_IN_TFDS "which TFDS would decode to a stack of frames, and then fail on"

typedef enum {
    REC_IMAGE_UNKNOWN,
    REC_IMAGE_JPEG,
    REC_IMAGE_PNG,
    REC_IMAGE_GIF,
    REC_IMAGE_BMP,
} rec_image_format;

typedef struct {
    rec_image_format format;
    uint32_t height, width;
    uint32_t channels; /* that TensorFlow gives unless asked for others */
    uint32_t bits;     /* of each channel, once decoded: 8 or 16 */
    uint32_t frames;   /* above 1 only for a GIF that was decoded */
    bool has_palette;  /* a PNG; or a BMP, with other colours than the greys of its indexes */
    bool decodes;
    /* Why it failed. After a success: empty, or damage that TensorFlow would decode in silence. */
    char problem[240];
} rec_image;

/* By the signature alone. */
rec_image_format rec_image_sniff(rec_view bytes);
/* "jpeg", "png", "gif", "bmp". */
const char *rec_image_format_name(rec_image_format format);
/* Reads only the header. */
bool rec_image_measure(rec_view bytes, rec_image *image);
/*
 * Decodes every pixel, a row at a time, and sets `decodes`. A bad image is no failure. A
 * progressive JPEG borrows memory for all its pixels, and gives REC_LIMIT if that cannot fit.
 */
REC_MUST rec_status rec_image_decode(rec_view bytes, rec_image *image, rec_error *err);
/* Whether some pixel of a PNG is less than opaque. It fails as rec_image_decode does. */
REC_MUST rec_status rec_image_find_transparency(rec_view bytes, bool *found, rec_error *err);

#endif
