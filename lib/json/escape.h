/* Strings as JSON. These run for each value that is printed. */
#ifndef REC_JSON_ESCAPE_H
#define REC_JSON_ESCAPE_H

#include "base/bytes.h"

/* `text` must be UTF-8. Controls are escaped, C1 and DEL too, so that a terminal can show it. */
void rec_buf_add_json_string(rec_buf *buf, rec_view text);
/* The same without the quotes. */
void rec_buf_add_json_escaped(rec_buf *buf, rec_view text);
/* Whether it is ASCII that a JSON string holds as it is. */
bool rec_is_plain_ascii(rec_view text);
/* rec_is_utf8 with a quick way through ASCII. */
bool rec_is_text(rec_view bytes);

#endif
