#include "tools/repair/recipe.h"

#include "base/alloc.h"

#include <stdlib.h>

/* A run of zeros as long as a sector is what lost writes leave. */
#define SUSPECT_ZEROS_BYTES 512

bool rec_batch_take_mark(rec_batch *batch, uint64_t *offset, rec_record_signature *mark)
{
    if (batch->count == 0)
        return false;
    size_t size = batch->fragment ? batch->bytes.size : rec_frame_size(batch->bytes.data);
    *offset = batch->offset;
    *mark = (rec_record_signature){batch->fragment ? batch->frame_bytes : size,
                                   rec_load32(batch->bytes.data + size - REC_FOOTER_BYTES)};
    batch->bytes = rec_view_of(batch->bytes.data + size, batch->bytes.size - size);
    batch->offset += mark->frame_bytes;
    batch->count--;
    return true;
}

static rec_repair_segment *segment_before(const rec_recipe *recipe, size_t copy, uint64_t offset)
{
    rec_repair_segment *last = recipe->count > 0 ? &recipe->segments[recipe->count - 1] : NULL;
    return last && last->copy == copy && last->offset + last->length == offset ? last : NULL;
}

void rec_recipe_add_record(rec_recipe *recipe, size_t copy, uint64_t offset,
                           rec_record_signature mark)
{
    rec_repair_segment *run = segment_before(recipe, copy, offset);
    if (!run || !run->intact) {
        run = REC_APPEND(recipe->segments, recipe->count);
        *run = (rec_repair_segment){
            .intact = true, .copy = copy, .offset = offset, .at = offset, .first = mark};
    }
    run->length += mark.frame_bytes;
    run->last = mark;
    rec_tally_add(&run->tally, mark.frame_bytes - REC_FRAMING_BYTES, mark.masked_crc);
}

rec_repair_segment *rec_recipe_add_gap(rec_recipe *recipe, uint64_t at, uint64_t length,
                                       rec_cause cause)
{
    rec_repair_segment *gap = REC_APPEND(recipe->segments, recipe->count);
    *gap = (rec_repair_segment){.offset = at, .at = at, .length = length, .cause = cause};
    return gap;
}

static void try_as_example(rec_repair_segment *gap, rec_view frame)
{
    rec_example example = {0};
    uint8_t *copy = memcpy(rec_alloc(frame.size, 1), frame.data, frame.size);
    rec_view payload = rec_view_of(copy + REC_HEADER_BYTES, frame.size - REC_FRAMING_BYTES);
    gap->parsed_before = rec_example_parse(&example, payload);
    copy[gap->flip.byte] ^= (uint8_t)(1U << gap->flip.bit);
    gap->parses_after = rec_example_parse(&example, payload);
    free(copy);
    rec_example_free(&example);
}

void rec_recipe_add_damage(rec_recipe *recipe, size_t copy, const rec_damage *damage)
{
    rec_repair_segment *gap = segment_before(recipe, copy, damage->offset);
    bool constant = damage->cause == REC_CAUSE_CONSTANT_CRC;
    if (constant && gap && gap->mend == REC_MEND_CHECKSUMS) {
        gap->length += damage->length;
        gap->tally.records++;
        return;
    }
    gap = rec_recipe_add_gap(recipe, damage->offset, damage->length, damage->cause);
    gap->copy = copy;
    gap->one_record = damage->one_record;
    gap->open_ended = damage->cause == REC_CAUSE_CUT || damage->cause == REC_CAUSE_FOREIGN;
    gap->doubtful_frames = damage->doubtful_frames;
    gap->tally.records = 1;
    gap->flip = damage->flip;
    gap->coincidence = damage->coincidence;
    if (constant) {
        gap->mend = REC_MEND_CHECKSUMS;
    } else if (damage->one_record && damage->payload_intact) {
        gap->mend = REC_MEND_HEADER;
    } else if (damage->one_record && damage->cause == REC_CAUSE_BIT_FLIP) {
        gap->mend = REC_MEND_FLIP;
        if (damage->zeros_bytes >= SUSPECT_ZEROS_BYTES)
            gap->objection = "the record holds a long run of zeros";
        if (damage->head.size >= damage->length)
            try_as_example(gap, rec_view_of(damage->head.data, (size_t)damage->length));
    }
}

void rec_recipe_free(rec_recipe *recipe)
{
    free(recipe->segments);
    *recipe = (rec_recipe){0};
}
