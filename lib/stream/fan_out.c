#include "stream/fan_out.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"

#include <stdlib.h>

#define CHUNK_BYTES (256 * REC_KIB)

typedef struct {
    rec_buf copy;
    rec_fan_chunk chunk;
    rec_error failure;
} slot_state;

typedef struct {
    const rec_fan_out_steps *steps;
    slot_state *slots;
    size_t slot_bytes;
    rec_batch rest; /* read, and not yet handed out */
    bool ended;
} fan;

size_t rec_fan_out_slots(unsigned threads)
{
    return 2 * (size_t)threads;
}

static rec_status fill(void *context, size_t index, bool *end, rec_error *err)
{
    fan *f = context;
    slot_state *slot = &f->slots[index];
    REC_TRY(rec_cancel_check(err));
    if (f->rest.bytes.size == 0)
        REC_TRY(f->steps->next(f->steps->context, &f->rest, err));
    *end = f->ended = f->rest.bytes.size == 0;
    if (*end)
        return REC_OK;
    rec_batch rest = f->rest;
    rec_batch batch = rec_batch_take(&rest, REC_UNKNOWN, REC_MIN(CHUNK_BYTES, f->slot_bytes / 2));
    *end = batch.bytes.size > f->slot_bytes;
    if (*end)
        return REC_OK;
    f->rest = rest;
    if (f->steps->threads > 1) {
        slot->copy.size = 0;
        rec_buf_add(&slot->copy, batch.bytes.data, batch.bytes.size);
        batch.bytes = rec_buf_view(&slot->copy);
    }
    slot->chunk = (rec_fan_chunk){.batch = batch, .slot = index};
    return REC_OK;
}

/* Keeps a failure with its chunk, so that the records before it are still gathered. */
static rec_status work(void *context, size_t index, unsigned worker, rec_error *err)
{
    fan *f = context;
    slot_state *slot = &f->slots[index];
    (void)err;
    slot->chunk.worker = worker;
    f->steps->work(f->steps->context, &slot->chunk, &slot->failure);
    return REC_OK;
}

static rec_status gather(fan *f, slot_state *slot, rec_error *err)
{
    if (f->steps->gather)
        REC_TRY(f->steps->gather(f->steps->context, &slot->chunk, err));
    return slot->failure.status == REC_OK ? REC_OK : rec_error_copy(err, &slot->failure);
}

static rec_status run_pipeline(fan *f, rec_error *err)
{
    unsigned threads = f->steps->threads;
    rec_pipeline_steps steps = {fill, work, f, threads > 1 ? rec_fan_out_slots(threads) : 1,
                                threads};
    rec_pipeline *pipeline = NULL;
    rec_status status = rec_pipeline_start(&steps, &pipeline, err);
    while (status == REC_OK) {
        size_t index;
        status = rec_pipeline_next(pipeline, &index, err);
        if (status != REC_OK || index == REC_PIPELINE_END)
            break;
        status = gather(f, &f->slots[index], err);
    }
    rec_pipeline_free(pipeline);
    return status;
}

static rec_status run_alone(fan *f, rec_error *err)
{
    f->slots[0].chunk =
        (rec_fan_chunk){.batch = rec_batch_take(&f->rest, REC_UNKNOWN, CHUNK_BYTES), .alone = true};
    REC_TRY(work(f, 0, 0, err));
    return gather(f, &f->slots[0], err);
}

rec_status rec_fan_out(const rec_fan_out_steps *steps, rec_error *err)
{
    size_t count = rec_fan_out_slots(steps->threads);
    fan f = {.steps = steps,
             .slots = rec_alloc(count, sizeof *f.slots),
             .slot_bytes = REC_MAX(steps->memory_bytes / count, 16 * REC_KIB)};
    rec_status status = REC_OK;
    while (status == REC_OK && !f.ended) {
        status = run_pipeline(&f, err);
        if (status == REC_OK && !f.ended)
            status = run_alone(&f, err);
    }
    for (size_t i = 0; i < count; i++)
        rec_buf_free(&f.slots[i].copy);
    free(f.slots);
    return status;
}
