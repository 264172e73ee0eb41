#include "output/shard/relay.h"

#include "base/alloc.h"
#include "base/cancel.h"

rec_status rec_relay_frame(const rec_relay *relay, size_t split, rec_position at,
                           uint64_t frame_bytes, bool *intact, rec_error *err)
{
    uint8_t *bytes = relay->buffer;
    uint32_t crc = 0;
    *intact = frame_bytes >= REC_FRAMING_BYTES;
    for (uint64_t done = 0; *intact && done < frame_bytes;) {
        bool last = frame_bytes - done <= REC_RELAY_BYTES;
        size_t size = last ? frame_bytes - done : REC_RELAY_BYTES - REC_FOOTER_BYTES;
        size_t header = done == 0 ? REC_HEADER_BYTES : 0, footer = last ? REC_FOOTER_BYTES : 0;
        REC_TRY(rec_cancel_check(err));
        REC_TRY(relay->read(relay->context, bytes, size, err));
        crc = rec_crc32c(crc, bytes + header, size - header - footer);
        *intact = (!header || (rec_header_is_valid(bytes) &&
                               rec_load64(bytes) == frame_bytes - REC_FRAMING_BYTES)) &&
                  (!last || rec_crc_mask(crc) == rec_load32(bytes + size - footer));
        rec_batch batch = {.bytes = {bytes, size},
                           .count = last,
                           .fragment = size < frame_bytes,
                           .fragment_at = done,
                           .frame_bytes = frame_bytes};
        rec_progress_add(relay->observer, size);
        if (*intact)
            REC_TRY(relay->outlet->take(relay->outlet, split, at, &batch, err));
        done += size;
    }
    return REC_OK;
}
