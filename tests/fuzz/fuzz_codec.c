/*
 * The first byte chooses the format and how the input is cut. A gzip or zlib stream must get the
 * same verdict and bytes from us as from zlib, and any stream the same however it is cut.
 */
#include "base/alloc.h"
#include "codec/codec.h"

#include <assert.h>
#define ZLIB_CONST
#include <zlib.h>

#define MAX_OUTPUT_BYTES REC_MIB

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static rec_status decode(rec_compression compression, rec_view stored, size_t step, rec_buf *out)
{
    rec_error err = {0};
    rec_source *source = rec_source_from_memory(stored, step);
    rec_source *decoder = rec_decoder_new(compression, &source);
    rec_view bytes;
    rec_status status = REC_OK;
    while (out->size < MAX_OUTPUT_BYTES &&
           (status = rec_source_next(decoder, &bytes, &err)) == REC_OK && bytes.size > 0)
        rec_buf_add(out, bytes.data, bytes.size);

    const rec_decoder_state *state = rec_decoder_get_state(decoder);
    assert(state->stored_offset <= stored.size && state->decoded_offset == out->size);
    if (out->size >= MAX_OUTPUT_BYTES)
        status = REC_LIMIT;
    assert(status != REC_OK || state->stored_offset == stored.size);
    rec_source_free(decoder);
    return status;
}

static bool decode_with_zlib(rec_compression compression, rec_view stored, rec_view *out)
{
    static uint8_t buffer[MAX_OUTPUT_BYTES];
    z_stream stream = {.next_in = stored.data, .avail_in = (uInt)stored.size};
    stream.next_out = buffer;
    stream.avail_out = sizeof buffer;
    int result = inflateInit2(&stream, compression == REC_GZIP ? MAX_WBITS + 16 : MAX_WBITS);
    while (result == Z_OK && (result = inflate(&stream, Z_FINISH)) == Z_STREAM_END &&
           stream.avail_in > 0)
        result = inflateReset(&stream);
    *out = rec_view_of(buffer, sizeof buffer - stream.avail_out);
    inflateEnd(&stream);
    return result == Z_STREAM_END;
}

static void compare_with_zlib(rec_compression compression, rec_view stored, rec_status status,
                              rec_view ours)
{
    rec_view theirs;
    bool sound = decode_with_zlib(compression, stored, &theirs);
    assert(sound == (status == REC_OK));
    assert(!sound || ours.size == theirs.size);
    size_t common = REC_MIN(ours.size, theirs.size);
    assert(rec_view_equal(rec_view_of(ours.data, common), rec_view_of(theirs.data, common)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    rec_compression compression = REC_GZIP + data[0] % 3;
    rec_view stored = rec_view_of(data + 1, size - 1);
    rec_buf whole = {0};
    rec_buf pieces = {0};
    rec_status status = decode(compression, stored, size, &whole);
    rec_status again = decode(compression, stored, 1 + data[0] / 3, &pieces);
    if (status != REC_LIMIT && again != REC_LIMIT) {
        assert(status == again);
        assert(status != REC_OK || rec_view_equal(rec_buf_view(&whole), rec_buf_view(&pieces)));
        if (compression != REC_ZSTD)
            compare_with_zlib(compression, stored, status, rec_buf_view(&whole));
    }
    rec_buf_free(&whole);
    rec_buf_free(&pieces);
    return 0;
}
