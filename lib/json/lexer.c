#include "json/lexer.h"

#include "base/text.h"

#include <assert.h>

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

/* NULL unless a number starts there. */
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

const uint8_t *rec_json_skip_bare(const uint8_t *at, const uint8_t *end)
{
    if (peek(at, end) <= '9')
        return skip_number(at, end);
    const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
    return rec_view_starts_with(rec_view_of(at, (size_t)(end - at)), word) ? at + strlen(word)
                                                                           : NULL;
}

/* The unit of a \uXXXX escape, or -1. */
static int32_t read_unit(const uint8_t *at, const uint8_t *end)
{
    char digits[5] = "";
    uint64_t unit;
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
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

static rec_json_string_end add_escaped(const uint8_t **at, const uint8_t *end, rec_buf *text)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, peek(*at + 1, end), sizeof letters - 1);
    int32_t point = letter ? meanings[letter - letters] : read_unit(*at, end);
    if (point < 0)
        return REC_STRING_BAD_ESCAPE;
    if (point >> 11 == 0xd800 >> 11) {
        int32_t low = read_unit(*at + 6, end);
        if (point >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
            return REC_STRING_HALF_PAIR;
        point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
    }
    add_utf8(text, (uint32_t)point);
    *at += letter ? 2 : point < 0x10000 ? 6 : 12;
    return REC_STRING_WHOLE;
}

rec_json_string_end rec_json_unescape(const uint8_t **at, const uint8_t *end, rec_buf *text)
{
    rec_json_string_end state = REC_STRING_WHOLE;
    while (state == REC_STRING_WHOLE) {
        bool ascii;
        const uint8_t *from = *at;
        *at = rec_json_skip_plain(from, end, &ascii);
        rec_buf_add(text, from, (size_t)(*at - from));
        if (peek(*at, end) == '"')
            break;
        state = peek(*at, end) == '\\' ? add_escaped(at, end, text) : REC_STRING_CONTROL;
    }
    return state;
}

/* The part of a document that is still to be read. */
typedef struct {
    const uint8_t *at, *end;
    bool lenient;
} cursor;

/* Moves to the next token, and returns its first byte, or 0 at the end. */
static uint8_t skip_gap(cursor *rest)
{
    for (;;) {
        const uint8_t *at = rest->at = rec_json_skip_space(rest->at, rest->end);
        uint8_t first = peek(at, rest->end);
        uint8_t comment = rest->lenient && first == '/' ? peek(at + 1, rest->end) : 0;
        if (first == '\v' || first == '\f') {
            rest->at++;
        } else if (comment == '/' || comment == '*') {
            const char *closer = comment == '/' ? "\n" : "*/";
            at = memmem(at + 2, (size_t)(rest->end - at - 2), closer, strlen(closer));
            rest->at = at ? at + strlen(closer) : rest->end;
        } else {
            return first;
        }
    }
}

static bool take(cursor *rest, char mark)
{
    bool found = skip_gap(rest) == (uint8_t)mark;
    rest->at += found;
    return found;
}

/* Python writes half of a surrogate pair for a byte that it could not decode, so that passes. */
static bool take_string(cursor *rest, rec_buf *text)
{
    if (!take(rest, '"'))
        return false;
    const uint8_t *start = rest->at;
    rec_json_string_end state;
    text->size = 0;
    while ((state = rec_json_unescape(&rest->at, rest->end, text)) == REC_STRING_HALF_PAIR) {
        int32_t unit = read_unit(rest->at, rest->end);
        add_utf8(text, unit < 0xdc00 ? '?' : (uint32_t)unit);
        rest->at += 6;
    }
    return state == REC_STRING_WHOLE &&
           (rest->lenient || rec_is_utf8(rec_view_of(start, (size_t)(rest->at - start)))) &&
           take(rest, '"');
}

static rec_json_token take_value(rec_json_lexer *lexer, cursor *rest)
{
    uint8_t first = skip_gap(rest);
    if (first == '"')
        return take_string(rest, &lexer->value) ? REC_JSON_STRING : REC_JSON_INVALID;
    if (first == '{' || first == '[') {
        if (lexer->depth == REC_JSON_MAX_DEPTH)
            return REC_JSON_TOO_DEEP;
        lexer->closers[lexer->depth++] = first == '{' ? '}' : ']';
        rest->at++;
        return first == '{' ? REC_JSON_OBJECT : REC_JSON_ARRAY;
    }
    const uint8_t *past = rec_json_skip_bare(rest->at, rest->end);
    if (!past)
        return REC_JSON_INVALID;
    lexer->value.size = 0;
    rec_buf_add(&lexer->value, rest->at, (size_t)(past - rest->at));
    rest->at = past;
    return first <= '9' ? REC_JSON_NUMBER : first == 'n' ? REC_JSON_NULL : REC_JSON_BOOL;
}

/* What may come next follows from the last token, and from the innermost bracket. */
static rec_json_token take_token(rec_json_lexer *lexer, cursor *rest)
{
    rec_json_token last = lexer->token;
    if (last == REC_JSON_START || last == REC_JSON_KEY)
        return last == REC_JSON_START || take(rest, ':') ? take_value(lexer, rest)
                                                         : REC_JSON_INVALID;
    if (lexer->depth == 0)
        return skip_gap(rest) == 0 && rest->at == rest->end ? REC_JSON_DONE : REC_JSON_INVALID;
    char closer = lexer->closers[lexer->depth - 1];
    if (take(rest, closer)) {
        lexer->depth--;
        return REC_JSON_CLOSE;
    }
    if (last != REC_JSON_OBJECT && last != REC_JSON_ARRAY && !take(rest, ','))
        return REC_JSON_INVALID;
    if (closer == ']')
        return take_value(lexer, rest);
    return take_string(rest, &lexer->key) ? REC_JSON_KEY : REC_JSON_INVALID;
}

/* Whether nothing is left but the start of a word, a number or an escape. */
static bool is_cut_short(const rec_json_lexer *lexer, cursor rest)
{
    static const char parts[] = "\\0123456789+-.ABCDEFabcdeflnrstu";
    while (lexer->depth > 0 && rest.at < rest.end && memchr(parts, *rest.at, sizeof parts - 1))
        rest.at++;
    return rest.at == rest.end;
}

bool rec_json_next(rec_json_lexer *lexer)
{
    assert(lexer->token < REC_JSON_DONE);
    const uint8_t *start = lexer->text.size > 0 ? lexer->text.data : (const uint8_t *)"";
    cursor rest = {start + lexer->offset, start + lexer->text.size, lexer->lenient};
    if (lexer->token == REC_JSON_START && rec_view_starts_with(lexer->text, "\xef\xbb\xbf"))
        rest.at += 3;
    lexer->token = take_token(lexer, &rest);
    lexer->offset = (size_t)(rest.at - start);
    if (lexer->token == REC_JSON_INVALID && is_cut_short(lexer, rest))
        lexer->token = REC_JSON_CUT_SHORT;
    return lexer->token < REC_JSON_DONE;
}

size_t rec_json_line_number(const rec_json_lexer *lexer)
{
    size_t line = 1;
    for (size_t i = 0; i < lexer->offset; i++)
        line += lexer->text.data[i] == '\n';
    return line;
}

bool rec_json_is_value(rec_view text)
{
    rec_json_lexer lexer = {.text = text};
    while (rec_json_next(&lexer))
        continue;
    rec_buf_free(&lexer.key);
    rec_buf_free(&lexer.value);
    return lexer.token == REC_JSON_DONE;
}
