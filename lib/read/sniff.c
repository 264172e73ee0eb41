#include "read/sniff.h"

#include "container/tfrecord/chain.h"
#include "container/tfrecord/syndrome.h"

/* One noisy start in a thousand passes for zlib, but such noise does not decode. */
static bool is_noise_before_records(rec_view head)
{
    size_t places = head.size - REC_HEADER_BYTES + 1;
    if (rec_chain_find_header(head.data, places) == places)
        return false;
    rec_error err = {0};
    rec_view decoded = {0};
    rec_source *stored = rec_source_from_memory(head, head.size);
    rec_source *decoder = rec_decoder_new(REC_ZLIB, &stored);
    rec_status status = rec_source_peek(decoder, REC_HEADER_BYTES, &decoded, &err);
    bool starts_well =
        status == REC_OK && decoded.size >= REC_HEADER_BYTES && rec_header_is_valid(decoded.data);
    while (!starts_well && status == REC_OK && decoded.size > 0)
        status = rec_source_next(decoder, &decoded, &err);
    bool noise = !starts_well && rec_decoder_get_state(decoder)->fault == REC_DECODE_DAMAGED;
    rec_source_free(decoder);
    return noise;
}

rec_compression rec_sniff_compression(rec_view head)
{
    rec_flip flip;
    uint64_t length;
    rec_compression compression = rec_compression_of_content(head);
    if (compression == REC_PLAIN || head.size < REC_HEADER_BYTES)
        return compression;
    /* A length can spell a codec's magic, so a header that is valid, or nearly so, comes first. */
    if (rec_header_is_valid(head.data) || rec_locate_header_flip(head.data, &flip, &length))
        return REC_PLAIN;
    if (compression == REC_ZLIB &&
        (rec_load32(head.data + 4) == 0 || is_noise_before_records(head)))
        return REC_PLAIN;
    return compression;
}
