/* Private to this layer: compresses one block of a deflate stream, apart from all the others. */
#ifndef REC_CODEC_DEFLATE_BLOCK_H
#define REC_CODEC_DEFLATE_BLOCK_H

#include "base/alloc.h"
#include "base/error.h"

#define REC_DEFLATE_HISTORY_BYTES (32 * REC_KIB)
/* What one call allocates, with either library. */
#define REC_DEFLATE_WORK_BYTES (512 * REC_KIB)

typedef struct {
    const uint8_t *data;
    size_t size;
    size_t history_bytes; /* of the stream, lying just before `data` */
    bool last;
} rec_deflate_block;

size_t rec_deflate_bound(size_t size);
/* Replaces the content of `out` with whole bytes, to which the next block's can be joined. */
REC_MUST bool rec_deflate_block_compress(const rec_deflate_block *block, int level, rec_buf *out);

#endif
