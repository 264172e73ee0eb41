#include "ingest/value.h"

#include "base/alloc.h"
#include "example/value_text.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define EXACT_IN_FLOAT 16777216
#define MAX_GROUPED_BYTES 48
/* So many cannot overflow, and most numbers have no more. */
#define SAFE_DIGITS 18

/* sign * digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int64_t exponent;
    size_t whole_digits, decimals;
    bool negative, has_mark, has_exponent;
    bool dropped; /* digits other than 0 did not fit */
} spelling;

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

__attribute__((always_inline)) static inline size_t
scan_digits(const uint8_t **at, const uint8_t *end, bool fraction, spelling *number)
{
    const uint8_t *start = *at, *next = start;
    uint64_t digits = number->digits;
    size_t room = SAFE_DIGITS - REC_MIN(number->whole_digits, SAFE_DIGITS);
    const uint8_t *safe_end = start + REC_MIN(room, (size_t)(end - start));
    for (uint64_t digit; next < safe_end && (digit = *next - (uint64_t)'0') <= 9; next++)
        digits = digits * 10 + digit;
    if (next < safe_end || next == end) {
        number->digits = digits;
        number->exponent -= fraction ? next - start : 0;
        *at = next;
        return (size_t)(next - start);
    }
    for (; next < end && is_digit(*next) && digits < UINT64_MAX / 10; next++)
        digits = digits * 10 + (uint64_t)(*next - '0');
    number->digits = digits;
    if (fraction)
        number->exponent -= next - start;
    for (; next < end && is_digit(*next); next++) {
        number->dropped |= *next != '0';
        number->exponent += !fraction;
    }
    *at = next;
    return (size_t)(next - start);
}

static bool scan_sign(const uint8_t **at, const uint8_t *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

/* Returns where the number ends; NULL if none starts there. */
__attribute__((always_inline)) static inline const uint8_t *
scan_start(const uint8_t *at, const uint8_t *end, uint8_t mark, spelling *number)
{
    *number = (spelling){.negative = scan_sign(&at, end)};
    number->whole_digits = scan_digits(&at, end, false, number);
    if (at < end && *at == mark) {
        at++;
        number->has_mark = true;
        number->decimals = scan_digits(&at, end, true, number);
    }
    if (number->whole_digits + number->decimals == 0)
        return NULL;
    if (at < end && (*at == 'e' || *at == 'E')) {
        at++;
        spelling power = {.negative = scan_sign(&at, end)};
        if (scan_digits(&at, end, false, &power) == 0)
            return NULL;
        int64_t size = (int64_t)REC_MIN(power.digits, UINT32_MAX);
        number->exponent += power.negative ? -size : size;
        number->has_exponent = true;
    }
    return at;
}

static bool scan_number(rec_view text, uint8_t mark, spelling *number)
{
    const uint8_t *past = scan_start(text.data, text.data + text.size, mark, number);
    return past && past == text.data + text.size;
}

static bool to_int64(spelling number, int64_t *integer)
{
    for (; number.exponent < 0 && number.digits != 0; number.exponent++, number.digits /= 10)
        if (number.digits % 10 != 0)
            return false;
    for (; number.exponent > 0 && number.digits != 0; number.exponent--)
        if (__builtin_mul_overflow(number.digits, 10, &number.digits))
            return false;
    if (number.dropped || number.digits > (uint64_t)INT64_MAX + number.negative)
        return false;
    *integer = (int64_t)(number.negative ? 0 - number.digits : number.digits);
    return true;
}

static bool fits_float(int64_t integer)
{
    uint64_t size = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    return size <= EXACT_IN_FLOAT || size >> __builtin_ctzll(size) < EXACT_IN_FLOAT;
}

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Whether an error of a few units in the last place could change how this rounds to float32. */
static bool is_near_tie(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & 0x1fffffff) - (0x10000000 - 8) <= 16;
}

/*
 * Rounds by way of a double, as Python does. Nine digits or fewer may be a printed float32, which
 * must come back as it was, so those are rounded once.
 */
static float to_float(rec_view text, const spelling *number, double *precise)
{
    if (llabs(number->exponent) < (int64_t)REC_COUNT(powers_of_ten)) {
        double digits = (double)number->digits, scale = powers_of_ten[llabs(number->exponent)];
        double size = number->exponent < 0 ? digits / scale : digits * scale;
        *precise = number->negative ? -size : size;
        if (!is_near_tie(size) && size < FLT_MAX)
            return (float)*precise;
    }
    char *copy = rec_strndup((const char *)text.data, text.size);
    *precise = strtod(copy, NULL);
    float real = number->digits < 1000000000 ? strtof(copy, NULL) : (float)*precise;
    free(copy);
    return real;
}

