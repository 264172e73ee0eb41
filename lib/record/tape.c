#include "record/tape.h"

#include "base/cancel.h"
#include "base/checksum.h"

/* Reading on is cheaper than reopening, up to this distance. */
#define NEAR_BYTES REC_MIB

static uint64_t slice_end(const rec_tape *tape)
{
    return tape->slice_at + tape->slice.size;
}

static uint64_t held_end(const rec_tape *tape)
{
    return tape->held_at + tape->held.size;
}

static uint64_t first_kept(const rec_tape *tape)
{
    return tape->held.size > 0 ? REC_MIN(tape->held_at, tape->slice_at) : tape->slice_at;
}

/* Has `held` cover [from, to), which ends inside the slice and starts no earlier than is kept. */
static void hold(rec_tape *tape, uint64_t from, uint64_t to)
{
    if (tape->held.size == 0 || from >= tape->slice_at) {
        tape->held.size = 0;
        tape->held_at = from;
    }
    size_t dead = (size_t)(from - tape->held_at);
    if (dead > tape->held.size / 4) {
        tape->held.size -= dead;
        memmove(tape->held.data, tape->held.data + dead, tape->held.size);
        tape->held_at = from;
    }
    uint64_t end = held_end(tape);
    if (to > end)
        rec_buf_add(&tape->held, tape->slice.data + (end - tape->slice_at), (size_t)(to - end));
}

/* Takes the next slice, first saving what is still needed of this one. */
static rec_status advance(rec_tape *tape, uint64_t offset, rec_error *err)
{
    uint64_t end = slice_end(tape);
    uint64_t from = offset;
    size_t reach = tape->reopen ? NEAR_BYTES : REC_TAPE_REACH;
    if (tape->keep_from < offset && end <= tape->keep_from + reach)
        from = REC_MAX(tape->keep_from, first_kept(tape));
    hold(tape, REC_MIN(from, end), end);
    tape->slice_at = end;
    tape->slice.size = 0;
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_source_next(tape->source, &tape->slice, err));
    if (tape->slice.size == 0)
        tape->size = end;
    return REC_OK;
}

static rec_status wind_to(rec_tape *tape, uint64_t offset, rec_error *err)
{
    bool kept = tape->source && offset >= first_kept(tape);
    if (kept && (!tape->reopen || offset <= slice_end(tape) + NEAR_BYTES))
        return REC_OK;
    if (!tape->reopen)
        return rec_fail(err, REC_IO, "cannot go back in a stream");
    rec_source_free(tape->source);
    tape->source = NULL;
    tape->held.size = tape->slice.size = 0;
    tape->slice_at = offset;
    return tape->reopen(tape->context, offset, &tape->source, err);
}

rec_status rec_tape_view(rec_tape *tape, uint64_t offset, size_t want, rec_view *bytes,
                         rec_error *err)
{
    *bytes = rec_view_of("", 0);
    if (offset >= tape->size)
        return REC_OK;
    REC_TRY(wind_to(tape, offset, err));
    while (slice_end(tape) < REC_MIN(offset + want, tape->size))
        REC_TRY(advance(tape, offset, err));
    if (offset >= slice_end(tape))
        return REC_OK;
    if (offset >= tape->slice_at) {
        size_t skip = (size_t)(offset - tape->slice_at);
        *bytes = rec_view_of(tape->slice.data + skip, tape->slice.size - skip);
        return REC_OK;
    }
    hold(tape, tape->held_at, REC_MIN(offset + want, slice_end(tape)));
    *bytes =
        rec_view_of(tape->held.data + (offset - tape->held_at), (size_t)(held_end(tape) - offset));
    return REC_OK;
}

bool rec_tape_reaches(const rec_tape *tape, uint64_t end)
{
    return tape->reopen || end - tape->keep_from <= REC_TAPE_REACH;
}

bool rec_tape_has(const rec_tape *tape, uint64_t offset)
{
    return tape->reopen || offset >= first_kept(tape);
}

rec_status rec_tape_crc(rec_tape *tape, uint64_t from, uint64_t to, uint32_t *crc, rec_error *err)
{
    while (from < to) {
        rec_view bytes;
        REC_TRY(rec_tape_view(tape, from, 1, &bytes, err));
        if (bytes.size == 0)
            break;
        size_t size = (size_t)REC_MIN(bytes.size, to - from);
        *crc = rec_crc32c(*crc, bytes.data, size);
        from += size;
    }
    return REC_OK;
}

rec_status rec_tape_meet_end(rec_tape *tape, rec_error *err)
{
    return tape->source && slice_end(tape) == tape->size ? advance(tape, tape->size, err) : REC_OK;
}

void rec_tape_drop(rec_tape *tape)
{
    rec_source_free(tape->source);
    tape->source = NULL;
    tape->slice.size = 0;
    rec_buf_free(&tape->held);
}
