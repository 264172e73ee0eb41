#include "ingest/json/tape.h"

#include <stdlib.h>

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

static inline const uint8_t *skip_plain(const parser *parse, const uint8_t *at)
{
    bool ascii;
    return rec_json_skip_plain(at, parse->end, &ascii);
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

static inline const uint8_t *parse_bare_value(const parser *parse, const uint8_t *at)
{
    uint32_t small;
    unsigned digits = rec_json_read_small(at, parse->end, &small);
    if (digits > 0) {
        push(parse, at, at + digits, REC_FORM_INT)->integer = small;
        return at + digits;
    }
    const uint8_t *end = rec_json_read_bare(at, parse->end, REC_PUSH(parse->tape->nodes));
    return end ? end : fail(parse, at, "a value should come in place of");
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
                                            : parse_bare_value(parse, at);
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