/* Below 2^24, digits matter where they count cents, and where nothing at all is left. */
static bool is_lossy(const spelling *number, double precise, float real)
{
    if (real == 0)
        return number->digits != 0;
    return !number->has_exponent && number->decimals <= 3 &&
           fabs(precise - real) > 0.5 / powers_of_ten[number->decimals];
}

/*
 * From 2^24 on, float32 skips whole numbers. That is ordinary rounding only as long as the digits
 * that were written survive: they do in 6.02e23 and 1.2345679e8, but not in 123456789.0. The zeros
 * of 123456790.0 may be no digits, but only because that is just how a float32 is printed.
 */
static uint32_t large_forms(spelling number, double precise, float real)
{
    int64_t whole;
    bool is_whole = to_int64(number, &whole);
    uint32_t fraction = is_whole ? 0 : REC_FORM_FRACTION;
    bool spells_units = number.exponent <= 0;
    if ((is_whole && fits_float(whole)) || (number.has_exponent && fabs(precise) >= 1e19))
        return fraction;
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    bool digits_survive = !number.dropped && number.exponent > 0 &&
                          fabs(precise - real) < pow(10, (double)number.exponent);
    if (digits_survive && !spells_units)
        return fraction;
    if (digits_survive && strtod(rec_float_text(real).text, NULL) == precise)
        return fraction | REC_FORM_ROUNDED;
    /* 1.2345678901234567e+17 is whole, but is a measurement that was rounded already. */
    return REC_FORM_COARSE | (spells_units ? fraction : REC_FORM_FRACTION);
}

static void set_number(rec_view text, const spelling *number, rec_datum *value)
{
    bool integer = !number->has_mark && !number->has_exponent;
    if (integer && to_int64(*number, &value->integer)) {
        value->forms = REC_FORM_INT | (fits_float(value->integer) ? 0 : REC_FORM_INEXACT);
        return;
    }
    double precise;
    value->real = to_float(text, number, &precise);
    value->forms = REC_FORM_FLOAT | (integer ? REC_FORM_BIG : 0);
    if (isinf(value->real))
        value->forms |= REC_FORM_HUGE | REC_FORM_FRACTION;
    else if (fabs(precise) >= EXACT_IN_FLOAT)
        value->forms |= large_forms(*number, precise, value->real);
    else if (precise != (int32_t)precise || !to_int64(*number, &(int64_t){0}))
        value->forms |=
            REC_FORM_FRACTION | (is_lossy(number, precise, value->real) ? REC_FORM_LOSSY : 0);
}

static bool is_one_of(rec_view text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count && text.size > 0; i++)
        if (text.data[0] == (uint8_t)words[i][0] && rec_view_equal(text, rec_view_text(words[i])))
            return true;
    return false;
}

static bool read_nonfinite(rec_view text, rec_datum *value)
{
    static const char *const nans[] = {"NaN", "nan", "NAN"};
    static const char *const infinities[] = {"Infinity", "inf", "Inf", "INF"};
    const uint8_t *at = text.data, *end = at + text.size;
    bool negative = scan_sign(&at, end);
    if (is_one_of(text, nans, REC_COUNT(nans)))
        value->real = NAN;
    else if (is_one_of(rec_view_of(at, (size_t)(end - at)), infinities, REC_COUNT(infinities)))
        value->real = negative ? -INFINITY : INFINITY;
    else
        return false;
    value->forms = REC_FORM_FLOAT | REC_FORM_FRACTION;
    return true;
}

/* Most numbers are a few digits and nothing else, which float32 too holds exactly. */
static inline bool read_small_integer(rec_view text, rec_datum *value)
{
    int64_t integer = 0;
    if (text.size > 7 || (text.size > 1 && text.data[0] == '0'))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]))
            return false;
        integer = integer * 10 + (text.data[i] - '0');
    }
    value->integer = integer;
    value->forms = REC_FORM_INT;
    return true;
}

bool rec_value_read_number(rec_view text, rec_datum *value)
{
    spelling number;
    if (text.size == 0)
        return false;
    if (read_small_integer(text, value))
        return true;
    if (!scan_number(text, '.', &number))
        return read_nonfinite(text, value);
    set_number(text, &number, value);
    return true;
}

