/* Stands for a JSON value however it is spelt: member order, spaces, escapes, 5 or 5.0. */
#ifndef REC_JSON_DIGEST_H
#define REC_JSON_DIGEST_H

#include "base/bytes.h"

/*
 * Appends the text of a string, a number or a bool; nothing for null; and a hash of an object or an
 * array, which is a byte that no text has and eight more. What is not JSON is appended as it is.
 */
void rec_json_add_digest(rec_buf *digest, rec_view json);

#endif
