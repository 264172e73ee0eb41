/* Follows a recipe. No byte is written on the survey's word alone: each record is checked again. */
#include "base/alloc.h"
#include "container/seek_buffer.h"
#include "output/shard_writer.h"
#include "tools/repair/copy.h"
#include "tools/repair/recipe.h"

#include <inttypes.h>
#include <stdlib.h>

#define STEP_BYTES (256 * REC_KIB)

typedef struct {
    const rec_input *file;
    rec_repair_copy *input; /* NULL until it is opened */
    rec_seek_buffer buffer;
} reader;

typedef struct {
    reader *from;
    const rec_repair_segment *segment;
    rec_shard_writer *writer;
    uint64_t offset; /* of the next record */
    rec_tally tally;
} cursor;

rec_status rec_fail_second_reading(const rec_input *copy, uint64_t offset, rec_error *err)
{
    rec_error_set(err, REC_UNSTABLE, "\"%s\" read differently the second time", copy->path);
    if (offset != REC_UNKNOWN)
        rec_error_prefix(err, "at byte %" PRIu64, offset);
    return rec_hint(err, "run rec-verify --repeat 3 on it, to tell the file from the machine");
}

static rec_status fail_changed(const cursor *at, rec_error *err)
{
    return rec_fail_second_reading(at->from->file, at->offset, err);
}

/* Shows from `least` to `most` bytes of the frame, from `skip` on. */
static rec_status view(const cursor *at, uint64_t skip, size_t least, uint64_t most,
                       rec_view *bytes, rec_error *err)
{
    REC_TRY(rec_seek_buffer_view(&at->from->buffer, at->offset + skip, least, bytes, err));
    if (bytes->size < least)
        return fail_changed(at, err);
    bytes->size = (size_t)REC_MIN(bytes->size, most);
    return REC_OK;
}

/* Passes on the payload, with the segment's flipped bit restored if that lies in it. */
static rec_status pass_payload(const cursor *at, rec_batch *part, uint32_t *crc, rec_error *err)
{
    const rec_repair_segment *segment = at->segment;
    uint64_t flipped = segment->mend == REC_MEND_FLIP ? segment->flip.byte : REC_UNKNOWN;
    uint64_t end = part->frame_bytes - REC_FOOTER_BYTES;
    uint8_t restored;
    for (uint64_t done = REC_HEADER_BYTES; done < end; done += part->bytes.size) {
        uint64_t stop = done < flipped ? REC_MIN(flipped, end) : end;
        REC_TRY(view(at, done, 1, stop - done, &part->bytes, err));
        if (done == flipped) {
            restored = part->bytes.data[0] ^ (uint8_t)(1U << segment->flip.bit);
            part->bytes = rec_view_of(&restored, 1);
        }
        *crc = rec_crc32c(*crc, part->bytes.data, part->bytes.size);
        part->fragment_at = done;
        rec_status status = rec_shard_writer_add(at->writer, part, err);
        part->bytes.data = NULL;
        REC_TRY(status);
    }
    return REC_OK;
}

static rec_status read_header(const cursor *at, uint8_t *header, rec_error *err)
{
    const rec_repair_segment *segment = at->segment;
    rec_view bytes;
    REC_TRY(view(at, 0, REC_HEADER_BYTES, REC_HEADER_BYTES, &bytes, err));
    memcpy(header, bytes.data, REC_HEADER_BYTES);
    if (segment->mend == REC_MEND_HEADER) {
        rec_store64(header, segment->length - REC_FRAMING_BYTES);
        rec_store32(header + 8, rec_crc_mask(rec_crc32c(0, header, 8)));
    }
    uint64_t room = segment->offset + segment->length - at->offset;
    bool fits = room >= REC_FRAMING_BYTES && rec_load64(header) <= room - REC_FRAMING_BYTES;
    return fits && rec_header_is_valid(header) ? REC_OK : fail_changed(at, err);
}

