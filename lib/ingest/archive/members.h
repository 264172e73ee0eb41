/* Rows that are files: of a folder, of an archive, or grouped into WebDataset's samples. */
#ifndef REC_INGEST_ARCHIVE_MEMBERS_H
#define REC_INGEST_ARCHIVE_MEMBERS_H

#include "ingest/rows.h"

#define REC_LABEL_KEY "label"

/* False for what desktops and archivers leave behind, and for names that match no pattern. */
bool rec_member_is_wanted(const char *name, const rec_strings *patterns);
/* The row of one file: `content` is BINARY, and perhaps UNLOADED. */
REC_MUST rec_status rec_row_read_file(rec_row *row, rec_view name, rec_datum content,
                                      rec_error *err);
/* The size of the sample's key at the start of a member's name; 0 if it belongs to none. */
size_t rec_sample_key_size(const char *name);
/* Adds one member to the row of its sample. */
REC_MUST rec_status rec_row_read_sample_member(rec_row *row, rec_view name, rec_view content,
                                               rec_error *err);

/* Borrows the names, which are relative to the folder. The files are loaded when converted. */
rec_rows *rec_folder_rows_new(const rec_strings *names, const rec_rows_options *options);

/* Lets a zip be read by its directory, which lies at its end. */
typedef struct {
    rec_status (*open_at)(void *context, uint64_t offset, rec_source **source, rec_error *err);
    void *context;
    uint64_t size;
} rec_reopener;

/* A tar or a zip. Consumes `*source`; `reopener` may be NULL. Free *rows on failure too. */
REC_MUST rec_status rec_archive_rows_open(rec_source **source, const rec_reopener *reopener,
                                          bool samples, const rec_rows_options *options,
                                          rec_rows **rows, rec_error *err);

#endif
