/* Takes over from the framer at a record that fails: finds the end of the damage, and its cause. */
#ifndef REC_CONTAINER_TFRECORD_EXTENT_H
#define REC_CONTAINER_TFRECORD_EXTENT_H

#include "container/tfrecord/resync.h"

/* What one stream's extents share. Zero it, then set the first group. */
typedef struct {
    rec_seek_buffer *buffer;
    uint64_t whole_bytes;
    bool brief; /* do not look far for an extent's end */

    uint64_t wasted;
    uint64_t last_end; /* of the latest extent */
    bool has_constant; /* the writer stores `constant` in place of payload CRCs */
    uint32_t constant;
    rec_buf head;
    rec_charge charge; /* for a large head */
} rec_extents;

/*
 * Completes `damage`, of which the framer has set failed, record, offset, payload_bytes, the CRCs
 * and what was seen. `seen` is that read's bytes, if the framer still has them.
 */
REC_MUST rec_status rec_extent_measure(rec_extents *extents, rec_view seen, rec_damage *damage,
                                       rec_error *err);

#endif
