/* A range of one version of an object, read in order and resumed at the byte where it breaks. */
#ifndef REC_STORE_HTTP_RANGE_H
#define REC_STORE_HTTP_RANGE_H

#include "store/http/protocol.h"

/* Small enough to be still in the core's cache when it is consumed. */
#define REC_RANGE_STEP_BYTES ((size_t)256 << 10)

/* The caller sets the first group and zeroes the rest. It must not move once it is open. */
typedef struct {
    rec_remote *remote;
    const char *path, *name;
    uint64_t offset; /* of the next byte */
    uint64_t end;    /* may pass the object's; REC_UNKNOWN for all of it */
    /* Unless is_pinned, the first reply settles it. The size may stay REC_UNKNOWN. */
    rec_file_info info;
    bool is_pinned;

    rec_call call;
    char *target;
    bool has_ranges;     /* as far as is known, the server can start anywhere */
    uint64_t unwanted;   /* bytes before `offset` from a server that ignores ranges */
    uint64_t resumed_at; /* the offset at the latest request */
} rec_http_range;

REC_MUST rec_status rec_http_range_open(rec_http_range *range, rec_error *err);
/* Fills `into`; fewer bytes only at the end. */
REC_MUST rec_status rec_http_range_read(rec_http_range *range, uint8_t *into, size_t size,
                                        size_t *got, rec_error *err);
void rec_http_range_close(rec_http_range *range);

/* From Content-Length; REC_UNKNOWN if there is none. */
uint64_t rec_reply_length(const rec_reply *reply);

#endif
