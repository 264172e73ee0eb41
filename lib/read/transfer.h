/* Moves one file's bytes, less any Content-Encoding, and checks its records as they pass. */
#ifndef REC_READ_TRANSFER_H
#define REC_READ_TRANSFER_H

#include "dataset/dataset.h"
#include "job/context.h"

typedef enum {
    REC_CHECK_NOTHING,
    REC_CHECK_IF_RECORDS, /* if the file starts like a TFRecord */
    REC_CHECK_RECORDS,
} rec_copy_check;

typedef struct {
    rec_copy_check check;
    size_t memory_bytes; /* for reading ahead */
    bool want_sums;
    bool count_progress;
} rec_transfer_options;

typedef struct {
    bool checked;
    rec_shard_entry entry; /* no name; tally and compression only if checked, CRCs only if wanted */
} rec_transfer_result;

/* Reads from the context's input store. `sink` may be NULL, and is not finished. */
REC_MUST rec_status rec_transfer(const rec_context *context, const rec_input *file,
                                 const rec_transfer_options *options, rec_sink *sink,
                                 rec_transfer_result *result, rec_error *err);

#endif
