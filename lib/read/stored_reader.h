/*
 * One file's stored bytes, as a container reads them: from any offset and any number of times.
 * Each byte of a window is summed and counted as progress once, and bad sectors can be passed over.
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

typedef struct {
    size_t memory_bytes;  /* for reading ahead */
    bool direct;          /* read only from the medium, and not from a cache */
    bool skip_unreadable; /* yield zeros for what cannot be read, and note it as a hole */
    bool count_progress, want_crc32c, want_crc64;
    uint64_t window_start, window_end;
} rec_stored_options;

/*
 * It borrows all three until it is freed, and must outlive its sources. Its owner may change the
 * options meanwhile. `*supplied`, if given, is consumed, and makes the file a stream of its bytes.
 */
rec_file *rec_stored_reader_new(const rec_context *context, const rec_input *input,
                                const rec_stored_options *options, rec_source **supplied);
rec_sums rec_stored_reader_sums(const rec_file *file);
/* The first hole that overlaps a range, or NULL. */
const rec_range *rec_stored_reader_find_hole(const rec_file *file, uint64_t offset,
                                             uint64_t length);
void rec_stored_reader_free(rec_file *file);

#endif
