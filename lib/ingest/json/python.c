#include "ingest/json/python.h"

#include "ingest/json/document.h"
#include "json/escape.h"

#include <ctype.h>

/* Each read_ function moves past its part and appends it, or returns false. */
typedef struct {
    const uint8_t *at, *end;
    rec_buf *json;
    rec_buf string;
    bool elided;
} reader;

static uint8_t peek(const reader *self)
{
    return self->at < self->end ? *self->at : 0;
}

static bool take(reader *self, uint8_t byte)
{
    bool found = peek(self) == byte;
    self->at += found;
    return found;
}

static bool skip_space(reader *self)
{
    const uint8_t *from = self->at;
    self->at = rec_json_skip_space(from, self->end);
    return self->at > from;
}

static void add_character(rec_buf *text, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    rec_buf_add_byte(text, (uint8_t)(leads[more] | code >> 6 * more));
    while (more-- > 0)
        rec_buf_add_byte(text, 0x80 | (code >> 6 * more & 0x3f));
}

/* Those that repr writes. */
static bool read_escape(reader *self, bool is_bytes)
{
    static const char letters[] = "\\'\"nrt", meanings[] = "\\'\"\n\r\t";
    uint8_t letter = peek(self);
    if (letter == 0)
        return false;
    self->at++;
    const char *simple = strchr(letters, letter);
    unsigned digits = letter == 'x' ? 2 : is_bytes ? 0 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint32_t code = simple ? (uint8_t)meanings[simple - letters] : 0;
    for (unsigned i = 0; i < digits; i++, self->at++) {
        int digit = tolower(peek(self));
        if (!isxdigit(digit))
            return false;
        code = code << 4 | (uint32_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    if ((!simple && digits == 0) || code > 0x10ffff)
        return false;
    if (is_bytes)
        rec_buf_add_byte(&self->string, (uint8_t)code);
    else
        add_character(&self->string, code);
    return true;
}

static bool read_string(reader *self, bool is_bytes)
{
    uint8_t quote = *self->at++;
    self->string.size = 0;
    while (!take(self, quote)) {
        if (peek(self) < ' ')
            return false;
        if (!take(self, '\\'))
            rec_buf_add_byte(&self->string, *self->at++);
        else if (!read_escape(self, is_bytes))
            return false;
    }
    rec_view content = rec_view_of(rec_buf_text(&self->string), self->string.size);
    if (rec_is_text(content)) {
        rec_buf_add_json_string(self->json, content);
        return true;
    }
    rec_buf_add_text(self->json, "{\"base64\":\"");
    rec_buf_add_base64(self->json, content);
    rec_buf_add_text(self->json, "\"}");
    return is_bytes;
}

/* A number or a name. */
static rec_view take_word(reader *self)
{
    const uint8_t *from = self->at;
    while (isalnum(peek(self)) || (peek(self) != 0 && strchr("._+-", peek(self))))
        self->at++;
    return rec_view_of(from, (size_t)(self->at - from));
}

static bool is_word(rec_view word, const char *text)
{
    return rec_view_equal(word, rec_view_text(text));
}

/* Whether WORD(VALUE, ...) stands for its value: array([1]), np.float32(0.5). */
static bool is_wrapper(rec_view word)
{
    return is_word(word, "array") || is_word(word, "list") || is_word(word, "tensor") ||
           is_word(word, "np.str_") || is_word(word, "np.bytes_") ||
           (rec_view_starts_with(word, "np.") && rec_dtype_find(rec_view_from(word, 3)));
}

/* NumPy writes 1. and 1.e+08, where JSON wants a digit on each side of the point. */
static bool add_word(reader *self, rec_view word)
{
    static const char *const words[][2] = {
        {"True", "true"},    {"False", "false"},    {"None", "null"},     {"nan", "NaN"},
        {"inf", "Infinity"}, {"-inf", "-Infinity"}, {"np.True_", "true"}, {"np.False_", "false"},
    };
    self->elided = is_word(word, "...");
    for (size_t i = 0; i < REC_COUNT(words); i++)
        if (is_word(word, words[i][0]))
            word = rec_view_text(words[i][1]);
    bool has_digit = false;
    for (size_t i = 0; i < word.size; i++) {
        bool point = word.data[i] == '.',
             before_digit = i + 1 < word.size && isdigit(word.data[i + 1]);
        if (point && !has_digit && before_digit)
            rec_buf_add_byte(self->json, '0');
        rec_buf_add_byte(self->json, word.data[i]);
        if (point && has_digit && !before_digit)
            rec_buf_add_byte(self->json, '0');
        has_digit |= isdigit(word.data[i]) != 0;
    }
    return word.size > 0 && !self->elided;
}

/* Passes over what follows a wrapper's value, such as `, shape=(2,), dtype=int8)`. */
static bool skip_arguments(reader *self)
{
    if (peek(self) != ',')
        return take(self, ')');
    size_t depth = 1;
    for (; depth > 0 && self->at < self->end; self->at++) {
        depth += *self->at == '(';
        depth -= *self->at == ')';
    }
    return depth == 0;
}

static bool read_value(reader *self, unsigned depth);

/* A key that is a number becomes a string, as with json.dumps. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than REC_MAX_NESTING
static bool read_key(reader *self, unsigned depth)
{
    if (isdigit(peek(self)) || peek(self) == '-')
        rec_buf_add_json_string(self->json, take_word(self));
    else if (!read_value(self, depth))
        return false;
    rec_buf_add_byte(self->json, ':');
    skip_space(self);
    return take(self, ':');
}

/* Commas part all the items, or none: in [1,5 2,5] they would be decimal commas. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool read_items(reader *self, uint8_t closer, unsigned depth)
{
    bool is_dict = closer == '}', commas = closer != ']', spaces = false;
    rec_buf_add_byte(self->json, is_dict ? '{' : '[');
    skip_space(self);
    for (bool more = !take(self, closer); more;) {
        if ((is_dict && !read_key(self, depth)) || !read_value(self, depth))
            return false;
        bool space = skip_space(self), comma = take(self, ',');
        skip_space(self);
        more = !take(self, closer);
        commas |= comma;
        spaces |= more && !comma;
        if ((commas && spaces) || (more && !comma && !space))
            return false;
        if (more)
            rec_buf_add_byte(self->json, ',');
    }
    rec_buf_add_byte(self->json, is_dict ? '}' : ']');
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool read_value(reader *self, unsigned depth)
{
    static const char brackets[] = "[](){}";
    skip_space(self);
    if (depth > REC_MAX_NESTING)
        return false;
    for (const char *pair = brackets; *pair; pair += 2)
        if (take(self, (uint8_t)pair[0]))
            return read_items(self, (uint8_t)pair[1], depth + 1);
    rec_view word = take_word(self);
    if (peek(self) == '\'' || peek(self) == '"')
        return (word.size == 0 || is_word(word, "u") || is_word(word, "b")) &&
               read_string(self, is_word(word, "b"));
    if (take(self, '('))
        return is_wrapper(word) && read_value(self, depth + 1) && skip_arguments(self);
    return add_word(self, word);
}

bool rec_starts_as_list(rec_view text)
{
    return rec_view_starts_with(text, "[") || rec_view_starts_with(text, "(") ||
           rec_view_starts_with(text, "array([") || rec_view_starts_with(text, "tensor([");
}

rec_python_result rec_python_to_json(rec_view text, rec_buf *json)
{
    reader self = {text.data, text.data + text.size, .json = json};
    bool whole = read_value(&self, 0) && self.at == self.end;
    rec_buf_free(&self.string);
    return whole ? REC_PYTHON_VALUE : self.elided ? REC_PYTHON_ELIDED : REC_PYTHON_INVALID;
}
