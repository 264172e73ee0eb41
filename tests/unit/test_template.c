/* Seeded files of like rows, with odd values and damage among them, converted in both ways. */
#include "../fuzz/rows.h"
#include "base/checksum.h"
#include "unit.h"

#define FILES 400
#define ROWS 30

/* In a pattern, # stands for an integer, % for a float, $ for a string and ? for a boolean. */
static const char *const json_patterns[] = {
    "{\"b\": #, \"a\": %, \"s\": \"$\", \"tokens\": [#, #, #]}",
    "{\"i\":#,\"y\":?,\"v\":[#,#],\"w\":[#],\"f\":[%,%],\"t\":[\"$\",\"$\"]}",
    "{\"o\": {\"x\": #, \"none\": null, \"deep\": {\"z\": [%]}}, \"base64\": \"$\"}",
    "{\"list\": [{\"a\": #}], \"b\": [ ? ]}",
    "{\"only\": #}",
};
static const char *const csv_patterns[] = {
    "b,a,s\n#,%,$",
    "i;y;s;\"more\"\n#;?;\"$\";%",
    "s\tz\n$\t$",
    "only\n#",
};
static const char *const integers[] = {
    "0", "7", "128", "16384", "2097152", "9999999", "-1", "16777217", "-9223372036854775808"};
static const char *const floats[] = {"0.5", "-2.25e3", "1.234", "NaN", "Infinity", "16777217.0"};
static const char *const strings[] = {
    "a", "two words", "gr\xc3\xbc\xc3\x9f",
    ("long enough for several words and more than one vector, and then for a length of two bytes, "
     "which takes one hundred and twenty-eight")};
static const char *const booleans[] = {"true", "false"};
static const char *const oddities[] = {"",      "01",
                                       "1.",    "1e99",
                                       "null",  "true",
                                       "1",     "0.5",
                                       "1,2",   "1, 2",
                                       "1,",    "[1]",
                                       "\"x\"", "\\n",
                                       "\\",    "\"",
                                       "\xff",  "\t",
                                       "NA",    " 1",
                                       "s",     "18446744073709551616"};

static size_t pick(uint64_t *state, size_t count)
{
    return rec_mix64(++*state) % count;
}

#define ONE_OF(state, words) (words)[pick(state, REC_COUNT(words))]

static void add_row(rec_buf *file, const char *pattern, uint64_t *state)
{
    size_t start = file->size;
    for (const char *at = pattern; *at; at++) {
        const char *value = *at == '#'   ? ONE_OF(state, integers)
                            : *at == '%' ? ONE_OF(state, floats)
                            : *at == '$' ? ONE_OF(state, strings)
                            : *at == '?' ? ONE_OF(state, booleans)
                                         : NULL;
        if (value)
            rec_buf_add_text(file, pick(state, 40) == 0 ? ONE_OF(state, oddities) : value);
        else
            rec_buf_add_byte(file, (uint8_t)*at);
    }
    if (pick(state, 20) == 0 && file->size > start)
        file->data[start + pick(state, file->size - start)] = (uint8_t)pick(state, 128);
    rec_buf_add_byte(file, '\n');
}

static void compare(const rec_source_format *format, const char *pattern, uint64_t state)
{
    const char *header_end = strchr(pattern, '\n');
    const char *row = header_end ? header_end + 1 : pattern;
    rec_buf file = {0};
    for (unsigned i = 0; i < FILES; i++) {
        file.size = 0;
        rec_buf_add(&file, pattern, (size_t)(row - pattern));
        for (unsigned j = 0; j < ROWS; j++)
            add_row(&file, row, &state);
        fuzz_rows(format, rec_buf_view(&file));
    }
    rec_buf_free(&file);
}

START_TEST(json_rows_come_out_the_same_by_template)
{
    template_hits = 0;
    compare(&rec_jsonl_format, json_patterns[_i], (uint64_t)_i << 32);
    if (strstr(json_patterns[_i], "[{"))
        ck_assert_uint_lt(template_hits, FILES);
    else
        ck_assert_uint_gt(template_hits, FILES * ROWS / 4);
}
END_TEST

START_TEST(table_rows_come_out_the_same_by_template)
{
    template_hits = 0;
    compare(&rec_csv_format, csv_patterns[_i], (uint64_t)_i << 32);
    ck_assert_uint_gt(template_hits, FILES * ROWS / 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, json_rows_come_out_the_same_by_template, 0,
                        REC_COUNT(json_patterns));
    tcase_add_loop_test(tests, table_rows_come_out_the_same_by_template, 0,
                        REC_COUNT(csv_patterns));
}
