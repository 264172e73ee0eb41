/* Follows a recipe. No byte is written on the survey's word alone: each record is checked again. */
#include "base/alloc.h"
#include "ops/repair/ranges.h"
#include "ops/repair/recipe.h"
#include "ops/shard_writer.h"
#include "record/chain.h"
#include "record/tape.h"

#include <inttypes.h>
#include <stdlib.h>

#define STEP_BYTES (256 * REC_KIB)

typedef struct {
    const rec_input *file; /* NULL until it is opened */
    rec_ranges ranges;
    rec_tape tape;
} reader;

typedef struct {
    reader *from;
    const rec_piece *piece;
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
    REC_TRY(rec_tape_view(&at->from->tape, at->offset + skip, least, bytes, err));
    if (bytes->size < least)
        return fail_changed(at, err);
    bytes->size = (size_t)REC_MIN(bytes->size, most);
    return REC_OK;
}

/* Passes on the payload, with the piece's flipped bit restored if that lies in it. */
static rec_status pass_payload(const cursor *at, rec_batch *part, uint32_t *crc, rec_error *err)
{
    const rec_piece *piece = at->piece;
    uint64_t flipped = piece->mend == REC_MEND_FLIP ? piece->flip.byte : REC_UNKNOWN;
    uint64_t end = part->frame_bytes - REC_FOOTER_BYTES;
    uint8_t restored;
    for (uint64_t done = REC_HEADER_BYTES; done < end; done += part->bytes.size) {
        uint64_t stop = done < flipped ? REC_MIN(flipped, end) : end;
        REC_TRY(view(at, done, 1, stop - done, &part->bytes, err));
        if (done == flipped) {
            restored = part->bytes.data[0] ^ (uint8_t)(1U << piece->flip.bit);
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
    const rec_piece *piece = at->piece;
    rec_view bytes;
    REC_TRY(view(at, 0, REC_HEADER_BYTES, REC_HEADER_BYTES, &bytes, err));
    memcpy(header, bytes.data, REC_HEADER_BYTES);
    if (piece->mend == REC_MEND_HEADER) {
        rec_store64(header, piece->length - REC_FRAMING_BYTES);
        rec_store32(header + 8, rec_crc_mask(rec_crc32c(0, header, 8)));
    }
    uint64_t room = piece->offset + piece->length - at->offset;
    bool fits = room >= REC_FRAMING_BYTES && rec_load64(header) <= room - REC_FRAMING_BYTES;
    return fits && rec_header_is_valid(header) ? REC_OK : fail_changed(at, err);
}

/* One record of any size, with the piece's mend applied. */
static rec_status pass_record(cursor *at, rec_error *err)
{
    const rec_piece *piece = at->piece;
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
    if (piece->mend == REC_MEND_FLIP && piece->flip.byte >= part.fragment_at)
        stored ^= 1U << (8 * (piece->flip.byte - part.fragment_at) + piece->flip.bit);
    if (piece->mend != REC_MEND_CHECKSUMS && stored != rec_crc_mask(crc))
        return fail_changed(at, err);
    rec_store32(footer, rec_crc_mask(crc));
    part.bytes = rec_view_of(footer, sizeof footer);
    part.count = 1;
    rec_tally_add_batch(&at->tally, &part);
    at->offset += part.frame_bytes;
    return rec_shard_writer_add(at->writer, &part, err);
}

static rec_status pass_piece(cursor *at, rec_error *err)
{
    const rec_piece *piece = at->piece;
    uint64_t end = piece->offset + piece->length;
    at->from->ranges.needed_until = end;
    while (at->offset < end) {
        rec_batch batch = {0};
        uint64_t before = at->tally.records;
        if (piece->intact) {
            REC_TRY(view(at, 0, 1, REC_MIN(end - at->offset, STEP_BYTES), &batch.bytes, err));
            batch.bytes.size = rec_chain_check(batch.bytes, &at->tally);
        }
        batch.count = (size_t)(at->tally.records - before);
        at->offset += batch.bytes.size;
        REC_TRY(batch.count > 0 ? rec_shard_writer_add(at->writer, &batch, err)
                                : pass_record(at, err));
    }
    bool same = piece->intact ? rec_tally_equal(&at->tally, &piece->tally)
                              : at->tally.records == piece->tally.records;
    return same ? REC_OK : fail_changed(at, err);
}

/* A plain copy is opened anew at each piece, so that what lies between is never requested. */
static rec_status prepare(reader *from, const rec_context *context, const rec_input *file,
                          uint64_t offset, rec_error *err)
{
    if (!from->file)
        REC_TRY(rec_ranges_open(&from->ranges, context, file, err));
    bool is_plain = from->ranges.is_plain;
    if (from->file && !is_plain && rec_tape_has(&from->tape, offset))
        return REC_OK;
    from->file = file;
    rec_tape_drop(&from->tape);
    from->tape = (rec_tape){.reopen = is_plain ? rec_ranges_read : NULL,
                            .context = &from->ranges,
                            .size = is_plain ? file->info.size : REC_UNKNOWN,
                            .keep_from = REC_UNKNOWN};
    return is_plain ? REC_OK : rec_ranges_read(&from->ranges, 0, &from->tape.source, err);
}

rec_status rec_assemble(const rec_context *context, const rec_input *copies, size_t copy_count,
                        const rec_recipe *recipe, rec_codec codec, rec_sink *stored,
                        rec_shard_entry *entry, rec_error *err)
{
    rec_shard_writer *writer = NULL;
    REC_TRY(rec_shard_writer_new(stored, codec, 1, &writer, err));
    reader *readers = rec_alloc(copy_count, sizeof *readers);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < recipe->count; i++) {
        const rec_piece *piece = &recipe->pieces[i];
        cursor at = {&readers[piece->copy], piece, writer, piece->offset, {0}};
        if (!piece->intact && !piece->mended)
            continue;
        status = prepare(at.from, context, &copies[piece->copy], piece->offset, err);
        if (status == REC_OK)
            status = pass_piece(&at, err);
        rec_progress_add(context->observer, piece->length);
    }
    if (status == REC_OK)
        status = rec_shard_writer_finish(writer, entry, err);
    for (size_t i = 0; i < copy_count; i++) {
        rec_tape_drop(&readers[i].tape);
        rec_ranges_close(&readers[i].ranges);
    }
    free(readers);
    rec_shard_writer_free(writer);
    return status;
}
