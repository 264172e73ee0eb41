#include "base/checksum.h"
#include "example/example.h"
#include "example/stats/spread.h"
#include "example/value_text.h"
#include "example/wire.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static bool reads_back(const char *text, float value)
{
    return bits_of(strtof(text, NULL)) == bits_of(value) &&
           bits_of((float)strtod(text, NULL)) == bits_of(value);
}

static int significant_digits(const char *text)
{
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text >= '1' && *text <= '9') {
            count += (count > 0 ? zeros : 0) + 1;
            zeros = 0;
        } else if (*text == '0') {
            zeros++;
        }
    }
    return count;
}

static void require_shortest(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    if (!isfinite(value))
        return;
    rec_short_text label = rec_float_text(value);
    char shorter[32] = "nan";
    int digits = significant_digits(label.text);
    if (digits > 1)
        snprintf(shorter, sizeof shorter, "%.*e", digits - 2, (double)value);
    if (!reads_back(label.text, value) || reads_back(shorter, value) || !strpbrk(label.text, ".e"))
        ck_abort_msg("%08x printed as %s", bits, label.text);
}

START_TEST(floats_are_shortest_and_exact)
{
    for (uint32_t exponent = 0; exponent < 255; exponent++) {
        for (uint32_t near = 0; near < 5; near++)
            require_shortest((exponent << 23) + near - 2);
    }
    for (uint64_t i = 0; i < 200000; i++)
        require_shortest((uint32_t)rec_mix64(i));
    ck_assert_str_eq(rec_float_text(0.1F).text, "0.1");
    ck_assert_str_eq(rec_float_text(-0.0F).text, "-0.0");
    ck_assert_str_eq(rec_float_text(0.0001F).text, "0.0001");
    ck_assert_str_eq(rec_float_text(0.00001F).text, "1e-05");
    ck_assert_str_eq(rec_float_text(1.7e9F).text, "1700000000.0");
    ck_assert_str_eq(rec_float_text(1e16F).text, "1e+16");
    /* Its seven digits name another float to a reader that goes by way of a double. */
    require_shortest(0x15ae43fd);
}
END_TEST

START_TEST(integers_print_as_printf_does)
{
    for (uint64_t i = 0; i < 100000; i++) {
        int64_t value = i == 0 ? INT64_MIN : (int64_t)rec_mix64(i) >> i % 64;
        char expected[32];
        snprintf(expected, sizeof expected, "%lld", (long long)value);
        if (strcmp(rec_int64_text(value).text, expected) != 0)
            ck_abort_msg("%s printed as %s", expected, rec_int64_text(value).text);
    }
}
END_TEST

START_TEST(each_special_byte_is_seen_at_each_position)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        bool plain = byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
        for (size_t at = 0; at < 19; at++) {
            uint8_t text[19];
            memset(text, 'a', sizeof text);
            text[at] = (uint8_t)byte;
            if (rec_is_plain_ascii(rec_view_of(text, sizeof text)) != plain)
                ck_abort_msg("byte %u at %zu", byte, at);
        }
    }
}
END_TEST

START_TEST(a_varint_has_at_most_ten_bytes)
{
    for (size_t before = 0; before < 17; before++) {
        for (size_t size = 1; size < 20; size++) {
            uint8_t packed[40] = {0};
            size_t count = 0;
            memset(packed + before, 0x81, size - 1);
            bool good = rec_wire_count_varints(rec_view_of(packed, before + size + 2), &count);
            ck_assert(good == (size <= 10) && (!good || count == before + 3));
            ck_assert(size == 1 ||
                      !rec_wire_count_varints(rec_view_of(packed, before + size - 1), &count));
        }
    }
}
END_TEST

START_TEST(blocks_of_integers_equal_single_ones)
{
    for (uint64_t seed = 0; seed < 2000; seed++) {
        rec_buf packed = {0};
        for (uint64_t i = 0; i <= seed % 100; i++) {
            uint64_t value = rec_mix64(seed * 100 + i);
            for (value >>= seed % 2 ? value % 64 : 36 + value % 28; value >= 0x80; value >>= 7)
                rec_buf_add_byte(&packed, (uint8_t)(value | 0x80));
            rec_buf_add_byte(&packed, (uint8_t)value);
        }
        rec_view singly = rec_buf_view(&packed), by_block = singly;
        while (by_block.size > 0) {
            int64_t block[REC_INT64_BLOCK];
            size_t count = rec_next_int64s(&by_block, block);
            for (size_t i = 0; i < count; i++) {
                if (block[i] != rec_next_int64(&singly))
                    ck_abort_msg("seed %d", (int)seed);
            }
        }
        ck_assert_uint_eq(singly.size, 0);
        rec_buf_free(&packed);
    }
}
END_TEST

START_TEST(a_key_gives_its_text)
{
    static const char payload[] = "\x0a\x16\x0a\x14\x0a\x01\x61\x12\x0f\x1a\x0d\x0a\x0b\x01"
                                  "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    rec_example example = {0};
    rec_buf text = {0};
    rec_error err = {0};
    ck_assert(rec_example_parse(&example, rec_view_text(payload)));
    ck_assert_int_eq(rec_features_key_text(&example.features, "a", &text, &err), REC_OK);
    ck_assert_str_eq(rec_buf_text(&text), "1,-1");
    ck_assert_int_eq(rec_features_key_text(&example.features, "b", &text, &err), REC_BAD_DATA);
    for (size_t size = 1; size < sizeof payload - 1; size++)
        ck_assert(!rec_example_parse(&example, rec_view_of(payload, size)));
    rec_buf_free(&text);
    rec_example_free(&example);
}
END_TEST

static void require_equal(const rec_histogram *a, const rec_histogram *b)
{
    ck_assert(a->total == b->total && a->shift == b->shift && a->first == b->first &&
              a->last == b->last);
    ck_assert_mem_eq(a->counts, b->counts, sizeof a->counts);
}

START_TEST(spreads_do_not_depend_on_order)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        rec_int_spread ints[3] = {0};
        rec_float_spread floats[3] = {0};
        for (uint64_t step = 0; step < 100; step++) {
            uint64_t i = step < 50 ? step : 99 - step;
            size_t part = step < 50 ? 0 : 1 + i % 2;
            int64_t value = (int64_t)rec_mix64(seed * 50 + i) >> (seed + i % 3 * 9) % 64;
            rec_int_spread_add(&ints[part], value);
            rec_float_spread_add(&floats[part], ldexpf((float)value, (int)(seed - 150)));
        }
        rec_int_spread_merge(&ints[1], &ints[2]);
        rec_float_spread_merge(&floats[1], &floats[2]);
        require_equal(&ints[0].histogram, &ints[1].histogram);
        require_equal(&floats[0].histogram, &floats[1].histogram);
        ck_assert(ints[0].sum == ints[1].sum && ints[0].min == ints[1].min);
        ck_assert(rec_float_spread_mean(&floats[0]) == rec_float_spread_mean(&floats[1]));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, floats_are_shortest_and_exact);
    tcase_add_test(tests, integers_print_as_printf_does);
    tcase_add_test(tests, each_special_byte_is_seen_at_each_position);
    tcase_add_test(tests, a_varint_has_at_most_ten_bytes);
    tcase_add_test(tests, blocks_of_integers_equal_single_ones);
    tcase_add_test(tests, a_key_gives_its_text);
    tcase_add_test(tests, spreads_do_not_depend_on_order);
}
