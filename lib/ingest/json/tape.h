/*
 * Parses one JSON text, with the NaN and Infinity of Python, into a flat list of nodes. No library
 * serves: json-c clamps large integers, and yajl alone takes most of the time that a whole
 * conversion may, and turns half a surrogate pair into "?". The fuzzer holds this to yajl.
 */
#ifndef REC_INGEST_JSON_TAPE_H
#define REC_INGEST_JSON_TAPE_H

#include "ingest/json/token.h"
#include "ingest/row.h"

#define REC_MAX_NESTING 64

/*
 * A node is a value or null, or has one of these forms. The content of an array or object follows
 * it (a key, then its value); `size` is the number of elements and `integer` the index past them.
 */
enum {
    REC_NODE_ARRAY = 1 << 29,
    REC_NODE_OBJECT = 1 << 30,
};

/*
 * `text` is UTF-8, starts with a bracket and ends in no space. The nodes last until the next parse,
 * and the text in them until the next row.
 */
REC_MUST rec_status rec_json_tape_parse(rec_row *row, rec_view text, const rec_datum **nodes,
                                        rec_error *err);
void rec_json_tape_free(rec_json_tape *tape);

#endif
