/* The text of single values. These run for each value that is printed, so they avoid printf. */
#ifndef REC_EXAMPLE_VALUE_TEXT_H
#define REC_EXAMPLE_VALUE_TEXT_H

#include "base/text.h"
#include "json/escape.h"

void rec_buf_add_int64(rec_buf *buf, int64_t value);
/* Takes a block of numbers off a feature's values, and appends each with a comma after it. */
void rec_buf_add_int64s(rec_buf *buf, rec_view *values);
/*
 * The fewest digits that read back as `value`, whether directly or by way of a double. The text
 * has a point or an exponent, or is NaN, Infinity or -Infinity.
 */
void rec_buf_add_float(rec_buf *buf, float value);
rec_short_text rec_int64_text(int64_t value);
rec_short_text rec_float_text(float value);

#endif
