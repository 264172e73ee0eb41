#include "base/budget.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/text.h"

#include <assert.h>
#include <inttypes.h>

/* Code, libraries and stacks; a sixteenth of --memory is also left for bookkeeping. */
#define PROCESS_BYTES (16 * REC_MIB)
#define LOOK_EVERY_MS 50

struct rec_account {
    size_t loans;
    unsigned open, waiting; /* how many threads */
    rec_account_turn turn;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static uint64_t memory_limit;
static size_t capacity = SIZE_MAX / 2;
static size_t buffers, tables, windows, records, extras; /* `records` has the spare too */
static size_t largest_window, peak_windows;
static unsigned running; /* accounts that hold loans, and are not waiting */
static rec_account main_account, accounts[1024];
static _Thread_local rec_account *current;

rec_account *rec_account_current(void)
{
    return current;
}

void rec_account_enter(rec_account *account)
{
    current = account;
}

void rec_budget_set(uint64_t limit)
{
    uint64_t reserved = PROCESS_BYTES + limit / 16;
    memory_limit = limit;
    capacity = REC_MIN(REC_MAX(limit, reserved + REC_LEAST_BUDGET_BYTES) - reserved, SIZE_MAX / 2);
    rec_budget_forget_windows();
}

void rec_budget_forget_windows(void)
{
    pthread_mutex_lock(&mutex);
    largest_window = peak_windows = 0;
    pthread_mutex_unlock(&mutex);
}

size_t rec_budget_left(void)
{
    pthread_mutex_lock(&mutex);
    size_t left = capacity - REC_MIN(capacity, buffers + tables + REC_MAX(windows, largest_window));
    pthread_mutex_unlock(&mutex);
    return left;
}

uint64_t rec_budget_limit_for(uint64_t bytes)
{
    return (uint64_t)REC_MIN(((unsigned __int128)bytes + PROCESS_BYTES) * 16 / 15, UINT64_MAX);
}

rec_status rec_budget_refuse(const char *what, uint64_t bytes, rec_error *err)
{
    return rec_fail(err, REC_LIMIT, "%s needs --memory %" PRIu64 "M, and has %s", what,
                    rec_budget_limit_for(bytes) / REC_MIB + 1, rec_size_text(memory_limit).text);
}

/* Buffers may grow with --memory, so the advice leaves them the share that they have. */
static rec_status require_room(size_t bytes, const char *what, rec_error *err)
{
    if (bytes <= capacity - REC_MIN(capacity, buffers))
        return REC_OK;
    size_t rest = REC_MAX(capacity - REC_MIN(capacity, buffers), capacity / 16);
    unsigned __int128 scaled = (unsigned __int128)bytes * capacity / rest;
    return rec_budget_refuse(what, REC_MIN(REC_MAX(scaled, buffers + bytes), UINT64_MAX), err);
}

rec_status rec_budget_advise(const char *what, size_t bytes, rec_error *err)
{
    rec_error advice = {0};
    pthread_mutex_lock(&mutex);
    if (err->status == REC_LIMIT &&
        require_room(tables + largest_window + bytes, what, &advice) != REC_OK)
        *err = advice;
    pthread_mutex_unlock(&mutex);
    return err->status;
}

static bool is_running(const rec_account *account)
{
    return account->loans > 0 && account->open > 0 && account->waiting == 0 &&
           account->turn == REC_NO_TURNS;
}

static void change_account(rec_account *account, size_t loans, int open, int waiting)
{
    running -= is_running(account);
    *account =
        (rec_account){loans, account->open + open, account->waiting + waiting, account->turn};
    running += is_running(account);
}

void rec_account_open(unsigned worker)
{
    current = &accounts[worker % REC_COUNT(accounts)];
    pthread_mutex_lock(&mutex);
    change_account(current, current->loans, 1, 0);
    pthread_mutex_unlock(&mutex);
}

void rec_account_close(void)
{
    pthread_mutex_lock(&mutex);
    change_account(current, current->loans, -1, 0);
    pthread_cond_broadcast(&returned);
    pthread_mutex_unlock(&mutex);
    current = NULL;
}

void rec_account_set_turn(rec_account *account, rec_account_turn turn)
{
    pthread_mutex_lock(&mutex);
    running -= is_running(account);
    account->turn = turn;
    running += is_running(account);
    if (account->waiting > 0)
        pthread_cond_broadcast(&returned);
    pthread_mutex_unlock(&mutex);
}

static void set_bytes(rec_charge *charge, size_t *total, size_t bytes)
{
    assert(charge->bytes == 0 || charge->total == total);
    rec_account *account = charge->account;
    if (account)
        change_account(account, account->loans - charge->bytes + bytes, 0, 0);
    if (bytes < charge->bytes)
        pthread_cond_broadcast(&returned);
    *total = *total - charge->bytes + bytes;
    *charge = (rec_charge){bytes, total, bytes > 0 ? account : NULL};
}

void rec_charge_buffer(rec_charge *charge, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    set_bytes(charge, &buffers, bytes);
    pthread_mutex_unlock(&mutex);
}

rec_status rec_charge_table(rec_charge *charge, size_t bytes, const char *what, rec_error *err)
{
    pthread_mutex_lock(&mutex);
    size_t others = tables - charge->bytes + largest_window;
    rec_status status = bytes > charge->bytes ? require_room(others + bytes, what, err) : REC_OK;
    if (status == REC_OK)
        set_bytes(charge, &tables, bytes);
    pthread_mutex_unlock(&mutex);
    return status;
}

void rec_charge_small_table(rec_charge *charge, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    set_bytes(charge, &tables, bytes);
    pthread_mutex_unlock(&mutex);
}

static bool must_wait(const rec_account *account, const rec_charge *charge, size_t bytes)
{
    size_t wanted = buffers + tables + windows + records + (bytes - charge->bytes);
    if (account->turn == REC_TURN_LATER)
        return wanted + REC_MAX(bytes, largest_window) > capacity;
    return running > 0 && wanted > capacity;
}

static rec_account *account_for(const rec_charge *charge)
{
    return charge->account ? charge->account : current ? current : &main_account;
}

static rec_status lend(rec_charge *charge, size_t *total, size_t bytes, rec_error *err)
{
    rec_account *account = account_for(charge);
    rec_status status = REC_OK;
    change_account(account, account->loans, 0, 1);
    while (status == REC_OK && bytes > charge->bytes && must_wait(account, charge, bytes)) {
        rec_cond_wait_ms(&returned, &mutex, LOOK_EVERY_MS);
        status = rec_cancel_check(err);
    }
    change_account(account, account->loans, 0, -1);
    if (status == REC_OK) {
        charge->account = account;
        set_bytes(charge, total, bytes);
    }
    return status;
}

/* A window borrows at once all that it may come to fill, lest several grow until none can end. */
rec_status rec_charge_window(rec_charge *charge, size_t used, size_t most, const char *what,
                             rec_error *err)
{
    assert(used <= most);
    pthread_mutex_lock(&mutex);
    size_t room = REC_MAX(capacity - REC_MIN(capacity, buffers + tables), REC_LEAST_BUDGET_BYTES);
    rec_status status = REC_OK;
    if (used > REC_MAX(room, largest_window)) {
        status = require_room(tables + most, what, err);
    } else {
        largest_window = REC_MAX(largest_window, used);
        if (REC_MAX(used, REC_MIN(most, room)) > charge->bytes)
            status = lend(charge, &windows, REC_MAX(used, REC_MIN(most, room)), err);
        /* One that may outgrow all the room counts only as far as it is filled. */
        if (most <= room)
            peak_windows = REC_MAX(peak_windows, windows);
    }
    pthread_mutex_unlock(&mutex);
    return status;
}

rec_status rec_charge_record(rec_charge *charge, size_t bytes, rec_error *err)
{
    pthread_mutex_lock(&mutex);
    rec_status status = lend(charge, &records, bytes, err);
    pthread_mutex_unlock(&mutex);
    return status;
}

bool rec_charge_extra(rec_charge *charge, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    size_t needed = buffers + tables + REC_MAX(windows, largest_window) + records;
    bool fits = needed + 2 * (extras - charge->bytes + bytes) <= capacity;
    set_bytes(charge, &extras, fits ? bytes : 0);
    pthread_mutex_unlock(&mutex);
    return fits;
}

/* A worker between two files will want its window back, so that room is not spare. */
bool rec_charge_spare(rec_charge *charge, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    size_t needed = buffers + tables + extras + REC_MAX(peak_windows, largest_window);
    bool fits = needed + records - charge->bytes + bytes <= capacity;
    if (fits) {
        charge->account = account_for(charge);
        set_bytes(charge, &records, bytes);
    }
    pthread_mutex_unlock(&mutex);
    return fits;
}

void rec_charge_free(rec_charge *charge)
{
    if (charge->bytes == 0)
        return;
    pthread_mutex_lock(&mutex);
    set_bytes(charge, charge->total, 0);
    pthread_mutex_unlock(&mutex);
}
