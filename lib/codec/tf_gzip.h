/*
 * Follows TensorFlow through a gzip file, to learn where it would stop early.
 *
 * TensorFlow holds 256 KiB of stored bytes. Whenever a call to inflate gives no output it tops
 * that buffer up, and if the file has no more to give it takes that for the end, whatever the
 * buffer still holds. The call that ends a member gives no output if the member is empty, or if
 * its last data came before the previous top-up. The struct starts zeroed.
 */
#ifndef REC_CODEC_TF_GZIP_H
#define REC_CODEC_TF_GZIP_H

#include "base/bytes.h"

typedef struct {
    uint64_t loaded_end; /* the stop is real if the file is no longer than this */
    uint64_t decoded_offset;
} rec_tf_gzip_stop;

typedef struct {
    uint64_t loaded_end;
    uint64_t quiet_since; /* the decoded offset at the last top-up or end of a member */
    rec_buf stops;        /* of rec_tf_gzip_stop, ascending */
} rec_tf_gzip;

/*
 * All before `stored_offset` has been decoded, and more is needed. Returns how many bytes may be
 * decoded before the next call.
 */
size_t rec_tf_gzip_load(rec_tf_gzip *tf, uint64_t stored_offset, uint64_t decoded_offset);
void rec_tf_gzip_end_member(rec_tf_gzip *tf, uint64_t stored_offset, uint64_t decoded_offset);
/* The decoded offset at which it stops in a file of that size, or REC_UNKNOWN. */
uint64_t rec_tf_gzip_stops_at(const rec_tf_gzip *tf, uint64_t stored_bytes);
void rec_tf_gzip_free(rec_tf_gzip *tf);

#endif
