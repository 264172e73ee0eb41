/* Tells a JSON object that is a row from one that holds a whole table. */
#ifndef REC_INGEST_JSON_OUTLINE_H
#define REC_INGEST_JSON_OUTLINE_H

#include "ingest/row.h"

/* How much the input says that its only object is a row. The more it does, the less is doubted. */
typedef enum {
    REC_JSON_DOCUMENT,   /* nothing does */
    REC_JSON_PIPED_LINE, /* it is one line, and has no name */
    REC_JSON_NAMED_LINE, /* it is one line, and is named as JSON Lines */
} rec_json_origin;

/* `text` is the only object of an input, or the start of one that is too long for a row. */
REC_MUST rec_status rec_json_refuse_table(rec_view text, rec_json_origin origin,
                                          const rec_schema *declared, rec_error *err);

#endif
