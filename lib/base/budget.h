/*
 * The one memory budget of the process: --memory, less what the program itself needs. Everything
 * that grows holds a rec_charge, and says so before it allocates. There are five kinds:
 *
 *   buffer   Its size is ours to choose: ranges in flight, parts, a sorter's items. Choose it
 *            from rec_budget_left, before the work starts. The charge never fails.
 *   table    The data decides its size, and it stays: keys, classes. It fits, or is refused.
 *   window   The data decides its size, and it ends with the file: a decoder's history. It waits
 *            for other workers to give theirs back, and is refused only if it cannot fit alone.
 *   record   A record that must be held whole. It waits like a window, but is never refused: the
 *            manual allows two records on top of --memory.
 *   spare    What nothing else needs for the moment: a shuffle's arena. Nothing is refused for its
 *            sake. Its owner asks again at each batch, and gives it back once the answer is no.
 *
 * Say that 100 MiB are left, and four workers each open an xz file with a window of 64 MiB. One
 * goes ahead and three wait their turn, so the run is that of -j1. A window of 128 MiB is refused
 * at any -j, with the --memory that would do.
 *
 * The last three kinds are lent to an account: one worker of the outermost rec_parallel_for, with
 * the threads that it starts. An account waits only for others that are running. If all that hold
 * loans are waiting, one goes ahead over the budget, so there is no deadlock. A worker must
 * therefore never wait for another worker while it holds a loan, unless it takes turns.
 * Any thread may call.
 */
#ifndef REC_BASE_BUDGET_H
#define REC_BASE_BUDGET_H

#include "base/error.h"

/* The budget is never smaller. The program has so much to spare, even once that is all taken. */
#define REC_LEAST_BUDGET_BYTES ((size_t)4 << 20)

typedef struct rec_account rec_account;

/* Starts zeroed, and is always of one kind. Its owner may read `bytes`. */
typedef struct {
    size_t bytes;
    size_t *total;
    rec_account *account;
} rec_charge;

/* From --memory. Until then there is no limit. */
void rec_budget_set(uint64_t limit);
/* What new buffers may take: all but buffers, tables, and room for windows, present and past. */
size_t rec_budget_left(void);
/* Says that the input is read, so that no room need be kept for its windows. */
void rec_budget_forget_windows(void);
/* The --memory that leaves `bytes` to charge. */
uint64_t rec_budget_limit_for(uint64_t bytes);
/* REC_LIMIT: "WHAT needs --memory 200M, and has 64 MiB", for `bytes` in all. */
rec_status rec_budget_refuse(const char *what, uint64_t bytes, rec_error *err);
/* After a refusal of something that may grow by `bytes` yet: advises a --memory for those too. */
rec_status rec_budget_advise(const char *what, size_t bytes, rec_error *err);

/* Each sets the charge to `bytes`, up or down. After a failure it is as it was. */
void rec_charge_buffer(rec_charge *charge, size_t bytes);
REC_MUST rec_status rec_charge_table(rec_charge *charge, size_t bytes, const char *what,
                                     rec_error *err);
/*
 * For a table that a fixed limit keeps to a few MiB. It is not refused, but others may be for it.
 */
void rec_charge_small_table(rec_charge *charge, size_t bytes);
/*
 * This one only grows. The window is about to fill `used` bytes, and may come to fill `most`. Only
 * `used` can get it refused, but the advice is for `most`.
 */
REC_MUST rec_status rec_charge_window(rec_charge *charge, size_t used, size_t most,
                                      const char *what, rec_error *err);
/* Fails only if it is cancelled while it waits. */
REC_MUST rec_status rec_charge_record(rec_charge *charge, size_t bytes, rec_error *err);
/*
 * For work ahead of its turn, which asks anew for each piece and can do without. It is granted only
 * while as much again stays free, and no other charge waits or is refused for it. False frees it.
 */
REC_MUST bool rec_charge_extra(rec_charge *charge, size_t bytes);
/* Never waits. False if `bytes` are not spare, even if the charge has as many already. */
REC_MUST bool rec_charge_spare(rec_charge *charge, size_t bytes);
void rec_charge_free(rec_charge *charge);

/* The rest is for code that starts threads. NULL is the main account, for which none waits. */
rec_account *rec_account_current(void);
void rec_account_enter(rec_account *account);
/* Between these, the calling thread works on the account of this worker. Loans may outlast them. */
void rec_account_open(unsigned worker);
void rec_account_close(void);

/* Workers that take turns do wait for others while they hold loans, so nobody waits for them. */
typedef enum {
    REC_NO_TURNS,
    REC_TURN_NOW,
    REC_TURN_LATER, /* borrows only what leaves room for the one before it to borrow as much */
} rec_account_turn;

void rec_account_set_turn(rec_account *account, rec_account_turn turn);

#endif
