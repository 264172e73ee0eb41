#include "example/image.h"

#include "base/alloc.h"
#include "base/budget.h"

#include <inttypes.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <gif_lib.h>
#include <jpeglib.h>
#include <png.h>

#include <jerror.h>

#define BMP_HEADER_BYTES 32
#define BMP_FILE_HEADER_BYTES 14
/* Encoders write about ten. Each costs a pass over the image, however few bytes it has. */
#define MAX_JPEG_SCANS 100
/* A thread's own allowance covers this much, as it does a GIF's tables and row. */
#define UNCHARGED_BYTES (256 * REC_KIB)
#define CUT_SHORT "the data ends before the image does"

typedef struct {
    rec_view rest;
    rec_image *image;
    rec_error *err;    /* NULL to stop after the header */
    bool *transparent; /* to stop at the first such pixel of a PNG; or NULL */
    uint8_t *row;      /* for that search */
    rec_charge charge;
    jmp_buf escape; /* libjpeg and libpng report errors only by a jump */
} decoder;

/*
 * Threads that work on one file share an account, so the budget lets them all go ahead. Those that
 * find it overdrawn hold this lock alone, and so decode one after the other.
 */
static pthread_rwlock_t turn = PTHREAD_RWLOCK_INITIALIZER;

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

/* Sets the problem, and returns false. */
static bool fail(rec_image *image, const char *why)
{
    static const char *const names[] = {"image", "JPEG", "PNG", "GIF", "BMP"};
    snprintf(image->problem, sizeof image->problem, "the %s does not decode: %.200s",
             names[image->format], why);
    return false;
}

static bool set_size(rec_image *image, uint64_t height, uint64_t width)
{
    if (height == 0 || width == 0)
        return fail(image, "it has no pixels");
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

static _Noreturn void give_up(decoder *self, const char *why)
{
    fail(self->image, why);
    longjmp(self->escape, 1);
}

static bool reserve(decoder *self, size_t bytes)
{
    if (bytes <= UNCHARGED_BYTES)
        return true;
    char what[80];
    snprintf(what, sizeof what, "decoding an image of %" PRIu32 " by %" PRIu32 " pixels",
             self->image->width, self->image->height);
    if (rec_charge_window(&self->charge, bytes, bytes, what, self->err) != REC_OK)
        return false;
    (rec_budget_left() > 0 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&turn);
    return true;
}

/* Returns how many bytes there were. */
static size_t take(decoder *self, void *into, size_t wanted)
{
    size_t size = REC_MIN(wanted, self->rest.size);
    if (size > 0)
        memcpy(into, self->rest.data, size);
    self->rest = rec_view_from(self->rest, size);
    return size;
}

static void on_jpeg_error(j_common_ptr jpeg)
{
    char text[JMSG_LENGTH_MAX];
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        rec_out_of_memory();
    jpeg->err->format_message(jpeg, text);
    give_up(jpeg->client_data, text);
}

/* libjpeg only warns of these. TensorFlow fails at the first, and makes up pixels for the rest. */
static void on_jpeg_message(j_common_ptr jpeg, int level)
{
    decoder *self = jpeg->client_data;
    int code = jpeg->err->msg_code;
    char text[JMSG_LENGTH_MAX];
    (void)level;
    if (code == JWRN_JPEG_EOF)
        give_up(jpeg->client_data, CUT_SHORT);
    if (code != JWRN_HIT_MARKER && code != JWRN_HUFF_BAD_CODE && code != JWRN_MUST_RESYNC)
        return;
    jpeg->err->format_message(jpeg, text);
    snprintf(self->image->problem, sizeof self->image->problem, "the JPEG decodes, but wrongly: %s",
             text);
}

static void on_jpeg_progress(j_common_ptr jpeg)
{
    if (((j_decompress_ptr)jpeg)->input_scan_number > MAX_JPEG_SCANS)
        give_up(jpeg->client_data, "it has more than 100 scans");
}

/* A JPEG in several scans is held whole, as 64 coefficients for each block of each component. */
static size_t jpeg_bytes(j_decompress_ptr jpeg)
{
    size_t bytes = 0;
    for (int i = 0; i < jpeg->num_components && jpeg_has_multiple_scans(jpeg); i++) {
        const jpeg_component_info *part = &jpeg->comp_info[i];
        bytes += sizeof(JBLOCK) * (part->width_in_blocks + part->h_samp_factor) *
                 (part->height_in_blocks + part->v_samp_factor);
    }
    return bytes;
}

static bool decode_jpeg(decoder *self, j_decompress_ptr jpeg, struct jpeg_progress_mgr *progress)
{
    rec_image *image = self->image;
    if (setjmp(self->escape))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg->progress = progress;
    jpeg_mem_src(jpeg, self->rest.data, self->rest.size);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->num_components == 2 || jpeg->num_components > 4)
        return fail(image, "TensorFlow reads only 1, 3 or 4 colour components");
    image->channels = jpeg->num_components == 1 ? 1 : 3;
    if (!set_size(image, jpeg->image_height, jpeg->image_width))
        return false;
    if (!self->err || !reserve(self, jpeg_bytes(jpeg)))
        return !self->err;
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

static bool read_jpeg(decoder *self)
{
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress = {.progress_monitor = on_jpeg_progress};
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors), .client_data = self};
    errors.error_exit = on_jpeg_error;
    errors.emit_message = on_jpeg_message;
    bool good = decode_jpeg(self, &jpeg, &progress);
    jpeg_destroy_decompress(&jpeg);
    return good;
}

