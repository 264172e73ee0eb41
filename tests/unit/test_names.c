/* The names of shards, parts and manifests. */
#include "base/alloc.h"
#include "base/checksum.h"
#include "dataset/likeness.h"
#include "dataset/shard_name.h"
#include "unit.h"

#include <stdlib.h>

#define UUID "0a1b2c3d-1111-2222-3333-444455556666"

static void assert_text(char *found, const char *wanted)
{
    ck_assert_str_eq(found, wanted);
    free(found);
}

static const struct {
    const char *path;
    rec_likeness likeness;
    rec_compression compression;
} names[] = {
    {"d/train.record", REC_LIKE_SHARD, REC_PLAIN},
    {"train.TF_RECORD.gz", REC_LIKE_SHARD, REC_GZIP},
    {"t.tfrecord.gz-00001-of-00002", REC_LIKE_SHARD, REC_GZIP},
    {"t.gz-00001-of-00002", REC_LIKE_SHARD, REC_GZIP},
    {"t-00001-of-00002.zst", REC_LIKE_SHARD, REC_ZSTD},
    {"t.tfrecord.gz@2", REC_LIKE_SHARD, REC_GZIP},
    {"t.gz@2.tfrecord", REC_LIKE_SHARD, REC_PLAIN},
    {"t.tfrecord.zlib-00017", REC_LIKE_SHARD, REC_ZLIB},
    {"part-00000-" UUID "-c000.tfrecord", REC_LIKE_SHARD, REC_PLAIN},
    {"x.gz/part-r-00002", REC_LIKE_ANYTHING, REC_PLAIN},
    {"model.data-00000-of-00001", REC_LIKE_ANYTHING, REC_PLAIN},
    {"core.xz", REC_LIKE_ANYTHING, REC_PLAIN},
    {"t.tfrecord.snappy", REC_LIKE_PACKED, REC_PLAIN},
    {"t.tfrecord.bz2-00000-of-00002", REC_LIKE_PACKED, REC_PLAIN},
    {"part-00000.deflate", REC_LIKE_PACKED, REC_PLAIN},
    {"part-00000.snappy.parquet", REC_LIKE_CONTAINER, REC_PLAIN},
    {"t.array_record-00000-of-00002", REC_LIKE_CONTAINER, REC_PLAIN},
    {"t.tar.xz", REC_LIKE_CONTAINER, REC_PLAIN},
    {"rows.jsonl.gz", REC_LIKE_SOURCE, REC_GZIP},
    {"t.tfrecord-00000-of-00002.idx", REC_LIKE_SIDE_FILE, REC_PLAIN},
};

START_TEST(a_name_tells_format_and_compression)
{
    ck_assert_int_eq(rec_name_likeness(names[_i].path), names[_i].likeness);
    ck_assert_int_eq(rec_named_compression(names[_i].path), names[_i].compression);
}
END_TEST

static const struct {
    const char *path, *glob; /* NULL if it is no part */
    uint64_t number;
    bool of_hadoop;
} parts[] = {
    {"d/part-00007", "d/part-?????", 7, true},
    {"part-100007.gz", "part-??????.gz", 100007, true},
    {"cats-m-00012", "cats-m-?????", 12, true},
    {"part-00003-tid-123-" UUID "-45-1-c000.tfrecord", "part-?????*.tfrecord", 3, true},
    {"s2_2020-00012.tfrecord.gz", "s2_2020-?????.tfrecord.gz", 12, false},
    {"train.tfrecord.003", "train.tfrecord.???", 3, false},
    {"part-00000-of-00002", NULL, 0, false},
    {"part-00000-train", NULL, 0, false},
    {"part-00003-" UUID ".c001.tfrecord", "part-?????*.tfrecord", 3, true},
    {"v100.2.tfrecord", "v100.?.tfrecord", 2, false},
    {"x_007.v2.tfrecord", "x_???.v2.tfrecord", 7, false},
    {"shard7.tfrecord", "shard?.tfrecord", 7, false},
    {"20240101.tfrecord", NULL, 0, false},
    {"00001/data", NULL, 0, false},
};

START_TEST(parts_are_told_from_other_numbered_names)
{
    rec_part_name part;
    ck_assert_int_eq(rec_part_name_parse(parts[_i].path, &part), parts[_i].glob != NULL);
    if (!parts[_i].glob)
        return;
    ck_assert_uint_eq(part.number, parts[_i].number);
    ck_assert_int_eq(part.of_hadoop, parts[_i].of_hadoop);
    assert_text(rec_part_exact_glob(&part), parts[_i].glob);
    assert_text(rec_part_path(&part, part.number), parts[_i].path);
    char *glob = rec_part_glob(&part);
    for (uint64_t number = 0; number < 2000; number += 37) {
        rec_part_name other;
        char *path = rec_part_path(&part, number);
        ck_assert(rec_part_name_parse(path, &other));
        ck_assert_uint_eq(other.number, number);
        assert_text(rec_part_glob(&other), glob);
        free(path);
    }
    free(glob);
}
END_TEST

