/*
 * A container for tests, whose stored bytes are nothing like frames:
 *
 *   magic | chunk... | a chunk of no records | anything
 *   chunk: u32 records | u32 size of the data | CRC of the data | CRC of those three | data
 *   data:  for each record, a u32 length and the payload with all its bits inverted
 *
 * A record's offset is its chunk's, and only the first record of a chunk is a restart point.
 */
#ifndef REC_TESTS_CHUNKED_H
#define REC_TESTS_CHUNKED_H

#include "container/seek_buffer.h"

#include <stdlib.h>

#define CHUNKED_MAGIC "CHUNKED!"
#define CHUNKED_MAGIC_BYTES 8
#define CHUNK_HEADER_BYTES 16
#define CHUNK_RECORDS 3

typedef struct {
    rec_container_reader base;
    rec_file *file;
    rec_seek_buffer buffer;
    bool ended;
    rec_buf frames;
    rec_record_place places[CHUNK_RECORDS];
    size_t count, given; /* records of the latest chunk */
    rec_view rest;
    rec_record_place after; /* that chunk */
    rec_finding finding;
    rec_suspect suspect;
} chunked_reader;

static unsigned chunked_bid(rec_view head)
{
    bool is = head.size >= CHUNKED_MAGIC_BYTES &&
              memcmp(head.data, CHUNKED_MAGIC, CHUNKED_MAGIC_BYTES) == 0;
    return is ? 8 * CHUNKED_MAGIC_BYTES : 0;
}

static rec_status chunked_restart(rec_container_reader *base, rec_record_place place,
                                  bool distrust_cpu, rec_error *err)
{
    (void)distrust_cpu;
    chunked_reader *self = (chunked_reader *)base;
    rec_source *source = NULL;
    rec_seek_buffer_drop(&self->buffer);
    if (self->file->size == REC_UNKNOWN)
        REC_TRY(self->file->open(self->file, 0, false, &source, err));
    self->buffer = rec_seek_buffer_of(self->file, source);
    self->ended = false;
    self->count = self->given = 0;
    base->next = place;
    return REC_OK;
}

static rec_status chunked_open(rec_file *file, const rec_container_options *options,
                               rec_container_reader **reader, rec_error *err)
{
    chunked_reader *self = rec_alloc(1, sizeof *self);
    self->file = file;
    *reader = &self->base;
    return chunked_restart(*reader, options->from, false, err);
}

static void chunked_report(chunked_reader *self, rec_finding_id id, rec_view seen,
                           rec_container_event *event)
{
    rec_finding_init(&self->finding, id, self->file->path, "a chunk is damaged");
    self->finding.record = self->base.next.index;
    self->finding.offset = self->base.next.offset;
    self->finding.length = seen.size;
    self->suspect = (rec_suspect){self->finding.offset,
                                  seen.size,
                                  seen.size,
                                  rec_crc32c(0, seen.data, seen.size),
                                  seen,
                                  false};
    self->ended = id != REC_FINDING_PAYLOAD_CRC;
    *event = (rec_container_event){.finding = &self->finding,
                                   .loss_unknown = self->ended,
                                   .suspects = &self->suspect,
                                   .suspect_count = 1};
}

static void chunked_unpack(chunked_reader *self, const uint8_t *data, size_t count)
{
    self->frames.size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = rec_load32(data);
        uint8_t *payload = rec_frame_reserve(&self->frames, size);
        for (size_t at = 0; at < size; at++)
            payload[at] = (uint8_t)~data[4 + at];
        rec_frame_seal(&self->frames, size);
        self->places[i] = (rec_record_place){self->base.next.index + i, self->base.next.offset};
        data += 4 + size;
    }
    self->count = count;
    self->given = 0;
    self->rest = rec_buf_view(&self->frames);
}

/* The magic counts as the start of the first chunk's header. */
static rec_status chunked_read(chunked_reader *self, rec_container_event *event, rec_error *err)
{
    rec_record_place *next = &self->base.next;
    size_t magic = next->offset == 0 ? CHUNKED_MAGIC_BYTES : 0, size = magic + CHUNK_HEADER_BYTES;
    rec_view bytes;
    REC_TRY(rec_seek_buffer_view(&self->buffer, next->offset, size, &bytes, err));
    if (bytes.size >= size) {
        const uint8_t *header = bytes.data + magic;
        if ((magic && !chunked_bid(bytes)) ||
            rec_crc32c(0, header, 12) != rec_load32(header + 12)) {
            chunked_report(self, REC_FINDING_LENGTH_CRC, rec_view_of(bytes.data, size), event);
            return REC_OK;
        }
        size += rec_load32(header + 4);
        REC_TRY(rec_seek_buffer_view(&self->buffer, next->offset, size, &bytes, err));
    }
    if (bytes.size < size) {
        chunked_report(self, REC_FINDING_TRUNCATED, bytes, event);
        return REC_OK;
    }
    const uint8_t *header = bytes.data + magic, *data = header + CHUNK_HEADER_BYTES;
    size_t count = rec_load32(header);
    if (rec_crc32c(0, data, rec_load32(header + 4)) == rec_load32(header + 8))
        chunked_unpack(self, data, count);
    else
        chunked_report(self, REC_FINDING_PAYLOAD_CRC, rec_view_of(bytes.data, size), event);
    self->after = (rec_record_place){next->index + count, next->offset + size};
    if (event->finding || count == 0)
        *next = self->after;
    self->ended = count == 0;
    return self->ended && !self->buffer.file
               ? rec_seek_buffer_crc(&self->buffer, next->offset, REC_UNKNOWN, &(uint32_t){0}, err)
               : REC_OK;
}

