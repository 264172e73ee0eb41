/* gzip, zlib and zstd as filters on sources and sinks; xz, bzip2 and lz4 on sources. */
#ifndef REC_CODEC_CODEC_H
#define REC_CODEC_CODEC_H

#include "base/stream.h"

typedef enum {
    REC_PLAIN,
    REC_GZIP,
    REC_ZLIB,
    REC_ZSTD
} rec_compression;

typedef struct {
    rec_compression compression;
    int level; /* 0 for the default */
} rec_codec;

const char *rec_compression_name(rec_compression compression); /* "none", "gzip", ... */
/*
 * By the first 16 bytes alone. A plain TFRecord can look compressed: test its first header before.
 */
rec_compression rec_compression_of_content(rec_view head);
/* By the last extension; `extension`, unless NULL, gets its start or the end of `name`. */
rec_compression rec_compression_of_name(const char *name, const char **extension);
/* Reads `none|gzip|zlib|zstd[:LEVEL]`. */
REC_MUST rec_status rec_codec_parse(const char *text, rec_codec *codec, rec_error *err);

typedef enum {
    REC_DECODE_SOUND,
    REC_DECODE_TRUNCATED, /* the stream has no end, or no whole trailer */
    REC_DECODE_DAMAGED,
    REC_DECODE_BAD_CHECKSUM,
    REC_DECODE_TRAILING_BYTES,
} rec_decode_fault;

/* What a decoder has met so far. */
typedef struct {
    rec_decode_fault fault;
    uint64_t stored_offset, decoded_offset; /* how far it got */
    uint64_t members;                       /* gzip members, zlib streams or zstd frames begun */
    uint64_t member_offset;                 /* where the last of them starts, stored */
    /* Where TensorFlow silently stops in this valid stream, decoded; else REC_UNKNOWN. */
    uint64_t tf_stops_at;
} rec_decoder_state;

/*
 * Consumes `*stored`. Reads every member. All that can be decoded is yielded before a fault gives
 * REC_BAD_DATA, whose message names no file. Errors of the stored source pass through. The window
 * is a loan from the budget, so reading may wait, and gives REC_LIMIT once the part of it that the
 * data fills cannot fit. `tf_stops_at` is known once the end has been yielded.
 */
rec_source *rec_decoder_new(rec_compression compression, rec_source **stored);
const rec_decoder_state *rec_decoder_get_state(const rec_source *source);

/*
 * For source data, which may also be xz, bzip2 or lz4: puts a decoder in the place of `*source` if
 * it is compressed, and says whether it did. An archive may have zeros after its last member.
 */
REC_MUST rec_status rec_source_decompress(rec_source **source, bool is_archive, bool *compressed,
                                          rec_error *err);

/*
 * Compresses into the borrowed `stored`; finishing does not finish `stored`. One member, whose
 * bytes depend on neither `threads` nor how writes are cut. Not for REC_PLAIN.
 */
rec_sink *rec_encoder_new(rec_codec codec, unsigned threads, rec_sink *stored);
/* The most that such an encoder holds, which it charges as a buffer; 0 for REC_PLAIN. */
size_t rec_encoder_memory(rec_codec codec, unsigned threads);

#endif
