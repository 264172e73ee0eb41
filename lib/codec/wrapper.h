/* Private to this layer: the checksum and trailer that gzip and zlib put around deflate data. */
#ifndef REC_CODEC_WRAPPER_H
#define REC_CODEC_WRAPPER_H

#include "codec/codec.h"

#define REC_TRAILER_MAX_BYTES 8

typedef struct {
    rec_compression compression;
    uint32_t checksum;
    uint64_t decoded_bytes;
} rec_wrapper;

rec_wrapper rec_wrapper_start(rec_compression compression);
void rec_wrapper_add(rec_wrapper *wrapper, rec_view decoded);
/* Adds what `later` summed on its own. */
void rec_wrapper_join(rec_wrapper *wrapper, const rec_wrapper *later);
/* The header that TensorFlow writes: no name and no time. */
rec_view rec_wrapper_header(const rec_wrapper *wrapper);
/* Returns the trailer's size. Its first four bytes are the checksum. */
size_t rec_wrapper_trailer(const rec_wrapper *wrapper, uint8_t trailer[REC_TRAILER_MAX_BYTES]);

#endif
