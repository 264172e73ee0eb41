/*
 * Reads gzip and zlib members. ISA-L decodes the data. Headers go through zlib, as they do in
 * TensorFlow: ISA-L lets reserved flags pass, and loses its place in a header that comes in pieces.
 */
#include "codec/decoder.h"
#include "codec/wrapper.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

/*
 * Follows TensorFlow through a gzip file, to learn where it would stop early.
 *
 * TensorFlow holds 256 KiB of stored bytes. Whenever a call to inflate gives no output it tops
 * that buffer up, and if the file has no more to give it takes that for the end, whatever the
 * buffer still holds. The call that ends a member gives no output if the member is empty, or if
 * its last data came before the previous top-up.
 */
#define TF_BUFFER_BYTES (256 * REC_KIB)

typedef struct {
    uint64_t loaded_end; /* the stop is real if the file is no longer than this */
    uint64_t decoded_offset;
} tf_stop;

typedef struct {
    uint64_t loaded_end;
    uint64_t quiet_since; /* the decoded offset at the last top-up or end of a member */
    tf_stop *stops;       /* ascending */
    size_t stop_count;
} tf_reader;

/* All before `stored_offset` has been decoded, and more is needed. */
static void tf_load(tf_reader *tf, uint64_t stored_offset, uint64_t decoded_offset)
{
    while (tf->loaded_end <= stored_offset) {
        tf->loaded_end += TF_BUFFER_BYTES;
        tf->quiet_since = decoded_offset;
    }
}

static void tf_end_member(tf_reader *tf, uint64_t stored_offset, uint64_t decoded_offset)
{
    tf_load(tf, stored_offset - 1, decoded_offset);
    if (tf->quiet_since == decoded_offset) {
        /*
         * Passed stops go by halves, so that many empty members cost linear time and little room.
         */
        size_t half = tf->stop_count / 2;
        if (half > 0 && tf->stops[half].loaded_end < stored_offset) {
            tf->stop_count -= half;
            memmove(tf->stops, tf->stops + half, tf->stop_count * sizeof *tf->stops);
        }
        *REC_APPEND(tf->stops, tf->stop_count) = (tf_stop){tf->loaded_end, decoded_offset};
        tf->loaded_end = stored_offset + TF_BUFFER_BYTES;
    }
    tf->quiet_since = decoded_offset;
}

typedef struct {
    rec_compression compression;
    enum {
        IN_HEADER,
        IN_DATA,
        IN_TRAILER
    } place;
    z_stream header;
    struct inflate_state data;
    bool output_pending; /* ISA-L filled the buffer, and may hold more */
    rec_wrapper wrapper;
    uint8_t trailer[REC_TRAILER_MAX_BYTES];
    size_t trailer_bytes; /* read so far */
    tf_reader tf;
    uint64_t first_member_bytes;
} inflater;

static void read_header(inflater *self, rec_decode_step *step)
{
    const int before_first_block = 128;
    z_stream *header = &self->header;
    header->next_in = step->input.data;
    header->avail_in = (uInt)REC_MIN(step->input.size, REC_MIB);
    header->next_out = step->output;
    int result = inflate(header, Z_BLOCK);
    step->consumed = (size_t)(header->next_in - step->input.data);
    if (result != Z_OK) {
        rec_step_fail(step, REC_DECODE_DAMAGED,
                      header->msg ? header->msg : "its header is not valid");
    } else if (header->data_type & before_first_block) {
        inflateReset(header);
        isal_inflate_init(&self->data);
        self->wrapper = rec_wrapper_start(self->compression);
        self->output_pending = false;
        self->trailer_bytes = 0;
        self->place = IN_DATA;
    }
}

static const char *describe_damage(int result)
{
    if (result == ISAL_INVALID_BLOCK)
        return "a block header is not valid";
    return result == ISAL_INVALID_LOOKBACK ? "it refers to data before its start"
                                           : "it holds a code that stands for nothing";
}

