/* Spreads one stream of whole records over threads, in chunks, and gathers the results in order. */
#ifndef REC_STREAM_FAN_OUT_H
#define REC_STREAM_FAN_OUT_H

#include "base/error.h"
#include "record/batch.h"

typedef struct {
    rec_batch batch;
    size_t slot; /* below rec_fan_out_slots(threads): where to leave a result for `gather` */
    unsigned worker;
    bool alone; /* so large that no other chunk is in memory, and all before it are gathered */
} rec_fan_chunk;

typedef struct {
    /* As rec_reader_next, but with no fragments. One call at a time. */
    rec_status (*next)(void *context, rec_batch *batch, rec_error *err);
    /* Many calls at once; each worker gets its chunks in order. */
    rec_status (*work)(void *context, const rec_fan_chunk *chunk, rec_error *err);
    /* In order, on the calling thread, even for the chunk on which `work` failed. Optional. */
    rec_status (*gather)(void *context, const rec_fan_chunk *chunk, rec_error *err);
    void *context;
    unsigned threads;
    size_t memory_bytes; /* for the copies of chunks */
} rec_fan_out_steps;

size_t rec_fan_out_slots(unsigned threads);
REC_MUST rec_status rec_fan_out(const rec_fan_out_steps *steps, rec_error *err);

/* The same for one record, which the batch must have. */
static inline rec_batch rec_batch_take_one(rec_batch *batch)
{
    size_t size = rec_frame_size(batch->bytes.data);
    rec_batch front = {{batch->bytes.data, size}, 1, batch->record, .offset = batch->offset};
    batch->bytes = rec_view_of(batch->bytes.data + size, batch->bytes.size - size);
    batch->count--;
    batch->record++;
    batch->offset += size;
    return front;
}

#endif
