/*
 * Reads one file's records, decompressed and checked, and stops at the first damage. It then asks
 * whether the file or the machine is at fault, and fails with that finding: REC_BAD_DATA or
 * REC_UNSTABLE. A file read from start to end is also held to its manifest and shardLengths.
 */
#ifndef REC_READ_READER_H
#define REC_READ_READER_H

#include "dataset/dataset.h"
#include "job/context.h"

typedef struct rec_reader rec_reader;

typedef struct {
    /* Where to start: zeros, or a place for which one of the two tests below held. */
    uint64_t offset, record;
    /* Never yield fragments; a record of more than this many bytes gives REC_LIMIT. 0 is off. */
    uint64_t whole_up_to;
    bool never_join; /* the bytes are not needed, so even a middling record may come as fragments */
    size_t memory_bytes; /* for reading ahead */
    bool count_progress; /* add the stored bytes read to the context's progress */
    rec_source **stored; /* unless NULL, it is consumed, and read in the file's place */
} rec_reader_options;

/* `file` must outlive the reader. */
REC_MUST rec_status rec_reader_open(const rec_context *context, const rec_input *file,
                                    const rec_reader_options *options, rec_reader **reader,
                                    rec_error *err);
/* The batch is valid until the next call. All intact records come before a failure. */
REC_MUST rec_status rec_reader_next(rec_reader *reader, rec_batch *batch, rec_error *err);
/* Whether another reader could start at the place of the latest batch. */
bool rec_reader_can_restart(const rec_reader *reader);
/* The same for an offset that a user gave. It looks for a frame there, in two small reads. */
REC_MUST rec_status rec_reader_can_start_at(const rec_context *context, const rec_input *file,
                                            uint64_t offset, bool *can, rec_error *err);
rec_compression rec_reader_compression(const rec_reader *reader);
/* Of the records yielded so far; valid until the next call. */
const rec_tally *rec_reader_tally(const rec_reader *reader);
void rec_reader_free(rec_reader *reader);

#endif
