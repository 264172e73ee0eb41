#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"

#include <stdlib.h>

typedef struct {
    rec_pipeline *pipeline;
    rec_thread *thread;
} helper;

/* Items are numbered from 0, and item N uses slot N % slot_count. */
struct rec_pipeline {
    rec_pipeline_steps steps;
    helper *helpers;
    unsigned helper_count;
    rec_cancel_scope scope;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool *worked; /* by slot */
    bool filling;
    uint64_t started, delivered, released;
    uint64_t end; /* the first item that does not exist, or that failed */
    rec_status status;
    rec_error error;
};

static bool can_start(const rec_pipeline *self)
{
    return !self->filling && self->started < self->end &&
           self->started - self->released < self->steps.slot_count;
}

/* Called, and returns, with the mutex held. */
static void make_item(rec_pipeline *self, unsigned worker, rec_error *error)
{
    uint64_t item = self->started++;
    size_t slot = item % self->steps.slot_count;
    bool end = false;
    self->filling = true;
    pthread_mutex_unlock(&self->mutex);
    rec_status status = rec_cancel_check(error);
    if (status == REC_OK)
        status = self->steps.fill(self->steps.context, slot, &end, error);
    pthread_mutex_lock(&self->mutex);
    self->filling = false;

    if (status == REC_OK && !end) {
        pthread_cond_broadcast(&self->changed);
        pthread_mutex_unlock(&self->mutex);
        status = self->steps.work(self->steps.context, slot, worker, error);
        pthread_mutex_lock(&self->mutex);
    }
    if (status == REC_OK && !end) {
        self->worked[slot] = true;
    } else if (item < self->end) {
        self->end = item;
        self->status = status;
        self->error = *error;
    }
    rec_error_clear(error);
    pthread_cond_broadcast(&self->changed);
}

static void *help(void *argument)
{
    helper *me = argument;
    rec_pipeline *self = me->pipeline;
    rec_error error = {0};
    rec_cancel_scope_enter(&self->scope);
    pthread_mutex_lock(&self->mutex);
    while (self->started < self->end) {
        if (can_start(self))
            make_item(self, (unsigned)(me - self->helpers) + 1, &error);
        else
            pthread_cond_wait(&self->changed, &self->mutex);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

rec_status rec_pipeline_start(const rec_pipeline_steps *steps, rec_pipeline **pipeline,
                              rec_error *err)
{
    rec_pipeline *self = rec_alloc(1, sizeof *self);
    self->steps = *steps;
    self->worked = rec_alloc(steps->slot_count, sizeof *self->worked);
    self->helpers = rec_alloc(steps->threads, sizeof *self->helpers);
    self->end = UINT64_MAX;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->changed, NULL);

    for (; self->helper_count + 1 < steps->threads; self->helper_count++) {
        helper *next = &self->helpers[self->helper_count];
        next->pipeline = self;
        rec_status status = rec_thread_start(&next->thread, help, next, err);
        if (status != REC_OK) {
            rec_pipeline_free(self);
            *pipeline = NULL;
            return status;
        }
    }
    *pipeline = self;
    return REC_OK;
}

rec_status rec_pipeline_next(rec_pipeline *pipeline, size_t *slot, rec_error *err)
{
    rec_error error;
    rec_error_clear(&error);
    rec_status status = REC_OK;
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->released = pipeline->delivered;
    pthread_cond_broadcast(&pipeline->changed);

    *slot = pipeline->delivered % pipeline->steps.slot_count;
    while (pipeline->delivered < pipeline->end && !pipeline->worked[*slot]) {
        if (can_start(pipeline))
            make_item(pipeline, 0, &error);
        else
            pthread_cond_wait(&pipeline->changed, &pipeline->mutex);
    }
    if (pipeline->delivered < pipeline->end) {
        pipeline->worked[*slot] = false;
        pipeline->delivered++;
    } else {
        *slot = REC_PIPELINE_END;
        status = pipeline->status;
        rec_error_copy(err, &pipeline->error);
    }
    pthread_mutex_unlock(&pipeline->mutex);
    return status;
}

void rec_pipeline_free(rec_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->end = 0;
    pipeline->scope.abandoned = true;
    pthread_cond_broadcast(&pipeline->changed);
    pthread_mutex_unlock(&pipeline->mutex);
    for (unsigned i = 0; i < pipeline->helper_count; i++)
        rec_thread_join(pipeline->helpers[i].thread);
    pthread_cond_destroy(&pipeline->changed);
    pthread_mutex_destroy(&pipeline->mutex);
    free(pipeline->helpers);
    free(pipeline->worked);
    free(pipeline);
}
