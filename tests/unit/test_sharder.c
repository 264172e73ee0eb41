/* The sharder's arithmetic: examples, and properties of seeded random cases. */
#include "unit.h"

#include "base/alloc.h"
#include "output/shard/arithmetic.h"

#include <stdlib.h>

#define CASES 2000
#define SPLITS 4

/* A number below `limit`, the same in every run. */
static uint64_t below(uint64_t limit)
{
    static uint64_t draws;
    return rec_mix64(++draws * 0x9e3779b97f4a7c15U) % limit;
}

/* The example that opens shard.c: files of 3, 5 and 2 records, and the default seed. */
START_TEST(the_worked_example_is_true)
{
    const char *files[] = {"abc", "defgh", "ij"};
    uint64_t keys[10];
    char shuffled[11] = {0};
    for (size_t piece = 0; piece < REC_COUNT(files); piece++)
        for (size_t record = 0; files[piece][record]; record++)
            keys[files[piece][record] - 'a'] = rec_shuffle_key(0, piece, record);
    for (size_t i = 0; i < 10; i++) {
        size_t rank = 0;
        for (size_t other = 0; other < 10; other++)
            rank += keys[other] < keys[i];
        shuffled[rank] = (char)('a' + i);
    }
    ck_assert_str_eq(shuffled, "idfhjgabec");

    size_t count;
    rec_shard_range *shards =
        rec_shards_of_equal_counts(&(rec_tally){.records = 10}, &(uint64_t){4}, 1, &count);
    const uint64_t firsts[] = {0, 2, 5, 7};
    ck_assert_uint_eq(count, 4);
    for (size_t i = 0; i < count; i++)
        ck_assert_uint_eq(shards[i].first, firsts[i]);
    free(shards);
}
END_TEST

START_TEST(every_part_of_a_key_counts)
{
    uint64_t keys[512];
    for (size_t i = 0; i < REC_COUNT(keys); i++) {
        keys[i] = rec_shuffle_key(i / 64, i / 8 % 8, i % 8);
        for (size_t other = 0; other < i; other++)
            if (keys[other] == keys[i])
                ck_abort_msg("keys %zu and %zu are equal", other, i);
    }
}
END_TEST

START_TEST(shares_do_not_overflow)
{
    ck_assert_uint_eq(rec_share_of(UINT64_MAX, 99999, 99999), UINT64_MAX);
    ck_assert_uint_eq(rec_share_of(UINT64_MAX, 2, 3), UINT64_MAX / 3 * 2);
}
END_TEST

/* Each split's shards come in order, none is empty, and they hold each record once. */
static bool cover(const rec_shard_range *shards, size_t count, const rec_tally *totals,
                  const uint64_t *counts)
{
    rec_position next[SPLITS] = {0};
    bool good = true;
    for (const rec_shard_range *shard = shards; shard < shards + count; shard++) {
        rec_position *at = &next[shard->split];
        good = good && shard->index == at->bytes++ && shard->first == at->records &&
               shard->end > shard->first;
        at->records = shard->end;
    }
    for (size_t split = 0; split < SPLITS; split++)
        good = good && next[split].records == totals[split].records &&
               next[split].bytes == counts[split];
    return good;
}

START_TEST(shards_cover_the_records_however_they_are_cut)
{
    for (int i = 0; i < CASES; i++) {
        rec_tally totals[SPLITS] = {0};
        uint64_t counts[SPLITS];
        for (size_t split = 0; split < SPLITS; split++) {
            counts[split] = 1 + below(12);
            totals[split].records = counts[split] + below(i % 2 ? 5 : (uint64_t)1 << 62);
        }
        size_t count;
        rec_shard_range *shards = rec_shards_of_equal_counts(totals, counts, SPLITS, &count);
        bool even = true, in_step = true;
        for (const rec_shard_range *shard = shards; shard < shards + count; shard++) {
            even = even &&
                   shard->end - shard->first - totals[shard->split].records / shard->count <= 1;
            in_step = in_step && (shard == shards ||
                                  shard[-1].index * shard->count <= shard->index * shard[-1].count);
        }
        ck_assert(cover(shards, count, totals, counts) && even && in_step);

        /* A stored cut is untrusted, so it may be anything. */
        for (rec_shard_range *shard = shards; shard < shards + count; shard++) {
            uint64_t records = totals[shard->split].records;
            rec_shard_move_start(shard, below(2 * records), records);
        }
        ck_assert(cover(shards, count, totals, counts));
        free(shards);
    }
}
END_TEST

START_TEST(a_cut_by_bytes_goes_to_the_nearer_end_of_a_record)
{
    rec_position at = {7, 1000};
    ck_assert_uint_eq(rec_nearest_cut(at, 100, 1000), 7);
    ck_assert_uint_eq(rec_nearest_cut(at, 100, 1050), 7);
    ck_assert_uint_eq(rec_nearest_cut(at, 100, 1051), 8);

    /* Record 4 of 9 is huge, and holds both ideal cuts. It gets a shard of its own. */
    rec_shard_range shards[] = {{0, 0, 3, 0, 3}, {0, 1, 3, 3, 6}, {0, 2, 3, 6, 9}};
    rec_shard_move_start(&shards[1], 4, 9);
    rec_shard_move_start(&shards[2], 4, 9);
    ck_assert(shards[0].end == 4 && shards[1].first == 4 && shards[1].end == 5);
    ck_assert(shards[2].first == 5 && shards[2].end == 9);
}
END_TEST

