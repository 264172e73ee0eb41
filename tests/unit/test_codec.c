#include "base/alloc.h"
#include "base/budget.h"
#include "base/checksum.h"
#include "codec/codec.h"
#include "unit.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

static const rec_codec codecs[] = {{REC_GZIP, 0}, {REC_ZLIB, 0}, {REC_ZSTD, 0},
                                   {REC_GZIP, 1}, {REC_ZLIB, 4}, {REC_ZSTD, 7}};
enum {
    FORMAT_COUNT = 3
};

/* Words from a small list, with a stretch of noise and one of zeros in every megabyte. */
static rec_buf sample(size_t size)
{
    rec_buf data = {0};
    for (uint64_t i = 0; data.size < size; i++) {
        uint64_t stretch = data.size / (100 * REC_KIB) % 10;
        uint64_t word = stretch == 3 ? rec_mix64(i) : rec_mix64(rec_mix64(i) % 300);
        rec_store64(rec_buf_reserve(&data, 8), stretch == 7 ? 0 : word);
        data.size += 3 + word % 6;
    }
    data.size = size;
    return data;
}

static void encode(rec_codec codec, unsigned threads, rec_view data, size_t step, rec_buf *onto)
{
    rec_error err = {0};
    rec_sink *stored = rec_sink_to_memory(onto);
    rec_sink *encoder = rec_encoder_new(codec, threads, stored);
    rec_status status = REC_OK;
    for (size_t at = 0; at < data.size && status == REC_OK; at += step)
        status = rec_sink_write(encoder, rec_view_of(data.data + at, REC_MIN(step, data.size - at)),
                                &err);
    ck_assert_int_eq(status, REC_OK);
    ck_assert_int_eq(rec_sink_finish(encoder, &err), REC_OK);
    rec_sink_free(encoder);
    rec_sink_free(stored);
}

typedef struct {
    rec_status status;
    rec_decoder_state state;
    bool is_prefix; /* of what was expected */
} outcome;

static outcome decode(rec_compression compression, rec_view stored, size_t step, rec_view expected)
{
    rec_error err = {0};
    rec_source *source = rec_source_from_memory(stored, step);
    rec_source *decoder = rec_decoder_new(compression, &source);
    outcome result = {.is_prefix = true};
    rec_view bytes;
    size_t at = 0;
    while ((result.status = rec_source_next(decoder, &bytes, &err)) == REC_OK && bytes.size > 0) {
        result.is_prefix = result.is_prefix && at + bytes.size <= expected.size &&
                           memcmp(expected.data + at, bytes.data, bytes.size) == 0;
        at += bytes.size;
    }
    result.state = *rec_decoder_get_state(decoder);
    ck_assert_uint_eq(result.state.decoded_offset, at);
    ck_assert_int_eq(result.status == REC_BAD_DATA, result.state.fault != REC_DECODE_SOUND);
    rec_source_free(decoder);
    return result;
}

static void assert_outcome(outcome result, rec_decode_fault fault, size_t stored, size_t decoded)
{
    ck_assert_int_eq(result.state.fault, fault);
    ck_assert_uint_eq(result.state.stored_offset, stored);
    ck_assert_uint_eq(result.state.decoded_offset, decoded);
    ck_assert(result.is_prefix);
}

/* Decodes one member with the reference library, which must use up all the input. */
static void assert_reference_reads(rec_compression compression, rec_view stored, rec_view expected)
{
    uint8_t *out = rec_alloc(expected.size + 1, 1);
    size_t size = 0;
    if (compression == REC_ZSTD) {
        ck_assert_uint_eq(ZSTD_findFrameCompressedSize(stored.data, stored.size), stored.size);
        size = ZSTD_decompress(out, expected.size, stored.data, stored.size);
    } else {
        z_stream stream = {.next_in = stored.data, .avail_in = (uInt)stored.size};
        stream.next_out = out;
        stream.avail_out = (uInt)expected.size + 1;
        ck_assert_int_eq(inflateInit2(&stream, compression == REC_GZIP ? 31 : 15), Z_OK);
        ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
        ck_assert_uint_eq(stream.avail_in, 0);
        size = stream.total_out;
        inflateEnd(&stream);
    }
    ck_assert(rec_view_equal(rec_view_of(out, size), expected));
    free(out);
}

START_TEST(one_member_whatever_the_threads_and_writes)
{
    static const size_t sizes[] = {0, 1, 9, 5000, 256 * REC_KIB, 2 * REC_MIB, 4 * REC_MIB + 1};
    rec_codec codec = codecs[_i];
    rec_buf all = sample(sizes[REC_COUNT(sizes) - 1]);
    for (size_t i = 0; i < REC_COUNT(sizes); i++) {
        rec_view data = rec_view_of(all.data, sizes[i]);
        rec_buf first = {0};
        encode(codec, 1, data, REC_GIB, &first);
        rec_view stored = rec_buf_view(&first);
        assert_reference_reads(codec.compression, stored, data);
        ck_assert_int_eq(rec_compression_of_content(stored), codec.compression);
        assert_outcome(decode(codec.compression, stored, 70001, data), REC_DECODE_SOUND,
                       stored.size, data.size);
        for (unsigned threads = 2; threads <= 3; threads++) {
            rec_buf again = {0};
            encode(codec, threads, data, threads == 2 ? 1013 : 64 * REC_KIB, &again);
            ck_assert_msg(rec_view_equal(rec_buf_view(&again), stored), "size %zu", data.size);
            rec_buf_free(&again);
        }
        rec_buf_free(&first);
    }
    rec_buf_free(&all);
}
END_TEST

