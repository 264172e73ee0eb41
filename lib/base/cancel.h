/* Cancellation of the whole process. Every loop over data and every wait must look at it. */
#ifndef REC_BASE_CANCEL_H
#define REC_BASE_CANCEL_H

#include "base/bytes.h"
#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

/* Safe in a signal handler. */
void rec_cancel_request(void);
/* False on a thread that is cleaning up, until that cleanup's deadline passes. */
bool rec_cancelled(void);
REC_MUST rec_status rec_cancel_check(rec_error *err);

/* Cancels only the threads that entered it: work whose result is no longer wanted. */
typedef struct rec_cancel_scope {
    atomic_bool abandoned;
    const struct rec_cancel_scope *outer;
} rec_cancel_scope;

const rec_cancel_scope *rec_cancel_scope_current(void);
void rec_cancel_scope_enter(const rec_cancel_scope *scope);

/* Between these, the calling thread may undo its work despite a cancellation. They nest. */
void rec_cleanup_begin(void);
void rec_cleanup_end(void);
bool rec_cleaning_up(void);

REC_MUST rec_status rec_sleep_ms(uint64_t delay_ms, rec_error *err);
/* Waits until poll() reports `events` on `fd`. */
REC_MUST rec_status rec_wait_fd(int fd, short events, rec_error *err);
/* write(), which a cancellation interrupts even on a worker, if the command catches SIGURG. */
ssize_t rec_write_fd(int fd, rec_view bytes);
/* pthread_cond_wait for at most `wait_ms`. */
void rec_cond_wait_ms(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t wait_ms);
/* A monotonic clock. */
uint64_t rec_now_ms(void);

#endif