const uint8_t *rec_value_read_json_number(const uint8_t *at, const uint8_t *end, rec_datum *value)
{
    spelling number;
    const uint8_t *past = scan_start(at, end, '.', &number);
    if (!past || *at == '+' || number.whole_digits == 0 ||
        (number.whole_digits > 1 && at[number.negative] == '0') ||
        (number.has_mark && number.decimals == 0))
        return NULL;
    rec_view text = rec_view_of(at, (size_t)(past - at));
    *value = rec_value_of(text, 0);
    set_number(text, &number, value);
    return past;
}

bool rec_value_read_bool(rec_view text, rec_datum *value)
{
    static const char *const yes[] = {"true", "True", "TRUE"};
    static const char *const no[] = {"false", "False", "FALSE"};
    bool truth = is_one_of(text, yes, REC_COUNT(yes));
    if (!truth && !is_one_of(text, no, REC_COUNT(no)))
        return false;
    value->integer = truth;
    value->forms = REC_FORM_BOOL;
    return true;
}

/* The length of the thousands separator that `rest` starts with, or 0. */
static size_t separator_bytes(rec_view rest, uint8_t mark)
{
    /* Also the no-break space, its narrow form, and the Swiss apostrophe. */
    static const char *const separators[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < REC_COUNT(separators) && rest.data[0] != mark; i++) {
        size_t size = strlen(separators[i]);
        if (size <= rest.size && memcmp(rest.data, separators[i], size) == 0)
            return size;
    }
    return 0;
}

/* Respells a number with this decimal mark, and perhaps groups of three, in the plain way. */
static bool respell(rec_view text, uint8_t mark, uint8_t *plain, size_t *size)
{
    size_t at = 0, run = 0;
    bool grouped = false;
    *size = 0;
    if (text.size > MAX_GROUPED_BYTES)
        return false;
    if (text.data[0] == '-')
        plain[(*size)++] = text.data[at++];
    while (at < text.size) {
        if (is_digit(text.data[at])) {
            plain[(*size)++] = text.data[at++];
            run++;
            continue;
        }
        size_t skip = run ? separator_bytes(rec_view_of(text.data + at, text.size - at), mark) : 0;
        if (skip == 0)
            break;
        if (grouped ? run != 3 : run > 3)
            return false;
        grouped = true;
        run = 0;
        at += skip;
    }
    if (run == 0 || (grouped && run != 3))
        return false;
    for (; at < text.size; at++) {
        if (text.data[at] == '.' && mark != '.')
            return false;
        plain[(*size)++] = text.data[at] == mark ? '.' : text.data[at];
    }
    return true;
}

/* A FLOAT's text in the plain way, perhaps in `room`. Its last point or comma marks decimals. */
static bool spell_float(const rec_datum *value, uint8_t *room, rec_view *text, spelling *number)
{
    *text = rec_view_trim(rec_value_text(value));
    if (scan_number(*text, '.', number))
        return true;
    uint8_t mark = '.';
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] == '.' || text->data[i] == ',')
            mark = text->data[i];
    size_t size;
    if (text->size == 0 || !respell(*text, mark, room, &size))
        return false;
    *text = rec_view_of(room, size);
    return scan_number(*text, '.', number);
}

bool rec_value_is_whole(const rec_datum *value, int64_t *whole)
{
    uint8_t room[MAX_GROUPED_BYTES];
    rec_view text;
    spelling number;
    return spell_float(value, room, &text, &number) && to_int64(number, whole);
}

double rec_value_as_double(const rec_datum *value)
{
    uint8_t room[MAX_GROUPED_BYTES];
    rec_view text;
    spelling number;
    if (!(value->forms & REC_FORM_FLOAT))
        return (double)value->integer;
    if (!spell_float(value, room, &text, &number))
        return value->real;
    /* Both operands are exact then, so the result is rounded once. */
    if (number.digits >> DBL_MANT_DIG == 0 &&
        llabs(number.exponent) < (int64_t)REC_COUNT(powers_of_ten)) {
        double digits = (double)number.digits, scale = powers_of_ten[llabs(number.exponent)];
        double size = number.exponent < 0 ? digits / scale : digits * scale;
        return number.negative ? -size : size;
    }
    char *copy = rec_strndup((const char *)text.data, text.size);
    double precise = strtod(copy, NULL);
    free(copy);
    return precise;
}

