/*
 * Cuts a stream into parts, and sends them on threads of their own while the next one fills.
 * A part stays in memory until it is acknowledged, so that a pipe's data can be sent again.
 */
#ifndef REC_STORE_HTTP_PARTS_H
#define REC_STORE_HTTP_PARTS_H

#include "base/cancel.h"
#include "store/http/protocol.h"

#define REC_MAX_PARTS_AT_ONCE 8
#define REC_MAX_PART_BYTES ((uint64_t)5 << 30)

/* How large parts are: they grow, so that a stream of unknown length fits the limit on them. */
typedef struct {
    size_t first_bytes, most_bytes;
} rec_part_plan;

/* `fixed_bytes` and `expected_bytes` may be 0. Fails at once if that much cannot fit. */
REC_MUST rec_status rec_part_plan_make(const rec_protocol *protocol, uint64_t fixed_bytes,
                                       uint64_t expected_bytes, size_t memory_bytes,
                                       rec_part_plan *plan, rec_error *err);
/* Makes all parts equal, and larger, since they can then not grow with the object. */
void rec_part_plan_level(rec_part_plan *plan, uint64_t expected_bytes);
size_t rec_part_plan_bytes(const rec_part_plan *plan, size_t number);

/* Starts zeroed; the caller then sets the first group. It must not move while parts are sent. */
typedef struct {
    rec_object_write *write;
    rec_part_plan plan;
    size_t memory_bytes;
    uint64_t expected_bytes;

    rec_buf filling;
    size_t sent_count;
    uint64_t sent_bytes;
    uint32_t sent_crc32c;
    struct rec_flight *flights[REC_MAX_PARTS_AT_ONCE]; /* oldest first */
    size_t flight_count;
    rec_cancel_scope scope;
} rec_parts;

/* Copies what fits into the current part, and takes that off `bytes`. */
REC_MUST rec_status rec_parts_fill(rec_parts *parts, rec_view *bytes, rec_error *err);
/*
 * Starts sending the current part, but for its last `keep_bytes`. The upload must be open.
 * `crc32c` is of all the bytes so far, as the writer gave them. The part's own is derived from it,
 * so bytes that change while they wait here are refused by the server.
 */
REC_MUST rec_status rec_parts_send(rec_parts *parts, size_t keep_bytes, uint32_t crc32c,
                                   rec_error *err);
/* Waits for every part, and leaves their receipts in the write. */
REC_MUST rec_status rec_parts_wait(rec_parts *parts, rec_error *err);
/* Cancels the parts under way, and frees the current one. */
void rec_parts_release(rec_parts *parts);
/* Those of an object that upload.c is staging, so that a test can damage them in memory. */
rec_parts *rec_staged_parts(rec_staged *staged);

#endif
