/* Comparing and joining schemas, and renumbering the labels of a record. */
#include "base/alloc.h"
#include "example/encode.h"
#include "example/join.h"
#include "unit.h"

#include <inttypes.h>
#include <stdlib.h>

static rec_schema parse(const char *features, bool closed)
{
    char *text = rec_format("{\"features\": {%s}}", features);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    rec_schema schema = {0};
    rec_error err = {0};
    ck_assert_msg(rec_schema_parse(rec_view_text(text), "s", &schema, &err) == REC_OK, "%s",
                  err.message);
    schema.closed = closed;
    free(text);
    return schema;
}

static void assert_same(const rec_schema *got, const rec_schema *wanted)
{
    rec_buf a = {0}, b = {0};
    rec_schema_format(got, &a);
    rec_schema_format(wanted, &b);
    ck_assert_str_eq(rec_buf_text(&a), rec_buf_text(&b));
    for (size_t i = 0; i < got->keys.count; i++) {
        const rec_strings *is = &got->features[i].labels, *was = &wanted->features[i].labels;
        ck_assert_uint_eq(is->count, was->count);
        for (size_t j = 0; j < is->count; j++)
            ck_assert_str_eq(is->items[j], was->items[j]);
    }
    rec_buf_free(&a);
    rec_buf_free(&b);
}

static const struct {
    const char *first, *second, *joined;
    const char *numbers; /* of the second's classes, if they change */
} joins[] = {
    {"'y':'label:cat,dog,fox'", "'y':'label:dog,fox'", "'y':'label:cat,dog,fox'", "1 2 "},
    {"'y':'label:dog'", "'y':'label:ant,dog,cat'", "'y':'label:dog,ant,cat'", "1 0 2 "},
    {"'y':'label:a'", "'y':'label:a,b'", "'y':'label:a,b'", ""},
    {"'y':'label:a,b'", "'y':'label:a'", "'y':'label:a,b'", ""},
    {"'y':'label:0,1'", "'y':'label:0,1,2'", "'y':'label:0,1,2'", ""},
    {"'y':'label:0,1'", "'y':{'type':'label','classes':5}", "'y':'label:0,1,2,3,4'", ""},
    {"'y':'label[2]:a,b'", "'y':'label[3]:b'", "'y':'label[]:a,b'", "1 "},
    {"'y':'label:a'", "'y':{'type':'label:a','allow_unlabeled':true}",
     "'y':{'type':'label:a','allow_unlabeled':true}", ""},
    {"'x':'int64[2,3]'", "'x':'int64[4,3]'", "'x':'int64[-1,3]'", ""},
    {"'x':{'type':'int64','shape':[]}", "'x':'int64[4]'", "'x':'int64[]'", ""},
    {"'x':'text'", "'x':'bytes'", "'x':'bytes'", ""},
    {"'x':{'type':'image','channels':1}", "'x':{'type':'image','channels':3}", "'x':'image'", ""},
    {"'x':{'type':'float','finite':true,'max':1}", "'x':'float'", "'x':'float'", ""},
    {"'x':'any'", "'x':'float'", "'x':{'type':'float','optional':true}", ""},
    {"'a':'text'", "'b':'label:x'",
     "'a':{'type':'text','optional':true},'b':{'type':'label:x','optional':true}", ""},
};

static bool schemas_differ(const rec_schema *a, const rec_schema *b, rec_difference *difference)
{
    for (size_t i = 0; i < a->keys.count; i++) {
        const rec_feature_spec *other = rec_schema_find(b, a->keys.items[i]);
        if (other && rec_features_differ(a->keys.items[i], &a->features[i], other, difference))
            return true;
    }
    return false;
}

START_TEST(what_can_be_reconciled_is_widened)
{
    rec_schema into = parse(joins[_i].first, true), from = parse(joins[_i].second, true),
               wanted = parse(joins[_i].joined, true);
    rec_renumbering renumbering = {0};
    rec_difference difference;
    ck_assert_int_eq(schemas_differ(&into, &from, &difference), *joins[_i].numbers != '\0');
    ck_assert(rec_schema_join(&into, &from, &renumbering, &difference));
    assert_same(&into, &wanted);
    rec_buf numbers = {0};
    for (size_t i = 0; renumbering.keys.count > 0 && i < renumbering.maps[0].count; i++)
        rec_buf_printf(&numbers, "%" PRIu64 " ", renumbering.maps[0].numbers[i]);
    ck_assert_str_eq(rec_buf_text(&numbers), joins[_i].numbers);
    rec_buf_free(&numbers);
    rec_renumbering_free(&renumbering);
    rec_schema_free(&wanted);
    rec_schema_free(&from);
    rec_schema_free(&into);
}
END_TEST

