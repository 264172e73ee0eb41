#include "example/dtype.h"

#include "base/alloc.h"
#include "example/value_text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A float16 has a sign, five bits of exponent and ten of fraction. */
#define HALF_SIGN 0x8000U
#define HALF_INFINITY 0x7c00U
#define HALF_NAN 0x7e00U
#define HALF_FRACTION_BITS 10
#define HALF_LEAST_EXPONENT (-24) /* of its last place */
#define HALF_MAX 65504.0

const rec_dtype_info rec_dtypes[REC_DTYPE_COUNT] = {
    [REC_DTYPE_DEFAULT] = {"", 0, INT64_MIN, INT64_MAX},
    [REC_DTYPE_INT8] = {"int8", 1, INT8_MIN, INT8_MAX},
    [REC_DTYPE_INT16] = {"int16", 2, INT16_MIN, INT16_MAX},
    [REC_DTYPE_INT32] = {"int32", 4, INT32_MIN, INT32_MAX},
    [REC_DTYPE_INT64] = {"int64", 8, INT64_MIN, INT64_MAX},
    [REC_DTYPE_UINT8] = {"uint8", 1, 0, UINT8_MAX},
    [REC_DTYPE_UINT16] = {"uint16", 2, 0, UINT16_MAX},
    [REC_DTYPE_UINT32] = {"uint32", 4, 0, UINT32_MAX},
    [REC_DTYPE_UINT64] = {"uint64", 8, 0, UINT64_MAX},
    [REC_DTYPE_FLOAT16] = {"float16", 2, 0, 0},
    [REC_DTYPE_FLOAT32] = {"float32", 4, 0, 0},
    [REC_DTYPE_FLOAT64] = {"float64", 8, 0, 0},
};

rec_dtype rec_dtype_find(rec_view name)
{
    for (rec_dtype dtype = REC_DTYPE_INT8; dtype < REC_DTYPE_COUNT; dtype++)
        if (rec_view_equal(name, rec_view_text(rec_dtypes[dtype].name)))
            return dtype;
    return REC_DTYPE_DEFAULT;
}

/* The exponent of the last place of the float16s round a finite value. */
static int half_place(double value)
{
    return value == 0 ? HALF_LEAST_EXPONENT
                      : REC_MAX(ilogb(value) - HALF_FRACTION_BITS, HALF_LEAST_EXPONENT);
}

double rec_dtype_round(rec_dtype dtype, double value)
{
    if (dtype == REC_DTYPE_FLOAT64 || !isfinite(value))
        return value;
    if (dtype != REC_DTYPE_FLOAT16)
        return (float)value;
    int place = half_place(value);
    double rounded = ldexp(rint(ldexp(value, -place)), place);
    return fabs(rounded) > HALF_MAX ? copysign(INFINITY, value) : rounded;
}

static uint64_t half_bits(double value)
{
    uint64_t sign = signbit(value) ? HALF_SIGN : 0;
    if (!isfinite(value))
        return isnan(value) ? HALF_NAN : sign | HALF_INFINITY;
    int place = half_place(value);
    /* The leading 1 of a normal number carries into the exponent. */
    return sign + ((uint64_t)(place - HALF_LEAST_EXPONENT) << HALF_FRACTION_BITS) +
           (uint64_t)ldexp(fabs(value), -place);
}

static double half_value(uint64_t bits)
{
    uint64_t size = bits & (HALF_SIGN - 1);
    int step = REC_MAX((int)(size >> HALF_FRACTION_BITS) - 1, 0);
    double value = size > HALF_INFINITY    ? NAN
                   : size == HALF_INFINITY ? INFINITY
                                           : ldexp((double)size - (step << HALF_FRACTION_BITS),
                                                   step + HALF_LEAST_EXPONENT);
    return bits & HALF_SIGN ? -value : value;
}

uint64_t rec_dtype_bits(rec_dtype dtype, double value)
{
    float single = (float)value;
    uint32_t narrow;
    uint64_t wide;
    memcpy(&narrow, &single, sizeof narrow);
    memcpy(&wide, &value, sizeof wide);
    return dtype == REC_DTYPE_FLOAT64   ? wide
           : dtype == REC_DTYPE_FLOAT32 ? narrow
                                        : half_bits(value);
}

double rec_dtype_real(rec_dtype dtype, uint64_t bits)
{
    uint32_t narrow = (uint32_t)bits;
    float single;
    double wide;
    memcpy(&single, &narrow, sizeof single);
    memcpy(&wide, &bits, sizeof wide);
    return dtype == REC_DTYPE_FLOAT64   ? wide
           : dtype == REC_DTYPE_FLOAT32 ? single
                                        : half_value(bits);
}

uint64_t rec_dtype_load(rec_dtype dtype, const uint8_t *element)
{
    const rec_dtype_info *info = &rec_dtypes[dtype];
    uint8_t wide[sizeof(uint64_t)] = {0};
    if (info->min < 0 && element[info->bytes - 1] >= 0x80)
        memset(wide, 0xff, sizeof wide);
    memcpy(wide, element, info->bytes);
    return rec_load64(wide);
}

static void add_double(rec_buf *text, double value)
{
    char digits[32];
    int precision = DBL_DIG;
    do
        snprintf(digits, sizeof digits, "%.*g", precision++, value);
    while (precision <= DBL_DECIMAL_DIG && strtod(digits, NULL) != value);
    rec_buf_add_text(text, digits);
    if (!strpbrk(digits, ".e"))
        rec_buf_add_text(text, ".0");
}

void rec_buf_add_element(rec_buf *text, rec_dtype dtype, uint64_t bits)
{
    double real = rec_dtype_is_float(dtype) ? rec_dtype_real(dtype, bits) : 0;
    if (dtype == REC_DTYPE_FLOAT64 && isfinite(real))
        add_double(text, real);
    else if (rec_dtype_is_float(dtype))
        rec_buf_add_float(text, (float)real);
    else if (dtype == REC_DTYPE_UINT64)
        rec_buf_printf(text, "%" PRIu64, bits);
    else
        rec_buf_add_int64(text, (int64_t)bits);
}
