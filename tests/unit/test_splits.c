/* The pure parts of splitting: the sample of hashes, the digest of JSON, and the lineage. */
#include "unit.h"

#include "base/alloc.h"
#include "base/split.h"
#include "dataset/lineage.h"
#include "json/digest.h"
#include "output/split/hash_sample.h"

static uint64_t hash_of(uint64_t number)
{
    uint8_t bytes[sizeof number];
    rec_store64(bytes, number);
    return rec_split_hash(rec_view_of(bytes, sizeof bytes));
}

/* Those of the numbers whose hashes lie outside the gap, which is given in percent. */
static void add_range(rec_hash_sample *sample, uint64_t first, uint64_t end, unsigned gap_from,
                      unsigned gap_to)
{
    for (uint64_t number = first; number < end; number++) {
        uint64_t hash = hash_of(number), percent = hash / (UINT64_MAX / 100);
        if (percent < gap_from || percent >= gap_to)
            rec_hash_sample_add(sample, &hash, 1);
    }
}

static uint64_t sum_of(const rec_hash_sample *sample)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < sample->slot_count; i++)
        sum += sample->slots[i];
    return sum;
}

START_TEST(a_sample_depends_only_on_the_set_of_hashes)
{
    rec_hash_sample whole = {.most = 500}, merged = {.most = 500};
    add_range(&whole, 0, 30000, 0, 0);
    for (uint64_t end = 30000; end >= 10000; end -= 5000) {
        rec_hash_sample part = {.most = 500};
        add_range(&part, end - 10000, end, 0, 0);
        json_object *json = rec_hash_sample_to_json(&part);
        ck_assert(rec_hash_sample_merge_json(&merged, json));
        json_object_put(json);
        rec_hash_sample_free(&part);
    }
    ck_assert(whole.count > 200 && whole.count <= 500);
    ck_assert(merged.count == whole.count && sum_of(&merged) == sum_of(&whole));
    rec_hash_sample_free(&whole);
    rec_hash_sample_free(&merged);
}
END_TEST

START_TEST(fresh_data_is_uneven_no_more_often_than_the_bound_says)
{
    unsigned uneven = 0;
    for (uint64_t run = 0; run < 2000; run++) {
        rec_hash_sample sample = {.most = 1000};
        add_range(&sample, run * 1000, run * 1000 + 1 + run % 200, 0, 0);
        uneven += rec_hash_sample_is_uneven(&sample, 0, 0, 1e-3);
        rec_hash_sample_free(&sample);
    }
    /* Each of four tests may fire once in a thousand. */
    ck_assert_uint_le(uneven, 16);
}
END_TEST

START_TEST(a_split_shows_in_its_own_round_only)
{
    static const struct {
        unsigned records, gap_from, gap_to, fresh;
    } cases[] = {{100, 80, 100, 0}, {60, 0, 80, 0}, {5000, 50, 51, 0}, {5000, 80, 100, 5000}};
    for (size_t i = 0; i < REC_COUNT(cases); i++) {
        rec_hash_sample sample = {.most = REC_HASH_SAMPLE_MOST};
        add_range(&sample, 0, cases[i].records, cases[i].gap_from, cases[i].gap_to);
        add_range(&sample, 10000, 10000 + cases[i].fresh, 0, 0);
        ck_assert_msg(rec_hash_sample_is_uneven(&sample, 0, 0, 1e-6), "case %zu", i);
        ck_assert(!rec_hash_sample_is_uneven(&sample, 0, 1, 1e-6));
        ck_assert(!rec_hash_sample_is_uneven(&sample, 1, 0, 1e-6));
        rec_hash_sample_free(&sample);
    }
}
END_TEST

static bool digests_match(const char *first, const char *second)
{
    rec_buf a = {0}, b = {0};
    rec_json_add_digest(&a, rec_view_text(first));
    rec_json_add_digest(&b, rec_view_text(second));
    bool equal = rec_view_equal(rec_buf_view(&a), rec_buf_view(&b));
    rec_buf_free(&a);
    rec_buf_free(&b);
    return equal;
}

START_TEST(a_digest_goes_by_the_value_and_not_its_spelling)
{
    ck_assert(digests_match("{\"a\":[5,{\"x\":-0.0}],\"b\":\"\\u0041\"}",
                            "{ \"b\": \"A\", \"a\": [5.0, {\"x\": 0}] }"));
    ck_assert(digests_match("\"text\"", "text") && digests_match("null", ""));
    static const char *const others[] = {
        "[]",     "{}",      "[[]]",   "[1,2]",  "[2,1]", "[[1],2]",           "[\"1\",2]",
        "[true]", "[false]", "[null]", "[\"\"]", "[1,2",  "{\"a\":1,\"b\":2}", "{\"a\":2,\"b\":1}"};
    for (size_t i = 0; i < REC_COUNT(others); i++)
        for (size_t j = 0; j < i; j++)
            ck_assert_msg(!digests_match(others[i], others[j]), "%s, %s", others[i], others[j]);
}
END_TEST

static uint64_t round_after(rec_rounds one, rec_rounds other)
{
    rec_lineage first = {.rounds = one}, second = {.rounds = other}, reversed = second;
    rec_lineage_join(&reversed, &first);
    rec_lineage_join(&first, &second);
    ck_assert_uint_eq(rec_lineage_next_round(&first, NULL),
                      rec_lineage_next_round(&reversed, NULL));
    return rec_lineage_next_round(&first, NULL);
}

START_TEST(a_round_is_undone_only_by_all_its_splits)
{
    rec_rounds fresh = {0}, train = {1, 2, .held_parts = 1}, test = {1, 2, .held_parts = 2};
    ck_assert_uint_eq(round_after(train, fresh), 1);
    ck_assert_uint_eq(round_after(train, train), 1);
    ck_assert_uint_eq(round_after(train, test), 0);
    ck_assert_uint_eq(round_after(train, (rec_rounds){1, 3, .held_parts = 6}), 1);
    ck_assert_uint_eq(round_after(test, (rec_rounds){2, 2, .held_parts = 1}), 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_sample_depends_only_on_the_set_of_hashes);
    tcase_add_test(tests, fresh_data_is_uneven_no_more_often_than_the_bound_says);
    tcase_add_test(tests, a_split_shows_in_its_own_round_only);
    tcase_add_test(tests, a_digest_goes_by_the_value_and_not_its_spelling);
    tcase_add_test(tests, a_round_is_undone_only_by_all_its_splits);
}
