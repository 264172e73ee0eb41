/* Takes over from the framer at a record that fails: finds the end of the damage, and its cause. */
#ifndef REC_CONTAINER_TFRECORD_EXTENT_H
#define REC_CONTAINER_TFRECORD_EXTENT_H

#include "container/seek_buffer.h"
#include "container/tfrecord/damage.h"

/* What one stream's extents share. */
typedef struct rec_extents rec_extents;

/* Borrows `buffer`. With `brief`, it does not look far for an extent's end. */
rec_extents *rec_extents_new(rec_seek_buffer *buffer, uint64_t whole_bytes, bool brief);
void rec_extents_free(rec_extents *extents);
/* Whether the stream's writer is known to store this value in place of payload CRCs. */
bool rec_extents_is_constant(const rec_extents *extents, uint32_t stored_crc);
/* Says that the latest damage's head is no longer needed. */
void rec_extents_release(rec_extents *extents);

/*
 * Completes `damage`, of which the framer has set failed, record, offset, payload_bytes, the CRCs
 * and what was seen. Its head is that read's bytes, if the framer still has them.
 */
REC_MUST rec_status rec_extent_measure(rec_extents *extents, rec_damage *damage, rec_error *err);

/* Moves `*offset` on to the next valid header before `limit`, or else to `limit` or the end. */
REC_MUST rec_status rec_find_header(rec_seek_buffer *buffer, uint64_t *offset, uint64_t limit,
                                    rec_error *err);

#endif
