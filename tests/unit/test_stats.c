#include "base/checksum.h"
#include "example/stats/stats.h"
#include "unit.h"

#define RECORDS 64
#define RUN_RECORDS 4
#define KEYS 3

/* Each of the keys "a", "b" and "c" is absent, or has up to two numbers; mostly it has one. */
static void add_record(rec_stats *stats, uint64_t seed, uint64_t index)
{
    rec_feature features[KEYS];
    rec_example example = {.features.items = features};
    for (size_t key = 0; key < KEYS; key++) {
        uint64_t draw = rec_mix64(rec_mix64(seed + 1) + index * KEYS + key) % (4 + key * 8);
        uint32_t count = draw < 3 ? (uint32_t)draw : 1;
        if (draw != 3)
            features[example.features.count++] = (rec_feature){
                rec_view_of(&"abc"[key], 1), rec_view_of("\1\2", count), count, REC_KIND_INT64};
    }
    rec_location place = {index / 16, index % 16, index % 16 * 100};
    ck_assert_int_eq(rec_stats_add(stats, &example, &place, 1, &(rec_error){0}), REC_OK);
}

static void assert_same(rec_locations a, rec_locations b)
{
    ck_assert_uint_eq(a.count, b.count);
    ck_assert_mem_eq(a.first, b.first, rec_locations_kept(&a) * sizeof *a.first);
}

START_TEST(first_locations_depend_on_neither_threads_nor_order)
{
    uint64_t seed = (uint64_t)_i;
    rec_stats parts[3] = {0}, in_order = {0}, mixed = {0};
    for (uint64_t i = 0; i < RECORDS; i++) {
        /* An odd factor permutes the runs. */
        uint64_t run = (i / RUN_RECORDS * (2 * seed + 1) + seed / 8) % (RECORDS / RUN_RECORDS);
        add_record(&parts[0], seed, i);
        add_record(&parts[1 + rec_mix64(seed + run) % 2], seed,
                   run * RUN_RECORDS + i % RUN_RECORDS);
    }
    rec_stats_merge(&in_order, &parts[0]);
    rec_stats_merge(&mixed, &parts[1]);
    rec_stats_merge(&mixed, &parts[2]);

    ck_assert_uint_eq(in_order.features.keys.count, KEYS);
    for (size_t i = 0; i < KEYS; i++) {
        size_t number = rec_names_find(&mixed.features.keys, in_order.features.keys.items[i]);
        const rec_key_stats *a = in_order.features.items[i], *b = mixed.features.items[number];
        assert_same(rec_stats_absent(&in_order, a), rec_stats_absent(&mixed, b));
        assert_same(a->empty, b->empty);
        ck_assert_uint_eq(a->length_variants.count, b->length_variants.count);
        ck_assert_mem_eq(a->length_variants.first, b->length_variants.first,
                         a->length_variants.count * sizeof *a->length_variants.first);
    }
    rec_stats_free(&in_order);
    rec_stats_free(&mixed);
    for (size_t i = 0; i < REC_COUNT(parts); i++)
        rec_stats_free(&parts[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, first_locations_depend_on_neither_threads_nor_order, 0, 100);
}
