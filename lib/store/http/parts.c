#include "store/http/parts.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "base/parallel.h"

#include <stdlib.h>

#define USUAL_PART_BYTES (8 * REC_MIB)
#define PARTS_PER_DOUBLING 500
#define MAX_LEVEL_PART_BYTES (64 * REC_MIB)
#define FIRST_BUFFER_BYTES (64 * REC_KIB)

typedef struct rec_flight {
    const rec_parts *parts;
    rec_thread *thread;
    rec_buf buffer;
    rec_part part;
    bool has_borrowed;
    rec_status status;
    rec_error error;
    atomic_bool landed;
} flight;

static rec_status fail_too_many(const rec_protocol *protocol, size_t part_bytes, rec_error *err)
{
    rec_error_set(err, REC_LIMIT, "it does not fit in %zu parts of at most %s", protocol->max_parts,
                  rec_size_text(part_bytes).text);
    return rec_hint(err, "raise --memory, and --part-size if it is given, or write smaller shards");
}

rec_status rec_part_plan_make(const rec_protocol *protocol, uint64_t fixed_bytes,
                              uint64_t expected_bytes, size_t memory_bytes, rec_part_plan *plan,
                              rec_error *err)
{
    size_t step = REC_MAX(protocol->session_step_bytes, 1), least = protocol->min_part_bytes;
    size_t room = memory_bytes - REC_MIN(memory_bytes, REC_HTTP_OVERHEAD_BYTES);
    size_t most = REC_MAX(least, REC_MIN(room, REC_MAX_PART_BYTES));
    /* Four to the memory, so that some can travel while one fills. */
    size_t first = REC_MAX(least, REC_MIN(most / 4, USUAL_PART_BYTES));
    if (protocol->session_step_bytes) {
        /* One travels at a time and waits for its reply, so it pays to be large from the start. */
        first =
            REC_MIN(most / 2 - REC_MIN(most / 2, REC_HTTP_OVERHEAD_BYTES), 4 * USUAL_PART_BYTES);
        first = most = REC_MAX(least, first);
    }
    first = REC_MIN(most, REC_MAX(first, expected_bytes / protocol->max_parts + 1));
    if (fixed_bytes)
        first = most = fixed_bytes;
    *plan = (rec_part_plan){first / step * step, most / step * step};
    if (expected_bytes / protocol->max_parts >= most)
        return fail_too_many(protocol, most, err);
    return REC_OK;
}

void rec_part_plan_level(rec_part_plan *plan, uint64_t expected_bytes)
{
    /* A size that is given is only an estimate, and one that is not may be anything. */
    size_t wanted = expected_bytes ? 2 * plan->first_bytes : MAX_LEVEL_PART_BYTES;
    plan->first_bytes = REC_MAX(plan->first_bytes, REC_MIN(wanted, plan->most_bytes / 2));
    plan->most_bytes = plan->first_bytes;
}

size_t rec_part_plan_bytes(const rec_part_plan *plan, size_t number)
{
    size_t doublings = REC_MIN((number - 1) / PARTS_PER_DOUBLING, 20);
    return REC_MIN((uint64_t)plan->first_bytes << doublings, plan->most_bytes);
}

static void *fly(void *argument)
{
    flight *self = argument;
    const rec_object_write *write = self->parts->write;
    rec_cancel_scope_enter(&self->parts->scope);
    self->status = write->remote->protocol->send_part(write, &self->part, &self->error);
    self->landed = true;
    return NULL;
}

/* Waits for the oldest part. Its buffer is used again if none is being filled. */
static rec_status land(rec_parts *parts, rec_error *err)
{
    flight *oldest = parts->flights[0];
    rec_object_write *write = parts->write;
    /* The thread cannot see that its owner's work is no longer wanted, so that is passed on. */
    while (!rec_thread_wait(oldest->thread, 1000))
        parts->scope.abandoned |= rec_cancelled();
    rec_thread_join(oldest->thread);
    parts->flight_count--;
    for (size_t i = 0; i < parts->flight_count; i++)
        parts->flights[i] = parts->flights[i + 1];
    rec_remote_give_back(write->remote, oldest->has_borrowed);
    *REC_APPEND(write->receipts, write->part_count) = oldest->part.receipt;
    if (parts->filling.data) {
        rec_buf_free(&oldest->buffer);
    } else {
        parts->filling = oldest->buffer;
        parts->filling.size = 0;
    }
    rec_status status = oldest->status;
    rec_error_copy(err, &oldest->error);
    free(oldest);
    return status;
}

