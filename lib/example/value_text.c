#include "example/value_text.h"

#include "base/alloc.h"
#include "example/wire.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The eight digits of a number below 10^8, the first in the lowest byte, each from 0 to 9. */
static inline uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007fU;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000fU;
    return tens | (twos - tens * 10) << 8;
}

/* The put_ functions return the end of the text, and may write up to 8 bytes past it. */
static inline char *put_short(char *to, uint32_t value)
{
    uint64_t digits = spread_digits(value);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | 1ULL << 56) / 8;
    rec_store64(to, (digits + REC_EACH_BYTE('0')) >> 8 * zeros);
    return to + 8 - zeros;
}

static inline char *put_eight(char *to, uint32_t value)
{
    rec_store64(to, spread_digits(value) + REC_EACH_BYTE('0'));
    return to + 8;
}

static inline char *put_unsigned(char *to, uint64_t value)
{
    const uint64_t e8 = 100000000;
    if (value < e8)
        return put_short(to, (uint32_t)value);
    if (value < e8 * e8)
        to = put_short(to, (uint32_t)(value / e8));
    else
        to = put_eight(put_short(to, (uint32_t)(value / e8 / e8)), (uint32_t)(value / e8 % e8));
    return put_eight(to, (uint32_t)(value % e8));
}

static inline char *put_int64(char *to, int64_t value)
{
    *to = '-';
    return put_unsigned(to + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* digits * 10^exponent */
typedef struct {
    uint32_t digits;
    int exponent;
} decimal;

/* Slow, and right by construction. */
static decimal shortest_by_trial(float value)
{
    char text[32];
    int precision = -1;
    do
        snprintf(text, sizeof text, "%.*e", ++precision, (double)value);
    while (strtof(text, NULL) != value || (float)strtod(text, NULL) != value);
    decimal result = {0};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (*at != '.')
            result.digits = result.digits * 10 + (uint32_t)(*at - '0');
    }
    result.exponent = (int)strtol(at + 1, NULL, 10) - precision;
    return result;
}

#define DECADE(p) p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7, p##8, p##9
static const double powers_of_ten[] = {DECADE(1e0), DECADE(1e1), DECADE(1e2), DECADE(1e3),
                                       DECADE(1e4)};

/*
 * Scales the interval of numbers that round to `value`, which is positive, until it spans tens of
 * integers, then drops digits while it still holds one. A double places its ends to within
 * `slack`; a result that close to an end is left to the slow way.
 */
static decimal shortest(float value)
{
    const double slack = 1e-5;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int binary = (int)REC_MAX(bits >> 23, 1) - 150;
    int exponent = (binary + 4096) * 1233 / 4096 - 1233 - 1; /* 1233 / 4096 is log10(2) */
    double scale = exponent < 0 ? powers_of_ten[-exponent] : 1 / powers_of_ten[exponent];
    uint32_t mantissa = (bits & 0x7fffff) | (bits >> 23 ? 0x800000 : 0);
    double middle = value * scale, gap = middle / mantissa;
    double low = middle - gap * (mantissa == 0x800000 && bits >> 23 > 1 ? 0.25 : 0.5);
    double high = middle + gap * 0.5;

    uint32_t first = (uint32_t)(low - slack) + 1, last = (uint32_t)(high + slack);
    double unit = 1;
    for (; (first + 9) / 10 <= last / 10; exponent++) {
        first = (first + 9) / 10;
        last /= 10;
        unit *= 10;
    }
    uint32_t nearest = (uint32_t)lrint(middle / unit);
    nearest = REC_MIN(REC_MAX(nearest, first), last);
    if (nearest * unit < low + slack || nearest * unit > high - slack)
        return shortest_by_trial(value);
    return (decimal){nearest, exponent};
}

static char *put_text(char *to, const char *text, int size)
{
    return mempcpy(to, text, (size_t)size);
}

/* Laid out as Python's repr does. */
static char *put_decimal(char *to, decimal number)
{
    static const char zeros[] = "0000000000000000";
    char digits[24];
    int count = (int)(put_unsigned(digits, number.digits) - digits);
    int point = count + number.exponent;
    if (point > 16 || point < -3) {
        *to++ = digits[0];
        if (count > 1)
            to = put_text(put_text(to, ".", 1), digits + 1, count - 1);
        to = put_text(to, point > 0 ? "e+0" : "e-0", abs(point - 1) < 10 ? 3 : 2);
        return put_short(to, (uint32_t)abs(point - 1));
    }
    if (point <= 0)
        return put_text(put_text(to, "0.000", 2 - point), digits, count);
    if (point >= count)
        return put_text(put_text(put_text(to, digits, count), zeros, point - count), ".0", 2);
    return put_text(put_text(put_text(to, digits, point), ".", 1), digits + point, count - point);
}

static char *put_float(char *to, float value)
{
    if (isnan(value))
        return put_text(to, "NaN", 3);
    if (signbit(value))
        *to++ = '-';
    if (isinf(value))
        return put_text(to, "Infinity", 8);
    return value == 0 ? put_text(to, "0.0", 3) : put_decimal(to, shortest(fabsf(value)));
}

void rec_buf_add_int64(rec_buf *buf, int64_t value)
{
    char *start = (char *)rec_buf_reserve(buf, sizeof(rec_short_text));
    buf->size += (size_t)(put_int64(start, value) - start);
}

void rec_buf_add_int64s(rec_buf *buf, rec_view *values)
{
    int64_t block[REC_INT64_BLOCK];
    size_t count = rec_next_int64s(values, block);
    char *start = (char *)rec_buf_reserve(buf, count * sizeof "-9223372036854775808" + 8);
    char *to = start;
    for (size_t i = 0; i < count; i++) {
        int64_t value = block[i];
        to = (uint64_t)value < 100000000 ? put_short(to, (uint32_t)value) : put_int64(to, value);
        *to++ = ',';
    }
    buf->size += (size_t)(to - start);
}

void rec_buf_add_float(rec_buf *buf, float value)
{
    char *start = (char *)rec_buf_reserve(buf, sizeof(rec_short_text));
    buf->size += (size_t)(put_float(start, value) - start);
}

rec_short_text rec_int64_text(int64_t value)
{
    rec_short_text label;
    *put_int64(label.text, value) = '\0';
    return label;
}

rec_short_text rec_float_text(float value)
{
    rec_short_text label;
    *put_float(label.text, value) = '\0';
    return label;
}
