/* The elements of packed tensors. */
#include "base/alloc.h"
#include "example/dtype.h"
#include "unit.h"

#include <math.h>

#define HALF_INFINITY 0x7c00

START_TEST(every_float16_keeps_its_bits)
{
    for (uint64_t size = 0; size <= HALF_INFINITY; size++) {
        double value = rec_dtype_real(REC_DTYPE_FLOAT16, size);
        if (rec_dtype_round(REC_DTYPE_FLOAT16, value) != value ||
            rec_dtype_bits(REC_DTYPE_FLOAT16, value) != size ||
            rec_dtype_bits(REC_DTYPE_FLOAT16, -value) != (size | 0x8000))
            ck_abort_msg("%#x", (unsigned)size);
    }
    ck_assert(rec_dtype_real(REC_DTYPE_FLOAT16, 0x3c00) == 1);
    ck_assert(rec_dtype_real(REC_DTYPE_FLOAT16, 1) == 0x1p-24);
    ck_assert(isnan(rec_dtype_real(REC_DTYPE_FLOAT16, rec_dtype_bits(REC_DTYPE_FLOAT16, NAN))));
}
END_TEST

START_TEST(a_tie_goes_to_the_even_float16)
{
    for (uint64_t size = 0; size + 1 < HALF_INFINITY; size++) {
        double low = rec_dtype_real(REC_DTYPE_FLOAT16, size);
        double high = rec_dtype_real(REC_DTYPE_FLOAT16, size + 1);
        if (rec_dtype_round(REC_DTYPE_FLOAT16, (low + high) / 2) != (size % 2 ? high : low))
            ck_abort_msg("%#x", (unsigned)size);
    }
    ck_assert(isinf(rec_dtype_round(REC_DTYPE_FLOAT16, 65520)));
}
END_TEST

static const struct {
    rec_dtype dtype;
    const char *bytes, *text;
} elements[] = {
    {REC_DTYPE_INT8, "\x80", "-128"},
    {REC_DTYPE_UINT8, "\x80", "128"},
    {REC_DTYPE_INT16, "\xfe\xff", "-2"},
    {REC_DTYPE_UINT64, "\xff\xff\xff\xff\xff\xff\xff\xff", "18446744073709551615"},
    {REC_DTYPE_FLOAT16, "\x00\xc1", "-2.5"},
    {REC_DTYPE_FLOAT64, "\x00\x00\x00\x00\x00\x00\x00\x40", "2.0"},
    {REC_DTYPE_FLOAT64, "\x34\x33\x33\x33\x33\x33\xd3\x3f", "0.30000000000000004"},
    {REC_DTYPE_FLOAT64, "\x00\x00\x00\x00\x00\x00\xf0\xff", "-Infinity"},
};

START_TEST(an_element_is_printed_as_json)
{
    rec_dtype dtype = elements[_i].dtype;
    rec_buf text = {0};
    rec_buf_add_element(&text, dtype, rec_dtype_load(dtype, (const uint8_t *)elements[_i].bytes));
    ck_assert_str_eq(rec_buf_text(&text), elements[_i].text);
    rec_buf_free(&text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_float16_keeps_its_bits);
    tcase_add_test(tests, a_tie_goes_to_the_even_float16);
    tcase_add_loop_test(tests, an_element_is_printed_as_json, 0, REC_COUNT(elements));
}
