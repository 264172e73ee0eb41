/*
 * Private to this layer: what a compression must supply to be read. A format only turns bytes into
 * bytes. The decoding source around it reads ahead, goes from member to member, counts offsets,
 * charges the memory and words the faults.
 */
#ifndef REC_CODEC_DECODER_H
#define REC_CODEC_DECODER_H

#include "base/alloc.h"
#include "codec/codec.h"

/* Small enough to stay in the core's cache, and larger than any block of ISA-L or zstd. */
#define REC_DECODER_OUTPUT_BYTES (256 * REC_KIB)

/* One step inside a member. The format fills in the second half, which comes zeroed. */
typedef struct {
    const rec_decoder_state *state; /* before the step */
    rec_view input;                 /* empty at the end, but never NULL */
    uint8_t *output;

    size_t consumed, made;
    uint8_t returned[8]; /* the last bytes consumed, in this step or before, to be read again */
    size_t returned_bytes;
    bool member_ended;
    rec_decode_fault fault; /* reported once what was made has been read */
    const char *cause;
    bool window_too_large; /* for the library, at any --memory */
} rec_decode_step;

typedef struct {
    const char *name;
    const char *magic; /* NULL for zlib, which has none */
    bool has_skippable_frames;
    void *(*create)(void);
    void (*step)(void *reader, rec_decode_step *step);
    void (*free)(void *reader);
    /* What the reader has allocated for the member at hand. NULL if that is always small. */
    size_t (*window_bytes)(const void *reader);
    /* The window is touched only as it fills, by this many bytes for each that is decoded. */
    unsigned window_per_byte;
    /* Called at the end of a sound stream. NULL if TensorFlow refuses the format aloud. */
    uint64_t (*tf_stops_at)(const void *reader, const rec_decoder_state *state);
    /* If zeros may follow each member: fewer than this many cannot be a lost member. */
    size_t least_member_bytes;
} rec_decoder_format;

extern const rec_decoder_format rec_gzip_format, rec_zlib_format, rec_zstd_format;
/* NULL for REC_PLAIN. */
const rec_decoder_format *rec_decoder_format_of(rec_compression compression);

/* Consumes `*stored`. After an archive, zeros may fill the last record: see padding.h. */
rec_source *rec_decoder_of_format(const rec_decoder_format *format, bool is_archive,
                                  rec_source **stored);
/* zstd and lz4 share these frames, which hold no data. */
bool rec_is_skippable_frame(rec_view head);

/* `head` has up to four bytes: a start that was cut inside its magic number counts too. */
bool rec_starts_member(const rec_decoder_format *format, rec_view head);

static inline void rec_step_fail(rec_decode_step *step, rec_decode_fault fault, const char *cause)
{
    step->fault = fault;
    step->cause = cause;
}

#endif
