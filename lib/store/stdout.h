/* Standard output as a sink. A reader that went away gives REC_CLOSED. */
#ifndef REC_STORE_STDOUT_H
#define REC_STORE_STDOUT_H

#include "base/stream.h"

typedef enum {
    REC_TEAR_NOTHING,
    REC_TEAR_RECORDS, /* a header whose record never comes */
    REC_TEAR_LINES,   /* a last line that ends in REC_TORN_LINE, with no newline */
} rec_tear;

/* Readers of text refuse input that ends in these bytes, whatever their options. */
#define REC_TORN_LINE "\0\"reckit: the writer of this stream failed\0"
#define REC_TORN_LINE_BYTES (sizeof REC_TORN_LINE - 1)

rec_sink *rec_stdout_sink(void);
/* Says, as early as possible, how a failure must spoil the stream so that no reader takes it. */
void rec_stdout_set_tear(rec_tear tear);
/* Spoils the stream. Commands call it when they fail; safe in a signal handler. */
void rec_stdout_tear(void);

#endif
