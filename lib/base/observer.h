/* How the library tells a command what it is doing. Any thread may call; NULL is silence. */
#ifndef REC_BASE_OBSERVER_H
#define REC_BASE_OBSERVER_H

#include "base/bytes.h"

typedef enum {
    REC_LOG_WARNING,
    REC_LOG_NOTE,   /* hidden by -q */
    REC_LOG_DETAIL, /* shown by -v */
} rec_log_level;

typedef struct rec_observer rec_observer;
struct rec_observer {
    void (*log)(rec_observer *observer, rec_log_level level, const char *message);
    void (*phase)(rec_observer *observer, const char *name, uint64_t total_bytes);
    void (*advance)(rec_observer *observer, uint64_t bytes);
};

void rec_log(rec_observer *observer, rec_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Starts a stretch of progress. `name` is a literal; the total may be REC_UNKNOWN. */
void rec_progress_phase(rec_observer *observer, const char *name, uint64_t total_bytes);
void rec_progress_add(rec_observer *observer, uint64_t bytes);

#endif
