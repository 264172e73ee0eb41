/*
 * Framing and resynchronisation. A fuzzer cannot forge CRCs, so the input is a script that builds
 * a file from raw bytes, valid headers, whole frames and zeros. Whatever the file, batches and
 * extents must tile it, each batch must be intact, and a mend that is offered must work.
 */
#include "container/tfrecord/framer.h"

#include <stdlib.h>

#define MAX_FILE_BYTES (768 * REC_KIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void add_zeros(rec_buf *file, size_t size)
{
    memset(rec_buf_reserve(file, size), 0, size);
    file->size += size;
}

/* Makes the last `size` bytes the payload of a record. */
static void enclose(rec_buf *file, size_t size)
{
    size = REC_MIN(size, file->size);
    file->size -= size;
    uint8_t *payload = rec_frame_reserve(file, size);
    memmove(payload, file->data + file->size, size);
    rec_frame_seal(file, size);
}

static void add_header(rec_buf *file, uint64_t length)
{
    add_zeros(file, REC_HEADER_BYTES);
    uint8_t *header = file->data + file->size - REC_HEADER_BYTES;
    rec_store64(header, length);
    rec_store32(header + 8, rec_crc_mask(rec_crc32c(0, header, 8)));
}

static void build(rec_buf *file, const uint8_t *script, size_t size)
{
    for (size_t at = 0; at + 2 <= size && file->size < MAX_FILE_BYTES;) {
        unsigned step = script[at] % 8;
        unsigned scale = script[at] / 8;
        size_t count = script[at + 1];
        at += 2;
        size_t raw = step <= 2 ? REC_MIN(count, size - at) : 0;
        size_t scaled = count << scale % 12;
        rec_buf_add(file, script + at, raw);
        at += raw;
        if (step == 1 || step == 2)
            enclose(file, raw);
        else if (step == 3)
            enclose(file, scaled);
        else if (step == 4)
            add_header(file, (uint64_t)count << 2 * scale);
        else if (step == 5)
            add_zeros(file, scaled);
        else if (step == 6 && count < file->size)
            file->data[file->size - 1 - count] ^= (uint8_t)(1 << scale % 8);
        else if (step == 7)
            file->size -= REC_MIN(count, file->size);
    }
}

typedef struct {
    rec_file file;
    rec_view bytes;
    size_t step;
} memory_file;

static rec_status reopen(rec_file *context, uint64_t offset, bool aside, rec_source **source,
                         rec_error *err)
{
    (void)aside;
    (void)err;
    const memory_file *file = (const memory_file *)context;
    require(offset <= file->bytes.size);
    *source = rec_source_from_memory(
        rec_view_of(file->bytes.data + offset, file->bytes.size - (size_t)offset), file->step);
    return REC_OK;
}

static void check_damage(rec_view file, const rec_damage *damage)
{
    require(damage->length > 0 && damage->length <= file.size - damage->offset);
    require(damage->head.size <= damage->length);
    require(
        rec_view_equal(damage->head, rec_view_of(file.data + damage->offset, damage->head.size)));
    require(damage->seen_crc == rec_crc32c(0, file.data + damage->offset, damage->seen_bytes));
    require(damage->reaches_end == (damage->offset + damage->length == file.size));
    if (damage->cause != REC_CAUSE_BIT_FLIP)
        return;
    rec_buf mended = {0};
    rec_tally tally = {0};
    rec_buf_add(&mended, file.data + damage->offset, damage->length);
    mended.data[damage->flip.byte] ^= (uint8_t)(1 << damage->flip.bit);
    require(rec_frames_check(rec_buf_view(&mended), &tally) == mended.size && tally.records == 1);
    rec_buf_free(&mended);
}

/* Returns the bytes of the records that end in the batch. */
static uint64_t check_batch(rec_view file, const rec_batch *batch)
{
    rec_tally tally = {0};
    const uint8_t *start = file.data + batch->offset;
    require(memcmp(batch->bytes.data, start + batch->fragment_at, batch->bytes.size) == 0);
    size_t size = batch->fragment ? batch->count * batch->frame_bytes : batch->bytes.size;
    require(rec_frames_check_portable(rec_view_of(start, size), &tally) == size);
    require(tally.records == batch->count);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    rec_buf built = {0};
    add_zeros(&built, 0);
    build(&built, data + 1, size - 1);
    memory_file file = {{"", data[0] & 1 ? built.size : REC_UNKNOWN, reopen},
                        rec_buf_view(&built),
                        (built.size >> data[0] / 4 % 10) + 1};
    rec_source *source;
    rec_error err = {0};
    require(reopen(&file.file, 0, false, &source, &err) == REC_OK);
    rec_framer *framer = rec_framer_new(&file.file, source, &(rec_container_options){0});
    uint64_t at = 0;
    for (;;) {
        rec_batch batch;
        const rec_damage *damage;
        require(rec_framer_next(framer, REC_UNKNOWN, &batch, &damage, &err) == REC_OK);
        if (batch.end)
            break;
        require((damage ? damage->offset : batch.offset) == at);
        if (damage)
            check_damage(file.bytes, damage);
        at += damage ? damage->length : check_batch(file.bytes, &batch);
    }
    require(at == built.size);
    rec_framer_free(framer);
    rec_buf_free(&built);
    return 0;
}
