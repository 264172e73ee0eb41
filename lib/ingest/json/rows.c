/* Rows of JSON: one a line, the elements of one array, or indented objects as jq prints them. */
#include "ingest/json/row.h"
#include "ingest/json/stencil.h"
#include "ingest/text_rows.h"
#include "json/lexer.h"

#include <inttypes.h>

#define HEAD_BYTES (64 * REC_KIB)

/* In an array the comma is cut together with the element before it, so rows start alike. */
typedef struct {
    rec_text_rows text;
    bool in_array, closed, after_comma;
} json_rows;

static rec_status cut_line(rec_text_rows *text_rows, rec_view text, bool last, rec_cut *cut,
                           rec_error *err)
{
    (void)err;
    rec_cut_line(text, text_rows->newline, last, cut);
    /* Files that were joined have a byte order mark each. */
    cut->row = rec_view_trim(rec_without_bom(cut->row));
    if (cut->row.size == 0)
        cut->row.data = NULL;
    return REC_OK;
}

static size_t skip_space(rec_view text, size_t at)
{
    return (size_t)(rec_json_skip_space(text.data + at, text.data + text.size) - text.data);
}

/* Where the value that `text` starts with ends, by its brackets alone; the size if it does not. */
static size_t value_end(rec_view text, bool *complete)
{
    size_t depth = 0;
    *complete = true;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte == '"') {
            for (at++; at < text.size && text.data[at] != '"'; at++)
                at += text.data[at] == '\\';
        } else if (byte == '{' || byte == '[') {
            depth++;
        } else if (depth == 0 && (byte == ',' || byte == ']' || byte == '}')) {
            return at;
        } else if ((byte == '}' || byte == ']') && --depth == 0) {
            return at + 1;
        }
    }
    *complete = false;
    return text.size;
}

static rec_status fail_at(const json_rows *json, uint64_t lines_on, const char *what, rec_view text,
                          rec_error *err)
{
    return rec_fail(err, REC_BAD_DATA, "line %" PRIu64 ": not valid JSON: %s `%s`",
                    json->text.position.line + lines_on, what, rec_excerpt(text).text);
}

static rec_status cut_value(rec_text_rows *text_rows, rec_view text, bool last, rec_cut *cut,
                            rec_error *err)
{
    json_rows *json = (json_rows *)text_rows;
    size_t size = skip_space(text, 0);
    if (size == 0 && json->closed)
        return fail_at(json, 0, "the array is followed by", text, err);
    if (size == 0 && json->in_array && text.data[0] == ']' && !json->after_comma) {
        json->closed = true;
        size = 1;
    }
    if (size == 0) {
        bool complete;
        size_t end = value_end(text, &complete);
        size = json->in_array ? skip_space(text, end) : end;
        if (!complete && last)
            return fail_at(json, 0, "the input ends inside the row that starts", text, err);
        if (!complete || (size == text.size && !last))
            return REC_OK;
        if (end == 0)
            return fail_at(json, 0, "a row is missing before", text, err);
        json->after_comma = json->in_array && size < text.size && text.data[size] == ',';
        if (json->in_array && size < text.size && !json->after_comma && text.data[size] != ']')
            return fail_at(json, rec_count_bytes(rec_view_of(text.data, size), text_rows->newline),
                           "a comma is missing before", rec_view_from(text, size), err);
        size += json->after_comma;
        cut->row = rec_view_trim(rec_view_of(text.data, end));
    }
    cut->size = size;
    cut->lines = rec_count_bytes(rec_view_of(text.data, size), text_rows->newline);
    return REC_OK;
}

static rec_status end_array(rec_text_rows *text_rows, rec_error *err)
{
    if (((json_rows *)text_rows)->closed)
        return REC_OK;
    return rec_fail(err, REC_BAD_DATA,
                    "line %" PRIu64 ": the input ends before its array does, "
                    "so it was cut short",
                    text_rows->position.line);
}

static rec_status parse_row(const rec_rows *rows, rec_view bytes, rec_row *row, rec_error *err)
{
    (void)rows;
    row->source = row->identity = bytes;
    REC_TRY(rec_require_text(bytes, err));
    return rec_row_read_json(row, bytes, err);
}

/* A first line that is only a brace, followed by an indented one. */
static bool is_indented(rec_view head)
{
    return head.size > 3 && head.data[0] == '{' && (head.data[1] == '\n' || head.data[1] == '\r') &&
           skip_space(head, 1) < head.size && head.data[skip_space(head, 1)] == '"';
}

rec_status rec_json_rows_open(rec_source **source, const rec_rows_options *options, rec_rows **rows,
                              rec_error *err)
{
    static const rec_rows_ops ops = {
        .fill = rec_text_rows_fill,
        .parse = parse_row,
        .seek = rec_text_rows_seek,
        .free = rec_text_rows_free,
        .trace = rec_json_stencil_trace,
        .fit = rec_json_stencil_fit,
    };
    json_rows *json = rec_alloc(1, sizeof *json);
    rec_view head;
    json->text = (rec_text_rows){.rows = {&ops, *options}, .cut = cut_line};
    *rows = &json->text.rows;
    REC_TRY(rec_text_rows_start(&json->text, source, err));
    REC_TRY(rec_text_rows_peek(&json->text, HEAD_BYTES, &head, err));
    REC_TRY(rec_text_rows_sniff(&json->text, head, err));
    size_t first = skip_space(head, 0);
    json->in_array = first < head.size && head.data[first] == '[';
    if (json->in_array || is_indented(rec_view_from(head, first)))
        json->text.cut = cut_value;
    if (json->in_array) {
        json->text.end = end_array;
        rec_text_rows_skip(&json->text, first + 1);
    }
    return REC_OK;
}
