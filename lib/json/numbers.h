/* A table of 64-bit numbers, as one member of a stored JSON object. */
#ifndef REC_JSON_NUMBERS_H
#define REC_JSON_NUMBERS_H

#include "json/json.h"

void rec_numbers_add(rec_buf *numbers, uint64_t value);
/* Frees the table. */
void rec_numbers_save(rec_buf *numbers, json_object *object, const char *key);
/* Appends to `numbers`, for rec_load64. False unless the member is whole rows of `columns`. */
bool rec_numbers_load(json_object *object, const char *key, size_t columns, rec_buf *numbers);

#endif
