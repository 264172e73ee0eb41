/* Passes one frame of a known size to an outlet, through a small buffer, and checks it meanwhile.
 */
#ifndef REC_OUTPUT_SHARD_RELAY_H
#define REC_OUTPUT_SHARD_RELAY_H

#include "base/alloc.h"
#include "output/shard/sharder.h"

#define REC_RELAY_BYTES (256 * REC_KIB)

typedef struct {
    /* Copies exactly `size` more bytes of the frame. */
    rec_status (*read)(void *context, uint8_t *into, size_t size, rec_error *err);
    void *context;
    uint8_t *buffer; /* of REC_RELAY_BYTES */
    rec_record_sink *outlet;
    rec_observer *observer;
} rec_relay;

/* The end of a frame that is not `intact` is withheld. */
REC_MUST rec_status rec_relay_frame(const rec_relay *relay, size_t split, rec_position at,
                                    uint64_t frame_bytes, bool *intact, rec_error *err);

#endif
