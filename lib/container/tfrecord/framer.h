/*
 * Cuts a stream into batches of intact records and damaged extents, in order and with no gap
 * between them. It opens nothing, and never allocates on the word of a length field. One thread
 * at a time uses a framer.
 */
#ifndef REC_CONTAINER_TFRECORD_FRAMER_H
#define REC_CONTAINER_TFRECORD_FRAMER_H

#include "container/seek_buffer.h"
#include "container/tfrecord/damage.h"
#include "record/tally.h"

/* Records up to this size always come whole. */
#define REC_WHOLE_BYTES (256 * REC_KIB)

typedef struct rec_framer rec_framer;

typedef struct {
    rec_source *source; /* from offset 0, and taken over; optional beside `reopen` */
    /* Reads on from anywhere in the `size` bytes; NULL for a stream. */
    rec_reopen_fn *reopen;
    void *context;
    uint64_t size;

    uint64_t whole_bytes; /* larger payloads come as fragments; at least REC_WHOLE_BYTES is used */
    bool first_damage_only; /* the caller will stop there, so its end is not sought for long */
    bool never_join; /* a large record that straddles two reads comes as fragments, uncopied */
} rec_framer_options;

rec_framer *rec_framer_new(const rec_framer_options *options);
/*
 * Yields a batch, or damage and an empty batch, or neither at the end. Both are valid until the
 * next call. Fragments that are followed by damage, in place of their last, belong to it.
 */
REC_MUST rec_status rec_framer_next(rec_framer *framer, rec_batch *batch, const rec_damage **damage,
                                    rec_error *err);
/* Of the intact records yielded. */
const rec_tally *rec_framer_tally(const rec_framer *framer);
/* The offset, and the index, of the next record. */
uint64_t rec_framer_offset(const rec_framer *framer);
uint64_t rec_framer_record(const rec_framer *framer);
/* Whether fragments of that record were yielded already. */
bool rec_framer_is_in_record(const rec_framer *framer);
bool rec_framer_can_seek(const rec_framer *framer);
/* Has it end at the first record that starts at or after `offset`; this can be moved on later. */
void rec_framer_stop_at(rec_framer *framer, uint64_t offset);
void rec_framer_free(rec_framer *framer);

/* The rest is not for streams. */

/* Forgets what was read, and goes on at this header, with this index. */
void rec_framer_seek(rec_framer *framer, uint64_t offset, uint64_t record);
/* Goes on at the first valid header near `offset`, which may lie in a payload; or else stops. */
REC_MUST rec_status rec_framer_guess(rec_framer *framer, uint64_t offset, rec_error *err);
/* Whether to sum large records without special instructions. */
void rec_framer_distrust_cpu(rec_framer *framer, bool distrust);

#endif
