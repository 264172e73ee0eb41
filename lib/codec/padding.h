/* Tells the zeros with which a writer fills its last block from zeros that stand for lost data. */
#ifndef REC_CODEC_PADDING_H
#define REC_CODEC_PADDING_H

#include "base/bytes.h"

#define REC_TAR_BLOCK_BYTES UINT64_C(512)

/*
 * Whether this many zeros, which stop at the offset `end`, just fill up a record. tar writes whole
 * records of 20 blocks, or as many as -b says. On a pipe, bsdtar pads a compressed tar and a zip in
 * the same way.
 */
bool rec_fills_tar_record(uint64_t zeros, uint64_t end);
size_t rec_count_leading_zeros(rec_view bytes);
/* The size of `bytes` without the zeros at their end. */
size_t rec_size_before_zeros(rec_view bytes);

#endif
