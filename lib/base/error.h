/*
 * Fallible calls return a rec_status and fill a caller-owned rec_error, which starts zeroed.
 * The first error wins, so cleanup cannot hide it: clear an error that you handle and go on from.
 * Messages hold users' text as it is; commands escape it when they print.
 */
#ifndef REC_BASE_ERROR_H
#define REC_BASE_ERROR_H

#include "base/finding.h"

typedef enum {
    REC_OK,
    REC_BAD_DATA,  /* exit status 1 */
    REC_USAGE,     /* 2 */
    REC_UNSTABLE,  /* 4: the stored data is good, but this machine returned wrong bytes */
    REC_NOT_FOUND, /* 3, like all that follow */
    REC_EXISTS,    /* also: another writer is there */
    REC_DENIED,
    REC_IO,
    REC_UNREADABLE, /* the medium failed to deliver a range */
    REC_CHANGED,    /* the file is no longer the version that was pinned */
    REC_LIMIT,
    REC_UNSUPPORTED,
    REC_CANCELLED,
    REC_CLOSED, /* the reader of standard output went away */
    REC_AGAIN,  /* a guess was wrong: start the job again without it */
} rec_status;

#define REC_MUST __attribute__((warn_unused_result))

typedef struct {
    rec_status status;
    char message[3072];
    char hint[512];
    bool has_finding;
    rec_finding finding;
} rec_error;

void rec_error_set(rec_error *err, rec_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Records an error and yields `status`. A macro, so that analysers see which status it is. */
#define rec_fail(err, status, ...) (rec_error_set((err), (status), __VA_ARGS__), (status))
/* Appends the text of `errnum`, and derives the status from it. */
rec_status rec_fail_errno(rec_error *err, int errnum, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Fails because of a finding, which --json then prints whole. */
rec_status rec_fail_finding(rec_error *err, const rec_finding *finding);
/* Says what to do about the error, unless it has a hint already. Returns its status. */
rec_status rec_hint(rec_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts `TEXT: ` before the message. Returns the error's status. */
rec_status rec_error_prefix(rec_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Takes over an error from another thread or attempt. Returns the status of `from`. */
rec_status rec_error_copy(rec_error *err, const rec_error *from);
void rec_error_clear(rec_error *err);

/* Returns early on failure; for functions that have nothing to release. */
#define REC_TRY(call)                                                                              \
    do {                                                                                           \
        rec_status tried = (call);                                                                 \
        if (tried != REC_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

#endif
