/*
 * Records in memory. Whatever container they came from, they lie as TFRecord frames, with their
 * checksums, so that a fault in memory never gets a fresh one. Those frames are not the file's
 * bytes: ask a record for its place, and never add up sizes to find it.
 */
#ifndef REC_RECORD_BATCH_H
#define REC_RECORD_BATCH_H

#include "record/frame.h"

typedef struct {
    uint64_t index;  /* of the record in its file */
    uint64_t offset; /* the container's own: in TFRecord, the header's in the uncompressed stream */
} rec_record_place;

/*
 * Whole records, or a fragment of one large record. A record's first fragment has its whole
 * header. Its last has the whole footer, and is handed over only once the payload is checked.
 */
typedef struct {
    rec_view bytes;
    size_t count;    /* records that end in this batch */
    uint64_t record; /* these two are the place of the first record here */
    uint64_t offset;
    bool fragment;
    uint64_t fragment_at; /* where in its frame the fragment starts */
    uint64_t frame_bytes; /* the size of that whole frame */
    /* One for each record; NULL if the file holds these very frames, one after the other. */
    const rec_record_place *places;
    bool end; /* the input is used up, and this batch is empty; others may be empty too */
} rec_batch;

typedef struct {
    rec_view payload, frame;
    rec_record_place place;
} rec_record;

/* Takes the first record off a batch of whole records. False if there is none. */
static inline bool rec_batch_next(rec_batch *batch, rec_record *record)
{
    if (batch->count == 0)
        return false;
    const uint8_t *frame = batch->bytes.data;
    size_t size = rec_frame_size(frame);
    *record = (rec_record){
        rec_frame_payload(frame), rec_view_of(frame, size), {batch->record, batch->offset}};
    batch->bytes = rec_view_of(frame + size, batch->bytes.size - size);
    batch->count--;
    batch->record++;
    batch->offset += size;
    if (batch->places && batch->count > 0) {
        batch->places++;
        batch->record = batch->places->index;
        batch->offset = batch->places->offset;
    }
    return true;
}

/* Takes up to `count` whole records off a batch, and stops once it has `bytes` or more. */
static inline rec_batch rec_batch_take(rec_batch *batch, uint64_t count, uint64_t bytes)
{
    rec_batch front = *batch;
    rec_record record;
    if (count >= batch->count && bytes >= batch->bytes.size) {
        *batch = (rec_batch){.record = front.record + front.count,
                             .offset = front.offset + front.bytes.size};
        return front;
    }
    while (front.count - batch->count < count && front.bytes.size - batch->bytes.size < bytes)
        if (!rec_batch_next(batch, &record))
            break;
    front.count -= batch->count;
    front.bytes.size -= batch->bytes.size;
    return front;
}

/*
 * Passes one frame of any size through a small buffer. Start with only `frame_bytes` set and a CRC
 * of 0, and repeat until `count` is 1: advance, fill the buffer, then seal or check. A frame that
 * fits the buffer comes out whole.
 */
void rec_fragment_advance(rec_batch *part, const uint8_t *buffer, size_t room);
/* Where the payload lies in a fragment. */
rec_view rec_fragment_payload(const rec_batch *part);
/* For a new record, once this part of its payload is in place. */
void rec_fragment_seal(const rec_batch *part, uint8_t *buffer, uint32_t *crc);
/* For a frame that is read back. False once it shows damage. */
bool rec_fragment_check(const rec_batch *part, uint32_t *crc);

#endif
