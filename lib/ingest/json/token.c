#include "ingest/json/token.h"

#include "base/alloc.h"

static uint8_t peek(const uint8_t *at, const uint8_t *end)
{
    return at < end ? *at : 0;
}

static const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

/* NULL unless a number starts there; JSON is stricter than rec_value_read_number. */
static const uint8_t *skip_number(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *digits = at + (peek(at, end) == '-');
    at = skip_digits(digits, end);
    if (at == digits || (*digits == '0' && at > digits + 1))
        return NULL;
    if (peek(at, end) == '.') {
        digits = at + 1;
        at = skip_digits(digits, end);
    }
    if (at > digits && (peek(at, end) | 0x20) == 'e') {
        digits = at + 1 + (peek(at + 1, end) == '+' || peek(at + 1, end) == '-');
        at = skip_digits(digits, end);
    }
    return at > digits ? at : NULL;
}

const uint8_t *rec_json_read_bare(const uint8_t *at, const uint8_t *end, rec_datum *value)
{
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    const uint8_t *past = skip_number(at, end);
    for (size_t i = 0; !past && i < REC_COUNT(words); i++)
        if (rec_view_starts_with(rec_view_of(at, (size_t)(end - at)), words[i]))
            past = at + strlen(words[i]);
    if (!past)
        return NULL;
    rec_view text = rec_view_of(at, (size_t)(past - at));
    *value = rec_value_of(text, REC_NODE_NULL);
    if (!rec_value_read_number(text, value))
        rec_value_read_bool(text, value);
    return past;
}
