#include "base/alloc.h"
#include "example/image/decoders.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

/* Encoders write about ten. Each costs a pass over the image, however few bytes it has. */
#define MAX_SCANS 100

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    rec_image *image;
} decoder;

static _Noreturn void give_up(j_common_ptr jpeg, const char *why)
{
    decoder *d = jpeg->client_data;
    rec_image_fail(d->image, why);
    longjmp(d->escape, 1);
}

static void on_error(j_common_ptr jpeg)
{
    char text[JMSG_LENGTH_MAX];
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        rec_out_of_memory();
    jpeg->err->format_message(jpeg, text);
    give_up(jpeg, text);
}

/* libjpeg only warns of these. TensorFlow fails at the first, and makes up pixels for the rest. */
static void on_message(j_common_ptr jpeg, int level)
{
    decoder *d = jpeg->client_data;
    int code = jpeg->err->msg_code;
    char text[JMSG_LENGTH_MAX];
    (void)level;
    if (code == JWRN_JPEG_EOF)
        give_up(jpeg, REC_IMAGE_CUT_SHORT);
    if (code != JWRN_HIT_MARKER && code != JWRN_HUFF_BAD_CODE && code != JWRN_MUST_RESYNC)
        return;
    jpeg->err->format_message(jpeg, text);
    snprintf(d->image->problem, sizeof d->image->problem, "the JPEG decodes, but wrongly: %s",
             text);
}

static void on_progress(j_common_ptr jpeg)
{
    if (((j_decompress_ptr)jpeg)->input_scan_number > MAX_SCANS)
        give_up(jpeg, "it has more than 100 scans");
}

static bool decode(j_decompress_ptr jpeg, bool whole, rec_image *image)
{
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->num_components == 2 || jpeg->num_components > 4)
        return rec_image_fail(image, "TensorFlow reads only 1, 3 or 4 colour components");
    image->channels = jpeg->num_components == 1 ? 1 : 3;
    if (!rec_image_set_size(image, jpeg->image_height, jpeg->image_width))
        return false;
    if (!whole)
        return true;
    /* Every coefficient is still read at an eighth of the size; only the arithmetic is spared. */
    jpeg->scale_num = 1;
    jpeg->scale_denom = 8;
    jpeg->do_fancy_upsampling = jpeg->do_block_smoothing = FALSE;
    jpeg_start_decompress(jpeg);
    JSAMPARRAY row =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * 4, 1);
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, row, 1);
    return true;
}

static bool guard(decoder *d, rec_view bytes, bool whole)
{
    if (setjmp(d->escape))
        return false;
    jpeg_create_decompress(&d->jpeg);
    d->jpeg.progress = &d->progress;
    jpeg_mem_src(&d->jpeg, bytes.data, bytes.size);
    return decode(&d->jpeg, whole, d->image);
}

bool rec_jpeg_read(rec_view bytes, bool whole, rec_image *image)
{
    decoder d = {.image = image, .progress.progress_monitor = on_progress};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.jpeg.client_data = &d;
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    bool good = guard(&d, bytes, whole);
    jpeg_destroy_decompress(&d.jpeg);
    return good;
}
