/*
 * One HTTP exchange, with no retry:
 *
 *   rec_http_start -> rec_reply_read... or rec_reply_read_all -> rec_reply_free
 *
 * The body is pulled by the caller's thread, so a reader that pauses holds back the server.
 * A rec_http keeps connections for reuse, and may be shared by threads.
 */
#ifndef REC_NET_HTTP_H
#define REC_NET_HTTP_H

#include "net/wire.h"

/* What one exchange needs beside its caller's buffers. */
#define REC_HTTP_OVERHEAD_BYTES ((size_t)512 << 10)

typedef struct rec_http rec_http;

typedef struct {
    const char *method;
    char *url;
    rec_strings headers;
    rec_view body; /* borrowed until the reply is freed */
    uint64_t stall_seconds;
    bool asks_first; /* waits for 100 Continue, so that a refusal is heard */
    bool follows_redirects;
    bool bypasses_proxy;
    /* Goes on briefly after a cancellation, so that its effect is known and can be undone. */
    bool lingers;
} rec_request;

typedef enum {
    REC_FAULT_NONE,
    REC_FAULT_BROKEN,
    REC_FAULT_UNREACHABLE,
    REC_FAULT_CERTIFICATE,
    REC_FAULT_PERMANENT,
    REC_FAULT_CANCELLED,
} rec_fault;

/* Starts zeroed, and must not move while its body is being read. */
typedef struct {
    /* Look at this first: beside a fault, the status can be anything. */
    rec_fault fault;
    char fault_text[256];
    long status;
    rec_strings headers;
    rec_buf body; /* filled by rec_reply_read_all */
    struct rec_connection *connection;
} rec_reply;

/* `ca_file` replaces the system's certificates, unless it is NULL. */
rec_http *rec_http_new(const char *ca_file);
void rec_http_free(rec_http *http);

/* Returns once the body begins or the exchange ends. */
void rec_http_start(rec_http *http, const rec_request *request, rec_reply *reply);
/* Fills `into`. Fewer bytes mean the end of the body, or a fault. */
size_t rec_reply_read(rec_reply *reply, void *into, size_t size);
/* For documents and errors, not for objects: a very long body is a fault. */
void rec_reply_read_all(rec_reply *reply);
void rec_reply_free(rec_reply *reply);

static inline const char *rec_reply_header(const rec_reply *reply, const char *name)
{
    return rec_header_get(&reply->headers, name);
}

/* The server's clock, from its Date header. */
bool rec_reply_date(const rec_reply *reply, time_t *when);

#endif
