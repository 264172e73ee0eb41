/* The fast path: checks a chain of whole frames in memory, several at a time where the CPU can. */
#ifndef REC_CONTAINER_TFRECORD_CHAIN_H
#define REC_CONTAINER_TFRECORD_CHAIN_H

#include "record/tally.h"

/* A search does not take a header that claims more than a tebibyte for one. */
#define REC_MAX_PAYLOAD_BYTES ((uint64_t)1 << 40)

/* Adds the intact frames that `bytes` starts with to `tally`, and returns their size. */
size_t rec_chain_check(rec_view bytes, rec_tally *tally);
/* The same with no special instruction. */
size_t rec_chain_check_portable(rec_view bytes, rec_tally *tally);
/* The first of `count` places that holds a valid header, or `count`. Reads 11 bytes further. */
size_t rec_chain_find_header(const uint8_t *data, size_t count);

/* Does what rec_frame_seal does, and faster for a small record. */
void rec_chain_seal(uint8_t *frame, size_t payload_bytes);

#endif
