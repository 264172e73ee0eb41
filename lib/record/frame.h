/* One TFRecord frame: u64 length, masked CRC of the length, payload, masked CRC of the payload. */
#ifndef REC_RECORD_FRAME_H
#define REC_RECORD_FRAME_H

#include "base/checksum.h"

#define REC_HEADER_BYTES 12
#define REC_FOOTER_BYTES 4
#define REC_FRAMING_BYTES 16

static inline uint32_t rec_crc_mask(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

static inline uint32_t rec_crc_unmask(uint32_t masked)
{
    masked -= 0xa282ead8U;
    return masked << 15 | masked >> 17;
}

static inline bool rec_header_is_valid(const uint8_t *header)
{
    return rec_crc_mask(rec_crc32c(0, header, 8)) == rec_load32(header + 8);
}

/* Writes header and footer round a payload that already lies at frame + REC_HEADER_BYTES. */
static inline void rec_frame_seal(uint8_t *frame, size_t payload_bytes)
{
    uint8_t *payload = frame + REC_HEADER_BYTES;
    rec_store64(frame, payload_bytes);
    rec_store32(frame + 8, rec_crc_mask(rec_crc32c(0, frame, 8)));
    rec_store32(payload + payload_bytes, rec_crc_mask(rec_crc32c(0, payload, payload_bytes)));
}

/* The next two are for whole frames that were checked. */
static inline size_t rec_frame_size(const uint8_t *frame)
{
    return (size_t)rec_load64(frame) + REC_FRAMING_BYTES;
}

static inline rec_view rec_frame_payload(const uint8_t *frame)
{
    return rec_view_of(frame + REC_HEADER_BYTES, (size_t)rec_load64(frame));
}

#endif
