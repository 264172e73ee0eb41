/* The type json: a value as JSON text with no spaces. Keys keep their order, numbers their digits.
 */
#ifndef REC_INGEST_JSON_COMPACT_H
#define REC_INGEST_JSON_COMPACT_H

#include "ingest/row.h"

/* Makes `value` the text of the row's node `at`. It lasts until the next row. */
REC_MUST rec_status rec_json_compact_node(rec_row *row, size_t at, rec_datum *value,
                                          rec_error *err);
/* The same for a value that is the text of JSON, or of a Python literal. It spoils the nodes. */
REC_MUST rec_status rec_json_compact_text(rec_row *row, rec_datum *value, rec_error *err);

#endif
