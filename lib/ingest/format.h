/* The table of source formats. Each has a folder here, which defines its entry. */
#ifndef REC_INGEST_FORMAT_H
#define REC_INGEST_FORMAT_H

#include "ingest/rows.h"

enum {
    REC_FORMAT_KEYS = 1 << 0,    /* rows become Examples; otherwise they are payloads as they are */
    REC_FORMAT_TEXT = 1 << 1,    /* takes --encoding, and its rows may name files */
    REC_FORMAT_TABLE = 1 << 2,   /* takes --delimiter and the other options for tables */
    REC_FORMAT_ARCHIVE = 1 << 3, /* its rows are made of files, and may end in padding */
    REC_FORMAT_TABS = 1 << 4,    /* a table whose delimiter is most likely a tab */
    REC_FORMAT_SAMPLES = 1 << 5, /* an archive in which neighbouring files make one row */
    REC_FORMAT_PAIRS = 1 << 6,   /* samples whose key ends at the last dot, with one "image" */
    REC_FORMAT_JSON = 1 << 7,    /* takes --rows and --one-record */
};

typedef struct {
    const char *name; /* in --from */
    const char *extensions[3];
    unsigned traits;
    /* Consumes `*source`, which is decompressed. Free *rows on failure too. NULL for `raw`. */
    rec_status (*open)(rec_source **source, const rec_rows_options *options, rec_rows **rows,
                       rec_error *err);
} rec_source_format;

extern const rec_source_format rec_jsonl_format, rec_csv_format, rec_tsv_format, rec_lines_format,
    rec_raw_format, rec_files_format, rec_webdataset_format, rec_pairs_format;
/* What `lines` becomes with --key. */
extern const rec_source_format rec_keyed_lines_format;

REC_MUST rec_status rec_format_parse(const char *name, const rec_source_format **format,
                                     rec_error *err);
/* By a file's extension, before those of compressions. NULL if that does not tell. */
const rec_source_format *rec_format_of_name(const char *name);
rec_status rec_fail_unknown_format(const char *name, rec_error *err);
bool rec_is_compressed_name(const char *name);
bool rec_is_json_lines_name(const char *name);

#endif
