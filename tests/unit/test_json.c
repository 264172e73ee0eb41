#include "base/alloc.h"
#include "base/checksum.h"
#include "json/json.h"
#include "json/lexer.h"
#include "unit.h"

static const struct {
    const char *text, *result;
} documents[] = {
    {"\xef\xbb\xbf// a\n{/* b */\"a\"\f:\v[] } // c", "{\"a\":[]}"},
    {"{\"a\":[-0,1.50,1e999,18446744073709551615,18446744073709551616,-9223372036854775808]}",
     "{\"a\":[0,1.50,1e999,18446744073709551615,18446744073709551616,-9223372036854775808]}"},
    {"{\"\":[true,false,null,\"\"]}", "{\"\":[true,false,null,\"\"]}"},
    {"{\"\xff\":\"\\u0000\\/\\u00e9\\ud83d\\ude00\"}", "{\"\xff\":\"\\u0000/é😀\"}"},
    {"{\"a\":\"\\ud800x\\udc80\"}", "{\"a\":\"?x\xed\xb2\x80\"}"},
    {"", "line 1: invalid JSON: it ends too early"},
    {"{\n\"a\":\n", "line 2: invalid JSON: it ends too early"},
    {"{\"a\":tr", "line 1: invalid JSON: it ends too early"},
    {"{\"a\":\"\\u00", "line 1: invalid JSON: it ends too early"},
    {"{\"a\":[1,\n]}", "line 2: invalid JSON: look for a spare comma or a wrong quote"},
    {"{\"a\":NaN}", "line 1: invalid JSON: look for a spare comma or a wrong quote"},
    {"{\"a\":01}", "line 1: invalid JSON: look for a spare comma or a wrong quote"},
    {"{}\n\n{}", "line 3: invalid JSON: look for a spare comma or a wrong quote"},
    {"\xff\xfe{", "line 1: invalid JSON: it is not UTF-8 text"},
    {"[]", "line 1: invalid JSON: expected an object"},
    {"{\"a\":1,\n\"a\":\n2}", "line 2: invalid JSON: \"a\" is given twice"},
    {"{\"\\u0000\":1}", "line 1: invalid JSON: a key holds a NUL"},
};

START_TEST(a_document_is_read_or_refused_with_its_line)
{
    json_object *json = NULL;
    rec_error err = {0};
    bool read = rec_json_parse(rec_view_text(documents[_i].text), "f", &json, &err) == REC_OK;
    ck_assert_str_eq(read ? rec_json_line(json) : err.message + strlen("\"f\", "),
                     documents[_i].result);
    json_object_put(json);
}
END_TEST

static rec_json_token last_token(rec_view text, bool lenient)
{
    rec_json_lexer lexer = {.text = text, .lenient = lenient};
    while (rec_json_next(&lexer))
        continue;
    rec_buf_free(&lexer.key);
    rec_buf_free(&lexer.value);
    return lexer.token;
}

START_TEST(comments_and_raw_bytes_need_leniency)
{
    ck_assert_int_eq(last_token(rec_view_text("[/**/]"), false), REC_JSON_INVALID);
    ck_assert_int_eq(last_token(rec_view_text("[\"\xff\"]"), false), REC_JSON_INVALID);
    ck_assert_int_eq(last_token(rec_view_text("[/**/\"\xff\"]"), true), REC_JSON_DONE);
}
END_TEST

START_TEST(nesting_has_a_limit)
{
    for (size_t depth = REC_JSON_MAX_DEPTH; depth <= REC_JSON_MAX_DEPTH + 1; depth++) {
        rec_buf text = {0};
        json_object *json = NULL;
        rec_error err = {0};
        for (size_t i = 0; i <= 2 * depth; i++)
            rec_buf_add_text(&text, i < depth ? "{\"a\":" : i == depth ? "1" : "}");
        bool read = rec_json_parse(rec_buf_view(&text), "f", &json, &err) == REC_OK;
        ck_assert(read == (depth == REC_JSON_MAX_DEPTH));
        ck_assert(read || strstr(err.message, "nested too deep"));
        json_object_put(json);
        rec_buf_free(&text);
    }
}
END_TEST

START_TEST(only_text_for_people_escapes_terminal_controls)
{
    json_object *json = rec_json_new_text("\x7f\xc2\x9b\xc2\xa0");
    rec_buf shown = {0};
    rec_buf_add_json(&shown, json);
    ck_assert_str_eq(rec_buf_text(&shown), "\"\\u007f\\u009b\xc2\xa0\"");
    ck_assert_str_eq(rec_json_line(json), "\"\x7f\xc2\x9b\xc2\xa0\"");
    rec_buf_free(&shown);
    json_object_put(json);
}
END_TEST

static uint64_t draw(uint64_t *seed, uint64_t bound)
{
    return rec_mix64(++*seed) % bound;
}

static rec_short_text random_text(uint64_t *seed)
{
    rec_short_text label = {""};
    for (uint64_t i = draw(seed, sizeof label.text); i-- > 0;)
        label.text[i] = (char)(1 + draw(seed, 255));
    return label;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than `depth`
static json_object *random_tree(uint64_t *seed, unsigned depth, uint64_t kind)
{
    if (kind == 2)
        return rec_json_new_int((int64_t)rec_mix64(++*seed));
    if (kind > 2)
        return kind == 3 ? rec_json_new_path(random_text(seed).text) : NULL;
    json_object *tree = kind == 0 ? rec_json_object() : rec_json_array();
    for (uint64_t count = depth > 0 ? 1 + draw(seed, 4) : 0; count > 0; count--) {
        json_object *child = random_tree(seed, depth - 1, depth > 1 ? draw(seed, 5) : 3);
        if (kind == 0)
            rec_json_set(tree, random_text(seed).text, child);
        else
            rec_json_push(tree, child);
    }
    return tree;
}

/* Fingerprints hash this text, and json-c wrote that of jobs which may still be resumed. */
START_TEST(any_tree_is_written_as_json_c_would_and_read_back)
{
    for (uint64_t round = 0, seed = 0; round < 200; round++) {
        json_object *tree = random_tree(&seed, 4, 0);
        int plain = JSON_C_TO_STRING_NOSLASHESCAPE;
        int pretty = plain | JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
        ck_assert(!strcmp(rec_json_pretty(tree), json_object_to_json_string_ext(tree, pretty)));
        rec_view text = rec_view_text(rec_json_line(tree));
        ck_assert(!strcmp((const char *)text.data, json_object_to_json_string_ext(tree, plain)));
        json_object *again = rec_json_revive((const char *)text.data);
        ck_assert(json_object_equal(tree, again));
        ck_assert_int_eq(last_token(rec_view_of(text.data, draw(&seed, text.size)), true),
                         REC_JSON_CUT_SHORT);
        json_object_put(again);
        json_object_put(tree);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_document_is_read_or_refused_with_its_line, 0,
                        REC_COUNT(documents));
    tcase_add_test(tests, comments_and_raw_bytes_need_leniency);
    tcase_add_test(tests, nesting_has_a_limit);
    tcase_add_test(tests, only_text_for_people_escapes_terminal_controls);
    tcase_add_test(tests, any_tree_is_written_as_json_c_would_and_read_back);
}
