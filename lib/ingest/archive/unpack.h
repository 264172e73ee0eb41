/* libarchive over a rec_source: the members of a tar or zip. */
#ifndef REC_INGEST_ARCHIVE_UNPACK_H
#define REC_INGEST_ARCHIVE_UNPACK_H

#include "ingest/rows.h"

typedef struct rec_archive rec_archive;

typedef struct {
    const char *name; /* NULL after the last; valid until the next member */
    bool is_link;
    uint64_t size; /* that the header claims, or 0 */
} rec_archive_member;

/*
 * Consumes `*source`. `file` may be NULL. `encoding` is that of the names which the archive does
 * not mark as UTF-8; with NULL they stay as they are. Free *archive on failure too.
 */
REC_MUST rec_status rec_archive_open(rec_source **source, rec_file *file, const char *encoding,
                                     rec_archive **archive, rec_error *err);
/* Yields files and links. The end comes only once it is sure that no member was passed over. */
REC_MUST rec_status rec_archive_next(rec_archive *archive, rec_archive_member *member,
                                     rec_error *err);
/* Appends the member's content. */
REC_MUST rec_status rec_archive_read(rec_archive *archive, rec_row_chunk *chunk, rec_error *err);
void rec_archive_free(rec_archive *archive);

#endif
