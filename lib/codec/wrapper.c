#include "codec/wrapper.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

rec_wrapper rec_wrapper_start(rec_compression compression)
{
    return (rec_wrapper){compression, compression == REC_ZLIB ? 1 : 0, 0};
}

void rec_wrapper_add(rec_wrapper *wrapper, rec_view decoded)
{
    wrapper->checksum = wrapper->compression == REC_ZLIB
                            ? isal_adler32(wrapper->checksum, decoded.data, decoded.size)
                            : crc32_gzip_refl(wrapper->checksum, decoded.data, decoded.size);
    wrapper->decoded_bytes += decoded.size;
}

void rec_wrapper_join(rec_wrapper *wrapper, const rec_wrapper *later)
{
    z_off_t size = (z_off_t)later->decoded_bytes;
    wrapper->checksum = (uint32_t)(wrapper->compression == REC_ZLIB
                                       ? adler32_combine(wrapper->checksum, later->checksum, size)
                                       : crc32_combine(wrapper->checksum, later->checksum, size));
    wrapper->decoded_bytes += later->decoded_bytes;
}

rec_view rec_wrapper_header(const rec_wrapper *wrapper)
{
    static const uint8_t gzip[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    static const uint8_t zlib[] = {0x78, 0x9c};
    return wrapper->compression == REC_ZLIB ? rec_view_of(zlib, sizeof zlib)
                                            : rec_view_of(gzip, sizeof gzip);
}

size_t rec_wrapper_trailer(const rec_wrapper *wrapper, uint8_t trailer[REC_TRAILER_MAX_BYTES])
{
    if (wrapper->compression == REC_ZLIB) {
        rec_store32(trailer, __builtin_bswap32(wrapper->checksum));
        return 4;
    }
    rec_store32(trailer, wrapper->checksum);
    rec_store32(trailer + 4, (uint32_t)wrapper->decoded_bytes);
    return 8;
}
