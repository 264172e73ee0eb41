#include "base/parallel.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"

#include <stdlib.h>

typedef struct loop loop;

typedef struct {
    loop *loop;
    rec_thread *thread;
    rec_cancel_scope scope;
    size_t item; /* under the loop's mutex */
} loop_worker;

struct loop {
    rec_item_fn *run;
    void *context;
    loop_worker *workers;
    unsigned threads;

    pthread_mutex_t mutex;
    size_t next;
    size_t end; /* the count, or the lowest item that failed */
    rec_status status;
    rec_error error;
};

static void record_failure(loop *self, size_t item, rec_status status, const rec_error *error)
{
    if (item >= self->end)
        return;
    self->end = item;
    self->status = status;
    self->error = *error;
    for (unsigned i = 0; i < self->threads; i++)
        if (self->workers[i].item > item)
            self->workers[i].scope.abandoned = true;
}

static void *run_items(void *argument)
{
    loop_worker *worker = argument;
    loop *self = worker->loop;
    rec_error error = {0};
    bool outermost = !rec_account_current();
    if (outermost)
        rec_account_open((unsigned)(worker - self->workers));
    rec_cancel_scope_enter(&worker->scope);
    pthread_mutex_lock(&self->mutex);
    while (self->next < self->end) {
        size_t item = worker->item = self->next++;
        pthread_mutex_unlock(&self->mutex);
        rec_status status = rec_cancel_check(&error);
        if (status == REC_OK)
            status = self->run(self->context, item, (unsigned)(worker - self->workers), &error);
        pthread_mutex_lock(&self->mutex);
        if (status != REC_OK)
            record_failure(self, item, status, &error);
        rec_error_clear(&error);
    }
    pthread_mutex_unlock(&self->mutex);
    rec_cancel_scope_enter(worker->scope.outer);
    if (outermost)
        rec_account_close();
    return NULL;
}

rec_status rec_parallel_for(size_t count, unsigned threads, rec_item_fn *run, void *context,
                            rec_error *err)
{
    loop self = {.run = run, .context = context, .mutex = PTHREAD_MUTEX_INITIALIZER, .end = count};
    self.threads = (unsigned)REC_MAX(1, REC_MIN(threads, count));
    self.workers = rec_alloc(self.threads, sizeof *self.workers);
    for (unsigned i = 0; i < self.threads; i++) {
        self.workers[i].loop = &self;
        self.workers[i].scope.outer = rec_cancel_scope_current();
    }

    /* Fewer threads than asked for still do all the work. */
    rec_error ignored = {0};
    unsigned started = 1;
    while (started < self.threads && rec_thread_start(&self.workers[started].thread, run_items,
                                                      &self.workers[started], &ignored) == REC_OK)
        started++;
    run_items(&self.workers[0]);
    for (unsigned i = 1; i < started; i++)
        rec_thread_join(self.workers[i].thread);

    free(self.workers);
    rec_error_copy(err, &self.error);
    return self.status;
}
