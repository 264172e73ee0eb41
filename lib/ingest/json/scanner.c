#include "ingest/json/scanner.h"

#include "ingest/json/document.h"

static const rec_token partial = {REC_TOKEN_PARTIAL, 0}, bad = {REC_TOKEN_BAD, 0};

static bool in_array(const rec_json_scanner *self)
{
    return self->arrays & 1;
}

static bool expects_value(const rec_json_scanner *self)
{
    return self->expects == REC_EXPECT_VALUE ||
           (self->expects == REC_EXPECT_FIRST && in_array(self));
}

static rec_token end_value(rec_json_scanner *self, rec_token_kind kind, size_t size)
{
    self->expects = self->depth > 0 ? REC_EXPECT_COMMA : REC_EXPECT_VALUE;
    return (rec_token){kind, size};
}

static rec_token scan_string(rec_json_scanner *self, rec_view text)
{
    const uint8_t *at = text.data + 1, *end = text.data + text.size;
    if (self->expects == REC_EXPECT_COLON || self->expects == REC_EXPECT_COMMA)
        return bad;
    for (bool ascii; (at = rec_json_skip_plain(at, end, &ascii)) < end && *at != '"';) {
        if (*at == '\n' || *at == '\r')
            return bad;
        at += *at == '\\' && end - at > 1 && at[1] >= ' ' ? 2 : 1;
    }
    if (at == end)
        return partial;
    size_t size = (size_t)(at + 1 - text.data);
    if (expects_value(self))
        return end_value(self, REC_TOKEN_SCALAR, size);
    self->expects = REC_EXPECT_COLON;
    return (rec_token){REC_TOKEN_KEY, size};
}

static bool is_bare(uint8_t byte)
{
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || (byte >= '0' && byte <= '9') ||
           byte == '-' || byte == '+' || byte == '.';
}

static rec_token scan_bare(rec_json_scanner *self, rec_view text, bool last)
{
    size_t size = 0;
    while (size < text.size && is_bare(text.data[size]))
        size++;
    if (size == 0 || !expects_value(self))
        return bad;
    return size == text.size && !last ? partial : end_value(self, REC_TOKEN_SCALAR, size);
}

static rec_token open_bracket(rec_json_scanner *self, bool array)
{
    if (!expects_value(self) || self->depth == REC_MAX_NESTING)
        return bad;
    self->depth++;
    self->arrays = self->arrays << 1 | array;
    self->expects = REC_EXPECT_FIRST;
    return (rec_token){array ? REC_TOKEN_ARRAY : REC_TOKEN_OBJECT, 1};
}

static rec_token close_bracket(rec_json_scanner *self, bool array)
{
    if ((self->expects != REC_EXPECT_FIRST && self->expects != REC_EXPECT_COMMA) ||
        in_array(self) != array)
        return bad;
    self->depth--;
    self->arrays >>= 1;
    return end_value(self, REC_TOKEN_CLOSE, 1);
}

static rec_token scan_separator(rec_json_scanner *self, bool comma)
{
    if (self->expects != (comma ? REC_EXPECT_COMMA : REC_EXPECT_COLON))
        return bad;
    self->expects = comma && !in_array(self) ? REC_EXPECT_KEY : REC_EXPECT_VALUE;
    return (rec_token){REC_TOKEN_FILLER, 1};
}

rec_token rec_json_scan(rec_json_scanner *self, rec_view text, bool last)
{
    if (text.size == 0)
        return partial;
    size_t spaces = (size_t)(rec_json_skip_space(text.data, text.data + text.size) - text.data);
    if (spaces > 0)
        return (rec_token){REC_TOKEN_FILLER, spaces};
    uint8_t byte = text.data[0];
    switch (byte) {
    case '"':
        return scan_string(self, text);
    case '{':
    case '[':
        return open_bracket(self, byte == '[');
    case '}':
    case ']':
        return close_bracket(self, byte == ']');
    case ',':
    case ':':
        return scan_separator(self, byte == ',');
    default:
        return scan_bare(self, text, last);
    }
}

void rec_json_token_name(rec_view token, rec_buf *name)
{
    const uint8_t *at = token.data + 1;
    name->size = 0;
    (void)rec_json_unescape(&at, token.data + token.size, name);
}
