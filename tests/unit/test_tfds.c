/* TFDS's rules for names and shard counts, and its info and features, written and read back. */
#include "base/alloc.h"
#include "base/checksum.h"
#include "dataset/shard_name.h"
#include "tfds/features.h"
#include "tfds/info.h"
#include "tfds/schema.h"
#include "unit.h"

#include <stdlib.h>

static uint64_t draw(uint64_t *seed, uint64_t below)
{
    return rec_mix64(++*seed) % below;
}

static json_object *parse(const char *text)
{
    json_object *json;
    rec_error err = {0};
    ck_assert_int_eq(rec_json_parse(rec_view_text(text), "info", &json, &err), REC_OK);
    return json;
}

START_TEST(a_version_has_three_plain_numbers)
{
    static const char *const wrong[] = {"", "1.0", "1.0.0.0", "01.0.0", "1..0", "1.0.0a", "v1.0.0"};
    ck_assert(rec_tfds_is_version("0.0.0") && rec_tfds_is_version("12.30.456"));
    for (size_t i = 0; i < REC_COUNT(wrong); i++)
        ck_assert_msg(!rec_tfds_is_version(wrong[i]), "%s", wrong[i]);
}
END_TEST

START_TEST(a_move_keeps_the_config_only_in_its_folder)
{
    json_object *info = parse("{\"name\": \"old\", \"config_name\": \"en\"}");
    rec_error err = {0};
    ck_assert_int_eq(rec_tfds_info_move(info, "data/new/en/2.0.0/", &err), REC_OK);
    ck_assert_str_eq(rec_json_text(info, "name"), "new");
    ck_assert_str_eq(rec_json_text(info, "version"), "2.0.0");
    ck_assert_pstr_eq(rec_json_text(info, "config_name"), "en");
    ck_assert_int_eq(rec_tfds_info_move(info, "data/new/de/2.0.0", &err), REC_OK);
    ck_assert_str_eq(rec_json_text(info, "name"), "de");
    ck_assert_ptr_null(rec_json_text(info, "config_name"));
    ck_assert_int_eq(rec_tfds_info_move(info, "data/Upper/2.0.0", &err), REC_USAGE);
    json_object_put(info);
}
END_TEST

START_TEST(no_shard_is_empty_or_small)
{
    ck_assert_uint_eq(rec_tfds_shard_count(1000, 128 * REC_MIB - 1), 1);
    ck_assert_uint_eq(rec_tfds_shard_count(1000, 128 * REC_MIB), 2);
    ck_assert_uint_eq(rec_tfds_shard_count(1000000, (uint64_t)1025 * REC_GIB), 2048);
    for (uint64_t seed = 0; seed < 4000;) {
        uint64_t most_records = (uint64_t)1 << draw(&seed, 30);
        uint64_t most_bytes = (uint64_t)1 << draw(&seed, 46);
        uint64_t records = 1 + draw(&seed, most_records), bytes = draw(&seed, most_bytes);
        uint64_t count = rec_tfds_shard_count(records, bytes);
        ck_assert(count >= 1 && count <= records);
        ck_assert(count == 1 || bytes / count >= 64 * REC_MIB);
    }
}
END_TEST

/* TFDS fills in a template where we name a set. The last count needs a sixth digit. */
static const size_t shard_counts[] = {1, 16, 100000};

START_TEST(an_info_lists_the_shards_that_we_write)
{
    size_t count = shard_counts[_i];
    uint64_t seed = count, *lengths = rec_alloc(count, sizeof *lengths);
    for (size_t i = 0; i < count; i++)
        lengths[i] = draw(&seed, INT64_MAX);
    json_object *info;
    rec_tfds_splits splits;
    rec_error err = {0};
    ck_assert_int_eq(rec_tfds_info_new("data/pets/1.0.0", &info, &err), REC_OK);
    rec_tfds_info_name_shards(info, "test");
    rec_tfds_info_set_split(info, "test", lengths, count, 7);
    ck_assert_int_eq(rec_tfds_splits_read(info, "info", &splits, &err), REC_OK);
    ck_assert_uint_eq(splits.count, 1);
    ck_assert_uint_eq(splits.items->files.count, count);
    ck_assert(memcmp(splits.items->lengths, lengths, count * sizeof *lengths) == 0);
    rec_set_name set = {rec_tfds_stem(info, "test"), rec_strdup(""), true, count};
    char *last = rec_shard_path(&set, count - 1, count);
    ck_assert_str_eq(splits.items->files.items[count - 1], last);
    free(last);
    free(lengths);
    rec_set_name_free(&set);
    rec_tfds_splits_free(&splits);
    json_object_put(info);
}
END_TEST

