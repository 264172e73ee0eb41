/*
 * The size of parts; and, when test_store_contract.py names a bucket in RECKIT_TEST_BUCKET, what
 * store.h and staged.h promise of it.
 */
#include "unit.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "store/http/parts.h"
#include "store/s3/s3.h"

#include <stdio.h>
#include <stdlib.h>

#define TIB ((uint64_t)1 << 40)
#define OK(call) ck_assert_msg((call) == REC_OK, "%s: %s", #call, err.message)
#define FAILS(call, status)                                                                        \
    do {                                                                                           \
        ck_assert_int_eq((call), (status));                                                        \
        rec_error_clear(&err);                                                                     \
    } while (0)

static const rec_protocol like_s3 = {.min_part_bytes = 5 * REC_MIB, .max_parts = REC_S3_MAX_PARTS};
static rec_error err;

static uint64_t capacity(uint64_t fixed_bytes, uint64_t expected_bytes, size_t memory_bytes)
{
    rec_part_plan plan;
    OK(rec_part_plan_make(&like_s3, fixed_bytes, expected_bytes, memory_bytes, &plan, &err));
    uint64_t total = 0;
    for (size_t number = 1; number <= REC_S3_MAX_PARTS; number++) {
        size_t bytes = rec_part_plan_bytes(&plan, number);
        ck_assert(bytes >= 5 * REC_MIB && bytes <= REC_MAX_PART_BYTES);
        ck_assert(bytes <= REC_MAX(memory_bytes, 5 * REC_MIB));
        total += bytes;
    }
    return total;
}

START_TEST(terabytes_fit_in_the_limit_on_parts)
{
    ck_assert_uint_gt(capacity(0, 0, 400 * REC_MIB), 2 * TIB);
    ck_assert_uint_gt(capacity(0, 0, REC_GIB), 5 * TIB);
    ck_assert_uint_gt(capacity(0, 0, 16 * REC_GIB), 25 * TIB);
    ck_assert_uint_ge(capacity(0, 3850000000000, 400 * REC_MIB), 3850000000000);
    ck_assert_uint_eq(capacity(16 * REC_MIB, 0, REC_GIB), 16 * REC_MIB * REC_S3_MAX_PARTS);
    ck_assert_uint_eq(capacity(0, 0, 0), 5 * REC_MIB * REC_S3_MAX_PARTS);
}
END_TEST

START_TEST(an_object_that_cannot_fit_is_refused_before_it_starts)
{
    rec_part_plan plan;
    FAILS(rec_part_plan_make(&like_s3, 0, TIB, 64 * REC_MIB, &plan, &err), REC_LIMIT);
    FAILS(rec_part_plan_make(&like_s3, 5 * REC_MIB, TIB, REC_GIB, &plan, &err), REC_LIMIT);
}
END_TEST

START_TEST(equal_parts_leave_room_for_more_than_was_expected)
{
    static const uint64_t expected[] = {0, REC_GIB, 200 * REC_GIB};
    for (size_t i = 0; i < REC_COUNT(expected); i++) {
        rec_part_plan plan;
        OK(rec_part_plan_make(&like_s3, 0, expected[i], 400 * REC_MIB, &plan, &err));
        rec_part_plan_level(&plan, expected[i]);
        uint64_t bytes = rec_part_plan_bytes(&plan, 1);
        ck_assert_uint_eq(rec_part_plan_bytes(&plan, REC_S3_MAX_PARTS), bytes);
        ck_assert_uint_ge(bytes * REC_S3_MAX_PARTS, expected[i] ? 2 * expected[i] : 600 * REC_GIB);
    }
}
END_TEST

#define DATA_BYTES (21 * REC_MIB + 5)

static rec_store *store;
static uint8_t *data;
static char path[300], staging[300];

