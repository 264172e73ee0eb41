/* --from lines: each line, an empty one too, is a payload; with --key, it is an Example. */
#include "ingest/text_rows.h"
#include "json/escape.h"

#define HEAD_BYTES (64 * REC_KIB)

static rec_status parse_line(const rec_rows *rows, rec_view bytes, rec_row *row, rec_error *err)
{
    (void)rows;
    (void)err;
    row->opaque = true;
    row->source = bytes;
    return REC_OK;
}

static rec_status parse_keyed_line(const rec_rows *rows, rec_view bytes, rec_row *row,
                                   rec_error *err)
{
    rec_view key = rec_view_text(rows->options.line_key);
    const rec_feature_spec *spec = rec_schema_find(row->schema, key);
    row->source = bytes;
    if (spec && spec->type == REC_TYPE_BYTES)
        return rec_row_add(row, key, rec_value_of(bytes, REC_FORM_BINARY), err);
    REC_TRY(rec_require_text(bytes, err));
    if (memchr(bytes.data, 0, bytes.size))
        return rec_fail(err, REC_BAD_DATA,
                        "the line holds zero bytes, so the file is damaged or not text");
    return rec_row_add(row, key, rec_value_of(bytes, REC_FORM_TEXT), err);
}

static bool trace_template(const rec_rows *rows, rec_view model, rec_template *tmpl)
{
    (void)rows;
    (void)model;
    return tmpl->slots.count == 1 && tmpl->slots.items[0].kind == REC_KIND_BYTES &&
           tmpl->slots.items[0].field->forms == REC_FORM_TEXT;
}

static bool fit_template(const rec_rows *rows, rec_view bytes, rec_template *tmpl, rec_row *row)
{
    (void)rows;
    (void)row;
    if (!rec_is_text(bytes) || memchr(bytes.data, 0, bytes.size))
        return false;
    rec_datum value = rec_value_of(bytes, REC_FORM_TEXT);
    uint8_t *from = rec_template_room(tmpl, bytes.size);
    const uint8_t *to = rec_template_put(&tmpl->slots.items[0], &value, from);
    return to && rec_template_end_slot(tmpl, &tmpl->slots.items[0], 1, from, to);
}

static rec_status open_lines(rec_source **source, const rec_rows_options *options, rec_rows **rows,
                             rec_error *err)
{
    static const rec_rows_ops ops = {
        .fill = rec_text_rows_fill,
        .parse = parse_line,
        .seek = rec_text_rows_seek,
        .free = rec_text_rows_free,
    };
    rec_text_rows *lines = rec_alloc(1, sizeof *lines);
    *lines = (rec_text_rows){.rows = {&ops, *options}};
    *rows = &lines->rows;
    return rec_text_rows_start(lines, source, err);
}

static rec_status open_keyed_lines(rec_source **source, const rec_rows_options *options,
                                   rec_rows **rows, rec_error *err)
{
    static const rec_rows_ops ops = {
        .fill = rec_text_rows_fill,
        .parse = parse_keyed_line,
        .seek = rec_text_rows_seek,
        .free = rec_text_rows_free,
        .trace = trace_template,
        .fit = fit_template,
    };
    rec_view head;
    REC_TRY(open_lines(source, options, rows, err));
    rec_text_rows *lines = (rec_text_rows *)*rows;
    lines->rows.ops = &ops;
    REC_TRY(rec_text_rows_peek(lines, HEAD_BYTES, &head, err));
    REC_TRY(rec_text_rows_sniff(lines, head, err));
    /* In plain text a lone carriage return may be part of a line, as tweets have it. */
    if (memchr(head.data, '\n', head.size))
        lines->newline = '\n';
    return REC_OK;
}

const rec_source_format rec_lines_format = {"lines", {NULL}, REC_FORMAT_TEXT, open_lines};
const rec_source_format rec_keyed_lines_format = {
    "lines", {NULL}, REC_FORMAT_KEYS | REC_FORMAT_TEXT, open_keyed_lines};
