#include "store/stdout.h"

#include "base/cancel.h"
#include "base/torn.h"
#include "store/through.h"

#include <poll.h>
#include <unistd.h>

#define TEAR_WAIT_MS 5000

static _Atomic rec_tear how_to_tear;
static int descriptor = STDOUT_FILENO;
static const char *name; /* if redirected */

static rec_status stdout_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    (void)sink;
    return rec_through_write(descriptor, name, bytes, err);
}

rec_status rec_stdout_redirect(const char *path, rec_error *err)
{
    name = path;
    return rec_through_open(path, &descriptor, err);
}

rec_sink *rec_stdout_sink(void)
{
    static const rec_sink_ops ops = {.write = stdout_write};
    static rec_sink sink = {&ops};
    return &sink;
}

void rec_stdout_set_tear(rec_tear tear)
{
    how_to_tear = isatty(descriptor) ? REC_TEAR_NOTHING : tear;
}

void rec_stdout_tear(void)
{
    rec_tear tear = atomic_exchange(&how_to_tear, REC_TEAR_NOTHING);
    struct pollfd out = {.fd = descriptor, .events = POLLOUT};
    /* After a signal, a reader that has stopped reading must not keep us alive. */
    if (tear == REC_TEAR_NOTHING || poll(&out, 1, rec_cancelled() ? TEAR_WAIT_MS : -1) <= 0)
        return;
    ssize_t done = tear == REC_TEAR_RECORDS
                       ? write(descriptor, REC_TORN_RECORD, REC_TORN_RECORD_BYTES)
                       : write(descriptor, REC_TORN_LINE, REC_TORN_LINE_BYTES);
    (void)done;
}
