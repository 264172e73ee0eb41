#include "container/tfrecord/members.h"

#include "container/seek_buffer.h"

#include <stdlib.h>

/* A decoder may run this far into the next member before it notices that it is lost. */
#define OVERRUN_BYTES REC_MIB
/* Each attempt reads up to OVERRUN_BYTES again, so their number bounds the wasted work. */
#define MAX_ATTEMPTS 4096
#define SIGNATURE_BYTES 10

/* Sums the stored bytes on their way to a decoder. */
typedef struct {
    rec_source source;
    rec_source *stored;
    uint64_t offset;
    rec_suspect *reads; /* these outlast a decoder */
    size_t read_count;
} summed_source;

typedef struct {
    rec_source source;
    rec_members_state state;
    rec_compression compression;
    rec_file *file;
    rec_source *decoder; /* NULL once nothing more can be decoded */
    uint64_t stored_start, decoded_start;
    unsigned attempts;
    summed_source summed;
} member_source;

static rec_status summed_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    summed_source *self = (summed_source *)source;
    REC_TRY(rec_source_next(self->stored, bytes, err));
    if (bytes->size == 0)
        return REC_OK;
    rec_suspect *last = self->read_count > 0 ? &self->reads[self->read_count - 1] : NULL;
    /* Entries stay short enough for one flipped bit to be told from their CRC alone. */
    if (!last || last->offset + last->length != self->offset || last->length >= 4 * REC_MIB) {
        last = REC_APPEND(self->reads, self->read_count);
        last->offset = self->offset;
    }
    last->seen_crc = rec_crc32c(last->seen_crc, bytes->data, bytes->size);
    last->seen_bytes = last->length += bytes->size;
    self->offset += bytes->size;
    return REC_OK;
}

static void summed_free(rec_source *source)
{
    rec_source_free(((summed_source *)source)->stored);
}

static void start_decoder(member_source *self, uint64_t offset, rec_source *stored)
{
    static const rec_source_ops ops = {.next = summed_next, .free = summed_free};
    self->summed =
        (summed_source){{.ops = &ops}, stored, offset, self->summed.reads, self->summed.read_count};
    stored = &self->summed.source;
    self->decoder = rec_decoder_new(self->compression, &stored);
    self->stored_start = offset;
}

/* Leaves `*offset` at the next member, or at the end. zlib has no signature to look for. */
static rec_status find_member(rec_compression compression, rec_seek_buffer *buffer,
                              uint64_t *offset, rec_error *err)
{
    bool gzip = compression == REC_GZIP;
    rec_view magic = rec_view_text(gzip ? "\x1f\x8b\x08" : "\x28\xb5\x2f\xfd");
    for (;;) {
        rec_view bytes;
        REC_TRY(rec_seek_buffer_view(buffer, *offset, SIGNATURE_BYTES, &bytes, err));
        if (bytes.size < SIGNATURE_BYTES || compression == REC_ZLIB) {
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
    rec_seek_buffer buffer = rec_seek_buffer_of(self->file, NULL);
    buffer.aside = true; /* so that the file's sums stay those of what was decoded */
    rec_status status = find_member(self->compression, &buffer, &offset, err);
    rec_seek_buffer_drop(&buffer);
    if (status != REC_OK || offset >= buffer.size)
        return status;

    rec_source *stored = NULL;
    REC_TRY(self->file->open(self->file, offset, false, &stored, err));
    start_decoder(self, offset, stored);
    self->state.faults[self->state.fault_count - 1].resumed_at = offset;
    return REC_OK;
}

/* `err` holds the decoder's complaint. */
static rec_status pass_fault(member_source *self, rec_error *err)
{
    rec_members_state *members = &self->state;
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
    if (!self->file || ++self->attempts > MAX_ATTEMPTS)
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
        self->state.stored_offset = self->stored_start + state->stored_offset;
        self->state.tf_stops_at = state->tf_stops_at;
        if (status != REC_BAD_DATA || state->fault == REC_DECODE_SOUND)
            return status;
        REC_TRY(pass_fault(self, err));
    }
    *bytes = rec_view_of("", 0);
    return REC_OK;
}

static void members_free(rec_source *source)
{
    member_source *self = (member_source *)source;
    rec_source_free(self->decoder);
    for (size_t i = 0; i < self->state.fault_count; i++)
        free(self->state.faults[i].message);
    free(self->state.faults);
    free(self->summed.reads);
    free(self);
}

rec_source *rec_members_new(rec_compression compression, rec_file *file, rec_source **stored)
{
    static const rec_source_ops ops = {.next = members_next, .free = members_free};
    member_source *self = rec_alloc(1, sizeof *self);
    *self = (member_source){.source.ops = &ops,
                            .state.tf_stops_at = REC_UNKNOWN,
                            .compression = compression,
                            .file = file};
    start_decoder(self, 0, *stored);
    *stored = NULL;
    return &self->source;
}

const rec_members_state *rec_members_get_state(const rec_source *members)
{
    return &((const member_source *)members)->state;
}

const rec_suspect *rec_members_take_reads(rec_source *members, size_t *count)
{
    summed_source *self = &((member_source *)members)->summed;
    *count = self->read_count;
    self->read_count = 0;
    return self->reads;
}
