#include "ingest/json/wrapper.h"

#include <inttypes.h>

static unsigned count_keys(const char *path)
{
    return (unsigned)rec_count_bytes(rec_view_text(path), '/') + 1;
}

static rec_view key_at(const char *path, unsigned index)
{
    for (; index > 0; index--)
        path = strchr(path, '/') + 1;
    return rec_view_of(path, strcspn(path, "/"));
}

void rec_json_wrapper_enter(rec_json_wrapper *self)
{
    unsigned keys = count_keys(self->path);
    self->scanner = (rec_json_scanner){.depth = keys, .expects = REC_EXPECT_COMMA};
    self->matched = keys - 1;
    self->on_path = false;
    self->found = true;
}

/* At the first token of a value whose key is on the path. */
static rec_status follow_path(rec_json_wrapper *self, rec_token_kind kind, bool *at_rows,
                              rec_error *err)
{
    bool is_last = self->matched + 1 == count_keys(self->path);
    self->on_path = false;
    if (kind != (is_last ? REC_TOKEN_ARRAY : REC_TOKEN_OBJECT)) {
        rec_error_set(err, REC_BAD_DATA, "\"%s\" does not lead to an array", self->path);
        return rec_hint(err, "for an array further in, join its keys: --rows outer/inner");
    }
    if (is_last)
        rec_json_wrapper_enter(self);
    else
        self->matched++;
    *at_rows = is_last;
    return REC_OK;
}

static rec_status take_token(rec_json_wrapper *self, rec_token token, rec_view text, bool *at_rows,
                             rec_error *err)
{
    unsigned depth = self->scanner.depth;
    if (token.kind == REC_TOKEN_FILLER)
        return REC_OK;
    if (self->on_path)
        return follow_path(self, token.kind, at_rows, err);
    if (token.kind == REC_TOKEN_KEY && depth == self->matched + 1) {
        rec_json_token_name(rec_view_of(text.data, token.size), &self->name);
        self->on_path =
            rec_view_equal(rec_buf_view(&self->name), key_at(self->path, self->matched));
    } else if (token.kind == REC_TOKEN_CLOSE && depth > 0) {
        self->matched = REC_MIN(self->matched, depth - 1);
    } else if (token.kind == REC_TOKEN_CLOSE && self->found) {
        self->found = false;
    } else if (depth == 0 || (token.kind == REC_TOKEN_ARRAY && depth == 1)) {
        rec_error_set(err, REC_BAD_DATA, "the document has no member \"%s\"", self->path);
        return rec_hint(err, "without --rows, rec-write names the member that seems to hold rows");
    }
    return REC_OK;
}

rec_status rec_json_wrapper_skip(rec_json_wrapper *self, rec_view text, bool last, uint64_t line,
                                 size_t *size, bool *at_rows, rec_error *err)
{
    rec_status status = REC_OK;
    *at_rows = false;
    for (*size = 0; *size < REC_MIN(text.size, REC_CHUNK_BYTES) && !*at_rows;) {
        rec_view rest = rec_view_from(text, *size);
        rec_token token = rec_json_scan(&self->scanner, rest, last);
        if (token.kind == REC_TOKEN_PARTIAL && !last)
            break;
        if (token.kind == REC_TOKEN_PARTIAL || token.kind == REC_TOKEN_BAD)
            status = rec_fail(err, REC_BAD_DATA, "not valid JSON: %s `%s`",
                              token.kind == REC_TOKEN_BAD ? "unexpected" : "the input ends inside",
                              rec_excerpt(rest).text);
        else
            status = take_token(self, token, rest, at_rows, err);
        if (status != REC_OK)
            return rec_error_prefix(err, "line %" PRIu64,
                                    line + rec_count_bytes(rec_view_of(text.data, *size), '\n'));
        *size += token.size;
    }
    return REC_OK;
}
