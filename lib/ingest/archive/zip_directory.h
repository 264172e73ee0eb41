/*
 * Holds a zip's members against its central directory, which libarchive does not. In a file it
 * reads only what the last directory lists, and so loses the first of two joined zips. On a stream
 * it passes over a damaged member, and stops at the first directory.
 *
 *   rec_zip_directory_load or _read, and rec_zip_members_add for each -> rec_zip_directory_compare
 */
#ifndef REC_INGEST_ARCHIVE_ZIP_DIRECTORY_H
#define REC_INGEST_ARCHIVE_ZIP_DIRECTORY_H

#include "ingest/rows.h"

typedef struct {
    uint64_t data_offset;
    uint64_t size; /* as read, or else as its header says; may be REC_UNKNOWN */
    uint64_t name_hash;
} rec_zip_member;

typedef struct {
    uint64_t header_offset, stored_size, size;
    uint64_t name_hash; /* REC_UNKNOWN if it has a second name, which libarchive prefers */
} rec_zip_entry;

/* Both start zeroed; free their items. */
typedef REC_VECTOR(rec_zip_member) rec_zip_members;
typedef struct {
    rec_zip_entry *items; /* by offset */
    size_t count;
    uint64_t offset;
} rec_zip_directory;

/* By the first eight bytes. */
bool rec_zip_starts(rec_view head);
/* Members are added in the order in which they lie. */
void rec_zip_members_add(rec_zip_members *members, const char *name, uint64_t data_offset,
                         uint64_t size);

/* Reads `source` to its end. It stands at `offset` of the zip, where the directory must start. */
REC_MUST rec_status rec_zip_directory_read(rec_source *source, uint64_t offset,
                                           rec_zip_directory *directory, rec_error *err);
/* Finds the directory from the end of a file, and reads it. */
REC_MUST rec_status rec_zip_directory_load(rec_file *file, rec_zip_directory *directory,
                                           rec_error *err);
/* Fails unless it lists just these members, and they leave no room for another. */
REC_MUST rec_status rec_zip_directory_compare(const rec_zip_directory *directory,
                                              const rec_zip_members *members, rec_error *err);

#endif
