/* Standard output as a sink. A reader that went away gives REC_CLOSED. */
#ifndef REC_STORE_STDOUT_H
#define REC_STORE_STDOUT_H

#include "base/stream.h"

typedef enum {
    REC_TEAR_NOTHING,
    REC_TEAR_RECORDS, /* with REC_TORN_RECORD of base/torn.h */
    REC_TEAR_LINES,   /* with REC_TORN_LINE */
} rec_tear;

rec_sink *rec_stdout_sink(void);
/* Before any use, leads the sink to an output that is written through. It borrows `path`. */
REC_MUST rec_status rec_stdout_redirect(const char *path, rec_error *err);
/* Says, as early as possible, how a failure must spoil the stream so that no reader takes it. */
void rec_stdout_set_tear(rec_tear tear);
/* Spoils the stream. Commands call it when they fail; safe in a signal handler. */
void rec_stdout_tear(void);

#endif
