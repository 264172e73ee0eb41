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
    rec_tally tally;       /* of the intact records yielded */
    rec_record_place next; /* of the next record */
    uint64_t done_bytes;   /* of its frame, if fragments of it were yielded already */
} rec_framer_state;

/*
 * `file` may be NULL for a stream. `source` is at offset 0, and is taken over; it is optional if
 * the file is no stream. The framer starts at 0 too, whatever the options say.
 */
rec_framer *rec_framer_new(rec_file *file, rec_source *source,
                           const rec_container_options *options);
/*
 * Yields a batch, or damage and an empty batch, or `batch.end`. Both are valid until the
 * next call. Fragments that are followed by damage, in place of their last, belong to it.
 * It ends at the first record that starts at or after `until`, which a later call may raise.
 */
REC_MUST rec_status rec_framer_next(rec_framer *framer, uint64_t until, rec_batch *batch,
                                    const rec_damage **damage, rec_error *err);
rec_framer_state rec_framer_get_state(const rec_framer *framer);
void rec_framer_free(rec_framer *framer);

/* The rest is not for streams. */

/* Forgets what was read, and goes on at this header. */
void rec_framer_seek(rec_framer *framer, rec_record_place place, rec_tally so_far);
/* Goes on at the first valid header near `offset`, which may lie in a payload; or at `until`. */
REC_MUST rec_status rec_framer_guess(rec_framer *framer, uint64_t offset, uint64_t until,
                                     rec_error *err);
/* Whether to sum large records without special instructions. */
void rec_framer_distrust_cpu(rec_framer *framer, bool distrust);

#endif
