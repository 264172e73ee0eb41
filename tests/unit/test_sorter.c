/* The external sorter, held to qsort. */
#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "base/parallel.h"
#include "sort/sorter.h"
#include "unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEAST_CAPACITY ((size_t)256)
#define FAN_IN ((size_t)128)

enum {
    UNIFORM,
    ALL_EQUAL,
    EQUAL_KEYS,
    SKEWED,
    FEW_VALUES,
    DESCENDING,
    SHAPES
};

static char directory[] = "sorter-XXXXXX";
static rec_store *store;
static rec_charge hog;
static int spill_fd; /* the lowest free descriptor, which the sorter gets */
static uint64_t state;

static uint64_t draw(void)
{
    return rec_mix64(state += 0x9e3779b97f4a7c15U);
}

static void set_up(void)
{
    ck_assert_ptr_nonnull(mkdtemp(strcpy(directory, "sorter-XXXXXX")));
    store = rec_store_new(&(rec_store_options){0});
    rec_charge_buffer(&hog, rec_budget_left());
    spill_fd = open(".", O_RDONLY);
    close(spill_fd);
}

static void tear_down(void)
{
    rec_charge_free(&hog);
    rec_store_free(store);
    ck_assert_int_eq(rmdir(directory), 0);
}

static uint64_t *make_items(size_t count, size_t words, int shape)
{
    uint64_t *items = rec_alloc(count * words, sizeof *items);
    for (size_t i = 0; i < count * words; i++) {
        uint64_t value = draw();
        items[i] = shape == ALL_EQUAL || (shape == EQUAL_KEYS && i % words < 2) ? 7
                   : shape == SKEWED     ? value >> value % 64
                   : shape == FEW_VALUES ? value % 3 << 62
                   : shape == DESCENDING ? ~i
                                         : value;
    }
    return items;
}

