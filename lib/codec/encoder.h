/* Private to this layer: the encoder of each format, as rec_encoder_new and _memory promise. */
#ifndef REC_CODEC_ENCODER_H
#define REC_CODEC_ENCODER_H

#include "codec/codec.h"

rec_sink *rec_deflate_sink_new(rec_codec codec, unsigned threads, rec_sink *stored);
size_t rec_deflate_sink_memory(unsigned threads);

rec_sink *rec_zstd_sink_new(int level, unsigned threads, rec_sink *stored);
size_t rec_zstd_sink_memory(int level, unsigned threads);

#endif
