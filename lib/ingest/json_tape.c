#include "ingest/json_tape.h"

#include <stdlib.h>

#define EACH_BYTE(byte) ((byte)*0x0101010101010101U)

struct rec_json_tape {
    REC_VECTOR(rec_datum) nodes;
};

/* Each function takes where its token starts, and returns where it ends; NULL after a failure. */
typedef struct {
    rec_row *row;
    rec_json_tape *tape;
    const uint8_t *start, *end;
    rec_error *err;
} parser;

static __attribute__((cold)) const uint8_t *fail(const parser *parse, const uint8_t *at,
                                                 const char *problem)
{
    size_t column = (size_t)(at - parse->start) + 1;
    if (at >= parse->end)
        rec_error_set(parse->err, REC_BAD_DATA,
                      "not valid JSON: the row ends before it is complete");
    else
        rec_error_set(parse->err, REC_BAD_DATA, "not valid JSON at column %zu: %s `%s`", column,
                      problem, rec_excerpt(rec_view_of(at, (size_t)(parse->end - at))).text);
    return NULL;
}

/* The byte there, or 0 past the end. */
static inline uint8_t peek(const parser *parse, const uint8_t *at)
{
    return at < parse->end ? *at : 0;
}

static inline const uint8_t *skip_space(const parser *parse, const uint8_t *at)
{
    while (at < parse->end && *at <= ' ' &&
           (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

static inline rec_datum *push(const parser *parse, const uint8_t *from, const uint8_t *to,
                              uint32_t forms)
{
    rec_datum *node = REC_PUSH(parse->tape->nodes);
    node->data = from;
    node->size = (uint32_t)(to - from);
    node->forms = forms;
    return node;
}

/* Finds the next quote, backslash or control character, eight bytes at a time. */
static inline const uint8_t *skip_plain(const parser *parse, const uint8_t *at)
{
    for (; parse->end - at >= 8; at += 8) {
        uint64_t word = rec_load64(at);
        /* The XOR brings the quote next to the controls, so one subtraction finds all those. */
        uint64_t low = (word ^ EACH_BYTE(2)) - EACH_BYTE(0x21);
        uint64_t slash = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);
        uint64_t found = (low | slash) & ~word & EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < parse->end && *at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* The unit of a \uXXXX escape, or -1. */
static int32_t read_unit(const parser *parse, const uint8_t *at)
{
    char digits[5] = "";
    uint64_t unit;
    if (parse->end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    memcpy(digits, at + 2, 4);
    return strlen(digits) == 4 && rec_parse_hex(digits, &unit) ? (int32_t)unit : -1;
}

static void add_utf8(rec_buf *text, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    rec_buf_add_byte(text, (uint8_t)(leads[more] | point >> 6 * more));
    while (more-- > 0)
        rec_buf_add_byte(text, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
}

static const uint8_t *parse_escape(const parser *parse, const uint8_t *at, rec_buf *text)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, peek(parse, at + 1), sizeof letters - 1);
    if (letter) {
        rec_buf_add_byte(text, (uint8_t)meanings[letter - letters]);
        return at + 2;
    }
    int32_t unit = read_unit(parse, at);
    if (unit < 0)
        return fail(parse, at, "unknown escape");
    if (unit >> 11 != 0xd800 >> 11) {
        add_utf8(text, (uint32_t)unit);
        return at + 6;
    }
    int32_t low = read_unit(parse, at + 6);
    if (unit >= 0xdc00 || low < 0xdc00 || low > 0xdfff) {
        fail(parse, at, "half of a surrogate pair starts");
        rec_hint(parse->err, "write bytes that are not text as {\"base64\": \"...\"}");
        return NULL;
    }
    add_utf8(text, (uint32_t)(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00)));
    return at + 12;
}

static const uint8_t *parse_escaped_string(const parser *parse, const uint8_t *from,
                                           const uint8_t *at)
{
    rec_buf *text = &parse->row->scratch;
    for (text->size = 0;; at = skip_plain(parse, from)) {
        rec_buf_add(text, from, (size_t)(at - from));
        if (peek(parse, at) == '"')
            break;
        if (peek(parse, at) != '\\')
            return fail(parse, at, "a control character needs an escape in");
        from = parse_escape(parse, at, text);
        if (!from)
            return NULL;
    }
    rec_view kept = rec_row_keep(parse->row, rec_buf_view(text));
    push(parse, kept.data, kept.data + kept.size, REC_FORM_TEXT);
    return at + 1;
}

static inline const uint8_t *parse_string(const parser *parse, const uint8_t *quote)
{
    const uint8_t *at = skip_plain(parse, quote + 1);
    if (peek(parse, at) != '"')
        return parse_escaped_string(parse, quote + 1, at);
    push(parse, quote + 1, at, REC_FORM_TEXT);
    return at + 1;
}

static const uint8_t *skip_digits(const parser *parse, const uint8_t *at)
{
    while (at < parse->end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

/* NULL unless a number starts there; JSON is stricter than rec_value_read_number. */
static const uint8_t *skip_number(const parser *parse, const uint8_t *at)
{
    const uint8_t *digits = at + (*at == '-');
    at = skip_digits(parse, digits);
    if (at == digits || (*digits == '0' && at > digits + 1))
        return NULL;
    if (peek(parse, at) == '.') {
        digits = at + 1;
        at = skip_digits(parse, digits);
    }
    if (at > digits && (peek(parse, at) | 0x20) == 'e') {
        digits = at + 1 + (peek(parse, at + 1) == '+' || peek(parse, at + 1) == '-');
        at = skip_digits(parse, digits);
    }
    return at > digits ? at : NULL;
}

static const uint8_t *skip_word(const parser *parse, const uint8_t *at, const char *word)
{
    return rec_view_starts_with(rec_view_of(at, (size_t)(parse->end - at)), word)
               ? at + strlen(word)
               : NULL;
}

static const uint8_t *parse_bare_value(const parser *parse, const uint8_t *at)
{
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    const uint8_t *end = at < parse->end ? skip_number(parse, at) : NULL;
    for (size_t i = 0; !end && i < REC_COUNT(words); i++)
        end = skip_word(parse, at, words[i]);
    if (!end)
        return fail(parse, at, "a value should come in place of");
    rec_datum *node = push(parse, at, end, REC_NODE_NULL);
    if (!rec_value_read_number(rec_value_text(node), node))
        rec_value_read_bool(rec_value_text(node), node);
    return end;
}

/* Up to seven digits with no branch on their count, which in a list of tokens is random. */
static inline const uint8_t *parse_number_or_word(const parser *parse, const uint8_t *at)
{
    if (parse->end - at < 8)
        return parse_bare_value(parse, at);
    uint64_t digits = rec_load64(at) ^ EACH_BYTE('0');
    uint64_t others = ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 0;
    if (count == 0 || at[count] == '.' || (at[count] | 0x20) == 'e' || (at[0] == '0' && count > 1))
        return parse_bare_value(parse, at);
    digits <<= 64 - 8 * count;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ffU;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffffU;
    push(parse, at, at + count, REC_FORM_INT)->integer =
        (uint32_t)(digits * 10000 + (digits >> 32));
    return at + count;
}

static inline const uint8_t *parse_key(const parser *parse, const uint8_t *at)
{
    if (peek(parse, at) != '"')
        return fail(parse, at, "a key in double quotes should come in place of");
    at = parse_string(parse, at);
    if (!at)
        return NULL;
    at = skip_space(parse, at);
    return peek(parse, at) == ':' ? skip_space(parse, at + 1)
                                  : fail(parse, at, "a colon is missing before");
}

static bool check_limits(const parser *parse, unsigned depth)
{
    if (depth > REC_MAX_NESTING)
        rec_error_set(parse->err, REC_BAD_DATA,
                      "the row is nested deeper than the limit of %d levels", REC_MAX_NESTING);
    else if (parse->tape->nodes.count >= parse->row->max_values)
        rec_row_fail_too_many_values(parse->row, parse->err);
    else
        return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than REC_MAX_NESTING
static const uint8_t *parse_container(const parser *parse, const uint8_t *at, unsigned depth)
{
    bool object = *at == '{';
    uint8_t closer = object ? '}' : ']';
    size_t index = parse->tape->nodes.count;
    uint32_t count = 0;
    push(parse, at, at, object ? REC_NODE_OBJECT : REC_NODE_ARRAY);
    at = skip_space(parse, at + 1);
    for (bool more = peek(parse, at) != closer; more; count++) {
        if (!check_limits(parse, depth))
            return NULL;
        at = object ? parse_key(parse, at) : at;
        if (!at)
            return NULL;
        uint8_t first = peek(parse, at);
        at = first == '"'                   ? parse_string(parse, at)
             : first == '{' || first == '[' ? parse_container(parse, at, depth + 1)
                                            : parse_number_or_word(parse, at);
        if (!at)
            return NULL;
        at = skip_space(parse, at);
        more = peek(parse, at) == ',';
        if (more)
            at = skip_space(parse, at + 1);
    }
    if (peek(parse, at) != closer)
        return fail(parse, at, "a comma or a closing bracket is missing before");
    parse->tape->nodes.items[index].size = count;
    parse->tape->nodes.items[index].integer = (int64_t)parse->tape->nodes.count;
    return at + 1;
}

rec_status rec_json_tape_parse(rec_row *row, rec_view text, const rec_datum **nodes, rec_error *err)
{
    if (!row->tape)
        row->tape = rec_alloc(1, sizeof *row->tape);
    parser parse = {row, row->tape, text.data, text.data + text.size, err};
    row->tape->nodes.count = 0;
    const uint8_t *at = parse_container(&parse, text.data, 1);
    *nodes = row->tape->nodes.items;
    if (at == parse.end)
        return REC_OK;
    if (at)
        fail(&parse, skip_space(&parse, at), "the row is followed by");
    return err->status == REC_LIMIT ? REC_LIMIT : REC_BAD_DATA;
}

void rec_json_tape_free(rec_json_tape *tape)
{
    if (tape)
        free(tape->nodes.items);
    free(tape);
}
