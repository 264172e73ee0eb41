/*
 * Recognises compressed source data, and reads the formats that only source data may have. Only
 * the tools that call this link xz, bzip2 and lz4.
 */
#include "base/text.h"
#include "codec/decoder.h"

#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>

#define HEAD_BYTES 10
#define ZLIB_HEAD_BYTES 512
#define TAR_MARK_OFFSET 257
#define SKIPPABLE_HEADER_BYTES 8
#define MAX_SKIPPED_BYTES REC_MIB
#define NOT_VALID "a block or header is not valid"

static void *xz_start(lzma_stream *stream)
{
    if (lzma_stream_decoder(stream, UINT64_MAX, 0) != LZMA_OK)
        rec_out_of_memory();
    return stream;
}

static void *xz_create(void)
{
    return xz_start(rec_alloc(1, sizeof(lzma_stream)));
}

static void xz_step(void *reader, rec_decode_step *step)
{
    lzma_stream *stream = reader;
    stream->next_in = step->input.data;
    stream->avail_in = step->input.size;
    stream->next_out = step->output;
    stream->avail_out = REC_DECODER_OUTPUT_BYTES;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    step->consumed = step->input.size - stream->avail_in;
    step->made = REC_DECODER_OUTPUT_BYTES - stream->avail_out;
    step->member_ended = result == LZMA_STREAM_END;
    step->window_too_large = result == LZMA_MEM_ERROR;
    if (step->member_ended)
        xz_start(stream);
    else if (result == LZMA_BUF_ERROR)
        rec_step_fail(step, REC_DECODE_TRUNCATED, "it has no end");
    else if (result != LZMA_OK)
        rec_step_fail(step, REC_DECODE_DAMAGED, NOT_VALID);
}

static void xz_free(void *reader)
{
    lzma_end(reader);
    free(reader);
}

static size_t xz_window_bytes(const void *reader)
{
    return lzma_memusage(reader);
}

static const rec_decoder_format xz_format = {
    .name = "xz",
    .magic = "\3757zXZ",
    .create = xz_create,
    .step = xz_step,
    .free = xz_free,
    .window_bytes = xz_window_bytes,
    .window_per_byte = 1,
    /* A stream header, a block with one byte, an index and a footer. */
    .least_member_bytes = 52,
};

static void *bzip2_start(bz_stream *stream)
{
    if (BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
        rec_out_of_memory();
    return stream;
}

static void *bzip2_create(void)
{
    return bzip2_start(rec_alloc(1, sizeof(bz_stream)));
}

static void bzip2_step(void *reader, rec_decode_step *step)
{
    bz_stream *stream = reader;
    unsigned offered = (unsigned)REC_MIN(step->input.size, REC_GIB);
    stream->next_in = (char *)step->input.data;
    stream->avail_in = offered;
    stream->next_out = (char *)step->output;
    stream->avail_out = REC_DECODER_OUTPUT_BYTES;
    int result = BZ2_bzDecompress(stream);
    step->consumed = offered - stream->avail_in;
    step->member_ended = result == BZ_STREAM_END;
    if (result == BZ_MEM_ERROR)
        rec_out_of_memory();
    if (result == BZ_OK || result == BZ_STREAM_END)
        step->made = REC_DECODER_OUTPUT_BYTES - stream->avail_out;
    else
        rec_step_fail(step, REC_DECODE_DAMAGED, NOT_VALID);
    if (step->member_ended) {
        BZ2_bzDecompressEnd(stream);
        bzip2_start(stream);
    } else if (result == BZ_OK && offered == 0 && step->made == 0) {
        rec_step_fail(step, REC_DECODE_TRUNCATED, "it has no end");
    }
}

static void bzip2_free(void *reader)
{
    BZ2_bzDecompressEnd(reader);
    free(reader);
}

/* Four bytes for each of the largest block. */
static size_t bzip2_window_bytes(const void *reader)
{
    (void)reader;
    return (size_t)4 * 900000;
}

static const rec_decoder_format bzip2_format = {
    .name = "bzip2",
    .magic = "BZh",
    .create = bzip2_create,
    .step = bzip2_step,
    .free = bzip2_free,
    .window_bytes = bzip2_window_bytes,
    .window_per_byte = 4,
};

static void *lz4_create(void)
{
    LZ4F_dctx *context;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        rec_out_of_memory();
    return context;
}

static void lz4_step(void *reader, rec_decode_step *step)
{
    size_t taken = step->input.size, made = REC_DECODER_OUTPUT_BYTES;
    size_t result = LZ4F_decompress(reader, step->output, &made, step->input.data, &taken, NULL);
    if (LZ4F_isError(result)) {
        rec_step_fail(step, REC_DECODE_DAMAGED,
                      "a block, header or checksum that follows is not valid");
    } else if (result != 0 && step->input.size == 0 && made == 0) {
        rec_step_fail(step, REC_DECODE_TRUNCATED, "its frame has no end");
    } else {
        step->consumed = taken;
        step->made = made;
        step->member_ended = result == 0;
    }
}

static void lz4_free(void *reader)
{
    LZ4F_freeDecompressionContext(reader);
}

/* One block, as stored and as decoded. Until the header is read, it may be of the largest size. */
static size_t lz4_window_bytes(const void *reader)
{
    LZ4F_frameInfo_t frame;
    size_t taken = 0;
    bool known = !LZ4F_isError(LZ4F_getFrameInfo((LZ4F_dctx *)reader, &frame, "", &taken));
    return known ? (size_t)2 << (8 + 2 * REC_MAX(frame.blockSizeID, LZ4F_max64KB)) : 8 * REC_MIB;
}

static const rec_decoder_format lz4_format = {
    .name = "lz4",
    .magic = "\x04\x22\x4d\x18",
    .has_skippable_frames = true,
    .create = lz4_create,
    .step = lz4_step,
    .free = lz4_free,
    .window_bytes = lz4_window_bytes,
    .window_per_byte = 2,
};

/* Text can start with "BZh" too, so the mark of a block, or of an empty stream, must follow. */
static bool is_bzip2(rec_view head)
{
    return head.size >= HEAD_BYTES && rec_starts_member(&bzip2_format, head) &&
           (memcmp(head.data + 4, "1AY&SY", 6) == 0 ||
            memcmp(head.data + 4, "\x17\x72\x45\x38\x50\x90", 6) == 0);
}

/* Only the first frame with data tells lz4 from zstd. */
static rec_status peek_is_lz4(rec_source *source, bool *is_lz4, rec_error *err)
{
    rec_view head;
    *is_lz4 = false;
    for (uint64_t at = 0; at < MAX_SKIPPED_BYTES;
         at += SKIPPABLE_HEADER_BYTES + (uint64_t)rec_load32(head.data + 4)) {
        REC_TRY(rec_source_peek(source, at + SKIPPABLE_HEADER_BYTES, &head, err));
        if (head.size < at + 4)
            break;
        head = rec_view_from(head, at);
        if (head.size < SKIPPABLE_HEADER_BYTES || !rec_is_skippable_frame(head)) {
            *is_lz4 = rec_starts_member(&lz4_format, head);
            break;
        }
    }
    return REC_OK;
}

static const rec_decoder_format *format_of(rec_view head)
{
    if (is_bzip2(head))
        return &bzip2_format;
    if (head.size >= 4 && rec_starts_member(&xz_format, head))
        return &xz_format;
    rec_compression compression = rec_compression_of_content(head);
    return compression == REC_ZLIB ? NULL : rec_decoder_format_of(compression);
}

static bool has_control_byte(rec_view bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] < '\t' || (bytes.data[i] > '\r' && bytes.data[i] < ' '))
            return true;
    return false;
}

