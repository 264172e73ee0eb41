/*
 * One file's stored bytes as a scan reads them, from any offset and any number of times. Each
 * byte of a window is summed and counted as progress once, and bad sectors can be passed over.
 */
#ifndef REC_READ_STORED_READER_H
#define REC_READ_STORED_READER_H

#include "dataset/dataset.h"
#include "job/context.h"

typedef struct {
    uint64_t offset, length;
} rec_range;

/* The checksums of the bytes in [from, at). */
typedef struct {
    uint64_t from, at;
    uint32_t crc32c;
    uint64_t crc64;
} rec_sums;

/* Zero it, then set the first group. It must outlive its sources. */
typedef struct {
    const rec_context *context;
    const rec_input *file;
    size_t memory_bytes;
    bool direct;
    bool skip_unreadable; /* yield zeros for what cannot be read, and list it in `holes` */
    bool count_progress, want_crc32c, want_crc64;
    uint64_t window_end;
    rec_sums sums; /* its `from` and `at` start the window */

    /* All that was read since the owner last emptied this list, if it asks for that. */
    bool log_reads;
    rec_sums *reads;
    size_t read_count;
    rec_range *holes;
    size_t hole_count;
} rec_stored_reader;

/* A rec_reopen_fn; `medium` is a rec_stored_reader. */
REC_MUST rec_status rec_stored_reader_open(void *medium, uint64_t offset, rec_source **source,
                                           rec_error *err);
/* The same over bytes from offset 0 that the caller opened. Consumes `*stored`. */
rec_source *rec_stored_reader_wrap(rec_stored_reader *medium, rec_source **stored);
/* The first hole that overlaps a range, or NULL. */
const rec_range *rec_stored_reader_find_hole(const rec_stored_reader *medium, uint64_t offset,
                                             uint64_t length);
/* Starts the list of reads with all that was read so far, which is `head`. */
void rec_stored_reader_log_reads(rec_stored_reader *medium, rec_view head);
void rec_stored_reader_clear_reads(rec_stored_reader *medium);
void rec_stored_reader_free(rec_stored_reader *medium);

#endif
