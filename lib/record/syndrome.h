/*
 * What the difference between a stored and a computed CRC says about the damage. Each answer
 * takes time linear in the record, and can be a coincidence.
 */
#ifndef REC_RECORD_SYNDROME_H
#define REC_RECORD_SYNDROME_H

#include "record/frame.h"

/* CRC-32C gives the same syndrome to bits that lie this many bytes apart. */
#define REC_SYNDROME_PERIOD_BYTES ((uint64_t)256 << 20)

typedef struct {
    uint64_t byte; /* from the start of what was examined */
    unsigned bit;  /* 0 is the lowest */
} rec_flip;

/* The one bit whose flip changes the CRC of `size` bytes by `syndrome`, if there is one. */
bool rec_locate_flip(uint32_t syndrome, uint64_t size, rec_flip *flip);
/* The same for `size` bytes and the masked CRC that follows them, where the bit may lie too. */
bool rec_locate_checked_flip(uint32_t computed_crc, uint32_t stored_masked, uint64_t size,
                             rec_flip *flip);
/* The one bit that keeps a bad header from being valid, and the length with that bit restored. */
bool rec_locate_header_flip(const uint8_t *header, rec_flip *flip, uint64_t *length);
/* The chance that random damage to `size` bytes and their CRC passes for one flipped bit. */
double rec_flip_coincidence(uint64_t size);

/* Where `extra` bytes must be taken out of `payload` for it to have this CRC, if anywhere. */
bool rec_locate_insertion(rec_view payload, size_t extra, uint32_t stored_masked, size_t *at);

#endif
