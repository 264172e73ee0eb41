/*
 * Decodes a compressed file, past damage. A fault does not fail the read: it is listed, and the
 * bytes end there, or go on with the next gzip member or zstd frame that can be found.
 */
#ifndef REC_CONTAINER_TFRECORD_MEMBERS_H
#define REC_CONTAINER_TFRECORD_MEMBERS_H

#include "container/container.h"

typedef struct {
    rec_decode_fault kind;
    uint64_t stored_offset, decoded_offset;
    uint64_t resumed_at; /* the stored offset where decoding went on, or REC_UNKNOWN */
    char *message;
} rec_stream_fault;

static inline bool rec_stream_fault_loses_data(const rec_stream_fault *fault)
{
    return fault->kind == REC_DECODE_TRUNCATED || fault->kind == REC_DECODE_DAMAGED;
}

typedef struct {
    uint64_t stored_offset; /* how far decoding has got */
    uint64_t tf_stops_at;   /* as in rec_decoder_state */
    rec_stream_fault *faults;
    size_t fault_count;
} rec_members_state;

/* Consumes `*stored`, which starts at offset 0. With no `file` to search, it ends at a fault. */
rec_source *rec_members_new(rec_compression compression, rec_file *file, rec_source **stored);
const rec_members_state *rec_members_get_state(const rec_source *members);
/* The stored bytes that were read since the last call. The list is valid until more are read. */
const rec_suspect *rec_members_take_reads(rec_source *members, size_t *count);

#endif