static void on_png_error(png_structp png, png_const_charp message)
{
    give_up(png_get_error_ptr(png), message);
}

static void on_png_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

/* So that a lack of memory is never taken for a bad image. */
static png_voidp allocate_for_png(png_structp png, png_alloc_size_t size)
{
    (void)png;
    return rec_allocated(malloc(size));
}

static void feed_png(png_structp png, png_bytep into, size_t size)
{
    if (take(png_get_io_ptr(png), into, size) < size)
        png_error(png, CUT_SHORT);
}

/* libpng leaves the pixels of later passes alone, so the row starts opaque. */
static bool search_png(decoder *self, png_structp png, png_infop info, uint32_t rows)
{
    png_set_expand(png);
    png_read_update_info(png, info);
    size_t size = png_get_rowbytes(png, info), pixel = size / self->image->width;
    size_t alpha = self->image->bits / 8;
    self->row = memset(rec_alloc(size, 1), UINT8_MAX, size);
    for (uint32_t row = 0; row < rows && !*self->transparent; row++) {
        png_read_row(png, self->row, NULL);
        for (size_t end = pixel; end <= size; end += pixel)
            *self->transparent |= (self->row[end - alpha] & self->row[end - 1]) != UINT8_MAX;
    }
    return true;
}

static bool decode_png(decoder *self, png_structp png, png_infop info)
{
    rec_image *image = self->image;
    if (setjmp(self->escape))
        return false;
    /* Text and profiles do not decide whether it decodes, and can inflate without bound. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    image->channels = png_get_channels(png, info);
    image->bits = REC_MAX(png_get_bit_depth(png, info), 8);
    image->has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
    if (image->has_palette)
        image->channels = png_get_valid(png, info, PNG_INFO_tRNS) ? 4 : 3;
    if (!set_size(image, png_get_image_height(png, info), png_get_image_width(png, info)))
        return false;
    /* No pixel is kept, so even an interlaced image takes only a row and the one above it. */
    if (!self->err || !reserve(self, self->transparent ? (size_t)image->width * 3 * 8
                                                       : 2 * png_get_rowbytes(png, info)))
        return !self->err;
    uint32_t rows = image->height * (uint32_t)png_set_interlace_handling(png);
    if (self->transparent)
        return image->channels % 2 != 0 || search_png(self, png, info, rows);
    for (uint32_t row = 0; row < rows; row++)
        png_read_row(png, NULL, NULL);
    png_read_end(png, info);
    return true;
}

static bool read_png(decoder *self)
{
    png_structp png = rec_allocated(png_create_read_struct_2(
        PNG_LIBPNG_VER_STRING, self, on_png_error, on_png_warning, NULL, allocate_for_png, NULL));
    png_infop info = rec_allocated(png_create_info_struct(png));
    png_set_read_fn(png, self, feed_png);
    bool good = decode_png(self, png, info);
    png_destroy_read_struct(&png, &info, NULL);
    free(self->row);
    return good;
}

static int feed_gif(GifFileType *gif, GifByteType *into, int wanted)
{
    return (int)take(gif->UserData, into, (size_t)wanted);
}

static bool fail_gif(int code, rec_image *image)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        rec_out_of_memory();
    const char *why = code == D_GIF_ERR_READ_FAILED ? CUT_SHORT : GifErrorString(code);
    return fail(image, why ? why : "its structure is damaged");
}

static bool read_gif_rows(GifFileType *gif, int colours, rec_image *image)
{
    GifPixelType *row = rec_alloc((size_t)gif->Image.Width, sizeof *row);
    bool good = true;
    for (int y = 0; good && y < gif->Image.Height; y++) {
        good = DGifGetLine(gif, row, gif->Image.Width) == GIF_OK || fail_gif(gif->Error, image);
        for (int x = 0; good && x < gif->Image.Width; x++)
            good = row[x] < colours || fail(image, "a pixel is outside the palette");
    }
    free(row);
    return good;
}