/* A chunk comes as two batches, so that some batches start at no restart point. */
static rec_status chunked_next(rec_container_reader *base, uint64_t until,
                               rec_container_event *event, rec_error *err)
{
    chunked_reader *self = (chunked_reader *)base;
    *event = (rec_container_event){0};
    if (self->given == self->count && !self->ended && base->next.offset < until)
        REC_TRY(chunked_read(self, event, err));
    if (self->given == self->count) {
        event->batch.end = !event->finding;
        return REC_OK;
    }
    const rec_record_place *place = &self->places[self->given];
    rec_batch rest = {self->rest, self->count - self->given, place->index, place->offset,
                      .places = place};
    event->can_restart = self->given == 0;
    event->batch = rec_batch_take(&rest, 2, UINT64_MAX);
    self->rest = rest.bytes;
    self->given += event->batch.count;
    base->next = rest.count > 0 ? self->places[self->given] : self->after;
    rec_tally_add_batch(&base->tally, &event->batch);
    return REC_OK;
}

static void chunked_close(rec_container_reader *base)
{
    chunked_reader *self = (chunked_reader *)base;
    rec_seek_buffer_drop(&self->buffer);
    rec_buf_free(&self->frames);
    free(self);
}

typedef struct {
    rec_sink *stored;
    rec_buf data;
    uint32_t count;
} chunked_writer;

static rec_status chunked_create(rec_sink *stored, rec_codec codec, unsigned threads,
                                 rec_container_writer **writer, rec_error *err)
{
    (void)threads;
    chunked_writer *self = rec_alloc(1, sizeof *self);
    self->stored = stored;
    *writer = (rec_container_writer *)self;
    if (codec.compression != REC_PLAIN)
        return rec_fail(err, REC_UNSUPPORTED, "chunks cannot be compressed");
    return rec_sink_write(stored, rec_view_text(CHUNKED_MAGIC), err);
}

static rec_status chunked_flush(chunked_writer *self, rec_error *err)
{
    uint8_t header[CHUNK_HEADER_BYTES];
    rec_view data = rec_view_of(rec_buf_text(&self->data), self->data.size);
    rec_store32(header, self->count);
    rec_store32(header + 4, (uint32_t)data.size);
    rec_store32(header + 8, rec_crc32c(0, data.data, data.size));
    rec_store32(header + 12, rec_crc32c(0, header, 12));
    self->count = 0;
    self->data.size = 0;
    REC_TRY(rec_sink_write(self->stored, rec_view_of(header, sizeof header), err));
    return rec_sink_write(self->stored, data, err);
}

static rec_status chunked_add_part(chunked_writer *self, const rec_batch *part, rec_error *err)
{
    rec_view payload = rec_fragment_payload(part);
    uint8_t length[4];
    rec_store32(length, (uint32_t)rec_payload_bytes(part->frame_bytes));
    rec_buf_add(&self->data, length, part->fragment_at == 0 ? sizeof length : 0);
    for (size_t at = 0; at < payload.size; at++)
        rec_buf_add_byte(&self->data, (uint8_t)~payload.data[at]);
    self->count += (uint32_t)part->count;
    return self->count == CHUNK_RECORDS ? chunked_flush(self, err) : REC_OK;
}

static rec_status chunked_add(rec_container_writer *writer, const rec_batch *batch, rec_error *err)
{
    chunked_writer *self = (chunked_writer *)writer;
    if (batch->fragment)
        return chunked_add_part(self, batch, err);
    rec_record record;
    for (rec_batch rest = *batch; rec_batch_next(&rest, &record);)
        REC_TRY(chunked_add_part(
            self, &(rec_batch){record.frame, 1, .frame_bytes = record.frame.size}, err));
    return REC_OK;
}

static rec_status chunked_finish(rec_container_writer *writer, rec_error *err)
{
    chunked_writer *self = (chunked_writer *)writer;
    if (self->count > 0)
        REC_TRY(chunked_flush(self, err));
    return chunked_flush(self, err);
}

static void chunked_free(rec_container_writer *writer)
{
    rec_buf_free(&((chunked_writer *)writer)->data);
    free(writer);
}

static const rec_container chunked = {
    .extensions = "chunked",
    .bid = chunked_bid,
    .open = chunked_open,
    .next = chunked_next,
    .restart = chunked_restart,
    .close = chunked_close,
    .create = chunked_create,
    .add = chunked_add,
    .finish = chunked_finish,
    .free = chunked_free,
};

#endif
