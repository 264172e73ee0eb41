/*
 * Finds where records go on after their framing is lost.
 *
 * A valid header is not enough, since a payload can contain frames. A place counts if the CRC
 * before it proves the damaged record's length, or if it starts an intact record and a chain of
 * headers that could not lie inside a payload: one that reaches the end of the stream, goes on
 * for REC_RESYNC_HORIZON, or stops at what is plainly other damage. Work on places that fail is
 * limited to a multiple of the offset reached; what that cannot settle stays damaged.
 */
#ifndef REC_CONTAINER_TFRECORD_RESYNC_H
#define REC_CONTAINER_TFRECORD_RESYNC_H

#include "container/seek_buffer.h"
#include "container/tfrecord/damage.h"

#define REC_RESYNC_HORIZON (3 * REC_MIB)

/* Follows the runs of zeros in bytes that are fed in order. Starts zeroed. */
typedef struct {
    uint64_t current;
    uint64_t longest, longest_at;
    uint64_t long_runs;
} rec_zero_runs;

#define REC_LONG_ZERO_RUN 64

void rec_zero_runs_feed(rec_zero_runs *runs, uint64_t offset, rec_view bytes);

typedef struct {
    uint64_t start;       /* of the damaged record */
    uint64_t from;        /* the first place to try */
    uint64_t claimed_end; /* by that record's header if it is valid, or else 0 */
    uint64_t give_up;     /* the last place to try; REC_UNKNOWN for the end of the stream */
    uint64_t *wasted;     /* bytes examined in vain so far in this stream */

    uint64_t found; /* where the records go on, or where the search ended */
    bool proven;    /* the bytes from start to found are one record with an intact payload */
    uint64_t doubtful_frames;
    rec_zero_runs zeros; /* from `from` to `found` */
} rec_resync_search;

REC_MUST rec_status rec_resync(rec_seek_buffer *buffer, rec_resync_search *search, rec_error *err);
/* Charges for examining `bytes` in vain at `offset`; false if the budget does not allow it. */
bool rec_resync_afford(uint64_t *wasted, uint64_t offset, uint64_t bytes);

/* Moves `*offset` on to the next valid header before `limit`, or else to `limit` or the end. */
REC_MUST rec_status rec_find_header(rec_seek_buffer *buffer, uint64_t *offset, uint64_t limit,
                                    rec_error *err);
/* Whether the bytes from `start` to `end` have an intact payload, whatever their header. */
REC_MUST rec_status rec_check_payload(rec_seek_buffer *buffer, uint64_t start, uint64_t end,
                                      bool *intact, rec_error *err);
/* Whether the stream ends at `offset`, or has a header there that is at most one bit wrong. */
REC_MUST rec_status rec_is_boundary(rec_seek_buffer *buffer, uint64_t offset, bool *is,
                                    rec_error *err);

#endif
