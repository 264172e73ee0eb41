#include "codec/encoder.h"

#include "base/alloc.h"

/* More threads than this outrun the one that feeds them, and only cost memory. */
static unsigned useful_threads(unsigned threads)
{
    return REC_MAX(1U, REC_MIN(threads, 16U));
}

rec_status rec_encoder_new(rec_codec codec, unsigned threads, rec_sink *stored, rec_sink **encoder,
                           rec_error *err)
{
    if (codec.compression == REC_PLAIN)
        return rec_fail(err, REC_UNSUPPORTED, "plain output has no encoder");
    *encoder = codec.compression == REC_ZSTD
                   ? rec_zstd_sink_new(codec.level, useful_threads(threads), stored)
                   : rec_deflate_sink_new(codec, useful_threads(threads), stored);
    return REC_OK;
}

size_t rec_encoder_memory(rec_codec codec, unsigned threads)
{
    if (codec.compression == REC_PLAIN)
        return 0;
    return codec.compression == REC_ZSTD
               ? rec_zstd_sink_memory(codec.level, useful_threads(threads))
               : rec_deflate_sink_memory(useful_threads(threads));
}
