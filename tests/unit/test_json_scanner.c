#include "ingest/json/scanner.h"
#include "unit.h"

/* A letter for each token that is no filler: `?` is a partial one, and `!` a bad one. */
static const struct {
    const char *text, *tokens;
} samples[] = {
    {"{\"a\": [1, \"]\\\"\", {}], \"b\": -Infinity} {}", "oka..occk.coc"},
    {"{\"a\": tru", "ok."},
    {"{\"a\": \"x\\", "ok?"},
    {"{\"a\": \"x\ny\"}", "ok!"},
    {"{\"a\" 1}", "ok!"},
    {"{\"a\": 1,}", "ok.!"},
    {"{\"a\": 1\n{", "ok.!"},
    {"{1: 2}", "o!"},
    {"[1}", "a.!"},
    {"[,]", "a!"},
    {"}", "!"},
};

/* Shows the scanner `step` more bytes whenever it asks for them. */
static void scan_in_steps(rec_view text, size_t step, rec_buf *tokens)
{
    rec_json_scanner scanner = {0};
    for (size_t at = 0, end = 0; at < text.size;) {
        bool last = end == text.size;
        rec_token token = rec_json_scan(&scanner, rec_view_of(text.data + at, end - at), last);
        if (token.kind == REC_TOKEN_PARTIAL && !last) {
            end = REC_MIN(end + step, text.size);
            continue;
        }
        if (token.kind != REC_TOKEN_FILLER)
            rec_buf_add_byte(tokens, (uint8_t) "?! k.oac"[token.kind]);
        at = token.size > 0 ? at + token.size : text.size;
    }
}

START_TEST(tokens_do_not_depend_on_where_the_text_is_cut)
{
    rec_view text = rec_view_text(samples[_i].text);
    for (size_t step = 1; step <= text.size; step++) {
        rec_buf tokens = {0};
        scan_in_steps(text, step, &tokens);
        ck_assert_str_eq(rec_buf_text(&tokens), samples[_i].tokens);
        rec_buf_free(&tokens);
    }
}
END_TEST

START_TEST(nesting_has_a_limit)
{
    rec_json_scanner scanner = {0};
    for (int i = 0; i < 64; i++)
        ck_assert_int_eq(rec_json_scan(&scanner, rec_view_text("["), false).kind, REC_TOKEN_ARRAY);
    ck_assert_int_eq(rec_json_scan(&scanner, rec_view_text("["), false).kind, REC_TOKEN_BAD);
    for (int i = 0; i < 64; i++)
        ck_assert_int_eq(rec_json_scan(&scanner, rec_view_text("]"), false).kind, REC_TOKEN_CLOSE);
    ck_assert_uint_eq(scanner.depth, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tokens_do_not_depend_on_where_the_text_is_cut, 0,
                        REC_COUNT(samples));
    tcase_add_test(tests, nesting_has_a_limit);
}