START_TEST(every_cut_is_truncation_unless_between_members)
{
    rec_codec codec = codecs[_i];
    rec_buf data = sample(600);
    rec_buf stored = {0};
    encode(codec, 1, rec_view_of(data.data, 400), 400, &stored);
    size_t between = stored.size;
    encode(codec, 1, rec_view_of(data.data + 400, 200), 200, &stored);
    for (size_t cut = 0; cut <= stored.size; cut++) {
        outcome result = decode(codec.compression, rec_view_of(stored.data, cut), 1 + cut % 13,
                                rec_buf_view(&data));
        bool whole = cut == between || cut == stored.size;
        size_t decoded = result.state.decoded_offset;
        if (cut + 4 >= between && cut <= between)
            decoded = 400;
        if (cut + 4 >= stored.size)
            decoded = 600;
        assert_outcome(result, whole ? REC_DECODE_SOUND : REC_DECODE_TRUNCATED, cut, decoded);
        ck_assert_uint_eq(result.state.members, cut > between ? 2 : 1);
    }
    rec_buf_free(&data);
    rec_buf_free(&stored);
}
END_TEST

START_TEST(no_flipped_bit_passes_with_other_data)
{
    rec_codec codec = codecs[_i];
    rec_buf data = sample(300);
    rec_buf stored = {0};
    encode(codec, 1, rec_buf_view(&data), 300, &stored);
    size_t trailer = stored.size - (codec.compression == REC_GZIP ? 8 : 4);
    for (size_t bit = 0; bit < 8 * stored.size; bit++) {
        stored.data[bit / 8] ^= 1U << bit % 8;
        outcome result = decode(codec.compression, rec_buf_view(&stored), 999, rec_buf_view(&data));
        stored.data[bit / 8] ^= 1U << bit % 8;
        if (bit / 8 >= trailer)
            assert_outcome(result, REC_DECODE_BAD_CHECKSUM, trailer, data.size);
        else if (result.status == REC_OK)
            assert_outcome(result, REC_DECODE_SOUND, stored.size, data.size);
    }
    rec_buf_free(&data);
    rec_buf_free(&stored);
}
END_TEST

START_TEST(trailing_bytes_come_after_all_the_data)
{
    rec_codec codec = codecs[_i];
    rec_buf data = sample(300 * REC_KIB);
    rec_buf stored = {0};
    encode(codec, 1, rec_buf_view(&data), REC_MIB, &stored);
    size_t end = stored.size;
    for (size_t extra = 1; extra < 12; extra++) {
        rec_buf_add_byte(&stored, 0);
        assert_outcome(
            decode(codec.compression, rec_buf_view(&stored), end - 6 + extra, rec_buf_view(&data)),
            REC_DECODE_TRAILING_BYTES, end, data.size);
    }
    rec_buf_free(&data);
    rec_buf_free(&stored);
}
END_TEST

START_TEST(data_before_a_bad_block_is_yielded)
{
    static const size_t sizes[] = {10, 65535, 256 * REC_KIB - 1, 256 * REC_KIB, 300000};
    rec_buf data = sample(sizes[_i]);
    uint8_t *stored = rec_alloc(REC_MIB, 1);
    z_stream stream = {.next_in = data.data, .avail_in = (uInt)data.size};
    stream.next_out = stored;
    stream.avail_out = REC_MIB;
    ck_assert_int_eq(deflateInit(&stream, 1), Z_OK);
    ck_assert_int_eq(deflate(&stream, Z_SYNC_FLUSH), Z_OK);
    size_t end = stream.total_out;
    deflateEnd(&stream);
    stored[end] = 0x06; /* the reserved block type */
    assert_outcome(decode(REC_ZLIB, rec_view_of(stored, end + 50), REC_MIB, rec_buf_view(&data)),
                   REC_DECODE_DAMAGED, end + 1, data.size);
    free(stored);
    rec_buf_free(&data);
}
END_TEST

START_TEST(gzip_header_fields_may_arrive_in_pieces)
{
    uint8_t stored[200];
    gz_header header = {.extra = (Bytef *)"ab\2\0cd", .extra_len = 6, .hcrc = 1};
    header.name = (Bytef *)"name";
    header.comment = (Bytef *)"comment";
    z_stream stream = {.next_in = (const Bytef *)"data", .avail_in = 4};
    stream.next_out = stored;
    stream.avail_out = sizeof stored;
    ck_assert_int_eq(deflateInit2(&stream, 6, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY), Z_OK);
    ck_assert_int_eq(deflateSetHeader(&stream, &header), Z_OK);
    ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    rec_view whole = rec_view_of(stored, stream.total_out);
    deflateEnd(&stream);
    for (size_t step = 1; step < whole.size; step++)
        assert_outcome(decode(REC_GZIP, whole, step, rec_view_text("data")), REC_DECODE_SOUND,
                       whole.size, 4);
}
END_TEST

