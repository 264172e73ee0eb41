/* TFRecord: frames, one after the other, and perhaps compressed as a whole. */
#ifndef REC_CONTAINER_TFRECORD_TFRECORD_H
#define REC_CONTAINER_TFRECORD_TFRECORD_H

#include "container/container.h"

extern const rec_container rec_tfrecord;

/* TensorFlow names a record by the offset of its header, or by this one. */
static inline uint64_t rec_tfrecord_payload_offset(uint64_t header_offset)
{
    return header_offset + REC_HEADER_BYTES;
}

#endif
