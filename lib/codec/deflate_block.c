/*
 * Levels 1 to 3 use ISA-L, and the slow levels above them zlib. ISA-L's own level 3 is left out:
 * its output depends on the CPU's vector instructions. That of the others is the same on every
 * x86-64 with SSE 4.2, though not on other architectures.
 */
#include "codec/deflate_block.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

typedef struct {
    struct isal_zstream stream;
    uint8_t level_buffer[ISAL_DEF_LVL2_DEFAULT];
} isal_work;

_Static_assert(sizeof(isal_work) <= REC_DEFLATE_WORK_BYTES, "the promised memory is enough");

/*
 * With no history ISA-L 2.30 lets the address of its state into a hash, and about one stream in
 * 4,000 comes out differently. So the first byte is stored as it is, and serves as history.
 */
static rec_deflate_block store_first_byte(rec_deflate_block block, rec_buf *out)
{
    if (block.history_bytes > 0 || block.size == 0)
        return block;
    const uint8_t stored_block[] = {0, 1, 0, 0xfe, 0xff, block.data[0]};
    rec_buf_add(out, stored_block, sizeof stored_block);
    return (rec_deflate_block){block.data + 1, block.size - 1, 1, block.last};
}

static bool compress_with_isal(const rec_deflate_block *whole, int level, rec_buf *out)
{
    rec_deflate_block block = store_first_byte(*whole, out);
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
    stream->avail_out = (uint32_t)(rec_deflate_bound(whole->size) - out->size);
    bool done = (block.history_bytes == 0 ||
                 isal_deflate_set_dict(stream, stream->next_in - block.history_bytes,
                                       (uint32_t)block.history_bytes) == COMP_OK) &&
                isal_deflate(stream) == COMP_OK && stream->avail_in == 0 &&
                stream->internal_state.state == (block.last ? ZSTATE_END : ZSTATE_NEW_HDR);
    out->size += stream->total_out;
    free(work);
    return done;
}

static bool compress_with_zlib(const rec_deflate_block *block, int level, rec_buf *out)
{
    z_stream stream = {0};
    if (deflateInit2(&stream, level, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        rec_out_of_memory();
    stream.next_in = block->data;
    stream.avail_in = (uInt)block->size;
    stream.next_out = out->data;
    stream.avail_out = (uInt)rec_deflate_bound(block->size);
    bool done = deflateSetDictionary(&stream, block->data - block->history_bytes,
                                     (uInt)block->history_bytes) == Z_OK &&
                deflate(&stream, block->last ? Z_FINISH : Z_SYNC_FLUSH) >= Z_OK &&
                stream.avail_out > 0;
    out->size = stream.total_out;
    deflateEnd(&stream);
    return done;
}

size_t rec_deflate_bound(size_t size)
{
    return size + size / 8 + REC_KIB;
}

bool rec_deflate_block_compress(const rec_deflate_block *block, int level, rec_buf *out)
{
    out->size = 0;
    rec_buf_reserve(out, rec_deflate_bound(block->size));
    return level <= 3 ? compress_with_isal(block, level, out)
                      : compress_with_zlib(block, level, out);
}