START_TEST(tensorflow_stops_at_an_empty_member_or_second_zlib_stream)
{
    rec_codec codec = codecs[_i];
    rec_view data = rec_view_text("abcabc");
    rec_buf stored = {0};
    encode(codec, 1, rec_view_text("abc"), 3, &stored);
    encode(codec, 1, rec_view_text(""), 3, &stored);
    ck_assert_uint_eq(decode(codec.compression, rec_buf_view(&stored), 7, data).state.tf_stops_at,
                      REC_UNKNOWN);
    encode(codec, 1, rec_view_text("abc"), 3, &stored);
    outcome result = decode(codec.compression, rec_buf_view(&stored), 7, data);
    assert_outcome(result, REC_DECODE_SOUND, stored.size, 6);
    ck_assert_uint_eq(result.state.tf_stops_at, codec.compression == REC_ZSTD ? REC_UNKNOWN : 3);
    rec_buf_free(&stored);
}
END_TEST

/* Declares a window of 2^window_log bytes, and holds `blocks` runs of 128 KiB. */
static rec_status decode_zstd_runs(unsigned window_log, size_t blocks, uint64_t memory)
{
    const uint8_t header[] = {0x28, 0xb5, 0x2f, 0xfd, 0, (uint8_t)((window_log - 10) << 3)};
    rec_buf frame = {0};
    rec_buf_add(&frame, header, sizeof header);
    for (size_t i = 1; i <= blocks; i++)
        rec_buf_add(&frame, i == blocks ? "\3\0\20x" : "\2\0\20x", 4);
    rec_budget_set(memory);
    size_t left = rec_budget_left();
    rec_status status = decode(REC_ZSTD, rec_buf_view(&frame), 99, rec_view_text("")).status;
    rec_budget_set(memory);
    ck_assert_uint_eq(rec_budget_left(), left);
    rec_budget_set(UINT64_MAX);
    rec_buf_free(&frame);
    return status;
}

START_TEST(a_zstd_window_counts_as_far_as_it_is_filled)
{
    ck_assert_int_eq(decode_zstd_runs(25, 300, 64 * REC_MIB), REC_OK);
    ck_assert_int_eq(decode_zstd_runs(25, 300, 32 * REC_MIB), REC_LIMIT);
    ck_assert_int_eq(decode_zstd_runs(27, 80, 32 * REC_MIB), REC_OK);
    ck_assert_int_eq(decode_zstd_runs(32, 1, 64 * REC_GIB), REC_LIMIT);
}
END_TEST

START_TEST(names_levels_and_magic)
{
    const char *extension = NULL;
    ck_assert_int_eq(rec_compression_of_name("a.tfrecord@4.gz", &extension), REC_GZIP);
    ck_assert_str_eq(extension, ".gz");
    ck_assert_int_eq(rec_compression_of_name("a.gz/b", &extension), REC_PLAIN);
    ck_assert_str_eq(extension, "");
    ck_assert_int_eq(rec_compression_of_name("a.zst", NULL), REC_ZSTD);
    ck_assert_int_eq(rec_compression_of_content(rec_view_text("x^2,y\n1,2\n")), REC_PLAIN);
    ck_assert_int_eq(rec_compression_of_content(rec_view_text("HKG,Hong Kong\n")), REC_PLAIN);
    ck_assert_int_eq(rec_compression_of_content(rec_view_text("\x1f")), REC_PLAIN);

    rec_error err = {0};
    rec_codec codec;
    ck_assert_int_eq(rec_codec_parse("zstd:19", &codec, &err), REC_OK);
    ck_assert(codec.compression == REC_ZSTD && codec.level == 19);
    static const char *const wrong[] = {"",        "gz",      "gzip:", "gzip:0",
                                        "gzip:10", "zlib:1x", "none:1"};
    for (size_t i = 0; i < REC_COUNT(wrong); i++) {
        rec_error_clear(&err);
        ck_assert_int_eq(rec_codec_parse(wrong[i], &codec, &err), REC_USAGE);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, one_member_whatever_the_threads_and_writes, 0, REC_COUNT(codecs));
    tcase_add_loop_test(tests, every_cut_is_truncation_unless_between_members, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, no_flipped_bit_passes_with_other_data, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, trailing_bytes_come_after_all_the_data, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, data_before_a_bad_block_is_yielded, 0, 5);
    tcase_add_test(tests, gzip_header_fields_may_arrive_in_pieces);
    tcase_add_loop_test(tests, tensorflow_stops_at_an_empty_member_or_second_zlib_stream, 0,
                        FORMAT_COUNT);
    tcase_add_test(tests, a_zstd_window_counts_as_far_as_it_is_filled);
    tcase_add_test(tests, names_levels_and_magic);
}