static bool inflates(rec_view bytes)
{
    rec_error ignored = {0};
    rec_source *stored = rec_source_from_memory(bytes, 0);
    rec_source *decoded = rec_decoder_new(REC_ZLIB, &stored);
    rec_status status;
    while ((status = rec_source_next(decoded, &bytes, &ignored)) == REC_OK && bytes.size > 0)
        continue;
    rec_source_free(decoded);
    return status == REC_OK;
}

/*
 * Many pairs of letters are a valid zlib header, such as "x^" and "HK", so what follows decides.
 * Text has no control bytes, or else is UTF-8, and a tar has its own mark.
 */
static rec_status peek_is_zlib(rec_source *source, bool *is_zlib, rec_error *err)
{
    rec_view head;
    REC_TRY(rec_source_peek(source, 2, &head, err));
    *is_zlib = head.size >= 2 && rec_starts_member(&rec_zlib_format, head);
    if (!*is_zlib || (head.data[0] == 'x' && head.data[1] != '^'))
        return REC_OK;
    REC_TRY(rec_source_peek(source, ZLIB_HEAD_BYTES, &head, err));
    bool whole = head.size < ZLIB_HEAD_BYTES;
    if (!whole && memcmp(head.data + TAR_MARK_OFFSET, "ustar", 5) == 0) {
        *is_zlib = false;
        return REC_OK;
    }
    head.size = REC_MIN(head.size, ZLIB_HEAD_BYTES);
    /* The head may end inside a character. */
    for (int i = 0; i < 4 && !whole && head.data[head.size - 1] >= 0x80; i++)
        if (head.data[--head.size] >= 0xc0)
            break;
    *is_zlib = (has_control_byte(head) && !rec_is_utf8(head)) || (whole && inflates(head));
    return REC_OK;
}

rec_status rec_source_decompress(rec_source **source, bool is_archive, bool *compressed,
                                 rec_error *err)
{
    rec_view head;
    bool is_lz4, is_zlib;
    REC_TRY(peek_is_lz4(*source, &is_lz4, err));
    REC_TRY(peek_is_zlib(*source, &is_zlib, err));
    REC_TRY(rec_source_peek(*source, HEAD_BYTES, &head, err));
    const rec_decoder_format *format = is_lz4    ? &lz4_format
                                       : is_zlib ? &rec_zlib_format
                                                 : format_of(head);
    *compressed = format != NULL;
    if (format)
        *source = rec_decoder_of_format(format, is_archive, source);
    return REC_OK;
}
