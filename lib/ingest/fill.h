/* --fill: the values of keys where a row, or an object in a list, lacks them or has null. */
#ifndef REC_INGEST_FILL_H
#define REC_INGEST_FILL_H

#include "ingest/value.h"

/* Most have a value or a list. One number for a key of a fixed shape is both. */
typedef struct {
    rec_view key;
    rec_datum cell, value; /* for a table, and for JSON; no forms if there is only a list */
    rec_buf list;          /* as JSON, or empty */
    bool in_filled_list;   /* `a/b`, where `a` is filled with a list */
} rec_fill;

/* Starts zeroed. items[i] belongs to keys.items[i]. */
typedef struct {
    rec_names keys;
    rec_fill *items;
} rec_fills;

/* Reads options of the form KEY=VALUE, and borrows them. Free the fills whatever the result. */
REC_MUST rec_status rec_fills_parse(const rec_strings *options, const rec_schema *schema,
                                    rec_fills *fills, rec_error *err);
/* Or NULL; `fills` may be NULL too. */
const rec_fill *rec_fills_find(const rec_fills *fills, rec_view key);
void rec_fills_free(rec_fills *fills);

/* Whether `key` is `outer/...`. */
static inline bool rec_key_is_below(rec_view key, rec_view outer)
{
    return key.size > outer.size && key.data[outer.size] == '/' &&
           rec_view_equal(rec_view_of(key.data, outer.size), outer);
}

#endif
