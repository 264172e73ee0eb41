#include "codec/decoder.h"

#include "base/budget.h"
#include "base/cancel.h"
#include "codec/padding.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The output, and any format's tables. */
#define FIXED_BYTES (2 * REC_DECODER_OUTPUT_BYTES)

typedef struct {
    rec_source source;
    const rec_decoder_format *format;
    void *reader;
    bool is_archive;
    rec_decoder_state state;
    bool in_member;
    uint64_t member_bytes; /* decoded */
    const char *cause;     /* of state.fault */
    rec_charge fixed, window;

    rec_source *stored;
    rec_view input;
    uint8_t held[16]; /* given back, and so read before `input` */
    size_t held_bytes;
    uint8_t *output;
} decoder;

/* Shows the next stored bytes; none at the end. */
static rec_status peek(decoder *self, rec_view *bytes, rec_error *err)
{
    if (self->held_bytes == 0 && self->input.size == 0) {
        REC_TRY(rec_cancel_check(err));
        REC_TRY(rec_source_next(self->stored, &self->input, err));
    }
    *bytes = self->held_bytes > 0 || self->input.size == 0
                 ? rec_view_of(self->held, self->held_bytes)
                 : self->input;
    return REC_OK;
}

static void consume(decoder *self, size_t size)
{
    self->state.stored_offset += size;
    if (self->held_bytes > 0) {
        self->held_bytes -= size;
        memmove(self->held, self->held + size, self->held_bytes);
    } else if (size > 0) {
        self->input = rec_view_from(self->input, size);
    }
}

static void give_back(decoder *self, const uint8_t *bytes, size_t size)
{
    assert(self->held_bytes + size <= sizeof self->held);
    memmove(self->held + size, self->held, self->held_bytes);
    memcpy(self->held, bytes, size);
    self->held_bytes += size;
    self->state.stored_offset -= size;
}

static rec_status note_fault(decoder *self, rec_decode_fault fault, const char *cause)
{
    self->state.fault = fault;
    self->cause = cause;
    return REC_OK;
}

static rec_status report_fault(const decoder *self, rec_error *err)
{
    static const char *const verdicts[] = {
        [REC_DECODE_TRUNCATED] = "is cut short",
        [REC_DECODE_DAMAGED] = "is damaged",
        [REC_DECODE_BAD_CHECKSUM] = "fails its check",
        [REC_DECODE_TRAILING_BYTES] = "ends",
    };
    return rec_fail(err, REC_BAD_DATA, "the %s stream %s at stored byte %" PRIu64 ": %s",
                    self->format->name, verdicts[self->state.fault], self->state.stored_offset,
                    self->cause);
}

/* A member that was overwritten with zeros looks like padding, so only a writer's kind passes. */
static rec_status skip_padding(decoder *self, rec_error *err)
{
    size_t least = self->format->least_member_bytes;
    uint64_t start = self->state.stored_offset;
    rec_view rest = {0};
    for (size_t count = least > 0 || self->is_archive; count > 0; consume(self, count)) {
        REC_TRY(peek(self, &rest, err));
        count = rec_count_leading_zeros(rest);
    }
    uint64_t end = self->state.stored_offset, zeros = end - start;
    if (zeros == 0 || zeros < least ||
        ((least > 0 || rest.size == 0) && rec_fills_tar_record(zeros, end)))
        return REC_OK;
    self->state.stored_offset = start;
    return note_fault(self, REC_DECODE_TRAILING_BYTES,
                      "zeros follow that fill no block, so they may stand for lost data");
}