/* TensorFlow sizes the image by its largest frame, not by its canvas. */
static bool read_gif_frame(GifFileType *gif, bool whole, rec_image *image)
{
    if (DGifGetImageHeader(gif) != GIF_OK)
        return fail_gif(gif->Error, image);
    const GifImageDesc *frame = &gif->Image;
    const ColorMapObject *palette = frame->ColorMap ? frame->ColorMap : gif->SColorMap;
    if (!palette || frame->Width == 0 || frame->Height == 0)
        return fail(image, "a frame has no palette or no pixels");
    image->frames++;
    if (!set_size(image, REC_MAX(image->height, (uint32_t)frame->Height),
                  REC_MAX(image->width, (uint32_t)frame->Width)))
        return false;
    return !whole || read_gif_rows(gif, palette->ColorCount, image);
}

static bool skip_gif_extension(GifFileType *gif)
{
    int code;
    GifByteType *block;
    int result = DGifGetExtension(gif, &code, &block);
    while (result == GIF_OK && block)
        result = DGifGetExtensionNext(gif, &block);
    return result == GIF_OK;
}

static bool decode_gif(GifFileType *gif, bool whole, rec_image *image)
{
    image->channels = 3;
    image->frames = 0;
    while (whole || image->frames == 0) {
        GifRecordType type;
        if (DGifGetRecordType(gif, &type) != GIF_OK ||
            (type == EXTENSION_RECORD_TYPE && !skip_gif_extension(gif)))
            return fail_gif(gif->Error, image);
        if (type == TERMINATE_RECORD_TYPE)
            break;
        if (type == IMAGE_DESC_RECORD_TYPE && !read_gif_frame(gif, whole, image))
            return false;
    }
    return image->frames > 0 || fail(image, "it has no frame");
}

static bool read_gif(decoder *self)
{
    int code = 0;
    GifFileType *gif = DGifOpen(self, feed_gif, &code);
    if (!gif)
        return fail_gif(code, self->image);
    bool good = decode_gif(gif, self->err != NULL, self->image);
    DGifCloseFile(gif, &code);
    return good;
}

/* Each entry has blue, green, red and a spare byte. */
static bool has_colour_table(rec_view bytes, uint64_t pixels_at)
{
    uint64_t at = BMP_FILE_HEADER_BYTES + (uint64_t)rec_load32(bytes.data + BMP_FILE_HEADER_BYTES);
    for (uint32_t index = 0; index < 256 && at + 4 <= pixels_at; index++, at += 4)
        if ((rec_load32(bytes.data + at) & 0xffffff) != index * 0x010101)
            return true;
    return false;
}

/* TensorFlow takes the pixels as they lie, so the header tells all. */
static bool read_bmp(rec_view bytes, rec_image *image)
{
    uint64_t pixels_at = rec_load32(bytes.data + 10);
    int64_t height = (int32_t)rec_load32(bytes.data + 22);
    image->channels = (rec_load32(bytes.data + 28) & 0xffff) / 8;
    if (image->channels != 1 && image->channels != 3 && image->channels != 4)
        return fail(image, "TensorFlow reads only 8, 24 or 32 bits a pixel");
    if (!set_size(image, (uint64_t)imaxabs(height), rec_load32(bytes.data + 18)))
        return false;
    uint64_t row_bytes = ((uint64_t)image->channels * image->width + 3) / 4 * 4;
    if (pixels_at + row_bytes * image->height != bytes.size)
        return fail(image, "its size is not that of its header and uncompressed rows");
    image->has_palette = image->channels == 1 && has_colour_table(bytes, pixels_at);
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

static bool read_image(rec_view bytes, rec_image *image, bool *transparent, rec_error *err)
{
    decoder self = {.rest = bytes, .image = image, .err = err};
    self.transparent = transparent;
    bool is_bmp = has_at(bytes, 0, "BM") && bytes.size >= BMP_HEADER_BYTES;
    *image = (rec_image){
        .format = is_bmp ? REC_IMAGE_BMP : rec_image_sniff(bytes), .bits = 8, .frames = 1};
    bool good = image->format == REC_IMAGE_JPEG  ? read_jpeg(&self)
                : image->format == REC_IMAGE_PNG ? read_png(&self)
                : image->format == REC_IMAGE_GIF ? read_gif(&self)
                : is_bmp                         ? read_bmp(bytes, image)
                                                 : refuse_format(bytes, image);
    if (self.charge.bytes > 0)
        pthread_rwlock_unlock(&turn);
    rec_charge_free(&self.charge);
    return good;
}

bool rec_image_measure(rec_view bytes, rec_image *image)
{
    return read_image(bytes, image, NULL, NULL);
}

rec_status rec_image_decode(rec_view bytes, rec_image *image, rec_error *err)
{
    image->decodes = read_image(bytes, image, NULL, err);
    return err->status;
}

rec_status rec_image_find_transparency(rec_view bytes, bool *found, rec_error *err)
{
    *found = false;
    if (rec_image_sniff(bytes) == REC_IMAGE_PNG)
        read_image(bytes, &(rec_image){0}, found, err);
    return err->status;
}
