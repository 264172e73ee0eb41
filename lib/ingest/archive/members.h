/* Rows that are files: of a folder, of an archive, or grouped into WebDataset's samples. */
#ifndef REC_INGEST_ARCHIVE_MEMBERS_H
#define REC_INGEST_ARCHIVE_MEMBERS_H

#include "ingest/archive/names.h"

#define REC_LABEL_KEY "label"

/*
 * Borrows the names, which are relative to the folder, and for samples are sorted by them. The
 * files are loaded when they are converted.
 */
rec_rows *rec_folder_rows_new(const rec_strings *names, const rec_rows_options *options);

#endif