static void read_data(inflater *self, rec_decode_step *step)
{
    const rec_decoder_state *state = step->state;
    if (!self->output_pending)
        tf_load(&self->tf, state->stored_offset, state->decoded_offset);
    size_t offered = (size_t)REC_MIN(step->input.size, self->tf.loaded_end - state->stored_offset);

    struct inflate_state *data = &self->data;
    data->next_in = (uint8_t *)step->input.data;
    data->avail_in = (uint32_t)offered;
    data->next_out = step->output;
    data->avail_out = REC_DECODER_OUTPUT_BYTES;
    int result = isal_inflate(data);
    /* After damage ISA-L leaves nonsense in avail_in, and next_in may lie outside this input. */
    step->consumed = REC_MIN(offered, (uintptr_t)data->next_in - (uintptr_t)step->input.data);
    step->made = REC_DECODER_OUTPUT_BYTES - data->avail_out;
    self->output_pending = data->avail_out == 0;
    rec_wrapper_add(&self->wrapper, rec_view_of(step->output, step->made));

    if (result != ISAL_DECOMP_OK)
        rec_step_fail(step, REC_DECODE_DAMAGED, describe_damage(result));
    else if (data->block_state == ISAL_BLOCK_FINISH)
        self->place = IN_TRAILER;
    else
        return;
    /* ISA-L reads up to eight bytes ahead, and keeps them in its bit buffer. */
    if (data->read_in_length >= 8) {
        rec_store64(step->returned, data->read_in >> data->read_in_length % 8);
        step->returned_bytes = (size_t)data->read_in_length / 8;
    }
}

static void read_trailer(inflater *self, rec_decode_step *step)
{
    const rec_decoder_state *state = step->state;
    uint8_t expected[REC_TRAILER_MAX_BYTES];
    size_t size = rec_wrapper_trailer(&self->wrapper, expected);
    step->consumed = REC_MIN(step->input.size, size - self->trailer_bytes);
    memcpy(self->trailer + self->trailer_bytes, step->input.data, step->consumed);
    self->trailer_bytes += step->consumed;
    if (self->trailer_bytes < size)
        return;
    if (memcmp(self->trailer, expected, size) != 0) {
        memcpy(step->returned, self->trailer, step->returned_bytes = size);
        rec_step_fail(step, REC_DECODE_BAD_CHECKSUM,
                      memcmp(self->trailer, expected, 4) != 0
                          ? "the checksum in its trailer is not that of its data"
                          : "the size in its trailer is not that of its data");
        return;
    }
    tf_end_member(&self->tf, state->stored_offset + step->consumed, state->decoded_offset);
    if (state->members == 1)
        self->first_member_bytes = state->decoded_offset;
    self->place = IN_HEADER;
    step->member_ended = true;
}

static void inflater_step(void *reader, rec_decode_step *step)
{
    inflater *self = reader;
    if (step->input.size == 0 && !(self->place == IN_DATA && self->output_pending))
        rec_step_fail(step, REC_DECODE_TRUNCATED,
                      self->place == IN_HEADER   ? "its header is not whole"
                      : self->place == IN_DATA   ? "its data has no end"
                      : self->trailer_bytes == 0 ? "its trailer is missing"
                                                 : "its trailer is not whole");
    else if (self->place == IN_HEADER)
        read_header(self, step);
    else if (self->place == IN_DATA)
        read_data(self, step);
    else
        read_trailer(self, step);
}

static void *inflater_create(rec_compression compression)
{
    inflater *self = rec_alloc(1, sizeof *self);
    self->compression = compression;
    if (inflateInit2(&self->header, compression == REC_GZIP ? MAX_WBITS + 16 : MAX_WBITS) != Z_OK)
        rec_out_of_memory();
    return self;
}

static void inflater_free(void *reader)
{
    inflater *self = reader;
    inflateEnd(&self->header);
    free(self->tf.stops);
    free(self);
}

static void *gzip_create(void)
{
    return inflater_create(REC_GZIP);
}

static uint64_t gzip_tf_stops_at(const void *reader, const rec_decoder_state *state)
{
    const tf_reader *tf = &((const inflater *)reader)->tf;
    for (size_t i = 0; i < tf->stop_count; i++)
        if (tf->stops[i].loaded_end >= state->stored_offset)
            return tf->stops[i].decoded_offset;
    return REC_UNKNOWN;
}

const rec_decoder_format rec_gzip_format = {
    .name = "gzip",
    .magic = "\x1f\x8b",
    .create = gzip_create,
    .step = inflater_step,
    .free = inflater_free,
    .tf_stops_at = gzip_tf_stops_at,
};

static void *zlib_create(void)
{
    return inflater_create(REC_ZLIB);
}

/* TensorFlow ignores whatever follows a zlib stream. */
static uint64_t zlib_tf_stops_at(const void *reader, const rec_decoder_state *state)
{
    (void)state;
    return ((const inflater *)reader)->first_member_bytes;
}

const rec_decoder_format rec_zlib_format = {
    .name = "zlib",
    .create = zlib_create,
    .step = inflater_step,
    .free = inflater_free,
    .tf_stops_at = zlib_tf_stops_at,
};