static void start(const char *name, int number)
{
    const char *bucket = getenv("RECKIT_TEST_BUCKET");
    snprintf(path, sizeof path, "%s/%s-%d/a b+c%%2F\xc3\xa9", bucket, name, number);
    snprintf(staging, sizeof staging, "%s/%s-%d-staging", bucket, name, number);
    store = rec_store_new(&(rec_store_options){.retries = REC_UNKNOWN, .part_bytes = 5 * REC_MIB});
    data = rec_alloc(DATA_BYTES + 8, 1);
    for (size_t at = 0; at < DATA_BYTES; at += 8)
        rec_store64(data + at, rec_mix64(at));
}

/* Nothing but the object itself may be left. */
static void stop(void)
{
    rec_listing listing;
    rec_uploads uploads;
    OK(rec_store_list(store, staging, "", true, &listing, &err));
    OK(rec_store_list_uploads(store, getenv("RECKIT_TEST_BUCKET"), &uploads, &err));
    ck_assert_uint_eq(listing.count + uploads.count, 0);
    rec_store_free(store);
    free(data);
}

static void expect_bytes(const rec_read_options *options, size_t offset, size_t size)
{
    rec_source *source;
    uint8_t *copy = rec_alloc(size + 1, 1);
    size_t got;
    OK(rec_store_open(store, path, options, &source, &err));
    OK(rec_source_read(source, copy, size + 1, &got, &err));
    ck_assert_uint_eq(got, size);
    ck_assert(memcmp(copy, data + offset, size) == 0);
    rec_source_free(source);
    free(copy);
}

static const struct {
    size_t size, hold_bytes;
    bool provisional;
} kinds[] = {
    {0, 0, false},    {0, 0, true},       {100, 0, false},          {100, 0, true},
    {100, 100, true}, {100, 1000, false}, {10 * REC_MIB, 0, false}, {11 * REC_MIB, 0, true},
};

static rec_write_options options_for(int kind)
{
    return (rec_write_options){.path = kinds[kind].provisional ? staging : path,
                               .provisional = kinds[kind].provisional,
                               .staging = staging,
                               .hold_bytes = kinds[kind].hold_bytes,
                               .memory_bytes = 18 * REC_MIB};
}

static rec_staged *stage(const rec_write_options *options, size_t size)
{
    rec_staged *staged;
    OK(rec_staged_create(store, options, &staged, &err));
    for (size_t at = 0, step = 1; at < size; at += step, step = step * 3 % 999983) {
        rec_view bytes = rec_view_of(data + at, REC_MIN(step, size - at));
        OK(rec_sink_write(rec_staged_sink(staged), bytes, &err));
    }
    OK(rec_sink_finish(rec_staged_sink(staged), &err));
    return staged;
}

START_TEST(it_is_invisible_until_published_by_anyone_any_number_of_times)
{
    start("publish", _i);
    rec_write_options options = options_for(_i);
    rec_staged *writer = stage(&options, kinds[_i].size), *first, *second;
    bool published, is_held = kinds[_i].hold_bytes > 0;
    rec_file_info info;
    ck_assert(writer->held == is_held);
    FAILS(rec_store_stat(store, path, &info, &err), REC_NOT_FOUND);

    json_object *token = rec_staged_save(writer);
    ck_assert_ptr_null(strstr(rec_json_line(token), "http"));
    OK(rec_staged_load(store, &options, token, &first, &err));
    OK(rec_staged_load(store, &options, token, &second, &err));
    OK(rec_staged_is_published(second, path, &published, &err));
    ck_assert(!published);
    if (is_held)
        FAILS(rec_staged_publish(first, path, false, &err), REC_NOT_FOUND);
    OK(rec_staged_publish(is_held ? writer : first, path, false, &err));
    OK(rec_staged_is_published(second, path, &published, &err));
    ck_assert(published);
    OK(rec_staged_publish(second, path, true, &err));
    OK(rec_staged_publish(writer, path, false, &err));
    expect_bytes(NULL, 0, kinds[_i].size);

    json_object_put(token);
    rec_staged_free(writer);
    rec_staged_free(first);
    rec_staged_free(second);
    stop();
}
END_TEST

