/*
 * Decodes a compressed file for a scan. A fault does not fail the read: it is listed, and the
 * bytes end there, or go on with the next gzip member or zstd frame that can be found.
 */
#ifndef REC_READ_MEMBERS_H
#define REC_READ_MEMBERS_H

#include "codec/codec.h"
#include "read/stored_reader.h"

typedef struct {
    rec_decode_fault kind;
    uint64_t stored_offset, decoded_offset;
    uint64_t resumed_at; /* the stored offset where decoding went on, or REC_UNKNOWN */
    char *message;
} rec_stream_fault;

/* Zero it, then set the first group. It must outlive its source. */
typedef struct {
    rec_compression compression;
    rec_stored_reader *medium; /* to look for later members in; NULL ends at the first fault */

    uint64_t stored_offset; /* how far decoding has got */
    uint64_t tf_stops_at;   /* as in rec_decoder_state */
    rec_stream_fault *faults;
    size_t fault_count;
} rec_members;

/* Consumes `*stored`, which starts at offset 0. */
rec_source *rec_members_decode(rec_members *members, rec_source **stored);
void rec_members_free(rec_members *members);

#endif
