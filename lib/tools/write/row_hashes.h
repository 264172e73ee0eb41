/*
 * The split hashes of the records that one converter makes (stream/split_hash.h). They are of the
 * record and not of the row's text, so no spelling can part two rows that end as equal records.
 */
#ifndef REC_TOOLS_WRITE_ROW_HASHES_H
#define REC_TOOLS_WRITE_ROW_HASHES_H

#include "ingest/typing.h"
#include "tools/write/settings.h"

typedef struct rec_row_hasher rec_row_hasher;

/* Borrows all. The row has the declared types, and takes the blame for failures. */
rec_row_hasher *rec_row_hasher_new(const rec_split_options *options,
                                   const rec_source_format *format, rec_row *row,
                                   rec_typing *typing);
/*
 * Appends the record's hash, and with --stratify that of its class. A failure appends nothing.
 * `tmpl` is the template that has just made the record, or NULL.
 */
REC_MUST rec_status rec_row_hasher_add(rec_row_hasher *self, rec_view payload,
                                       const rec_template *tmpl, rec_buf *hashes, rec_buf *tags,
                                       rec_error *err);
void rec_row_hasher_free(rec_row_hasher *self);

/* Adds which of the keys that were `written` hold files, and which hold only their names. */
void rec_lineage_of_inputs(const rec_write_settings *settings, const rec_schema *written,
                           rec_lineage *lineage);

#endif
