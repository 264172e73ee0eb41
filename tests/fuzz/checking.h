/* Holds a payload to a schema, and has every message written. */
#ifndef REC_TESTS_FUZZ_CHECKING_H
#define REC_TESTS_FUZZ_CHECKING_H

#include "example/check.h"

#include <stdlib.h>

static rec_buf *keep_message(void *message, rec_rule rule, rec_view key)
{
    (void)rule;
    (void)key;
    return message;
}

/* An input is a text, a NUL and a payload. Returns the text. */
static rec_view split_input(const uint8_t *data, size_t size, rec_view *payload)
{
    const uint8_t *end = size > 0 ? memchr(data, 0, size) : NULL;
    *payload = end ? rec_view_of(end + 1, size - (size_t)(end + 1 - data)) : (rec_view){0};
    return rec_view_of(data, end ? (size_t)(end - data) : size);
}

static void check_payload(const rec_schema *schema, rec_view payload)
{
    rec_example example = {0};
    rec_buf message = {0};
    rec_error err = {0};
    rec_checker *checker = rec_checker_new(schema, keep_message, &message);
    if (rec_example_parse(&example, payload) &&
        rec_checker_check(checker, &example, &err) != REC_OK)
        abort();
    rec_checker_free(checker);
    rec_buf_free(&message);
    rec_example_free(&example);
}

#endif
