#include "read/members.h"

#include "container/seek_buffer.h"

#include <stdlib.h>

/* A decoder may run this far into the next member before it notices that it is lost. */
#define OVERRUN_BYTES REC_MIB
/* Each attempt reads up to OVERRUN_BYTES again, so their number bounds the wasted work. */
#define MAX_ATTEMPTS 4096
#define SIGNATURE_BYTES 10

typedef struct {
    rec_source source;
    rec_members *members;
    rec_source *decoder; /* NULL once nothing more can be decoded */
    uint64_t stored_start, decoded_start;
    unsigned attempts;
} member_source;

/* Leaves `*offset` at the next member, or at the end. zlib has no signature to look for. */
static rec_status find_member(const rec_members *members, rec_seek_buffer *buffer, uint64_t *offset,
                              rec_error *err)
{
    bool gzip = members->compression == REC_GZIP;
    rec_view magic = rec_view_text(gzip ? "\x1f\x8b\x08" : "\x28\xb5\x2f\xfd");
    for (;;) {
        rec_view bytes;
        REC_TRY(rec_seek_buffer_view(buffer, *offset, SIGNATURE_BYTES, &bytes, err));
        if (bytes.size < SIGNATURE_BYTES || members->compression == REC_ZLIB) {
            *offset = buffer->size;
            return REC_OK;
        }
        size_t places = bytes.size - SIGNATURE_BYTES + 1;
        const uint8_t *found = memmem(bytes.data, places + magic.size - 1, magic.data, magic.size);
        *offset += found ? (size_t)(found - bytes.data) : places;
        /* In gzip, the reserved flags are clear and the extra flags are 0, 2 or 4. */
        if (found && (!gzip || (found[3] < 0x20 && (found[8] & ~6) == 0)))
            return REC_OK;
        *offset += found != NULL;
    }
}

static rec_status resume(member_source *self, uint64_t offset, rec_error *err)
{
    rec_members *members = self->members;
    rec_stored_reader *medium = members->medium;
    /* The search reads on the side, so that the scan's own sums stay those of what it decoded. */
    rec_stored_reader side = {.context = medium->context,
                              .file = medium->file,
                              .direct = medium->direct,
                              .skip_unreadable = medium->skip_unreadable};
    rec_seek_buffer buffer = {.reopen = rec_stored_reader_open,
                              .context = &side,
                              .size = medium->file->info.size,
                              .keep_from = REC_UNKNOWN};
    rec_status status = find_member(members, &buffer, &offset, err);
    rec_seek_buffer_drop(&buffer);
    rec_stored_reader_free(&side);
    if (status != REC_OK || offset >= buffer.size)
        return status;

    rec_source *stored = NULL;
    REC_TRY(rec_stored_reader_open(medium, offset, &stored, err));
    self->decoder = rec_decoder_new(members->compression, &stored);
    self->stored_start = offset;
    members->faults[members->fault_count - 1].resumed_at = offset;
    return REC_OK;
}

/* `err` holds the decoder's complaint. */
static rec_status pass_fault(member_source *self, rec_error *err)
{
    rec_members *members = self->members;
    rec_decoder_state state = *rec_decoder_get_state(self->decoder);
    self->decoded_start += state.decoded_offset;
    /* What only looked like a member is part of the fault before it. */
    if (self->attempts == 0 || state.decoded_offset > 0) {
        const char *cause = strstr(err->message, ": ");
        *REC_APPEND(members->faults, members->fault_count) = (rec_stream_fault){
            .kind = state.fault,
            .stored_offset = members->stored_offset,
            .decoded_offset = self->decoded_start,
            .message = rec_strdup(cause ? cause + 2 : err->message),
        };
    }
    members->faults[members->fault_count - 1].resumed_at = REC_UNKNOWN;
    rec_error_clear(err);
    rec_source_free(self->decoder);
    self->decoder = NULL;
    if (!members->medium || ++self->attempts > MAX_ATTEMPTS)
        return REC_OK;
    uint64_t back = REC_MIN(state.stored_offset, OVERRUN_BYTES);
    uint64_t from =
        state.fault == REC_DECODE_TRAILING_BYTES ? state.stored_offset : state.stored_offset - back;
    return resume(self, self->stored_start + REC_MAX(from, state.member_offset + 1), err);
}

static rec_status members_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    member_source *self = (member_source *)source;
    while (self->decoder) {
        rec_status status = rec_source_next(self->decoder, bytes, err);
        const rec_decoder_state *state = rec_decoder_get_state(self->decoder);
        self->members->stored_offset = self->stored_start + state->stored_offset;
        self->members->tf_stops_at = state->tf_stops_at;
        if (status != REC_BAD_DATA || state->fault == REC_DECODE_SOUND)
            return status;
        REC_TRY(pass_fault(self, err));
    }
    *bytes = rec_view_of("", 0);
    return REC_OK;
}

static void member_source_free(rec_source *source)
{
    rec_source_free(((member_source *)source)->decoder);
    free(source);
}

rec_source *rec_members_decode(rec_members *members, rec_source **stored)
{
    static const rec_source_ops ops = {.next = members_next, .free = member_source_free};
    member_source *self = rec_alloc(1, sizeof *self);
    self->source.ops = &ops;
    self->members = members;
    self->decoder = rec_decoder_new(members->compression, stored);
    members->tf_stops_at = REC_UNKNOWN;
    return &self->source;
}

void rec_members_free(rec_members *members)
{
    for (size_t i = 0; i < members->fault_count; i++)
        free(members->faults[i].message);
    free(members->faults);
    members->faults = NULL;
    members->fault_count = 0;
}