START_TEST(it_replaces_only_when_told_and_discards_cleanly)
{
    start("replace", _i);
    rec_write_options options = options_for(_i);
    rec_staged *loser = stage(&options, kinds[_i].size);
    OK(rec_store_put(store, path, NULL, rec_view_of(data + 7, 100), false, &err));
    FAILS(rec_staged_publish(loser, path, false, &err), REC_EXISTS);
    OK(rec_staged_withdraw(loser, path, &err));
    rec_staged_free(loser);
    expect_bytes(NULL, 7, 100);

    rec_staged *winner = stage(&options, kinds[_i].size);
    OK(rec_staged_publish(winner, path, true, &err));
    rec_staged_free(winner);
    expect_bytes(NULL, 0, kinds[_i].size);
    stop();
}
END_TEST

/* As one of over 5 GB is. */
START_TEST(a_large_object_replaces_another_by_a_copy_in_parts)
{
    start("large", 0);
    rec_backend *backend;
    OK(rec_store_backend(store, path, &backend, &err));
    ((rec_remote *)backend)->max_single_copy_bytes = 6 * REC_MIB;
    OK(rec_store_put(store, path, NULL, rec_view_of(data + 7, 100), false, &err));
    rec_write_options options = {.path = path, .provisional = true, .staging = staging};
    rec_staged *staged = stage(&options, DATA_BYTES);
    OK(rec_staged_confirm(staged, &err));
    OK(rec_store_remove(store, path, &err));
    OK(rec_staged_publish(staged, path, false, &err));
    rec_staged_free(staged);
    rec_file_info info;
    OK(rec_store_stat(store, path, &info, &err));
    ck_assert_uint_eq(info.md5.parts, 4); /* it was uploaded in 5 */
    expect_bytes(NULL, 0, DATA_BYTES);
    stop();
}
END_TEST

/* Whole or in parts, and with or without a CRC-32C for the server to check. */
START_TEST(bytes_that_change_while_they_wait_are_not_published)
{
    if (_i / 2)
        setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required", 1);
    start("flip", _i);
    rec_write_options options = {.path = path, .staging = staging, .hold_bytes = 1000};
    rec_staged *staged;
    rec_file_info info;
    OK(rec_staged_create(store, &options, &staged, &err));
    OK(rec_sink_write(&staged->sink, rec_view_of(data, _i % 2 ? 6 * REC_MIB : 100), &err));
    rec_staged_parts(staged)->filling.data[7] ^= 1;
    rec_status status = rec_sink_finish(&staged->sink, &err);
    if (status == REC_OK)
        status = rec_staged_publish(staged, path, false, &err);
    ck_assert_msg(status == REC_IO || status == REC_UNSTABLE, "status %d", status);
    rec_error_clear(&err);
    rec_staged_free(staged);
    FAILS(rec_store_stat(store, path, &info, &err), REC_NOT_FOUND);
    stop();
    unsetenv("AWS_REQUEST_CHECKSUM_CALCULATION");
}
END_TEST

START_TEST(ranges_are_exact_and_pinned)
{
    start("ranges", 0);
    rec_file_info info;
    OK(rec_store_put(store, path, NULL, rec_view_of(data, DATA_BYTES), false, &err));
    OK(rec_store_stat(store, path, &info, &err));
    ck_assert_uint_eq(info.size, DATA_BYTES);
    ck_assert(!info.has_crc32c || info.crc32c == rec_crc32c(0, data, DATA_BYTES));
    static const size_t ranges[][2] = {
        {0, 0}, {5, 1}, {3, 17 * REC_MIB}, {DATA_BYTES, 0}, {DATA_BYTES - 9, 99}};
    for (size_t i = 0; i < REC_COUNT(ranges); i++) {
        size_t offset = ranges[i][0], length = ranges[i][1], left = DATA_BYTES - offset;
        /* The GCS emulator answers a range past the end with a malformed 206, not with 416. */
        bool pins = i % 2 == 0 || (left == 0 && rec_starts_with(path, "gs:"));
        rec_read_options options = {.offset = offset,
                                    .length = length,
                                    .pinned = pins ? &info : NULL,
                                    .memory_bytes = 32 * REC_MIB};
        expect_bytes(&options, offset, length ? REC_MIN(length, left) : left);
    }
    rec_source *source;
    OK(rec_store_put(store, path, NULL, rec_view_of(data, 5), true, &err));
    FAILS(rec_store_open(store, path, &(rec_read_options){.pinned = &info}, &source, &err),
          REC_CHANGED);
    stop();
}
END_TEST

