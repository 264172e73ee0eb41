/* The commands' observer: messages, and progress as a bar on a terminal or as lines in a log. */
#ifndef REC_COMMON_PROGRESS_H
#define REC_COMMON_PROGRESS_H

#include "base/observer.h"

typedef struct {
    rec_log_level most; /* the last level that is shown */
    bool bar;
    uint64_t line_every_ms; /* 0 for no lines */
} cli_progress_options;

rec_observer *cli_progress_start(const cli_progress_options *options);
void cli_progress_stop(void);

#endif