static rec_status begin_member(decoder *self, bool *end, rec_error *err)
{
    uint8_t head[4];
    size_t got = 0;
    REC_TRY(skip_padding(self, err));
    if (self->state.fault != REC_DECODE_SOUND)
        return REC_OK;
    for (rec_view bytes; got < sizeof head; consume(self, 1)) {
        REC_TRY(peek(self, &bytes, err));
        if (bytes.size == 0)
            break;
        head[got++] = bytes.data[0];
    }
    give_back(self, head, got);

    bool first = self->state.members == 0;
    *end = got == 0 && !first;
    if (*end && self->format->tf_stops_at) {
        uint64_t stop = self->format->tf_stops_at(self->reader, &self->state);
        self->state.tf_stops_at = stop < self->state.decoded_offset ? stop : REC_UNKNOWN;
    }
    if (*end)
        return REC_OK;
    if (!rec_starts_member(self->format, rec_view_of(head, got)))
        return first ? note_fault(self, REC_DECODE_DAMAGED, "it has no header")
                     : note_fault(self, REC_DECODE_TRAILING_BYTES, "other bytes follow");
    self->state.members++;
    self->state.member_offset = self->state.stored_offset;
    self->member_bytes = 0;
    self->in_member = true;
    return REC_OK;
}

/*
 * A header may declare far more than its data fills, and pages that are not touched cost nothing.
 */
static rec_status charge_window(decoder *self, rec_error *err)
{
    const rec_decoder_format *format = self->format;
    size_t most = format->window_bytes ? format->window_bytes(self->reader) : 0;
    if (most <= FIXED_BYTES)
        return REC_OK;
    uint64_t filled = (self->member_bytes + REC_DECODER_OUTPUT_BYTES) * format->window_per_byte;
    char what[40];
    snprintf(what, sizeof what, "the window of the %s stream", format->name);
    return rec_charge_window(&self->window, REC_MIN(filled, most), most, what, err);
}

static rec_status take_step(decoder *self, size_t *made, rec_error *err)
{
    rec_decode_step step = {.state = &self->state, .output = self->output};
    REC_TRY(charge_window(self, err));
    REC_TRY(peek(self, &step.input, err));
    self->format->step(self->reader, &step);
    if (step.window_too_large) {
        rec_error_set(err, REC_LIMIT,
                      "the %s stream near stored byte %" PRIu64
                      " asks for a larger window than this machine can give",
                      self->format->name, self->state.stored_offset);
        return rec_hint(err, "unless it was made with a very large one, its header is damaged");
    }
    consume(self, step.consumed);
    give_back(self, step.returned, step.returned_bytes);
    self->in_member = !step.member_ended;
    self->member_bytes += *made = step.made;
    return note_fault(self, step.fault, step.cause);
}

static rec_status decoder_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    decoder *self = (decoder *)source;
    size_t made = 0;
    REC_TRY(rec_cancel_check(err));
    for (bool end = false; made == 0 && !end;) {
        if (self->state.fault != REC_DECODE_SOUND)
            return report_fault(self, err);
        REC_TRY(self->in_member ? take_step(self, &made, err) : begin_member(self, &end, err));
    }
    self->state.decoded_offset += made;
    *bytes = rec_view_of(self->output, made);
    return REC_OK;
}

static void decoder_free(rec_source *source)
{
    decoder *self = (decoder *)source;
    self->format->free(self->reader);
    rec_source_free(self->stored);
    free(self->output);
    rec_charge_free(&self->window);
    rec_charge_free(&self->fixed);
    free(self);
}

rec_source *rec_decoder_of_format(const rec_decoder_format *format, bool is_archive,
                                  rec_source **stored)
{
    static const rec_source_ops ops = {decoder_next, decoder_free};
    decoder *self = rec_alloc(1, sizeof *self);
    *self = (decoder){.source.ops = &ops,
                      .format = format,
                      .reader = format->create(),
                      .is_archive = is_archive,
                      .state.tf_stops_at = REC_UNKNOWN,
                      .stored = *stored,
                      .output = rec_alloc_pages(REC_DECODER_OUTPUT_BYTES)};
    rec_charge_buffer(&self->fixed, FIXED_BYTES);
    *stored = NULL;
    return &self->source;
}

const rec_decoder_state *rec_decoder_get_state(const rec_source *source)
{
    return &((const decoder *)source)->state;
}
