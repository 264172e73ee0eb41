#include "output/shard_writer.h"

#include "base/alloc.h"
#include "store/staged.h"

#include <stdlib.h>

/* Small writes are joined, because checksums run best over long stretches. */
#define GATHER_BYTES (32 * REC_KIB)

struct rec_shard_writer {
    rec_sink meter; /* sums the stored bytes on their way */
    rec_sink *stored;
    const rec_staged *staged; /* if `stored` is one, it has the CRC-32C already */
    rec_sink *encoder;
    rec_shard_entry entry;
    size_t gathered;
    uint8_t gather[GATHER_BYTES];
};

static rec_status meter_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    rec_shard_writer *self = (rec_shard_writer *)sink;
    self->entry.size += bytes.size;
    if (!self->staged)
        self->entry.crc32c = rec_crc32c(self->entry.crc32c, bytes.data, bytes.size);
    self->entry.crc64 = rec_crc64(self->entry.crc64, bytes.data, bytes.size);
    return rec_sink_write(self->stored, bytes, err);
}

rec_status rec_shard_writer_new(rec_sink *stored, rec_codec codec, unsigned threads,
                                rec_shard_writer **writer, rec_error *err)
{
    static const rec_sink_ops meter_ops = {.write = meter_write};
    rec_shard_writer *self = rec_alloc(1, sizeof *self);
    self->meter.ops = &meter_ops;
    self->stored = stored;
    self->staged = rec_staged_of_sink(stored);
    self->entry.compression = codec.compression;
    rec_status status = REC_OK;
    if (codec.compression != REC_PLAIN)
        status = rec_encoder_new(codec, threads, &self->meter, &self->encoder, err);
    *writer = status == REC_OK ? self : NULL;
    if (status != REC_OK)
        free(self);
    return status;
}

static rec_status pass_on(rec_shard_writer *self, rec_view bytes, rec_error *err)
{
    return rec_sink_write(self->encoder ? self->encoder : &self->meter, bytes, err);
}

static rec_status flush(rec_shard_writer *self, rec_error *err)
{
    size_t size = self->gathered;
    self->gathered = 0;
    return pass_on(self, rec_view_of(self->gather, size), err);
}

rec_status rec_shard_writer_add(rec_shard_writer *writer, const rec_batch *batch, rec_error *err)
{
    rec_view bytes = batch->bytes;
    rec_tally_add_batch(&writer->entry.tally, batch);
    if (bytes.size > GATHER_BYTES - writer->gathered)
        REC_TRY(flush(writer, err));
    if (bytes.size >= GATHER_BYTES)
        return pass_on(writer, bytes, err);
    if (bytes.size > 0)
        memcpy(writer->gather + writer->gathered, bytes.data, bytes.size);
    writer->gathered += bytes.size;
    return REC_OK;
}

rec_status rec_shard_writer_finish(rec_shard_writer *writer, rec_shard_entry *entry, rec_error *err)
{
    REC_TRY(flush(writer, err));
    if (writer->encoder)
        REC_TRY(rec_sink_finish(writer->encoder, err));
    REC_TRY(rec_sink_finish(writer->stored, err));
    if (writer->staged)
        writer->entry.crc32c = rec_staged_crc32c(writer->staged);
    writer->entry.name = entry->name;
    *entry = writer->entry;
    return REC_OK;
}

void rec_shard_writer_free(rec_shard_writer *writer)
{
    if (!writer)
        return;
    rec_sink_free(writer->encoder);
    free(writer);
}
