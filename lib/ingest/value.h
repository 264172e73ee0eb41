/*
 * One value of a source row: its text, the number that it spells if any, and its forms, from which
 * the type of its key is inferred. Survey results store the forms, so their bits never change.
 */
#ifndef REC_INGEST_VALUE_H
#define REC_INGEST_VALUE_H

#include "example/encode.h"

enum {
    REC_FORM_INT = 1 << 0,
    REC_FORM_INEXACT = 1 << 1, /* with INT: float32 cannot hold it */
    REC_FORM_FLOAT = 1 << 2,
    REC_FORM_BIG = 1 << 3,   /* with FLOAT: really an integer past 64 bits */
    REC_FORM_HUGE = 1 << 4,  /* with FLOAT: past float32's range */
    REC_FORM_LOSSY = 1 << 5, /* with FLOAT: digits that matter are lost */
    REC_FORM_BOOL = 1 << 6,
    REC_FORM_TEXT = 1 << 7,
    REC_FORM_BINARY = 1 << 8, /* content, never a path */
    REC_FORM_IMAGE = 1 << 9,  /* with BINARY: must decode */

    /* A cell of a table has no type of its own, so a number there may turn out to be text. */
    REC_FORM_CELL = 1 << 10,
    REC_FORM_WORDS = 1 << 11,    /* with TEXT: nothing like a number */
    REC_FORM_CODE = 1 << 12,     /* with TEXT: 02134, +4930123, or digits past 64 bits */
    REC_FORM_NULLISH = 1 << 13,  /* with TEXT: NA and its like */
    REC_FORM_DOUBTFUL = 1 << 14, /* with TEXT: a number in some locale, like 1,234 */
    /* Decimal marks, in a file that might use either. */
    REC_FORM_COMMA = 1 << 15,
    REC_FORM_POINT = 1 << 16,
    REC_FORM_POINT_OR_GROUP = 1 << 17, /* 1.234 */

    /* Lists with no values. */
    REC_FORM_EMPTY = 1 << 18,
    REC_FORM_EMPTY_INT = 1 << 19,
    REC_FORM_EMPTY_FLOAT = 1 << 20,
    REC_FORM_EMPTY_BYTES = 1 << 21,
    REC_FORM_NO_KIND = 1 << 22,

    REC_FORM_UNLOADED = 1 << 23, /* with BINARY: the text names the file that has the content */

    /* With FLOAT. */
    REC_FORM_FRACTION = 1 << 24, /* no whole number within int64 */
    REC_FORM_COARSE = 1 << 25,   /* float32 counts in steps above 1 here, and changes its digits */
    REC_FORM_ROUNDED = 1 << 26,  /* as a float32 is printed: 123456790.0 for 123456792 */

    REC_FORM_PART = 1 << 27, /* with WORDS: a digit at either end, as in A17 and 3+ */
    /* --fill gave `a/b` one value in a row that has no `a`, which may be an object or a list. */
    REC_FORM_LONE_FILL = 1 << 28,

    REC_FORMS_ALL = (1 << 29) - 1,
    REC_FORMS_OF_CELLS = REC_FORM_CELL | REC_FORM_WORDS | REC_FORM_CODE | REC_FORM_NULLISH |
                         REC_FORM_DOUBTFUL | REC_FORM_PART,
    REC_FORMS_NUMBER =
        REC_FORM_INT | REC_FORM_FLOAT | REC_FORM_BOOL | REC_FORM_EMPTY_INT | REC_FORM_EMPTY_FLOAT,
    REC_FORMS_BYTES = REC_FORM_TEXT | REC_FORM_BINARY | REC_FORM_EMPTY_BYTES,
};

/* How the numbers in a table are written. */
typedef enum {
    REC_DECIMAL_PLAIN,  /* a point, and no grouping */
    REC_DECIMAL_EITHER, /* between semicolons: a comma, or a point where that is clear */
    REC_DECIMAL_POINT,  /* these two are the user's word, so thousands may be grouped */
    REC_DECIMAL_COMMA,
} rec_decimal;

/* `text` is borrowed, and shorter than 4 GiB. */
static inline rec_datum rec_value_of(rec_view text, uint32_t forms)
{
    return (rec_datum){.data = text.data, .size = (uint32_t)text.size, .forms = forms};
}

static inline rec_view rec_value_text(const rec_datum *value)
{
    return rec_view_of(value->data, value->size);
}

/* Reads a decimal number, NaN or an infinity. If `text` is none, `value` is left alone. */
bool rec_value_read_number(rec_view text, rec_datum *value);
/* Returns where it ends; NULL unless a number starts there, and is spelt as JSON demands. */
const uint8_t *rec_value_read_json_number(const uint8_t *at, const uint8_t *end, rec_datum *value);
bool rec_value_read_bool(rec_view text, rec_datum *value);
rec_datum rec_value_of_cell(rec_view text, rec_decimal decimal);
/* Whether a FLOAT is a whole number within int64, like 3.0 or 1e6. */
bool rec_value_is_whole(const rec_datum *value, int64_t *whole);
/* A number with all the digits that a float64 holds. */
double rec_value_as_double(const rec_datum *value);
/* False unless a BIG number is within uint64. */
bool rec_value_as_uint64(const rec_datum *value, uint64_t *whole);

static inline bool rec_is_blank(uint8_t byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n');
}

/* Without the spaces, tabs and line ends round it. */
static inline rec_view rec_view_trim(rec_view text)
{
    while (text.size > 0 && rec_is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size > 0 && rec_is_blank(text.data[0]))
        text = rec_view_of(text.data + 1, text.size - 1);
    return text;
}

/* The start of a text, for a message. */
rec_short_text rec_excerpt(rec_view text);

#endif