bool rec_value_as_uint64(const rec_datum *value, uint64_t *whole)
{
    rec_view text = rec_view_trim(rec_value_text(value));
    char *copy = rec_strndup((const char *)text.data, text.size), *end;
    errno = 0;
    *whole = strtoull(copy, &end, 10);
    bool fits = errno == 0 && *end == '\0' && copy[0] != '-';
    free(copy);
    return fits;
}

static bool read_cell_number(rec_view text, spelling *number, rec_datum *value)
{
    if (!scan_number(text, '.', number))
        return false;
    set_number(text, number, value);
    bool padded = number->whole_digits > 1 && text.data[!is_digit(text.data[0])] == '0';
    bool dialled = text.data[0] == '+' && (value->forms & REC_FORM_INT);
    if (padded || dialled || (value->forms & REC_FORM_BIG))
        value->forms = REC_FORM_TEXT | REC_FORM_CODE;
    return true;
}

static bool read_local_number(rec_view text, uint8_t mark, rec_datum *value)
{
    uint8_t plain[MAX_GROUPED_BYTES];
    size_t size;
    spelling number;
    return respell(text, mark, plain, &size) &&
           read_cell_number(rec_view_of(plain, size), &number, value);
}

static uint32_t point_form(const spelling *number)
{
    bool may_group = number->decimals == 3 && number->digits >= 1000 && number->whole_digits <= 3 &&
                     !number->has_exponent;
    return may_group ? REC_FORM_POINT_OR_GROUP : REC_FORM_POINT;
}

static bool read_cell_as_number(rec_view text, rec_decimal decimal, rec_datum *value)
{
    spelling number;
    if (read_small_integer(text, value))
        return true;
    if (text.data[0] > '9')
        return false;
    if (decimal != REC_DECIMAL_COMMA && read_cell_number(text, &number, value)) {
        if (decimal == REC_DECIMAL_EITHER && number.has_mark)
            value->forms |= point_form(&number);
        return true;
    }
    if (decimal == REC_DECIMAL_POINT && read_local_number(text, '.', value))
        return true;
    if (decimal == REC_DECIMAL_COMMA && read_local_number(text, ',', value))
        return true;
    if (decimal == REC_DECIMAL_EITHER && memchr(text.data, ',', text.size) &&
        read_local_number(text, ',', value)) {
        value->forms |= REC_FORM_COMMA;
        return true;
    }
    /* Digits in groups with only spaces between are as likely a telephone number. */
    if (!memchr(text.data, ',', text.size) && !memchr(text.data, '.', text.size))
        return false;
    if (!read_local_number(text, ',', value) && !read_local_number(text, '.', value))
        return false;
    value->forms = REC_FORM_TEXT | REC_FORM_DOUBTFUL;
    return true;
}

static uint32_t word_forms(rec_view bare)
{
    bool part = bare.size > 0 && (is_digit(bare.data[0]) || is_digit(bare.data[bare.size - 1]));
    return REC_FORM_WORDS | (part ? REC_FORM_PART : 0);
}

static bool is_nullish(rec_view bare)
{
    static const char *const words[] = {"NA",   "N/A", "n/a", "na", "<NA>", "null", "NULL",
                                        "None", "-",   "--",  "?",  "\\N",  "."};
    static const char *const errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NAME?", "#NUM!",   "#NULL!"};
    if (rec_view_starts_with(bare, "#"))
        return is_one_of(bare, errors, REC_COUNT(errors));
    return bare.size <= strlen("None") && is_one_of(bare, words, REC_COUNT(words));
}

rec_datum rec_value_of_cell(rec_view text, rec_decimal decimal)
{
    rec_datum value = rec_value_of(text, 0);
    rec_view bare = rec_view_trim(text);
    /* No word that means something is longer than this one. */
    if (bare.size > strlen("Infinity") && bare.data[0] > '9')
        return rec_value_of(text, REC_FORM_TEXT | word_forms(bare) | REC_FORM_CELL);
    bool known =
        bare.size > 0 && (read_cell_as_number(bare, decimal, &value) ||
                          read_nonfinite(bare, &value) || rec_value_read_bool(bare, &value));
    if (!known)
        value.forms = REC_FORM_TEXT | (is_nullish(bare) ? REC_FORM_NULLISH : word_forms(bare));
    value.forms |= REC_FORM_CELL;
    return value;
}

rec_short_text rec_excerpt(rec_view text)
{
    rec_short_text label;
    size_t size = REC_MIN(text.size, sizeof label.text - sizeof "...");
    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    snprintf(label.text, sizeof label.text, "%.*s%s", (int)size,
             size ? (const char *)text.data : "", size < text.size ? "..." : "");
    return label;
}
