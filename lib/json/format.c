/* Writes JSON: single strings, and trees. */
#include "json/escape.h"
#include "json/json.h"

#include <inttypes.h>

static inline bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* Sets some byte's top bit if, and only if, a byte of `word` is not plain. */
static inline uint64_t mark_special(uint64_t word)
{
    return word | (word + REC_EACH_BYTE(1)) | (word - REC_EACH_BYTE(' ')) |
           ((word ^ REC_EACH_BYTE('"')) - REC_EACH_BYTE(1)) |
           ((word ^ REC_EACH_BYTE('\\')) - REC_EACH_BYTE(1));
}

static size_t plain_prefix(const uint8_t *text, size_t size)
{
    size_t at = 0;
    while (at + 8 <= size && !(mark_special(rec_load64(text + at)) & REC_EACH_BYTE(0x80)))
        at += 8;
    if (size >= 8 && at + 8 > size &&
        !(mark_special(rec_load64(text + size - 8)) & REC_EACH_BYTE(0x80)))
        return size;
    while (at < size && is_plain(text[at]))
        at++;
    return at;
}

bool rec_is_plain_ascii(rec_view text)
{
    return plain_prefix(text.data, text.size) == text.size;
}

bool rec_is_text(rec_view bytes)
{
    return rec_is_plain_ascii(bytes) || rec_is_utf8(bytes);
}

static void add_escape(rec_buf *buf, uint8_t code)
{
    static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                   ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    static const char hex[] = "0123456789abcdef";
    if (code < sizeof letters && letters[code])
        rec_buf_add(buf, (char[]){'\\', letters[code]}, 2);
    else
        rec_buf_add(buf, (char[]){'\\', 'u', '0', '0', hex[code >> 4], hex[code & 15]}, 6);
}

/* What is stored keeps DEL and the C1 controls as they are, since fingerprints hash that text. */
static inline void add_escaped(rec_buf *buf, rec_view text, bool stored)
{
    size_t copied = 0, at = 0;
    while (at < text.size) {
        uint8_t byte = text.data[at];
        bool c1 = byte == 0xc2 && at + 1 < text.size && text.data[at + 1] >> 5 == 0x80 >> 5;
        if (is_plain(byte)) {
            at += plain_prefix(text.data + at, text.size - at);
        } else if (stored ? byte >= 0x7f : byte >= 0x80 && !c1) {
            at++;
        } else {
            rec_buf_add(buf, text.data + copied, at - copied);
            add_escape(buf, text.data[at + c1]);
            copied = at += 1 + c1;
        }
    }
    if (copied < at)
        rec_buf_add(buf, text.data + copied, at - copied);
}

void rec_buf_add_json_escaped(rec_buf *buf, rec_view text)
{
    add_escaped(buf, text, false);
}

static void add_string(rec_buf *buf, rec_view text, bool stored)
{
    rec_buf_add_byte(buf, '"');
    add_escaped(buf, text, stored);
    rec_buf_add_byte(buf, '"');
}

void rec_buf_add_json_string(rec_buf *buf, rec_view text)
{
    add_string(buf, text, false);
}

typedef struct {
    rec_buf *buf;
    bool stored, pretty;
} writer;

static void start_line(const writer *out, bool comma, int depth)
{
    if (comma)
        rec_buf_add_byte(out->buf, ',');
    if (out->pretty)
        rec_buf_printf(out->buf, "\n%*s", 2 * depth, "");
}

static void add_scalar(const writer *out, json_object *json)
{
    json_type type = json_object_get_type(json);
    if (type == json_type_string)
        add_string(out->buf, rec_json_as_bytes(json), out->stored);
    else if (type == json_type_int && json_object_get_int64(json) < 0)
        rec_buf_printf(out->buf, "%" PRId64, json_object_get_int64(json));
    else if (type == json_type_int)
        rec_buf_printf(out->buf, "%" PRIu64, json_object_get_uint64(json));
    else if (type == json_type_double)
        rec_buf_add_text(out->buf, json_object_get_userdata(json));
    else
        rec_buf_add_text(out->buf, !json                           ? "null"
                                   : json_object_get_boolean(json) ? "true"
                                                                   : "false");
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the lexer allows
static void add_value(const writer *out, json_object *json, int depth)
{
    bool object = json_object_is_type(json, json_type_object);
    if (!object && !json_object_is_type(json, json_type_array)) {
        add_scalar(out, json);
        return;
    }
    rec_buf_add_byte(out->buf, object ? '{' : '[');
    for (size_t i = 0; i < rec_json_length(json); i++) {
        start_line(out, i > 0, depth + 1);
        add_value(out, json_object_array_get_idx(json, i), depth + 1);
    }
    struct lh_entry *first = object ? json_object_get_object(json)->head : NULL;
    for (struct lh_entry *member = first; member; member = member->next) {
        start_line(out, member != first, depth + 1);
        add_string(out->buf, rec_view_text(lh_entry_k(member)), out->stored);
        rec_buf_add_text(out->buf, out->pretty ? ": " : ":");
        add_value(out, lh_entry_v(member), depth + 1);
    }
    start_line(out, false, depth);
    rec_buf_add_byte(out->buf, object ? '}' : ']');
}

void rec_buf_add_json(rec_buf *buf, json_object *json)
{
    add_value(&(writer){.buf = buf}, json, 0);
}

/* The tree owns the text, in the place where a real number keeps its digits. */
static const char *stored_text(json_object *json, bool pretty)
{
    if (json && !json_object_is_type(json, json_type_double)) {
        rec_buf text = {0};
        add_value(&(writer){&text, true, pretty}, json, 0);
        json_object_set_userdata(json, rec_buf_take_text(&text), json_object_free_userdata);
    }
    return json ? json_object_get_userdata(json) : "null";
}

const char *rec_json_line(json_object *json)
{
    return stored_text(json, false);
}

const char *rec_json_pretty(json_object *json)
{
    return stored_text(json, true);
}
