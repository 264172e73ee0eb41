/* One decoder for each format. Unless `whole`, it stops after the header. */
#ifndef REC_EXAMPLE_IMAGE_DECODERS_H
#define REC_EXAMPLE_IMAGE_DECODERS_H

#include "example/image.h"

bool rec_jpeg_read(rec_view bytes, bool whole, rec_image *image);
bool rec_png_read(rec_view bytes, bool whole, rec_image *image);
bool rec_gif_read(rec_view bytes, bool whole, rec_image *image);

/* Sets the problem, and returns false. */
bool rec_image_fail(rec_image *image, const char *why);
/* False, with a problem, if that is past the limits. */
bool rec_image_set_size(rec_image *image, uint64_t height, uint64_t width);

#define REC_IMAGE_CUT_SHORT "the data ends before the image does"

#endif