START_TEST(a_damaged_token_is_refused)
{
    static const char *const fields[] = {
        "\"id\":\"../../victim\",\"in\":\"temporary\"",
        "\"id\":\"0123456789abcdef0123456789abcdef/..\",\"in\":\"temporary\"",
        "\"id\":\"0123456789abcdef0123456789abcdef\",\"in\":\"elsewhere\"",
        ("\"id\":\"0123456789abcdef0123456789abcdef\",\"in\":\"upload\",\"upload\":\"\","
         "\"parts\":[{\"etag\":\"x\"}]"),
    };
    start("token", 0);
    for (size_t i = 0; i < REC_COUNT(fields); i++) {
        char *text = rec_format("{\"size\":1,\"crc32c\":0,%s}", fields[i]);
        json_object *token;
        rec_staged *staged;
        OK(rec_json_parse(rec_view_text(text), "token", &token, &err));
        FAILS(rec_staged_load(store, &(rec_write_options){.path = path}, token, &staged, &err),
              REC_BAD_DATA);
        json_object_put(token);
        free(text);
    }
    stop();
}
END_TEST

START_TEST(unfinished_uploads_are_found_by_prefix)
{
    start("uploads", 0);
    rec_write_options options = {.path = path};
    rec_staged *staged = stage(&options, 10);
    rec_staged_keep(staged, true);
    rec_staged_free(staged);
    rec_uploads uploads;
    OK(rec_store_list_uploads(store, staging, &uploads, &err));
    ck_assert_uint_eq(uploads.count, 0);
    char *prefix = rec_strndup(path, strlen(path) - 4);
    OK(rec_store_list_uploads(store, prefix, &uploads, &err));
    ck_assert_uint_eq(uploads.count, 1);
    ck_assert_str_eq(uploads.items[0].path, path);
    OK(rec_store_abort_upload(store, &uploads.items[0], &err));
    OK(rec_store_abort_upload(store, &uploads.items[0], &err));
    rec_uploads_free(&uploads);
    free(prefix);
    stop();
}
END_TEST

void add_tests(TCase *tests)
{
    const char *bucket = getenv("RECKIT_TEST_BUCKET");
    if (!bucket) {
        tcase_add_test(tests, terabytes_fit_in_the_limit_on_parts);
        tcase_add_test(tests, an_object_that_cannot_fit_is_refused_before_it_starts);
        tcase_add_test(tests, equal_parts_leave_room_for_more_than_was_expected);
        return;
    }
    tcase_add_loop_test(tests, it_is_invisible_until_published_by_anyone_any_number_of_times, 0,
                        REC_COUNT(kinds));
    tcase_add_loop_test(tests, it_replaces_only_when_told_and_discards_cleanly, 0,
                        REC_COUNT(kinds));
    tcase_add_test(tests, ranges_are_exact_and_pinned);
    tcase_add_test(tests, a_damaged_token_is_refused);
    if (rec_starts_with(bucket, "s3:")) {
        tcase_add_test(tests, a_large_object_replaces_another_by_a_copy_in_parts);
        tcase_add_test(tests, unfinished_uploads_are_found_by_prefix);
        tcase_add_loop_test(tests, bytes_that_change_while_they_wait_are_not_published, 0, 4);
    }
}
