/*
 * Threads are made once for a run. One that has been joined waits for its next task, so a run over
 * a million files makes no more of them than it ever uses at once.
 */
#ifndef REC_BASE_THREAD_H
#define REC_BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>

typedef struct rec_thread rec_thread;

unsigned rec_cpu_count(void);
/*
 * The task runs with asynchronous signals blocked. It is cleaning up if its creator is, and
 * borrows memory on its creator's account.
 */
REC_MUST rec_status rec_thread_start(rec_thread **thread, void *(*run)(void *), void *argument,
                                     rec_error *err);
/* Whether the task has ended, or does so within `wait_ms`. It must still be joined. */
bool rec_thread_wait(rec_thread *thread, uint64_t wait_ms);
void rec_thread_join(rec_thread *thread);

#endif