static const struct {
    const char *first, *second, *says_first, *says_second;
} refusals[] = {
    {"'k':'int64'", "'k':'text'", "int64", "text"},
    {"'k':'int64'", "'k':'bool'", "int64", "bool"},
    {"'k':'int64'", "'k':'int32'", "int64", "int32"},
    {"'k':'float64'", "'k':'bytes'", "packed float64", "bytes"},
    {"'k':'json'", "'k':'text'", "json", "text"},
    {"'k':'image:grey'", "'k':'image:rgb'", "image:grey", "image:rgb"},
    {"'k':'image'", "'k':'text'", "image", "text"},
    {"'k':'label:a'", "'k':'int64'", "label (0=\"a\")", "int64"},
    {"'k':'label:a'", "", "label (0=\"a\")", "of no known meaning"},
    {"'k':'label:a,b'", "'k':'label:0,1'", "label (0=\"a\", 1=\"b\")", "label (0=\"0\", 1=\"1\")"},
    {"'k':'label:a'", "'k':{'type':'label','classes':1}", "label (0=\"a\")",
     "label (1 classes without names)"},
    {"'k':'float[2,3]'", "'k':'float[3,2]'", "float[2,3]", "float[3,2]"},
    {"'k':'float[2,3]'", "'k':'float[6]'", "float[2,3]", "float[6]"},
    {"'k':'float'", "'k':{'type':'float','feature_list':true}", "float", "a feature list of float"},
};

START_TEST(the_rest_is_refused_either_way_round)
{
    rec_schema a = parse(refusals[_i].first, false), b = parse(refusals[_i].second, false);
    rec_renumbering renumbering = {0};
    rec_difference difference;
    ck_assert(!rec_schema_join(&a, &b, &renumbering, &difference));
    ck_assert_str_eq(difference.key, "k");
    ck_assert_str_eq(difference.first, refusals[_i].says_first);
    ck_assert_str_eq(difference.second, refusals[_i].says_second);
    ck_assert(!rec_schema_join(&b, &a, &renumbering, &difference));
    ck_assert_str_eq(difference.second, refusals[_i].says_first);
    rec_schema_free(&a);
    rec_schema_free(&b);
}
END_TEST

START_TEST(a_type_that_one_side_does_not_know_is_left_out)
{
    rec_schema into = parse("'x':'text','y':'label:a'", true), from = parse("'y':'label:a'", false);
    rec_renumbering renumbering = {0};
    rec_difference difference;
    ck_assert(rec_schema_join(&into, &from, &renumbering, &difference));
    assert_same(&into, &from);
    rec_schema_free(&from);
    rec_schema_free(&into);
}
END_TEST

START_TEST(a_difference_shows_the_class_that_clashes)
{
    rec_schema a = parse("'y':'label:a,b,c,d,e'", true), b = parse("'y':'label:a,b,c,d,f,g'", true);
    rec_difference difference;
    rec_buf text = {0};
    ck_assert(schemas_differ(&a, &b, &difference) && difference.of_classes);
    rec_difference_describe(&difference, "A", "B", &text);
    ck_assert_str_eq(rec_buf_text(&text), "\"y\" is label (..., 4=\"e\") in \"A\", but "
                                          "label (..., 4=\"f\", 5=\"g\") in \"B\"");
    rec_buf_free(&text);
    rec_schema_free(&a);
    rec_schema_free(&b);
}
END_TEST

#define BYTES(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }
#define MINUS_ONE "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"

