#include "base/thread.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

/* All fields are under the one mutex. */
struct rec_thread {
    pthread_cond_t changed;
    void *(*run)(void *); /* NULL between tasks */
    void *argument;
    bool cleaning_up;
    rec_account *account;
    rec_thread *next_idle;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static rec_thread *idle;

unsigned rec_cpu_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1;
}

static _Noreturn void *serve(void *argument)
{
    rec_thread *self = argument;
    pthread_mutex_lock(&mutex);
    for (;;) {
        while (!self->run)
            pthread_cond_wait(&self->changed, &mutex);
        pthread_mutex_unlock(&mutex);
        rec_cancel_scope_enter(NULL);
        rec_account_enter(self->account);
        if (self->cleaning_up)
            rec_cleanup_begin();
        self->run(self->argument);
        if (self->cleaning_up)
            rec_cleanup_end();
        pthread_mutex_lock(&mutex);
        self->run = NULL;
        pthread_cond_broadcast(&self->changed);
    }
}

static rec_status add_idle_thread(rec_error *err)
{
    rec_thread *self = rec_alloc(1, sizeof *self);
    pthread_cond_init(&self->changed, NULL);
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t id;
    int failure = pthread_create(&id, NULL, serve, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure != 0) {
        free(self);
        rec_fail_errno(err, failure, "could not start a thread");
        return rec_hint(err, "lower -j");
    }
    pthread_detach(id);
    idle = self;
    return REC_OK;
}

rec_status rec_thread_start(rec_thread **thread, void *(*run)(void *), void *argument,
                            rec_error *err)
{
    pthread_mutex_lock(&mutex);
    rec_status status = idle ? REC_OK : add_idle_thread(err);
    rec_thread *self = *thread = idle;
    if (self) {
        idle = self->next_idle;
        self->run = run;
        self->argument = argument;
        self->cleaning_up = rec_cleaning_up();
        self->account = rec_account_current();
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&mutex);
    return status;
}

bool rec_thread_wait(rec_thread *thread, uint64_t wait_ms)
{
    pthread_mutex_lock(&mutex);
    if (thread->run)
        rec_cond_wait_ms(&thread->changed, &mutex, wait_ms);
    bool ended = !thread->run;
    pthread_mutex_unlock(&mutex);
    return ended;
}

void rec_thread_join(rec_thread *thread)
{
    pthread_mutex_lock(&mutex);
    while (thread->run)
        pthread_cond_wait(&thread->changed, &mutex);
    thread->next_idle = idle;
    idle = thread;
    pthread_mutex_unlock(&mutex);
}
