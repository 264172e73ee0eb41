#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "base/parallel.h"
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

static uint64_t advised_limit(rec_error *err)
{
    const char *advice = strstr(err->message, "--memory ");
    ck_assert_ptr_nonnull(advice);
    uint64_t limit = strtoull(advice + strlen("--memory "), NULL, 10) * REC_MIB;
    rec_error_clear(err);
    return limit;
}

START_TEST(what_is_charged_is_not_left_until_it_is_freed)
{
    rec_error err = {0};
    rec_charge buffer = {0}, table = {0};
    rec_budget_set(128 * REC_MIB);
    size_t all = rec_budget_left();
    rec_charge_buffer(&buffer, 30 * REC_MIB);
    rec_charge_buffer(&buffer, 10 * REC_MIB);
    ck_assert_int_eq(rec_charge_table(&table, all - 10 * REC_MIB, "keys", &err), REC_OK);
    ck_assert_uint_eq(rec_budget_left(), 0);
    ck_assert_int_eq(rec_charge_table(&table, table.bytes + 1, "keys", &err), REC_LIMIT);
    ck_assert_uint_eq(table.bytes, all - 10 * REC_MIB);
    rec_charge_free(&buffer);
    rec_charge_free(&table);
    ck_assert_uint_eq(rec_budget_left(), all);
}
END_TEST

/*
 * A run whose buffers take so many eighths of the budget, and which then meets a window or table.
 */
static rec_status try_run(uint64_t limit, unsigned eighths, bool is_window, size_t bytes,
                          rec_error *err)
{
    rec_charge buffer = {0}, need = {0};
    rec_budget_set(limit);
    rec_charge_buffer(&buffer, rec_budget_left() / 8 * eighths);
    rec_status status = is_window ? rec_charge_window(&need, bytes, bytes, "it", err)
                                  : rec_charge_table(&need, bytes, "it", err);
    rec_charge_free(&need);
    rec_charge_free(&buffer);
    return status;
}

START_TEST(the_advised_memory_works)
{
    rec_error err = {0};
    unsigned refused = 0;
    for (uint64_t seed = 1; seed <= 2000; seed++) {
        uint64_t limit = (24 + rec_mix64(seed) % 1000) * REC_MIB;
        size_t bytes = rec_mix64(~seed) % REC_GIB;
        if (try_run(limit, seed % 8, seed / 8 % 2, bytes, &err) == REC_OK) {
            ck_assert_uint_le(bytes, limit);
            continue;
        }
        refused++;
        ck_assert_int_eq(try_run(advised_limit(&err), seed % 8, seed / 8 % 2, bytes, &err), REC_OK);
    }
    ck_assert(refused > 500 && refused < 1900);
}
END_TEST

static atomic_int holding, most_holding;

/* Holds a window, and in some items a record as well, which others' windows leave no room for. */
static rec_status read_file(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    size_t record_bytes = *(size_t *)context;
    rec_charge window = {0}, record = {0};
    rec_status status = rec_charge_window(&window, 40 * REC_MIB, 40 * REC_MIB, "it", err);
    int now = ++holding;
    for (int most = most_holding; most < now;)
        if (atomic_compare_exchange_weak(&most_holding, &most, now))
            break;
    if (status == REC_OK)
        status = rec_sleep_ms(1, err);
    if (status == REC_OK && item % 3)
        status = rec_charge_record(&record, record_bytes, err);
    holding--;
    rec_charge_free(&record);
    rec_charge_free(&window);
    return status;
}

START_TEST(workers_take_turns_and_never_deadlock)
{
    rec_error err = {0};
    size_t record_bytes = _i ? 500 * REC_MIB : 0;
    rec_budget_set(128 * REC_MIB);
    ck_assert_int_eq(rec_parallel_for(60, 8, read_file, &record_bytes, &err), REC_OK);
    if (record_bytes == 0)
        ck_assert_int_le(most_holding, 2);
}
END_TEST

static rec_status keep_loan(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)item;
    return rec_charge_record(&((rec_charge *)context)[worker], 100 * REC_MIB, err);
}

START_TEST(nobody_waits_for_a_worker_that_has_ended)
{
    rec_error err = {0};
    rec_charge kept[4] = {0};
    rec_budget_set(128 * REC_MIB);
    ck_assert_int_eq(rec_parallel_for(40, 4, keep_loan, kept, &err), REC_OK);
    for (size_t i = 0; i < REC_COUNT(kept); i++)
        rec_charge_free(&kept[i]);
}
END_TEST

static void *note_thread(void *id)
{
    *(pid_t *)id = gettid();
    return NULL;
}

START_TEST(a_joined_thread_is_used_again)
{
    rec_error err = {0};
    pid_t ids[3];
    for (size_t i = 0; i < REC_COUNT(ids); i++) {
        rec_thread *thread;
        ck_assert_int_eq(rec_thread_start(&thread, note_thread, &ids[i], &err), REC_OK);
        rec_thread_join(thread);
        ck_assert_int_eq(ids[i], ids[0]);
    }
    ck_assert_int_ne(ids[0], gettid());
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_is_charged_is_not_left_until_it_is_freed);
    tcase_add_test(tests, the_advised_memory_works);
    tcase_add_loop_test(tests, workers_take_turns_and_never_deadlock, 0, 2);
    tcase_add_test(tests, nobody_waits_for_a_worker_that_has_ended);
    tcase_add_test(tests, a_joined_thread_is_used_again);
}
