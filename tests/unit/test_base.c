#include "base/alloc.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "base/parallel.h"
#include "base/stream.h"
#include "base/text.h"
#include "store/path.h"
#include "unit.h"

#include <stdlib.h>

START_TEST(checksums_match_their_published_vectors)
{
    ck_assert_uint_eq(rec_crc32c(0, "123456789", 9), 0xe3069283);
    ck_assert_uint_eq(rec_crc32c_portable(0, "123456789", 9), 0xe3069283);
    ck_assert_uint_eq(rec_crc64(0, "123456789", 9), 0x995dc9bbdf1939fa);
    ck_assert_uint_eq(rec_hash64(rec_view_text(""), 0), 0x2d06800538d394c2);
}
END_TEST

START_TEST(a_crc_is_the_same_however_it_is_computed)
{
    static uint8_t data[140000];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)rec_mix64(i);
    for (uint64_t round = 0; round < 300; round++) {
        size_t start = round % 64, size = rec_mix64(round) % (round < 200 ? 600 : 139000);
        size_t cut = rec_mix64(~round) % (size + 1);
        uint32_t whole = rec_crc32c_portable(0, data + start, size);
        uint32_t head = rec_crc32c(0, data + start, cut);
        ck_assert_uint_eq(rec_crc32c(head, data + start + cut, size - cut), whole);
        ck_assert_uint_eq(
            rec_crc32c_combine(head, rec_crc32c(0, data + start + cut, size - cut), size - cut),
            whole);
    }
}
END_TEST

START_TEST(sizes_are_read_whole_or_refused)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"12", 12},       {"64k", 65536}, {"1.5G", 3 << 29}, {"2MiB", 2 << 20},
                 {"2MB", 2 << 20}, {"1.5", 0},     {"1,5G", 0},       {"-1", 0},
                 {"0x10", 0},      {"1e3", 0},     {"", 0},           {"9999999T", 0},
                 {"5 M", 0}};
    for (size_t i = 0; i < REC_COUNT(cases); i++) {
        uint64_t bytes = 0;
        ck_assert_msg(rec_parse_size(cases[i].text, &bytes) == (cases[i].bytes > 0), "%s",
                      cases[i].text);
        ck_assert_uint_eq(bytes, cases[i].bytes);
    }
}
END_TEST

START_TEST(text_stays_text)
{
    rec_buf text = {0};
    rec_buf_add_printable(&text, rec_view_text("\xc3\xa9\033[2J\xc2\x9b\xed\xa0\x80\n"));
    rec_buf_add_shell_word(&text, "it's $x");
    ck_assert_str_eq(rec_buf_text(&text),
                     "\xc3\xa9\\x1b[2J\\xc2\\x9b\\xed\\xa0\\x80\\x0a'it'\\''s $x'");
    text.size = 0;
    rec_buf_add_shell_word(&text, "a\033b'\\\xff");
    ck_assert_str_eq(rec_buf_text(&text), "$'a\\033b\\047\\134\\377'");
    static const char *const not_base64[] = {
        "YQ", "YQ=a", "Y Q=", "====", "YQ==YQ==", "    ", "YWJj\n\n\n\n"};
    for (size_t i = 0; i < REC_COUNT(not_base64); i++)
        ck_assert_msg(!rec_buf_add_unbase64(&text, rec_view_text(not_base64[i])), "%s",
                      not_base64[i]);
    text.size = 0;
    ck_assert(rec_buf_add_unbase64(&text, rec_view_text("YWJjZA==")));
    ck_assert_str_eq(rec_buf_text(&text), "abcd");
    rec_buf_free(&text);
}
END_TEST

START_TEST(paths_hide_credentials_and_stay_inside)
{
    char *shown = rec_path_printable("https://me:p@ss@example.test/a?signature=x");
    ck_assert_str_eq(shown, "https://example.test/a");
    free(shown);
    static const char *const outside[] = {"", "/a", "..", "a/../b", "a//b", "a/", "./a"};
    for (size_t i = 0; i < REC_COUNT(outside); i++)
        ck_assert_msg(!rec_path_is_inside(outside[i]), "%s", outside[i]);
    ck_assert(rec_path_is_inside("a/..b/..."));
}
END_TEST

START_TEST(a_peek_joins_small_pieces_and_consumes_nothing)
{
    rec_error err = {0};
    rec_source *source = rec_source_from_memory(rec_view_text("abcdefgh"), 3);
    rec_view head;
    char all[16] = "";
    size_t got;
    ck_assert_int_eq(rec_source_peek(source, 5, &head, &err), REC_OK);
    ck_assert_mem_eq(head.data, "abcde", 5);
    ck_assert_int_eq(rec_source_read(source, all, sizeof all, &got, &err), REC_OK);
    ck_assert_str_eq(all, "abcdefgh");
    rec_source_free(source);
}
END_TEST

/* Item 2 fails last, and item 4 would wait for ever unless it were cancelled. */
static rec_status fail_out_of_order(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)context;
    (void)worker;
    REC_TRY(rec_sleep_ms(item == 2 ? 50 : item == 4 ? UINT32_MAX : 0, err));
    return item >= 2 ? rec_fail(err, REC_IO, "item %zu", item) : REC_OK;
}

START_TEST(the_lowest_failure_wins)
{
    rec_error err = {0};
    ck_assert_int_eq(rec_parallel_for(100, (unsigned)_i, fail_out_of_order, NULL, &err), REC_IO);
    ck_assert_str_eq(err.message, "item 2");
    ck_assert(!rec_cancelled());
}
END_TEST

typedef struct {
    uint64_t next, slots[5];
} squares;

static rec_status fill_number(void *context, size_t slot, bool *end, rec_error *err)
{
    (void)err;
    squares *self = context;
    *end = false;
    self->slots[slot] = self->next++;
    return REC_OK;
}

static rec_status square(void *context, size_t slot, unsigned worker, rec_error *err)
{
    (void)worker;
    uint64_t *value = &((squares *)context)->slots[slot];
    if (*value >= 1000)
        return rec_fail(err, REC_LIMIT, "%d", (int)*value);
    *value *= *value;
    return REC_OK;
}

START_TEST(a_pipeline_delivers_in_order_up_to_its_failure)
{
    rec_error err = {0};
    squares state = {0};
    rec_pipeline_steps steps = {fill_number, square, &state, REC_COUNT(state.slots), (unsigned)_i};
    rec_pipeline *pipeline;
    size_t slot;
    ck_assert_int_eq(rec_pipeline_start(&steps, &pipeline, &err), REC_OK);
    for (uint64_t i = 0; i < 1000; i++) {
        ck_assert_int_eq(rec_pipeline_next(pipeline, &slot, &err), REC_OK);
        ck_assert_uint_eq(state.slots[slot], i * i);
    }
    ck_assert_int_eq(rec_pipeline_next(pipeline, &slot, &err), REC_LIMIT);
    ck_assert_str_eq(err.message, "1000");
    rec_pipeline_free(pipeline);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, checksums_match_their_published_vectors);
    tcase_add_test(tests, a_crc_is_the_same_however_it_is_computed);
    tcase_add_test(tests, sizes_are_read_whole_or_refused);
    tcase_add_test(tests, text_stays_text);
    tcase_add_test(tests, paths_hide_credentials_and_stay_inside);
    tcase_add_test(tests, a_peek_joins_small_pieces_and_consumes_nothing);
    tcase_add_loop_test(tests, the_lowest_failure_wins, 1, 6);
    tcase_add_loop_test(tests, a_pipeline_delivers_in_order_up_to_its_failure, 1, 6);
}