static const char *const bad_templates[][2] = {
    {"../{SHARD_INDEX}", "outside the dataset"},
    {"_rec/{SHARD_INDEX}", "outside the dataset"},
    {"{SPLIT}", "two shards one name"},
    {"{OTHER}", "cannot be filled in"},
};

START_TEST(a_bad_template_is_refused)
{
    char *text = rec_format("{\"splits\": [{\"name\": \"a\", \"shardLengths\": [\"1\", \"1\"], "
                            "\"filepathTemplate\": \"%s\"}]}",
                            bad_templates[_i][0]);
    json_object *info = parse(text);
    rec_tfds_splits splits;
    rec_error err = {0};
    ck_assert_int_eq(rec_tfds_splits_read(info, "info", &splits, &err), REC_BAD_DATA);
    ck_assert_ptr_nonnull(strstr(err.message, bad_templates[_i][1]));
    json_object_put(info);
    free(text);
}
END_TEST

START_TEST(features_keep_their_kind_shape_and_classes)
{
    static const char *const types[] = {"int64",  "float",      "bool",        "text",
                                        "text[]", "int64[3,2]", "float[-1,4]", "label:a,b,c"};
    uint64_t seed = (uint64_t)_i << 32;
    rec_schema written = {0}, loaded = {0};
    rec_strings unchecked = {0};
    rec_error err = {0};
    for (unsigned i = 0; i < 12; i++) {
        char *key = draw(&seed, 2) ? rec_format("k%u", i) : rec_format("d%u/k%u", i % 3, i);
        rec_feature_spec *spec = rec_schema_feature(&written, rec_view_text(key));
        ck_assert_int_eq(rec_feature_spec_parse(types[draw(&seed, REC_COUNT(types))], spec, &err),
                         REC_OK);
        free(key);
    }
    json_object *features;
    ck_assert_int_eq(rec_tfds_features(&written, &features, &err), REC_OK);
    ck_assert_int_eq(rec_schema_from_tfds(features, "features", &loaded, &unchecked, &err), REC_OK);
    ck_assert_uint_eq(loaded.keys.count, written.keys.count);
    for (size_t i = 0; i < written.keys.count; i++) {
        const rec_feature_spec *was = &written.features[i];
        const rec_feature_spec *is = rec_schema_find(&loaded, written.keys.items[i]);
        ck_assert_ptr_nonnull(is);
        ck_assert_int_eq(rec_type_kind(is->type), rec_type_kind(was->type));
        ck_assert_uint_eq(is->rank, was->rank);
        ck_assert(memcmp(is->shape, was->shape, was->rank * sizeof *was->shape) == 0);
        ck_assert_uint_eq(rec_feature_spec_classes(is), rec_feature_spec_classes(was));
    }
    json_object_put(features);
    rec_strings_free(&unchecked);
    rec_schema_free(&loaded);
    rec_schema_free(&written);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_version_has_three_plain_numbers);
    tcase_add_test(tests, a_move_keeps_the_config_only_in_its_folder);
    tcase_add_test(tests, no_shard_is_empty_or_small);
    tcase_add_loop_test(tests, an_info_lists_the_shards_that_we_write, 0, REC_COUNT(shard_counts));
    tcase_add_loop_test(tests, a_bad_template_is_refused, 0, REC_COUNT(bad_templates));
    tcase_add_loop_test(tests, features_keep_their_kind_shape_and_classes, 0, 10);
}