START_TEST(a_size_gives_the_fewest_shards_that_hold_the_bytes)
{
    ck_assert_uint_eq(rec_shards_for_size(&(rec_tally){3, 3000, 0}, 1), 3);
    ck_assert_uint_eq(rec_shards_for_size(&(rec_tally){3, 3000, 0}, UINT64_MAX), 1);
    for (int i = 0; i < CASES; i++) {
        rec_tally total = {1 + below(1000), below(100000), 0};
        uint64_t size = 1 + below(5000), bytes = rec_tally_framed_bytes(&total);
        uint64_t count = rec_shards_for_size(&total, size);
        ck_assert(count >= 1 && count <= total.records && (count - 1) * size < bytes &&
                  (count * size >= bytes || count == total.records));
    }
}
END_TEST

START_TEST(groups_take_each_piece_once_and_stop_when_full)
{
    static rec_piece pieces[1000];
    size_t starts[REC_COUNT(pieces) + 1];
    for (int i = 0; i < CASES / 10; i++) {
        size_t count = 1 + below(REC_COUNT(pieces));
        uint64_t total = 0, scale = (uint64_t)1 << below(30);
        for (size_t piece = 0; piece < count; piece++)
            total += pieces[piece].stored_bytes = below(scale);
        uint64_t full = REC_MIN(total / 256, 64 * REC_MIB);
        size_t groups = rec_group_pieces(pieces, count, total, starts);
        bool good = starts[0] == 0 && starts[groups] == count;
        for (size_t group = 0; good && group < groups; group++) {
            uint64_t bytes = 0;
            for (size_t piece = starts[group]; piece < starts[group + 1]; piece++) {
                good = good && (piece == starts[group] || bytes < full);
                bytes += pieces[piece].stored_bytes;
            }
            good =
                good && starts[group] < starts[group + 1] && (bytes >= full || group + 1 == groups);
        }
        ck_assert(good);
        ck_assert_uint_eq(rec_group_pieces(pieces, count, REC_UNKNOWN, starts), 1);
    }
    ck_assert_uint_eq(rec_group_pieces(pieces, 0, 0, starts), 0);
}
END_TEST

START_TEST(memory_is_shared_equally_as_far_as_it_is_of_use)
{
    rec_memory_need example[] = {{10, SIZE_MAX}, {10, 5}, {0, 1000}};
    rec_divide_memory(125, example, REC_COUNT(example));
    ck_assert(example[0].bytes == 60 && example[1].bytes == 15 && example[2].bytes == 50);

    for (int i = 0; i < CASES; i++) {
        rec_memory_need asked[5], given[5];
        size_t count = 1 + below(5), bytes = below(3000), least = 0, sum = 0, most_extra = 0;
        for (size_t part = 0; part < count; part++) {
            given[part] = asked[part] = (rec_memory_need){below(200), below(2) * below(2000)};
            least += asked[part].bytes;
        }
        rec_divide_memory(bytes, given, count);
        for (size_t part = 0; part < count; part++) {
            sum += given[part].bytes;
            most_extra = REC_MAX(most_extra, given[part].bytes - asked[part].bytes);
        }
        bool good = sum <= REC_MAX(bytes, least);
        for (size_t part = 0; part < count; part++) {
            size_t extra = given[part].bytes - asked[part].bytes;
            /* One that wants more has as much as any, and only a remainder is left. */
            good = good && extra <= asked[part].more &&
                   (extra == asked[part].more || (extra == most_extra && sum + count > bytes));
        }
        ck_assert(good);
    }
}
END_TEST

START_TEST(spare_memory_gives_way_to_windows_and_tables)
{
    rec_charge spare = {0}, window = {0}, table = {0};
    rec_error err = {0};
    rec_budget_set(256 * REC_MIB);
    size_t all = rec_budget_left(), some = 64 * REC_MIB;
    ck_assert(!rec_charge_spare(&spare, all + 1) && rec_charge_spare(&spare, all));
    ck_assert_int_eq(rec_charge_window(&window, some, some, "a window", &err), REC_OK);
    ck_assert_int_eq(rec_charge_table(&table, some, "a table", &err), REC_OK);
    ck_assert(!rec_charge_spare(&spare, all) && spare.bytes == all);
    ck_assert(rec_charge_spare(&spare, all - 2 * some));

    rec_charge_free(&window);
    rec_charge_free(&table);
    ck_assert(!rec_charge_spare(&spare, all) && rec_charge_spare(&spare, all - some));
    rec_budget_forget_windows();
    ck_assert(rec_charge_spare(&spare, all));
    rec_charge_free(&spare);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_worked_example_is_true);
    tcase_add_test(tests, every_part_of_a_key_counts);
    tcase_add_test(tests, shares_do_not_overflow);
    tcase_add_test(tests, shards_cover_the_records_however_they_are_cut);
    tcase_add_test(tests, a_cut_by_bytes_goes_to_the_nearer_end_of_a_record);
    tcase_add_test(tests, a_size_gives_the_fewest_shards_that_hold_the_bytes);
    tcase_add_test(tests, groups_take_each_piece_once_and_stop_when_full);
    tcase_add_test(tests, memory_is_shared_equally_as_far_as_it_is_of_use);
    tcase_add_test(tests, spare_memory_gives_way_to_windows_and_tables);
}
