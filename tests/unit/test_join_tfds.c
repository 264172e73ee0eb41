/* Joining TFDS's features and infos. The texts spell `"` as `'`, and TFDS's module as `@`. */
#include "base/alloc.h"
#include "tfds/join_directory.h"
#include "tfds/join_features.h"
#include "unit.h"

static json_object *parse(const char *text)
{
    rec_buf whole = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '@')
            rec_buf_add_text(&whole, "tensorflow_datasets.core.features.x.");
        else
            rec_buf_add_byte(&whole, *at == '\'' ? '"' : (uint8_t)*at);
    }
    json_object *json;
    rec_error err = {0};
    ck_assert_msg(rec_json_parse(rec_buf_view(&whole), "", &json, &err) == REC_OK, "%s", text);
    rec_buf_free(&whole);
    return json;
}

static void assert_is(json_object *got, const char *text)
{
    json_object *wanted = parse(text);
    ck_assert_msg(json_object_equal(got, wanted), "%s", rec_json_line(got));
    json_object_put(wanted);
}

#define DICT(members)                                                                              \
    "{'pythonClassName':'@FeaturesDict','featuresDict':{'features':{" members "}}}"
#define SEQUENCE(length, item)                                                                     \
    "{'pythonClassName':'@Sequence','sequence':{'length':" length ",'feature':" item "}}"
#define TENSOR(shape, more)                                                                        \
    "{'pythonClassName':'@Tensor','tensor':{'dtype':'int64','shape':{'dimensions':[" shape         \
    "]}" more "}}"
#define LABEL(count) "{'pythonClassName':'@ClassLabel','classLabel':{'numClasses':" count "}}"
#define OLD_LABEL(count) "{'type':'@ClassLabel','content':{'num_classes':" count "}}"

static const struct {
    const char *first, *second;
    const char *joined; /* NULL if the first stays as it is */
} joins[] = {
    {TENSOR("3", ",'encoding':'none'"), TENSOR("'3'", ",'optional':false"), NULL},
    {TENSOR("", ""),
     "{'description':'x','python_class_name':'@Scalar','tensor':{'dtype':'int64','shape':{}}}",
     NULL},
    {DICT("'a':" LABEL("2") ",'b':" LABEL("2")), DICT("'b':" OLD_LABEL("9") ",'a':" LABEL("'7'")),
     NULL},
    {TENSOR("-1,2", ""), TENSOR("3,2", ""), NULL},
    {TENSOR("3,2", ""), TENSOR("-1,2", ""), TENSOR("-1,2", "")},
    {TENSOR("", ""), TENSOR("", ",'optional':true"), TENSOR("", ",'optional':true")},
    {SEQUENCE("2", LABEL("2")), SEQUENCE("'-1'", LABEL("2")), SEQUENCE("-1", LABEL("2"))},
};

START_TEST(spelling_does_not_count_and_lengths_are_widened)
{
    json_object *into = parse(joins[_i].first), *from = parse(joins[_i].second);
    rec_difference difference;
    bool changed;
    ck_assert_int_eq(rec_tfds_join_features(into, from, &changed, &difference),
                     REC_FEATURES_JOINED);
    ck_assert_int_eq(changed, joins[_i].joined != NULL);
    assert_is(into, changed ? joins[_i].joined : joins[_i].first);
    json_object_put(into);
    json_object_put(from);
}
END_TEST

static const struct {
    const char *first, *second;
    rec_features_fit fit;
    const char *key, *says_second;
} refusals[] = {
    {DICT("'a':" DICT("'b':" TENSOR("2", ""))), DICT("'a':" DICT("'b':" TENSOR("3", ""))),
     REC_FEATURES_DIFFER_IN_FORM, "a/b", "Tensor[3] {\"dtype\":\"int64\"}"},
    {DICT("'a':" LABEL("1")), DICT(""), REC_FEATURES_DIFFER_IN_FORM, "a", "absent"},
    {DICT(""), DICT("'a':" LABEL("1")), REC_FEATURES_DIFFER_IN_FORM, "a", "ClassLabel"},
    {SEQUENCE("2", LABEL("1")), SEQUENCE("3", LABEL("1")), REC_FEATURES_DIFFER_IN_FORM, "",
     "Sequence[3]"},
    /* With two variable lengths, the shape is stored beside the values. */
    {TENSOR("2,-1", ""), TENSOR("-1,-1", ""), REC_FEATURES_DIFFER_IN_FORM, "",
     "Tensor[-1,-1] {\"dtype\":\"int64\"}"},
    {DICT("'a':" LABEL("1") ",'b':" TENSOR("", ",'encoding':'bytes'")),
     DICT("'b':" TENSOR("", ",'encoding':'zlib'")), REC_FEATURES_DIFFER_IN_VALUES, "b",
     "Tensor {\"dtype\":\"int64\",\"encoding\":\"zlib\"}"},
};

START_TEST(the_worst_difference_is_told)
{
    json_object *into = parse(refusals[_i].first), *from = parse(refusals[_i].second);
    rec_difference difference;
    bool changed;
    ck_assert_int_eq(rec_tfds_join_features(into, from, &changed, &difference), refusals[_i].fit);
    ck_assert_str_eq(difference.key, refusals[_i].key);
    ck_assert_str_eq(difference.second, refusals[_i].says_second);
    json_object_put(into);
    json_object_put(from);
}
END_TEST

START_TEST(classes_are_counted_in_either_form)
{
    rec_schema schema = {0};
    rec_schema_feature(&schema, rec_view_text("a/ragged_flat_values"))->classes = 5;
    rec_schema_feature(&schema, rec_view_text("b/c"))->classes = 6;
#define FEATURES(a, c)                                                                             \
    DICT("'a':" SEQUENCE("-1", SEQUENCE("-1", LABEL(a))) ",'b':{'type':'@FeaturesDict','content':" \
                                                         "{'c':" OLD_LABEL(c) "}}")
    json_object *features = parse(FEATURES("'2'", "2"));
    ck_assert(rec_tfds_set_class_counts(features, &schema));
    assert_is(features, FEATURES("5", "6"));
    ck_assert(!rec_tfds_set_class_counts(features, &schema));
    json_object_put(features);
    rec_schema_free(&schema);
}
END_TEST

START_TEST(an_info_keeps_what_either_says)
{
    json_object *into = parse("{'name':'a','citation':'x','location':{'urls':['1']},"
                              "'supervised_keys':{'input':'i'},'splits':[{'statistics':{}}]}");
    json_object *from = parse("{'name':'b','citation':'y','location':{'urls':['2','1']},"
                              "'supervisedKeys':{'input':'j'},'description':'d','splits':[{}]}");
    rec_strings conflicts = {0};
    for (int round = 0; round < 2; round++)
        rec_tfds_join_infos(into, from, &conflicts);
    assert_is(into, "{'name':'a','citation':'x\\n\\ny','location':{'urls':['1','2']},"
                    "'supervised_keys':{'input':'i'},'description':'d','splits':[{}]}");
    ck_assert_uint_eq(conflicts.count, 2);
    ck_assert_str_eq(conflicts.items[0], "supervisedKeys");
    rec_strings_free(&conflicts);
    json_object_put(into);
    json_object_put(from);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, spelling_does_not_count_and_lengths_are_widened, 0,
                        REC_COUNT(joins));
    tcase_add_loop_test(tests, the_worst_difference_is_told, 0, REC_COUNT(refusals));
    tcase_add_test(tests, classes_are_counted_in_either_form);
    tcase_add_test(tests, an_info_keeps_what_either_says);
}
