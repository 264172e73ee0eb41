/*
 * The frame, which is a record's form in memory, and in a TFRecord file too:
 *
 *   u64 length | masked CRC-32C of the length | payload | masked CRC-32C of the payload
 *
 * The layout is for this folder and TFRecord's own code. All other code uses the functions from
 * rec_frame_bytes on.
 */
#ifndef REC_RECORD_FRAME_H
#define REC_RECORD_FRAME_H

#include "base/checksum.h"

#define REC_HEADER_BYTES 12
#define REC_FOOTER_BYTES 4
#define REC_FRAMING_BYTES 16
/* A search does not take a header that claims more than a tebibyte for one. */
#define REC_MAX_PAYLOAD_BYTES ((uint64_t)1 << 40)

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

/* The first of `count` places that holds a valid header, or `count`. Reads 11 bytes further. */
size_t rec_frames_find_header(const uint8_t *data, size_t count);

/* The size of the frame round a payload. A length that is absurd still gives no overflow. */
static inline uint64_t rec_frame_bytes(uint64_t payload_bytes)
{
    return (payload_bytes < UINT64_MAX / 4 ? payload_bytes : UINT64_MAX / 4) + REC_FRAMING_BYTES;
}

static inline uint64_t rec_payload_bytes(uint64_t frame_bytes)
{
    return frame_bytes - REC_FRAMING_BYTES;
}

/* So much of a frame's start tells the size that it claims, and whether to believe that. */
#define REC_FRAME_START_BYTES REC_HEADER_BYTES

static inline uint64_t rec_frame_claimed_bytes(const uint8_t *start)
{
    return rec_frame_bytes(rec_load64(start));
}

/* The same, or 0 if the claim fails its check. */
static inline uint64_t rec_frame_checked_bytes(const uint8_t *start)
{
    return rec_header_is_valid(start) ? rec_frame_claimed_bytes(start) : 0;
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

/*
 * Builds a frame at the end of `frames`: reserve, write the payload where that says, and seal.
 * Only sealing adds it to the buffer's size, so a frame is abandoned by not sealing it.
 */
static inline uint8_t *rec_frame_reserve(rec_buf *frames, size_t payload_bytes)
{
    return rec_buf_reserve(frames, payload_bytes + REC_FRAMING_BYTES) + REC_HEADER_BYTES;
}

void rec_frame_seal(rec_buf *frames, size_t payload_bytes);

/* For a payload whose size is not known before: append it to `frames` between these two calls. */
static inline size_t rec_frame_begin(rec_buf *frames)
{
    rec_buf_reserve(frames, REC_HEADER_BYTES);
    return frames->size += REC_HEADER_BYTES;
}

/* Takes what the first returned, and yields the payload, as if it had been reserved and written. */
static inline rec_view rec_frame_end(rec_buf *frames, size_t begun)
{
    size_t payload_bytes = frames->size - begun;
    frames->size = begun - REC_HEADER_BYTES;
    return rec_view_of(rec_frame_reserve(frames, payload_bytes), payload_bytes);
}

#endif