static bool has_room(const rec_parts *parts, size_t part_bytes)
{
    size_t used = part_bytes + REC_HTTP_OVERHEAD_BYTES;
    for (size_t i = 0; i < parts->flight_count; i++)
        used += parts->flights[i]->buffer.capacity + REC_HTTP_OVERHEAD_BYTES;
    return used <= parts->memory_bytes;
}

static void resize(rec_buf *buffer, size_t capacity)
{
    buffer->data = rec_transfer_buffer(buffer->data, capacity);
    buffer->capacity = capacity;
}

rec_status rec_parts_fill(rec_parts *parts, rec_view *bytes, rec_error *err)
{
    rec_buf *filling = &parts->filling;
    if (parts->write->remote->needs_equal_parts)
        parts->plan.most_bytes = parts->plan.first_bytes;
    size_t part_bytes = rec_part_plan_bytes(&parts->plan, parts->sent_count + 1);
    while (filling->size == 0 && parts->flight_count > 0 &&
           ((parts->flights[0]->landed && !filling->data) || !has_room(parts, part_bytes)))
        REC_TRY(land(parts, err));

    size_t size = REC_MIN(bytes->size, part_bytes - filling->size), needed = filling->size + size;
    if (needed > filling->capacity) {
        /* Most files are far smaller than a part. */
        uint64_t guess = parts->expected_bytes ? parts->expected_bytes : FIRST_BUFFER_BYTES;
        guess = needed <= guess ? guess : 2 * (uint64_t)needed;
        resize(filling, parts->sent_count > 0 ? part_bytes : REC_MIN(guess, part_bytes));
    }
    if (size > 0)
        memcpy(filling->data + filling->size, bytes->data, size);
    filling->size = needed;
    *bytes = rec_view_of(bytes->data + size, bytes->size - size);
    return REC_OK;
}

static rec_status wait_for_turn(rec_parts *parts, bool *has_borrowed, rec_error *err)
{
    rec_remote *remote = parts->write->remote;
    *has_borrowed = false;
    while (parts->flight_count > 0) {
        if (parts->flight_count < remote->protocol->parts_at_once &&
            (*has_borrowed = rec_remote_borrow(remote, 1)))
            break;
        REC_TRY(land(parts, err));
    }
    return REC_OK;
}

rec_status rec_parts_send(rec_parts *parts, size_t keep_bytes, uint32_t crc32c, rec_error *err)
{
    rec_remote *remote = parts->write->remote;
    if (parts->sent_count == remote->protocol->max_parts) {
        fail_too_many(remote->protocol, parts->plan.most_bytes, err);
        return rec_error_prefix(err, "cannot upload \"%s\"", parts->write->name);
    }
    flight *next = rec_alloc(1, sizeof *next);
    rec_view bytes = rec_view_of(parts->filling.data, parts->filling.size - keep_bytes);
    next->parts = parts;
    next->buffer = parts->filling;
    next->part = (rec_part){parts->sent_count + 1, parts->sent_bytes, bytes, {0}};
    /* Combining is an exclusive or, so it also takes a prefix off. */
    next->part.receipt.crc32c = rec_crc32c_combine(parts->sent_crc32c, crc32c, bytes.size);
    parts->filling = (rec_buf){0};
    rec_buf_add(&parts->filling, bytes.data + bytes.size, keep_bytes);

    rec_status status = wait_for_turn(parts, &next->has_borrowed, err);
    if (status == REC_OK)
        status = rec_thread_start(&next->thread, fly, next, err);
    if (status != REC_OK) {
        rec_remote_give_back(remote, next->has_borrowed);
        rec_buf_free(&next->buffer);
        free(next);
        return status;
    }
    parts->flights[parts->flight_count++] = next;
    parts->sent_count++;
    parts->sent_bytes += bytes.size;
    parts->sent_crc32c = crc32c;
    return REC_OK;
}

rec_status rec_parts_wait(rec_parts *parts, rec_error *err)
{
    while (parts->flight_count > 0)
        REC_TRY(land(parts, err));
    if (parts->filling.size == 0)
        rec_buf_free(&parts->filling);
    else
        resize(&parts->filling, parts->filling.size);
    return REC_OK;
}

void rec_parts_release(rec_parts *parts)
{
    rec_error ignored = {0};
    parts->scope.abandoned = true;
    while (parts->flight_count > 0)
        land(parts, &ignored);
    rec_buf_free(&parts->filling);
}
