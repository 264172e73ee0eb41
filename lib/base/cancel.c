#include "base/cancel.h"

#include "base/alloc.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define CLEANUP_MS 10000
#define LOOK_EVERY_MS 50

static atomic_bool requested;
static _Atomic pthread_t writer; /* the thread that is in rec_write_fd, or 0 */
static _Thread_local const rec_cancel_scope *current_scope;
static _Thread_local unsigned cleanup_depth;
static _Thread_local uint64_t cleanup_deadline_ms;

void rec_cancel_request(void)
{
    requested = true;
    pthread_t blocked = writer;
    if (blocked)
        pthread_kill(blocked, SIGURG);
}

bool rec_cancelled(void)
{
    bool cancelled = requested;
    if (cleanup_depth > 0) {
        /* The clock starts with the cancellation, so an ordinary cleanup is not hurried. */
        if (cancelled && cleanup_deadline_ms == 0)
            cleanup_deadline_ms = rec_now_ms() + CLEANUP_MS;
        return cancelled && rec_now_ms() > cleanup_deadline_ms;
    }
    for (const rec_cancel_scope *scope = current_scope; scope && !cancelled; scope = scope->outer)
        cancelled = scope->abandoned;
    return cancelled;
}

rec_status rec_cancel_check(rec_error *err)
{
    return rec_cancelled() ? rec_fail(err, REC_CANCELLED, "interrupted") : REC_OK;
}

const rec_cancel_scope *rec_cancel_scope_current(void)
{
    return current_scope;
}

void rec_cancel_scope_enter(const rec_cancel_scope *scope)
{
    current_scope = scope;
}

void rec_cleanup_begin(void)
{
    if (cleanup_depth++ == 0)
        cleanup_deadline_ms = 0;
}

void rec_cleanup_end(void)
{
    cleanup_depth--;
}

bool rec_cleaning_up(void)
{
    return cleanup_depth > 0;
}

rec_status rec_sleep_ms(uint64_t delay_ms, rec_error *err)
{
    uint64_t end_ms = rec_now_ms() + delay_ms;
    for (uint64_t now_ms; (now_ms = rec_now_ms()) < end_ms && !rec_cancelled();)
        poll(NULL, 0, (int)REC_MIN(end_ms - now_ms, LOOK_EVERY_MS));
    return rec_cancel_check(err);
}

rec_status rec_wait_fd(int fd, short events, rec_error *err)
{
    for (;;) {
        REC_TRY(rec_cancel_check(err));
        struct pollfd wanted = {.fd = fd, .events = events};
        int ready = poll(&wanted, 1, LOOK_EVERY_MS);
        if (ready > 0)
            return REC_OK;
        if (ready < 0 && errno != EINTR)
            return rec_fail_errno(err, errno, "could not wait for a stream");
    }
}

ssize_t rec_write_fd(int fd, rec_view bytes)
{
    writer = pthread_self();
    ssize_t done = write(fd, bytes.data, bytes.size);
    writer = 0;
    return done;
}

void rec_cond_wait_ms(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t wait_ms)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    uint64_t ns = (uint64_t)end.tv_nsec + wait_ms * 1000000;
    end = (struct timespec){end.tv_sec + (time_t)(ns / 1000000000), (long)(ns % 1000000000)};
    pthread_cond_timedwait(condition, mutex, &end);
}

uint64_t rec_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
