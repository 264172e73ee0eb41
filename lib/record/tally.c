#include "record/tally.h"

#include <inttypes.h>
#include <stdio.h>

#define DIGEST_PREFIX "v1:"

void rec_tally_add_batch(rec_tally *tally, const rec_batch *batch)
{
    if (batch->count == 0)
        return;
    const uint8_t *at = batch->bytes.data, *end = at + batch->bytes.size;
    if (batch->fragment) {
        rec_tally_add(tally, batch->frame_bytes - REC_FRAMING_BYTES,
                      rec_load32(end - REC_FOOTER_BYTES));
        return;
    }
    rec_tally sum = *tally;
    while (at < end) {
        size_t size = rec_frame_size(at);
        /* Each header is found through the last, and may lie in the cache of another core. */
        for (size_t ahead = 0; size <= 1024 && ahead < size && ahead + 2048 < (size_t)(end - at);
             ahead += 64)
            __builtin_prefetch(at + 2048 + ahead);
        at += size;
        rec_tally_add(&sum, size - REC_FRAMING_BYTES, rec_load32(at - REC_FOOTER_BYTES));
    }
    *tally = sum;
}

void rec_tally_merge(rec_tally *tally, const rec_tally *other)
{
    tally->records += other->records;
    tally->payload_bytes += other->payload_bytes;
    tally->digest += other->digest;
}

bool rec_tally_equal(const rec_tally *a, const rec_tally *b)
{
    return a->records == b->records && a->payload_bytes == b->payload_bytes &&
           a->digest == b->digest;
}

rec_short_text rec_digest_text(uint64_t digest)
{
    rec_short_text label;
    snprintf(label.text, sizeof label.text, DIGEST_PREFIX "%016" PRIx64, digest);
    return label;
}

void rec_tally_to_json(const rec_tally *tally, json_object *object)
{
    rec_json_set_count(object, "records", tally->records);
    rec_json_set_count(object, "payload_bytes", tally->payload_bytes);
    rec_json_set_text(object, "digest", rec_digest_text(tally->digest).text);
}

bool rec_tally_from_json(json_object *object, rec_tally *tally)
{
    const char *digest = rec_json_text(object, "digest");
    return rec_json_count(object, "records", &tally->records) &&
           rec_json_count(object, "payload_bytes", &tally->payload_bytes) && digest &&
           rec_starts_with(digest, DIGEST_PREFIX) &&
           rec_parse_hex(digest + strlen(DIGEST_PREFIX), &tally->digest);
}
