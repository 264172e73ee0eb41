/* Parses one row of JSON, with the NaN and Infinity of Python, into a flat list of nodes. */
#ifndef REC_INGEST_JSON_DOCUMENT_H
#define REC_INGEST_JSON_DOCUMENT_H

#include "ingest/row.h"
#include "json/lexer.h"

#define REC_MAX_NESTING 64

/*
 * A node is a value, or has one of these forms. The content of an array or object follows
 * it (a key, then its value); `size` is the number of elements and `integer` the index past them.
 */
#define REC_NODE_NULL (1U << 29)
#define REC_NODE_ARRAY (1U << 30)
#define REC_NODE_OBJECT (1U << 31)

/*
 * `text` is UTF-8, starts with a bracket and ends in no space. The nodes last until the next parse,
 * and the text in them until the next row.
 */
REC_MUST rec_status rec_json_document_parse(rec_row *row, rec_view text, const rec_datum **nodes,
                                            rec_error *err);
/* Parses any value, and puts its nodes after those that the row has, which may move. */
REC_MUST rec_status rec_json_document_append(rec_row *row, rec_view text, rec_error *err);
/* Makes the row's nodes those of any value, in JSON or as Python prints it. */
REC_MUST rec_status rec_json_cell_parse(rec_row *row, rec_view text, rec_error *err);
/* Reads any number, true, false, null, NaN or an infinity; NULL if none starts there. */
const uint8_t *rec_json_read_bare(const uint8_t *at, const uint8_t *end, rec_datum *value);

#endif
