/* Rows that are files: of a folder, of an archive, or grouped into WebDataset's samples. */
#ifndef REC_INGEST_ARCHIVE_MEMBERS_H
#define REC_INGEST_ARCHIVE_MEMBERS_H

#include "ingest/format.h"

#define REC_LABEL_KEY "label"

/* False for what desktops and archivers leave behind, and for names that match no pattern. */
bool rec_member_is_wanted(const char *name, const rec_strings *patterns);
/* Borrows the names, which are relative to the folder. The files are loaded when converted. */
rec_rows *rec_folder_rows_new(const rec_strings *names, const rec_rows_options *options);

#endif
