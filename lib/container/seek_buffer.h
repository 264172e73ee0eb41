/*
 * A source addressed by offset. It shows the source's own bytes where it can, and copies only
 * what straddles two of them or must be kept. A buffer that can reopen its source goes anywhere;
 * any other goes forward, and back only as far as `keep_from`.
 */
#ifndef REC_CONTAINER_SEEK_BUFFER_H
#define REC_CONTAINER_SEEK_BUFFER_H

#include "base/alloc.h"
#include "base/budget.h"
#include "container/container.h"

/* How much lies between `keep_from` and the furthest byte that a stream can show. */
#define REC_SEEK_BUFFER_REACH (4 * REC_MIB)

/* Start it with rec_seek_buffer_of. Only the first group is for its owner. */
typedef struct {
    rec_file *file;     /* NULL for a stream */
    bool aside;         /* how it opens the file */
    uint64_t size;      /* REC_UNKNOWN until a stream's end is met */
    uint64_t keep_from; /* bytes from here on are kept while in reach; REC_UNKNOWN for none */

    rec_source *source;
    rec_view slice; /* the source's latest bytes */
    uint64_t slice_at;
    rec_buf held; /* unless empty, it reaches the slice and may overlap it */
    uint64_t held_at;
    rec_charge charge;      /* for `held`, while it has room for a large view */
    uint64_t release_after; /* a view from here on gives that room back */
} rec_seek_buffer;

/* Takes over `source`, which is at offset 0. It may be NULL unless the file is a stream or NULL. */
static inline rec_seek_buffer rec_seek_buffer_of(rec_file *file, rec_source *source)
{
    uint64_t size = file ? file->size : REC_UNKNOWN;
    return (rec_seek_buffer){.file = size != REC_UNKNOWN ? file : NULL,
                             .size = size,
                             .keep_from = REC_UNKNOWN,
                             .source = source};
}

/* A copy of more than this is charged to the budget as a record, and so may have to wait. */
#define REC_LARGE_COPY_BYTES (512 * REC_KIB)

/* Shows at least `want` bytes from `offset`, fewer only at the end, until the next call. */
REC_MUST rec_status rec_seek_buffer_view(rec_seek_buffer *buffer, uint64_t offset, size_t want,
                                         rec_view *bytes, rec_error *err);
/* Whether one can read up to `end` and still come back to `keep_from`. */
bool rec_seek_buffer_reaches(const rec_seek_buffer *buffer, uint64_t end);
/* Whether `offset` can still be shown. */
bool rec_seek_buffer_has(const rec_seek_buffer *buffer, uint64_t offset);
/* Continues `*crc` over a range, or as much of it as there is. */
REC_MUST rec_status rec_seek_buffer_crc(rec_seek_buffer *buffer, uint64_t from, uint64_t to,
                                        uint32_t *crc, rec_error *err);
/* Lets a source that was read to its last byte report its end, and so any last complaint. */
REC_MUST rec_status rec_seek_buffer_meet_end(rec_seek_buffer *buffer, rec_error *err);
/* Drops the source and all that was read; a buffer that can reopen stays usable. */
void rec_seek_buffer_drop(rec_seek_buffer *buffer);

#endif
