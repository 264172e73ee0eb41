#include "output/shard_writer.h"

#include "base/alloc.h"
#include "store/staged.h"

#include <stdlib.h>

struct rec_shard_writer {
    rec_sink meter; /* sums the stored bytes on their way */
    rec_sink *stored;
    const rec_staged *staged; /* if `stored` is one, it has the CRC-32C already */
    const rec_container *container;
    rec_container_writer *writer;
    rec_shard_entry entry;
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

rec_status rec_shard_writer_new(const rec_container *container, rec_sink *stored, rec_codec codec,
                                unsigned threads, rec_shard_writer **writer, rec_error *err)
{
    static const rec_sink_ops meter_ops = {.write = meter_write};
    rec_shard_writer *self = rec_alloc(1, sizeof *self);
    *self = (rec_shard_writer){.meter.ops = &meter_ops,
                               .stored = stored,
                               .staged = rec_staged_of_sink(stored),
                               .container = rec_container_or_default(container),
                               .entry.compression = codec.compression};
    rec_status status = self->container->create(&self->meter, codec, threads, &self->writer, err);
    *writer = status == REC_OK ? self : NULL;
    if (status != REC_OK)
        rec_shard_writer_free(self);
    return status;
}

rec_status rec_shard_writer_add(rec_shard_writer *writer, const rec_batch *batch, rec_error *err)
{
    rec_tally_add_batch(&writer->entry.tally, batch);
    return writer->container->add(writer->writer, batch, err);
}

rec_status rec_shard_writer_finish(rec_shard_writer *writer, rec_shard_entry *entry, rec_error *err)
{
    REC_TRY(writer->container->finish(writer->writer, err));
    REC_TRY(rec_sink_finish(writer->stored, err));
    if (writer->staged)
        writer->entry.crc32c = rec_staged_crc32c(writer->staged);
    writer->entry.name = entry->name;
    *entry = writer->entry;
    return REC_OK;
}

void rec_shard_writer_free(rec_shard_writer *writer)
{
    if (writer)
        writer->container->free(writer->writer);
    free(writer);
}
