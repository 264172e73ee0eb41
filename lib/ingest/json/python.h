/*
 * Respells as JSON what Python and NumPy print, which is what pandas writes into a cell:
 *
 *   ['A', "b's", None]              ["A","b's",null]
 *   [[1. 2.]\n [3. nan]]            [[1.0,2.0],[3.0,NaN]]
 *   {'k': array([1], dtype=int8)}   {"k":[1]}
 *
 * It leaves the spelling of numbers for the JSON parser to judge.
 */
#ifndef REC_INGEST_JSON_PYTHON_H
#define REC_INGEST_JSON_PYTHON_H

#include "base/bytes.h"

typedef enum {
    REC_PYTHON_VALUE,
    REC_PYTHON_ELIDED, /* NumPy put `...` in place of some values */
    REC_PYTHON_INVALID,
} rec_python_result;

/* Whether the text starts as a list, a tuple or an array does. */
bool rec_starts_as_list(rec_view text);
rec_python_result rec_python_to_json(rec_view text, rec_buf *json);

#endif