START_TEST(a_shape_forgets_numbers_and_splits)
{
    assert_text(rec_name_shape("Split-eval/x_22"), "Split-%/x_#");
    assert_text(rec_name_shape("trainer/Train.v2"), "trainer/%.v#");
    assert_text(rec_name_shape("part-00001-" UUID), "part-?????*");
}
END_TEST

START_TEST(only_generations_share_a_second_manifest)
{
    static const char *const cases[][2] = {
        {"d/t", "d/_rec/t@file.json"},        {"d/t@2", "d/_rec/t@.json"},
        {"d/t@3.gz", "d/_rec/t@.json"},       {"t@2.test", "_rec/t@.test.json"},
        {"t@.test.zst", "_rec/t@.test.json"}, {"t@2.file", "_rec/t@.file.json"},
    };
    for (size_t i = 0; i < REC_COUNT(cases); i++) {
        rec_set_name set;
        rec_error err = {0};
        ck_assert_int_eq(rec_set_name_parse(cases[i][0], &set, &err), REC_OK);
        assert_text(rec_second_manifest_path(&set), cases[i][1]);
        rec_set_name_free(&set);
    }
}
END_TEST

static rec_set_name any_set(uint64_t seed)
{
    static const char *const stems[] = {"t",     "d@1/t.tfrecord", "a@2", "t-00001-of-00002",
                                        "x-of-", "part-00007",     "-",   "s3://b/7"};
    static const char *const extensions[] = {"", ".gz", ".tfrecord", ".tfrecord.zst", ".1"};
    uint64_t bits = rec_mix64(seed);
    return (rec_set_name){(char *)stems[seed % REC_COUNT(stems)],
                          (char *)extensions[bits % REC_COUNT(extensions)], true,
                          1 + ((bits >> 8) % REC_MAX_SHARDS >> bits % 21)};
}

static void assert_set(rec_set_name *found, const rec_set_name *wanted, uint64_t count)
{
    ck_assert(found->is_set);
    ck_assert_str_eq(found->stem, wanted->stem);
    ck_assert_str_eq(found->extension, wanted->extension);
    ck_assert_uint_eq(found->count, count);
    rec_set_name_free(found);
}

START_TEST(the_names_of_a_set_parse_back)
{
    for (uint64_t seed = 0; seed < 1000; seed++) {
        rec_set_name set = any_set(seed), found;
        uint64_t index = rec_mix64(~seed) % set.count, found_index;
        char *text = rec_set_name_text(&set), *key = rec_set_key(&set);
        char *shard = rec_shard_path(&set, index, set.count), *guard = rec_guard_path(&set);
        rec_error err = {0};
        ck_assert_int_eq(rec_set_name_parse(text, &found, &err), REC_OK);
        assert_set(&found, &set, set.count);
        ck_assert(rec_shard_name_parse(shard, &found, &found_index));
        assert_set(&found, &set, set.count);
        ck_assert_uint_eq(found_index, index);
        ck_assert(rec_guard_name_parse(guard, &found));
        assert_set(&found, &set, 0);
        assert_text(rec_shard_key(shard), key);
        assert_text(rec_dataset_key(guard), key);
        ck_assert(rec_set_owns(&set, shard) && !rec_part_name_parse(shard, &(rec_part_name){0}));
        free(guard);
        free(shard);
        free(key);
        free(text);
    }
}
END_TEST

START_TEST(the_name_of_another_part_parses_back)
{
    static const char *const models[] = {"d/part-00001", "x-r-00003.gz", "scene-007.tfrecord.gz",
                                         "t_7.tfrecord", ("part-00001-" UUID "-c000.tfrecord")};
    for (uint64_t seed = 0; seed < 1000; seed++) {
        rec_part_name model, found;
        uint64_t number = rec_mix64(seed) % 1000000 >> seed % 21;
        ck_assert(rec_part_name_parse(models[seed % REC_COUNT(models)], &model));
        char *path = rec_part_path(&model, number), *glob = rec_part_glob(&model);
        ck_assert(rec_part_name_parse(path, &found) && rec_part_has_glob(path, glob));
        ck_assert_uint_eq(found.number, number);
        free(glob);
        free(path);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_name_tells_format_and_compression, 0, REC_COUNT(names));
    tcase_add_loop_test(tests, parts_are_told_from_other_numbered_names, 0, REC_COUNT(parts));
    tcase_add_test(tests, a_shape_forgets_numbers_and_splits);
    tcase_add_test(tests, only_generations_share_a_second_manifest);
    tcase_add_test(tests, the_names_of_a_set_parse_back);
    tcase_add_test(tests, the_name_of_another_part_parses_back);
}