/* One record of any size, with the segment's mend applied. */
static rec_status pass_record(cursor *at, rec_error *err)
{
    const rec_repair_segment *segment = at->segment;
    uint8_t header[REC_HEADER_BYTES], footer[REC_FOOTER_BYTES];
    uint32_t crc = 0;
    REC_TRY(read_header(at, header, err));
    rec_batch part = {.bytes = rec_view_of(header, sizeof header),
                      .fragment = true,
                      .frame_bytes = rec_load64(header) + REC_FRAMING_BYTES};
    REC_TRY(rec_shard_writer_add(at->writer, &part, err));
    REC_TRY(pass_payload(at, &part, &crc, err));

    part.fragment_at = part.frame_bytes - REC_FOOTER_BYTES;
    REC_TRY(view(at, part.fragment_at, sizeof footer, sizeof footer, &part.bytes, err));
    uint32_t stored = rec_load32(part.bytes.data);
    if (segment->mend == REC_MEND_FLIP && segment->flip.byte >= part.fragment_at)
        stored ^= 1U << (8 * (segment->flip.byte - part.fragment_at) + segment->flip.bit);
    if (segment->mend != REC_MEND_CHECKSUMS && stored != rec_crc_mask(crc))
        return fail_changed(at, err);
    rec_store32(footer, rec_crc_mask(crc));
    part.bytes = rec_view_of(footer, sizeof footer);
    part.count = 1;
    rec_tally_add_batch(&at->tally, &part);
    at->offset += part.frame_bytes;
    return rec_shard_writer_add(at->writer, &part, err);
}

static rec_status pass_segment(cursor *at, rec_error *err)
{
    const rec_repair_segment *segment = at->segment;
    uint64_t end = segment->offset + segment->length;
    at->from->input->needed_until = end;
    while (at->offset < end) {
        rec_batch batch = {0};
        uint64_t before = at->tally.records;
        if (segment->intact) {
            REC_TRY(view(at, 0, 1, REC_MIN(end - at->offset, STEP_BYTES), &batch.bytes, err));
            batch.bytes.size = rec_frames_check(batch.bytes, &at->tally);
        }
        batch.count = (size_t)(at->tally.records - before);
        at->offset += batch.bytes.size;
        REC_TRY(batch.count > 0 ? rec_shard_writer_add(at->writer, &batch, err)
                                : pass_record(at, err));
    }
    bool same = segment->intact ? rec_tally_equal(&at->tally, &segment->tally)
                                : at->tally.records == segment->tally.records;
    return same ? REC_OK : fail_changed(at, err);
}

/* A plain copy is opened anew at each segment, so that what lies between is never requested. */
static rec_status prepare(reader *from, const rec_context *context, const rec_input *file,
                          uint64_t offset, rec_error *err)
{
    from->file = file;
    if (!from->input)
        REC_TRY(rec_repair_copy_open(context, file, &from->input, err));
    else if (!from->input->is_plain && rec_seek_buffer_has(&from->buffer, offset))
        return REC_OK;
    rec_file *copy = &from->input->file;
    rec_source *source = NULL;
    rec_seek_buffer_drop(&from->buffer);
    if (!from->input->is_plain)
        REC_TRY(copy->open(copy, 0, false, &source, err));
    from->buffer = rec_seek_buffer_of(copy, source);
    return REC_OK;
}

rec_status rec_assemble(const rec_context *context, const rec_input *copies, size_t copy_count,
                        const rec_recipe *recipe, rec_codec codec, rec_sink *stored,
                        rec_shard_entry *entry, rec_error *err)
{
    rec_shard_writer *writer = NULL;
    REC_TRY(rec_shard_writer_new(copies->container, stored, codec, 1, &writer, err));
    reader *readers = rec_alloc(copy_count, sizeof *readers);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < recipe->count; i++) {
        const rec_repair_segment *segment = &recipe->segments[i];
        cursor at = {&readers[segment->copy], segment, writer, segment->offset, {0}};
        if (!segment->intact && !segment->mended)
            continue;
        status = prepare(at.from, context, &copies[segment->copy], segment->offset, err);
        if (status == REC_OK)
            status = pass_segment(&at, err);
        rec_progress_add(context->observer, segment->length);
    }
    if (status == REC_OK)
        status = rec_shard_writer_finish(writer, entry, err);
    for (size_t i = 0; i < copy_count; i++) {
        rec_seek_buffer_drop(&readers[i].buffer);
        rec_repair_copy_close(readers[i].input);
    }
    free(readers);
    rec_shard_writer_free(writer);
    return status;
}
