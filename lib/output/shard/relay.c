#include "output/shard/relay.h"

#include "base/alloc.h"
#include "base/cancel.h"

rec_status rec_relay_frame(const rec_relay *relay, size_t split, rec_position at,
                           uint64_t frame_bytes, bool *intact, rec_error *err)
{
    rec_batch part = {.frame_bytes = frame_bytes};
    uint32_t crc = 0;
    *intact = frame_bytes >= rec_frame_bytes(0);
    while (*intact && part.count == 0) {
        rec_fragment_advance(&part, relay->buffer, REC_RELAY_BYTES);
        REC_TRY(rec_cancel_check(err));
        REC_TRY(relay->read(relay->context, relay->buffer, part.bytes.size, err));
        *intact = rec_fragment_check(&part, &crc);
        rec_progress_add(relay->observer, part.bytes.size);
        if (*intact)
            REC_TRY(relay->outlet->take(relay->outlet, split, at, &part, err));
    }
    return REC_OK;
}
