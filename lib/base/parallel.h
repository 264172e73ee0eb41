/*
 * The two ways in which work is spread over threads. Both give the result, and the error, that
 * one thread would have given. With one thread they start none.
 */
#ifndef REC_BASE_PARALLEL_H
#define REC_BASE_PARALLEL_H

#include "base/thread.h"

/* `worker` is below the thread count, for state that a thread keeps from one item to the next. */
typedef rec_status rec_item_fn(void *context, size_t item, unsigned worker, rec_error *err);

/* Starts items in order. A failure cancels the items after it; the lowest one's is returned. */
REC_MUST rec_status rec_parallel_for(size_t count, unsigned threads, rec_item_fn *run,
                                     void *context, rec_error *err);

/*
 * An ordered pipeline. The caller owns `slot_count` slots of any type and the steps get their
 * index. A thread takes a free slot, fills it, and works on it while it is in that core's cache.
 * The thread that calls rec_pipeline_next is one of `threads`, and helps while it would wait.
 */
typedef struct rec_pipeline rec_pipeline;

typedef struct {
    /* One call at a time, in order. Sets *end, in place of filling, when the input is used up. */
    rec_status (*fill)(void *context, size_t slot, bool *end, rec_error *err);
    /* Many calls at once. */
    rec_status (*work)(void *context, size_t slot, unsigned worker, rec_error *err);
    void *context;
    size_t slot_count;
    unsigned threads;
} rec_pipeline_steps;

#define REC_PIPELINE_END SIZE_MAX

REC_MUST rec_status rec_pipeline_start(const rec_pipeline_steps *steps, rec_pipeline **pipeline,
                                       rec_error *err);
/* The next slot in input order, or REC_PIPELINE_END. It is the caller's until the next call. */
REC_MUST rec_status rec_pipeline_next(rec_pipeline *pipeline, size_t *slot, rec_error *err);
/* Waits for the steps under way; a fill that is blocked in rec_wait_fd is interrupted. */
void rec_pipeline_free(rec_pipeline *pipeline);

#endif
