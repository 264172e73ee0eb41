/*
 * Writes one gzip or zlib member. The data is cut into blocks at fixed offsets, and each is
 * compressed on its own with the 32 KiB before it as history, so threads do not change the bytes.
 * The blocks go round a ring: the caller fills them and writes them out in order, helpers compress
 * them, and so does the caller when it would otherwise wait.
 *
 * Levels 1 to 3 use ISA-L, and the slow levels above them zlib. ISA-L's own level 3 is left out:
 * its output depends on the CPU's vector instructions. That of the others is the same on every
 * x86-64 with SSE 4.2, though not on other architectures.
 */
#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"
#include "base/parallel.h"
#include "codec/encoder.h"
#include "codec/wrapper.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#define BLOCK_BYTES (256 * REC_KIB)
#define BLOCKS_PER_THREAD 8
#define HISTORY_BYTES (32 * REC_KIB)
/* What compressing one block allocates, with either library. */
#define WORK_BYTES (512 * REC_KIB)

typedef struct {
    const uint8_t *data;
    size_t size;
    size_t history_bytes; /* of the stream, lying just before `data` */
    bool last;
} block_view;

static size_t compressed_bound(size_t size)
{
    return size + size / 8 + REC_KIB;
}

typedef struct {
    struct isal_zstream stream;
    uint8_t level_buffer[ISAL_DEF_LVL2_DEFAULT];
} isal_work;

_Static_assert(sizeof(isal_work) <= WORK_BYTES, "the promised memory is enough");

/*
 * With no history ISA-L 2.30 lets the address of its state into a hash, and about one stream in
 * 4,000 comes out differently. So the first byte is stored as it is, and serves as history.
 */
static block_view store_first_byte(block_view block, rec_buf *out)
{
    if (block.history_bytes > 0 || block.size == 0)
        return block;
    const uint8_t stored_block[] = {0, 1, 0, 0xfe, 0xff, block.data[0]};
    rec_buf_add(out, stored_block, sizeof stored_block);
    return (block_view){block.data + 1, block.size - 1, 1, block.last};
}

static bool compress_with_isal(const block_view *whole, int level, rec_buf *out)
{
    block_view block = store_first_byte(*whole, out);
    isal_work *work = rec_alloc(1, sizeof *work);
    struct isal_zstream *stream = &work->stream;
    isal_deflate_init(stream);
    stream->level = level == 1 ? 1 : 2;
    stream->level_buf = work->level_buffer;
    stream->level_buf_size = sizeof work->level_buffer;
    stream->flush = block.last ? NO_FLUSH : SYNC_FLUSH;
    stream->end_of_stream = block.last;
    stream->next_in = (uint8_t *)block.data;
    stream->avail_in = (uint32_t)block.size;
    stream->next_out = out->data + out->size;
    stream->avail_out = (uint32_t)(compressed_bound(whole->size) - out->size);
    bool done = (block.history_bytes == 0 ||
                 isal_deflate_set_dict(stream, stream->next_in - block.history_bytes,
                                       (uint32_t)block.history_bytes) == COMP_OK) &&
                isal_deflate(stream) == COMP_OK && stream->avail_in == 0 &&
                stream->internal_state.state == (block.last ? ZSTATE_END : ZSTATE_NEW_HDR);
    out->size += stream->total_out;
    free(work);
    return done;
}

