/* Counts records and sums their digest, which depends on neither order nor sharding. */
#ifndef REC_RECORD_TALLY_H
#define REC_RECORD_TALLY_H

#include "base/text.h"
#include "json/json.h"
#include "record/batch.h"

/* Starts zeroed. */
typedef struct {
    uint64_t records;
    uint64_t payload_bytes;
    uint64_t digest;
} rec_tally;

/* Version 1 of the digest; reckit(5) specifies it. */
static inline void rec_tally_add(rec_tally *tally, uint64_t payload_bytes, uint32_t masked_crc)
{
    tally->records++;
    tally->payload_bytes += payload_bytes;
    tally->digest +=
        rec_mix64(((payload_bytes << 32 | payload_bytes >> 32) ^ masked_crc) + 0x9e3779b97f4a7c15U);
}

static inline uint64_t rec_tally_framed_bytes(const rec_tally *tally)
{
    return tally->payload_bytes + tally->records * REC_FRAMING_BYTES;
}

/* Adds the intact frames that `bytes` starts with to `tally`, and returns their size. */
size_t rec_frames_check(rec_view bytes, rec_tally *tally);
/* The same with no special instruction. */
size_t rec_frames_check_portable(rec_view bytes, rec_tally *tally);

void rec_tally_add_batch(rec_tally *tally, const rec_batch *batch);
void rec_tally_merge(rec_tally *tally, const rec_tally *other);
bool rec_tally_equal(const rec_tally *a, const rec_tally *b);
/* "v1:" and 16 hex digits. */
rec_short_text rec_digest_text(uint64_t digest);

/* As the members "records", "payload_bytes" and "digest". */
void rec_tally_to_json(const rec_tally *tally, json_object *object);
bool rec_tally_from_json(json_object *object, rec_tally *tally);

#endif