/* In "y", 0 stays, 1 becomes 300 and 2 becomes 1. Lengths are in octal. */
static const struct {
    rec_view from, to;
} records[] = {
    /* The same number under another key stays, as does an unknown field. */
    {BYTES("\n\030\n\012\n\1x\22\5\32\3\n\1\2\n\012\n\1y\22\5\32\3\n\1\2\30\7"),
     BYTES("\n\030\n\012\n\1x\22\5\32\3\n\1\2\n\012\n\1y\22\5\32\3\n\1\1\30\7")},
    {BYTES("\n\027\n\025\n\1y\22\20\32\16\n\14\1" MINUS_ONE "\0"),
     BYTES("\n\030\n\026\n\1y\22\21\32\17\n\15\xac\2" MINUS_ONE "\0")},
    /* Unpacked, and with the key after the value. */
    {BYTES("\n\015\n\013\22\6\32\4\10\1\10\2\n\1y"),
     BYTES("\n\016\n\014\22\7\32\5\10\xac\2\10\1\n\1y")},
    /* A feature list of two steps. */
    {BYTES("\22\025\n\023\n\1y\22\16\n\5\32\3\n\1\2\n\5\32\3\n\1\0"),
     BYTES("\22\025\n\023\n\1y\22\16\n\5\32\3\n\1\1\n\5\32\3\n\1\0")},
    {BYTES("\n\014\n\012\n\1y\22\5\32\3\n\1\0"), BYTES("\n\014\n\012\n\1y\22\5\32\3\n\1\0")},
    /* No such class; bytes; no Example. */
    {BYTES("\n\014\n\012\n\1y\22\5\32\3\n\1\3"), {0}},
    {BYTES("\n\014\n\012\n\1y\22\5\12\3\n\1a"), {0}},
    {BYTES("\n\014\n\012\n\1y"), {0}},
};

static rec_renumbering renumbering_of_y(void)
{
    rec_renumbering renumbering = {0};
    rec_class_map map = {rec_alloc(3, sizeof(uint64_t)), 3};
    map.numbers[1] = 300;
    map.numbers[2] = 1;
    rec_renumbering_add(&renumbering, rec_view_text("y"), map);
    return renumbering;
}

START_TEST(only_the_numbers_and_their_lengths_change)
{
    rec_renumbering renumbering = renumbering_of_y();
    rec_buf out = {0};
    rec_error err = {0};
    bool changed;
    rec_status status = rec_renumber(&renumbering, records[_i].from, &out, &changed, &err);
    ck_assert_int_eq(status, records[_i].to.data ? REC_OK : REC_BAD_DATA);
    if (status == REC_OK) {
        ck_assert(rec_view_equal(rec_buf_view(&out), records[_i].to));
        ck_assert_int_eq(changed, !rec_view_equal(records[_i].from, records[_i].to));
    }
    rec_buf_free(&out);
    rec_renumbering_free(&renumbering);
}
END_TEST

static void add_example(rec_buf *to, int64_t value, size_t count)
{
    rec_datum *values = rec_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i].integer = value;
    rec_feature_draft entries[] = {{rec_view_text("y"), REC_KIND_INT64, values, .count = count},
                                   {rec_view_text("z"), REC_KIND_FLOAT, values, .count = 0}};
    rec_example_draft draft = {entries, .count = 2};
    size_t size = rec_example_measure(&draft);
    rec_example_write(&draft, rec_buf_reserve(to, size + 3));
    to->size += size;
    free(values);
}

/* Each of the five lengths needs a second byte at another count. */
START_TEST(a_length_may_need_more_bytes)
{
    rec_renumbering renumbering = renumbering_of_y();
    for (size_t count = 1; count < 140; count++) {
        rec_buf from = {0}, wanted = {0}, out = {0};
        bool changed;
        add_example(&from, 1, count);
        add_example(&wanted, 300, count);
        ck_assert_int_eq(
            rec_renumber(&renumbering, rec_buf_view(&from), &out, &changed, &(rec_error){0}),
            REC_OK);
        ck_assert(rec_view_equal(rec_buf_view(&out), rec_buf_view(&wanted)));
        rec_buf_free(&from);
        rec_buf_free(&wanted);
        rec_buf_free(&out);
    }
    rec_renumbering_free(&renumbering);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, what_can_be_reconciled_is_widened, 0, REC_COUNT(joins));
    tcase_add_loop_test(tests, the_rest_is_refused_either_way_round, 0, REC_COUNT(refusals));
    tcase_add_test(tests, a_type_that_one_side_does_not_know_is_left_out);
    tcase_add_test(tests, a_difference_shows_the_class_that_clashes);
    tcase_add_loop_test(tests, only_the_numbers_and_their_lengths_change, 0, REC_COUNT(records));
    tcase_add_test(tests, a_length_may_need_more_bytes);
}