static bool compress_with_zlib(const block_view *block, int level, rec_buf *out)
{
    z_stream stream = {0};
    if (deflateInit2(&stream, level, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        rec_out_of_memory();
    stream.next_in = block->data;
    stream.avail_in = (uInt)block->size;
    stream.next_out = out->data;
    stream.avail_out = (uInt)compressed_bound(block->size);
    bool done = deflateSetDictionary(&stream, block->data - block->history_bytes,
                                     (uInt)block->history_bytes) == Z_OK &&
                deflate(&stream, block->last ? Z_FINISH : Z_SYNC_FLUSH) >= Z_OK &&
                stream.avail_out > 0;
    out->size = stream.total_out;
    deflateEnd(&stream);
    return done;
}

typedef struct {
    uint8_t *data; /* with room for the history before it */
    size_t size, history_bytes;
    bool last;
    rec_buf compressed;
    rec_wrapper wrapper;
    bool failed;
    bool done; /* under the mutex */
} block;

/* Blocks are numbered from 0, and block N lies at ring[N % ring_size]. */
typedef struct {
    rec_sink sink;
    rec_sink *stored;
    rec_codec codec;
    rec_wrapper wrapper;
    block *ring;
    size_t ring_size;
    rec_thread **helpers;
    unsigned threads, helper_count;
    uint64_t written;
    rec_charge charge;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t filled, taken; /* only the caller changes `filled` */
    bool closing;
} deflate_sink;

static size_t blocks_in_ring(unsigned threads)
{
    return threads == 1 ? 1 : (size_t)threads * BLOCKS_PER_THREAD;
}

static block *block_at(const deflate_sink *self, uint64_t number)
{
    return &self->ring[number % self->ring_size];
}

/* Compresses the next block, or waits for a change. Called, and returns, with the mutex held. */
static void work_or_wait(deflate_sink *self)
{
    if (self->taken == self->filled) {
        pthread_cond_wait(&self->changed, &self->mutex);
        return;
    }
    block *own = block_at(self, self->taken++);
    pthread_mutex_unlock(&self->mutex);
    block_view input = {own->data, own->size, own->history_bytes, own->last};
    own->wrapper = rec_wrapper_start(self->codec.compression);
    rec_wrapper_add(&own->wrapper, rec_view_of(own->data, own->size));
    own->compressed.size = 0;
    rec_buf_reserve(&own->compressed, compressed_bound(own->size));
    own->failed = !(self->codec.level <= 3 ? compress_with_isal : compress_with_zlib)(
        &input, self->codec.level, &own->compressed);
    pthread_mutex_lock(&self->mutex);
    own->done = true;
    pthread_cond_broadcast(&self->changed);
}

static void *help(void *argument)
{
    deflate_sink *self = argument;
    pthread_mutex_lock(&self->mutex);
    while (!self->closing)
        work_or_wait(self);
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

/* Writes out the blocks that are done, and goes on until at most `pending` are left. */
static rec_status write_blocks(deflate_sink *self, size_t pending, rec_error *err)
{
    for (; self->written < self->filled; self->written++) {
        block *next = block_at(self, self->written);
        REC_TRY(rec_cancel_check(err));
        pthread_mutex_lock(&self->mutex);
        while (!next->done && self->filled - self->written > pending)
            work_or_wait(self);
        bool done = next->done;
        next->done = false;
        pthread_mutex_unlock(&self->mutex);
        if (!done)
            break;
        if (next->failed)
            return rec_fail(err, REC_IO, "could not compress a block of %zu bytes", next->size);
        if (self->written == 0)
            REC_TRY(rec_sink_write(self->stored, rec_wrapper_header(&self->wrapper), err));
        rec_wrapper_join(&self->wrapper, &next->wrapper);
        REC_TRY(rec_sink_write(self->stored, rec_buf_view(&next->compressed), err));
    }
    return REC_OK;
}

static void hand_over_block(deflate_sink *self)
{
    pthread_mutex_lock(&self->mutex);
    self->filled++;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->mutex);
}

static void open_block(deflate_sink *self)
{
    block *next = block_at(self, self->filled);
    if (!next->data)
        next->data = (uint8_t *)rec_alloc_pages(HISTORY_BYTES + BLOCK_BYTES) + HISTORY_BYTES;
    if (self->filled > 0) {
        next->history_bytes = HISTORY_BYTES;
        memcpy(next->data - next->history_bytes,
               block_at(self, self->filled - 1)->data + BLOCK_BYTES - next->history_bytes,
               next->history_bytes);
    }
    next->size = 0;
}

/* Helpers start one for each block, so a small file needs none. */
static rec_status send_full_block(deflate_sink *self, rec_error *err)
{
    hand_over_block(self);
    if (self->helper_count + 1 < self->threads) {
        REC_TRY(rec_thread_start(&self->helpers[self->helper_count], help, self, err));
        self->helper_count++;
    }
    REC_TRY(write_blocks(self, self->ring_size - 1, err));
    open_block(self);
    return REC_OK;
}

static rec_status deflate_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    deflate_sink *self = (deflate_sink *)sink;
    for (size_t at = 0; at < bytes.size;) {
        /* A full block waits for the next byte, since only then is it known not to be the last. */
        if (block_at(self, self->filled)->size == BLOCK_BYTES)
            REC_TRY(send_full_block(self, err));
        block *open = block_at(self, self->filled);
        size_t part = REC_MIN(bytes.size - at, BLOCK_BYTES - open->size);
        memcpy(open->data + open->size, bytes.data + at, part);
        open->size += part;
        at += part;
    }
    return REC_OK;
}

static rec_status deflate_finish(rec_sink *sink, rec_error *err)
{
    deflate_sink *self = (deflate_sink *)sink;
    block_at(self, self->filled)->last = true;
    hand_over_block(self);
    REC_TRY(write_blocks(self, 0, err));
    uint8_t trailer[REC_TRAILER_MAX_BYTES];
    size_t size = rec_wrapper_trailer(&self->wrapper, trailer);
    return rec_sink_write(self->stored, rec_view_of(trailer, size), err);
}

static void deflate_free(rec_sink *sink)
{
    deflate_sink *self = (deflate_sink *)sink;
    pthread_mutex_lock(&self->mutex);
    self->closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->mutex);
    for (unsigned i = 0; i < self->helper_count; i++)
        rec_thread_join(self->helpers[i]);
    for (size_t i = 0; i < self->ring_size && self->ring[i].data; i++) {
        rec_buf_free(&self->ring[i].compressed);
        free(self->ring[i].data - HISTORY_BYTES);
    }
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->mutex);
    free(self->ring);
    free(self->helpers);
    rec_charge_free(&self->charge);
    free(self);
}

rec_sink *rec_deflate_sink_new(rec_codec codec, unsigned threads, rec_sink *stored)
{
    static const rec_sink_ops ops = {deflate_write, deflate_finish, deflate_free};
    deflate_sink *self = rec_alloc(1, sizeof *self);
    self->sink.ops = &ops;
    self->stored = stored;
    self->codec = codec;
    rec_charge_buffer(&self->charge, rec_deflate_sink_memory(threads));
    self->wrapper = rec_wrapper_start(codec.compression);
    self->threads = threads;
    self->helpers = rec_alloc(threads, sizeof(rec_thread *));
    self->ring_size = blocks_in_ring(threads);
    self->ring = rec_alloc(self->ring_size, sizeof *self->ring);
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->changed, NULL);
    open_block(self);
    return &self->sink;
}

size_t rec_deflate_sink_memory(unsigned threads)
{
    size_t block_bytes = HISTORY_BYTES + BLOCK_BYTES + compressed_bound(BLOCK_BYTES);
    return sizeof(deflate_sink) + blocks_in_ring(threads) * block_bytes + threads * WORK_BYTES;
}
