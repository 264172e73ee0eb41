/*
 * Writes one gzip or zlib member. The data is cut into blocks at fixed offsets, and each is
 * compressed on its own with the 32 KiB before it as history, so threads do not change the bytes.
 * With several threads there are two batches of blocks: while one is compressed in the background,
 * the caller's thread writes out the other and fills it again.
 */
#include "base/cancel.h"
#include "base/parallel.h"
#include "codec/deflate_block.h"
#include "codec/encoder.h"
#include "codec/wrapper.h"

#include <stdlib.h>

#define BLOCK_BYTES (256 * REC_KIB)
#define BLOCKS_PER_THREAD 4

typedef struct {
    rec_buf compressed;
    rec_wrapper wrapper;
} block_result;

typedef struct {
    rec_codec codec;
    unsigned threads;
    uint8_t *data; /* with room for the history before it */
    size_t size, history_bytes;
    bool last;
    block_result *results;
    size_t result_count;
    rec_error error;
} batch;

typedef struct {
    rec_sink sink;
    rec_sink *stored;
    rec_wrapper wrapper;
    bool header_written;
    size_t batch_blocks;
    batch batches[2];
    batch *filling;
    batch *running; /* on `thread`, or NULL */
    pthread_t thread;
} deflate_sink;

static size_t blocks_in_batch(unsigned threads)
{
    return threads == 1 ? 1 : (size_t)threads * BLOCKS_PER_THREAD;
}

static rec_status compress_block(void *context, size_t index, unsigned worker, rec_error *err)
{
    (void)worker;
    const batch *work = context;
    block_result *result = &work->results[index];
    rec_deflate_block block = {
        .data = work->data + index * BLOCK_BYTES,
        .size = REC_MIN(BLOCK_BYTES, work->size - index * BLOCK_BYTES),
        .history_bytes = index == 0 ? work->history_bytes : REC_DEFLATE_HISTORY_BYTES,
        .last = work->last && index + 1 == work->result_count,
    };
    REC_TRY(rec_cancel_check(err));
    result->wrapper = rec_wrapper_start(work->codec.compression);
    rec_wrapper_add(&result->wrapper, rec_view_of(block.data, block.size));
    return rec_deflate_block_compress(&block, work->codec.level, &result->compressed, err);
}

static void *compress_batch(void *argument)
{
    batch *work = argument;
    work->result_count = REC_MAX(1, (work->size + BLOCK_BYTES - 1) / BLOCK_BYTES);
    work->error.status =
        rec_parallel_for(work->result_count, work->threads, compress_block, work, &work->error);
    return NULL;
}

static rec_status write_batch(deflate_sink *self, const batch *done, rec_error *err)
{
    if (!done)
        return REC_OK;
    if (done->error.status != REC_OK)
        return rec_error_copy(err, &done->error);
    if (!self->header_written)
        REC_TRY(rec_sink_write(self->stored, rec_wrapper_header(&self->wrapper), err));
    self->header_written = true;
    for (size_t i = 0; i < done->result_count; i++) {
        rec_wrapper_join(&self->wrapper, &done->results[i].wrapper);
        REC_TRY(rec_sink_write(self->stored, rec_buf_view(&done->results[i].compressed), err));
    }
    return REC_OK;
}

/* Returns the batch that was running, if any. */
static batch *wait_for_batch(deflate_sink *self)
{
    batch *done = self->running;
    if (done)
        pthread_join(self->thread, NULL);
    self->running = NULL;
    return done;
}

static void start_filling(deflate_sink *self, batch *next, const batch *previous)
{
    if (!next->data) {
        uint8_t *memory =
            rec_alloc_pages(REC_DEFLATE_HISTORY_BYTES + self->batch_blocks * BLOCK_BYTES);
        next->data = memory + REC_DEFLATE_HISTORY_BYTES;
        next->results = rec_alloc(self->batch_blocks, sizeof *next->results);
    }
    if (previous) {
        next->history_bytes = REC_DEFLATE_HISTORY_BYTES;
        memcpy(next->data - next->history_bytes,
               previous->data + previous->size - next->history_bytes, next->history_bytes);
    }
    next->size = 0;
    self->filling = next;
}

static rec_status send_full_batch(deflate_sink *self, rec_error *err)
{
    batch *full = self->filling;
    if (full->threads == 1) {
        compress_batch(full);
        start_filling(self, full, full);
        return write_batch(self, full, err);
    }
    const batch *done = wait_for_batch(self);
    REC_TRY(rec_thread_start(&self->thread, compress_batch, full, err));
    self->running = full;
    start_filling(self, &self->batches[full == &self->batches[0]], full);
    return write_batch(self, done, err);
}

static rec_status deflate_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    deflate_sink *self = (deflate_sink *)sink;
    size_t capacity = self->batch_blocks * BLOCK_BYTES;
    for (size_t at = 0; at < bytes.size;) {
        /* A full batch waits for the next byte, since only then is it known not to be the last. */
        if (self->filling->size == capacity)
            REC_TRY(send_full_batch(self, err));
        batch *open = self->filling;
        size_t part = REC_MIN(bytes.size - at, capacity - open->size);
        memcpy(open->data + open->size, bytes.data + at, part);
        open->size += part;
        at += part;
    }
    return REC_OK;
}

static rec_status deflate_finish(rec_sink *sink, rec_error *err)
{
    deflate_sink *self = (deflate_sink *)sink;
    REC_TRY(write_batch(self, wait_for_batch(self), err));
    self->filling->last = true;
    compress_batch(self->filling);
    REC_TRY(write_batch(self, self->filling, err));
    uint8_t trailer[REC_TRAILER_MAX_BYTES];
    size_t size = rec_wrapper_trailer(&self->wrapper, trailer);
    return rec_sink_write(self->stored, rec_view_of(trailer, size), err);
}

static void deflate_free(rec_sink *sink)
{
    deflate_sink *self = (deflate_sink *)sink;
    wait_for_batch(self);
    for (size_t i = 0; i < REC_COUNT(self->batches) && self->batches[i].data; i++) {
        for (size_t j = 0; j < self->batch_blocks; j++)
            rec_buf_free(&self->batches[i].results[j].compressed);
        free(self->batches[i].results);
        free(self->batches[i].data - REC_DEFLATE_HISTORY_BYTES);
    }
    free(self);
}

rec_sink *rec_deflate_sink_new(rec_codec codec, unsigned threads, rec_sink *stored)
{
    static const rec_sink_ops ops = {deflate_write, deflate_finish, deflate_free};
    deflate_sink *self = rec_alloc(1, sizeof *self);
    self->sink.ops = &ops;
    self->stored = stored;
    self->wrapper = rec_wrapper_start(codec.compression);
    self->batch_blocks = blocks_in_batch(threads);
    for (size_t i = 0; i < REC_COUNT(self->batches); i++) {
        self->batches[i].codec = codec;
        self->batches[i].threads = threads;
    }
    start_filling(self, &self->batches[0], NULL);
    return &self->sink;
}

size_t rec_deflate_sink_memory(unsigned threads)
{
    size_t batch_bytes = REC_DEFLATE_HISTORY_BYTES +
                         blocks_in_batch(threads) * (BLOCK_BYTES + rec_deflate_bound(BLOCK_BYTES));
    return sizeof(deflate_sink) + (threads == 1 ? 1 : 2) * batch_bytes +
           threads * REC_DEFLATE_WORK_BYTES;
}