static int compare(const void *left, const void *right, void *words)
{
    const uint64_t *a = left, *b = right;
    for (size_t i = 0; i < *(size_t *)words; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

static rec_sorter *new_sorter(size_t words, size_t capacity)
{
    return rec_sorter_new(
        &(rec_sorter_options){words * 8, capacity * words * 8, directory, .store = store});
}

static rec_sorter *fill(const uint64_t *items, size_t count, size_t words, size_t capacity)
{
    rec_error err = {0};
    rec_sorter *sorter = new_sorter(words, capacity);
    for (size_t at = 0, step; at < count; at += step) {
        step = draw() % 2000;
        step = REC_MIN(step, count - at);
        ck_assert_int_eq(rec_sorter_add(sorter, items + at * words, step, &err), REC_OK);
    }
    return sorter;
}

/* Frees both, and returns how many bytes were spilled. */
static size_t assert_sorted(rec_sorter *sorter, uint64_t *items, size_t count, size_t words)
{
    rec_error err = {0};
    const void *item;
    size_t same = 0;
    qsort_r(items, count, words * 8, compare, &words);
    while (rec_sorter_next(sorter, &item, &err) == REC_OK && item && same < count &&
           memcmp(item, items + same * words, words * 8) == 0)
        same++;
    ck_assert_str_eq(err.message, "");
    ck_assert_uint_eq(same, count);
    ck_assert_ptr_null(item);
    ck_assert(rec_sorter_next(sorter, &item, &err) == REC_OK && !item);
    struct stat file = {0};
    fstat(spill_fd, &file);
    ck_assert_int_lt(fcntl(spill_fd + 1, F_GETFD), 0);
    rec_sorter_free(sorter);
    ck_assert_int_lt(fcntl(spill_fd, F_GETFD), 0);
    free(items);
    return (size_t)file.st_size;
}

static size_t sort_and_compare(size_t count, size_t words, size_t capacity, int shape)
{
    uint64_t *items = make_items(count, words, shape);
    return assert_sorted(fill(items, count, words, capacity), items, count, words);
}

START_TEST(any_items_come_out_as_from_qsort)
{
    state = (uint64_t)_i;
    size_t count = draw() % 20000, words = 1 + draw() % 6;
    sort_and_compare(count, words, LEAST_CAPACITY << draw() % 8 | draw() % 256, _i % SHAPES);
}

START_TEST(counts_at_the_edges_of_runs_and_merges)
{
    static const size_t runs[] = {0, 1, 2, FAN_IN, 2 * FAN_IN - 1};
    for (size_t more = 0; more < 2; more++) {
        size_t count = runs[_i] * LEAST_CAPACITY + more;
        ck_assert_int_eq(sort_and_compare(count, 2, 0, SKEWED) > 0, count > LEAST_CAPACITY);
    }
}

START_TEST(few_passes_are_made)
{
    size_t capacity = 16 * FAN_IN, pages = 16 * 8; /* one slot in 16 holds a hash */
    size_t one_pass = FAN_IN * (capacity / 15 + 1) * pages;
    ck_assert_uint_le(sort_and_compare(FAN_IN * capacity, 1, capacity, _i), one_pass);
    ck_assert_uint_le(sort_and_compare(2 * FAN_IN * capacity, 1, capacity, _i), 4 * one_pass);
}

START_TEST(it_grows_into_the_budget_and_gives_it_back)
{
    rec_charge_buffer(&hog, hog.bytes - 3 * REC_MIB / 2);
    ck_assert_uint_eq(sort_and_compare(50000, 2, 0, UNIFORM), 0);
    uint64_t *items = make_items(100000, 2, UNIFORM);
    rec_sorter *sorter = fill(items, 100000, 2, 0);
    ck_assert_uint_ge(rec_budget_left(), REC_MIB / 2);
    ck_assert_uint_lt(rec_budget_left(), REC_MIB * 3 / 4);
    ck_assert_uint_gt(assert_sorted(sorter, items, 100000, 2), 0);
    ck_assert_uint_eq(rec_budget_left(), 3 * REC_MIB / 2);
}

typedef struct {
    rec_sorter *sorter;
    uint64_t *items;
} shared;

static rec_status add_hundred(void *context, size_t item, unsigned worker, rec_error *err)
{
    const shared *all = context;
    (void)worker;
    return rec_sorter_add(all->sorter, all->items + item * 100, 100, err);
}

START_TEST(threads_add_at_once)
{
    rec_error err = {0};
    shared all = {new_sorter(1, 1000), make_items(30000, 1, UNIFORM)};
    ck_assert_int_eq(rec_parallel_for(300, 4, add_hundred, &all, &err), REC_OK);
    assert_sorted(all.sorter, all.items, 30000, 1);
}

START_TEST(a_thread_whose_work_is_abandoned_spoils_nothing_for_the_others)
{
    rec_error err = {0};
    uint64_t *items = make_items(2000, 1, UNIFORM);
    rec_sorter *sorter = fill(items, 1000, 1, 0);
    rec_cancel_scope scope = {.abandoned = true};
    rec_cancel_scope_enter(&scope);
    ck_assert_int_eq(rec_sorter_add(sorter, items + 1000, 1000, &err), REC_OK);
    ck_assert(rec_cancelled());
    rec_cancel_scope_enter(NULL);
    assert_sorted(sorter, items, 2000, 1);
}

START_TEST(a_damaged_spill_gives_no_wrong_item)
{
    enum {
        COUNT = 3000,
        PAGE = 4 * 16
    };
    rec_error err = {0};
    uint8_t page[PAGE];
    const void *item;
    size_t words = 2, same = 0;
    state = (uint64_t)_i;
    uint64_t *items = make_items(COUNT, words, UNIFORM);
    rec_sorter *sorter = fill(items, COUNT, words, 4 * FAN_IN);
    off_t at = (off_t)(draw() % 100 * PAGE);
    ck_assert_int_eq(pread(spill_fd, page, PAGE, at), PAGE);
    if (_i % 2)
        page[draw() % PAGE] ^= 1;
    else
        at += PAGE; /* a sound page in the wrong place */
    ck_assert_int_eq(pwrite(spill_fd, page, PAGE, at), PAGE);
    qsort_r(items, COUNT, 16, compare, &words);
    while (rec_sorter_next(sorter, &item, &err) == REC_OK)
        ck_assert(item && memcmp(item, items + words * same++, 16) == 0);
    ck_assert_ptr_nonnull(strstr(err.message, "came back changed"));
    ck_assert_ptr_nonnull(strstr(err.hint, "--temp"));
    ck_assert_int_eq(rec_sorter_next(sorter, &item, &err), REC_IO);
    rec_sorter_free(sorter);
    free(items);
}

START_TEST(a_full_disk_fails_every_later_call)
{
    rec_error err = {0};
    const void *item;
    uint64_t *items = make_items(1000, 1, UNIFORM);
    rec_sorter *sorter = fill(items, 1000, 1, 0);
    int full = open("/dev/full", O_RDWR);
    ck_assert_int_eq(dup2(full, spill_fd), spill_fd);
    close(full);
    rec_status status = rec_sorter_add(sorter, items, 1000, &err);
    ck_assert_ptr_nonnull(strstr(err.message, "No space left"));
    ck_assert_ptr_nonnull(strstr(err.hint, "--temp"));
    ck_assert_int_ne(status, REC_OK);
    ck_assert_int_eq(rec_sorter_add(sorter, items, 1, &err), status);
    ck_assert_int_eq(rec_sorter_next(sorter, &item, &err), status);
    rec_sorter_free(sorter);
    free(items);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, any_items_come_out_as_from_qsort, 0, 60);
    tcase_add_loop_test(tests, counts_at_the_edges_of_runs_and_merges, 0, 5);
    tcase_add_loop_test(tests, few_passes_are_made, UNIFORM, ALL_EQUAL + 1);
    tcase_add_test(tests, it_grows_into_the_budget_and_gives_it_back);
    tcase_add_test(tests, threads_add_at_once);
    tcase_add_test(tests, a_thread_whose_work_is_abandoned_spoils_nothing_for_the_others);
    tcase_add_loop_test(tests, a_damaged_spill_gives_no_wrong_item, 0, 20);
    tcase_add_test(tests, a_full_disk_fails_every_later_call);
}
