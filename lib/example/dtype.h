/* NumPy's element types, and their values as the little-endian bytes of a packed tensor. */
#ifndef REC_EXAMPLE_DTYPE_H
#define REC_EXAMPLE_DTYPE_H

#include "base/bytes.h"

typedef enum {
    REC_DTYPE_DEFAULT, /* the one that the feature's type implies */
    REC_DTYPE_INT8,
    REC_DTYPE_INT16,
    REC_DTYPE_INT32,
    REC_DTYPE_INT64,
    REC_DTYPE_UINT8,
    REC_DTYPE_UINT16,
    REC_DTYPE_UINT32,
    REC_DTYPE_UINT64,
    REC_DTYPE_FLOAT16,
    REC_DTYPE_FLOAT32,
    REC_DTYPE_FLOAT64,
    REC_DTYPE_COUNT
} rec_dtype;

typedef struct {
    const char *name; /* NumPy's */
    unsigned bytes;
    int64_t min; /* these two are of an integer type */
    uint64_t max;
} rec_dtype_info;

extern const rec_dtype_info rec_dtypes[REC_DTYPE_COUNT];

/* REC_DTYPE_DEFAULT if no type has this name. */
rec_dtype rec_dtype_find(rec_view name);

static inline bool rec_dtype_is_float(rec_dtype dtype)
{
    return dtype >= REC_DTYPE_FLOAT16;
}

static inline bool rec_dtype_holds(rec_dtype dtype, int64_t value)
{
    return value < 0 ? value >= rec_dtypes[dtype].min : (uint64_t)value <= rec_dtypes[dtype].max;
}

/* The nearest value of a float type; an infinity past its range. */
double rec_dtype_round(rec_dtype dtype, double value);
/* The bits of a float that rec_dtype_round gave, and the other way round. */
uint64_t rec_dtype_bits(rec_dtype dtype, double value);
double rec_dtype_real(rec_dtype dtype, uint64_t bits);
/* The bits of one element; a signed integer's are extended to 64. */
uint64_t rec_dtype_load(rec_dtype dtype, const uint8_t *element);
/* As JSON with Python's NaN and Infinity. A float has the fewest digits that read back. */
void rec_buf_add_element(rec_buf *text, rec_dtype dtype, uint64_t bits);

#endif
