/* Rows of CSV and TSV: each cell that is not empty becomes the value of its column's key. */
#include "example/value_text.h"
#include "ingest/csv/layout.h"
#include "ingest/csv/quoting.h"
#include "ingest/json/python.h"
#include "ingest/json/row.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    rec_view key;
    bool list;        /* declared with a shape, so a cell holds several values */
    bool keeps_empty; /* declared as text that is not optional */
    bool quotes_mean_text;
} column;

typedef struct {
    rec_text_rows text;
    rec_csv_layout layout;
    column *columns;
    size_t named; /* columns up to the last that has a name */
    bool doubts_escapes;
} csv_rows;

static rec_status cut_row(rec_text_rows *reader, rec_view text, bool last, rec_cut *cut,
                          rec_error *err)
{
    const rec_csv_layout *layout = &((csv_rows *)reader)->layout;
    const rec_csv_syntax *syntax = &layout->syntax;
    rec_csv_cut(syntax, text, last, cut);
    if (cut->size == 0 && last) {
        rec_error_set(err, REC_BAD_DATA, "line %" PRIu64 ": a quote in this row is never closed",
                      reader->position.line);
        rec_csv_hint_at_escape(syntax, text, err);
        return rec_hint(err,
                        "the file may be cut short; if its quotes are mere text, pass --no-quotes");
    }
    /* Many writers of TSV do not quote, so there a quote may swallow rows. */
    if (cut->lines > 0 && syntax->delimiter == '\t' && !reader->rows.options.delimiter &&
        memchr(cut->row.data, syntax->newline, cut->row.size) &&
        rec_csv_may_hide_rows(layout, cut->row)) {
        rec_error_set(
            err, REC_BAD_DATA,
            "line %" PRIu64
            ": cannot tell whether the quote in this row is text, or joins the next lines to it",
            reader->position.line);
        return rec_hint(
            err,
            "if quotes are mere text in this file, pass --no-quotes; else pass --delimiter tab");
    }
    if (cut->size > 0 && rec_csv_is_blank(syntax, cut->row))
        cut->row.data = NULL;
    return REC_OK;
}

static inline bool is_null(const csv_rows *csv, rec_view bare)
{
    const rec_strings *nulls = &csv->text.rows.options.nulls;
    for (size_t i = 0; i < nulls->count; i++)
        if (rec_view_equal(bare, rec_view_text(nulls->items[i])))
            return true;
    return false;
}

/* A list is as JSON or Python write it, or values with spaces or commas between them. */
static rec_status add_list(const csv_rows *csv, rec_view key, rec_view text, rec_row *row,
                           rec_error *err)
{
    rec_decimal decimal = csv->layout.decimal;
    bool commas = decimal == REC_DECIMAL_PLAIN || decimal == REC_DECIMAL_POINT;
    rec_field *field;
    if (rec_starts_as_list(text))
        return rec_row_read_json_array(row, key, text, err);
    REC_TRY(rec_row_field(row, key, &field, err));
    for (size_t at = 0, end; at < text.size; at = end + 1) {
        for (end = at;
             end < text.size && text.data[end] > ' ' && !(commas && text.data[end] == ',');)
            end++;
        if (field->values.count >= row->values_left)
            return rec_row_outgrow(row, REC_ROW_VALUES, err);
        if (end > at)
            rec_field_add(field, rec_value_of_cell(rec_view_of(text.data + at, end - at), decimal));
        else if (text.data[at] == ',' && (at == 0 || text.data[at - 1] == ','))
            return rec_row_fail(row, key, err, "a value of the list is missing");
    }
    row->values_left -= field->values.count;
    field->rank = 1;
    *REC_PUSH(field->lists) = (rec_list){0, (uint32_t)field->values.count};
    return REC_OK;
}

static rec_view cell_text(const csv_rows *csv, rec_cell cell, rec_row *row)
{
    if (cell.escaped)
        return rec_cell_unescape(&csv->layout.syntax, cell, rec_row_reserve(row, cell.text.size));
    return csv->layout.padded && !cell.quoted ? rec_view_trim(cell.text) : cell.text;
}

static inline rec_datum cell_value(const csv_rows *csv, size_t index, bool quoted, rec_view text)
{
    rec_datum value = rec_value_of_cell(text, csv->layout.decimal);
    /* A number that holds the delimiter needs its quotes, and "NaN" stands for a missing one. */
    if (quoted && csv->columns[index].quotes_mean_text &&
        (value.forms & (REC_FORM_INT | REC_FORM_FLOAT)) && !isalpha(text.data[text.size - 1]) &&
        !memchr(text.data, csv->layout.syntax.delimiter, text.size))
        return rec_value_of(text, REC_FORM_TEXT | REC_FORM_WORDS | REC_FORM_CELL);
    return value;
}

static inline bool keeps_escapes(const csv_rows *csv, rec_cell cell)
{
    return csv->doubts_escapes && !cell.quoted &&
           rec_csv_keeps_escapes(&csv->layout.syntax, cell.text);
}

static rec_status add_cell(const csv_rows *csv, size_t index, rec_cell cell, rec_row *row,
                           rec_error *err)
{
    rec_view text = cell_text(csv, cell, row), bare = rec_view_trim(text);
    if (keeps_escapes(csv, cell))
        return rec_csv_refuse_escapes(&csv->layout.syntax, text, err);
    if (index >= csv->named || csv->columns[index].key.size == 0) {
        /* --columns drops a column by leaving its name out. */
        if (bare.size == 0 || (csv->text.rows.options.columns && index < csv->layout.names.count))
            return REC_OK;
        if (index < csv->layout.names.count)
            rec_error_set(err, REC_BAD_DATA, "column %zu has no name, but holds \"%s\"", index + 1,
                          rec_excerpt(bare).text);
        else
            rec_error_set(err, REC_BAD_DATA, "the row has more cells than the table's %zu column%s",
                          csv->layout.names.count, rec_plural(csv->layout.names.count));
        if (!csv->text.rows.options.no_escape)
            rec_csv_hint_at_escape(&csv->layout.syntax, row->source, err);
        if (csv->layout.names.count == 1 && csv->layout.syntax.delimiter == ',')
            return rec_hint(err, "for one column whose text has commas, or whose numbers have "
                                 "decimal commas, pass --delimiter ';'");
        return rec_hint(err, "a cell that holds the delimiter needs quotes; if the header was "
                             "misread, see --skip-lines, --delimiter and --columns");
    }
    const column *of = &csv->columns[index];
    if ((bare.size == 0 && !of->keeps_empty) || is_null(csv, bare))
        return REC_OK;
    if (of->list)
        return add_list(csv, of->key, bare, row, err);
    return rec_row_add(row, of->key, cell_value(csv, index, cell.quoted, text), err);
}

static bool repeats_header(const csv_rows *csv, rec_view bytes)
{
    return csv->named > 1 &&
           rec_view_equal(rec_without_bom(bytes), rec_buf_view(&csv->layout.header));
}

static rec_status parse_row(const rec_rows *rows, rec_view bytes, rec_row *row, rec_error *err)
{
    const csv_rows *csv = (const csv_rows *)rows;
    size_t count = 0;
    row->source = bytes;
    REC_TRY(rec_require_text(bytes, err));
    if (memchr(bytes.data, 0, bytes.size))
        return rec_fail(err, REC_BAD_DATA,
                        "the row holds zero bytes, so the file is damaged or not text");
    if (repeats_header(csv, bytes)) {
        rec_error_set(err, REC_BAD_DATA, "the row repeats the header");
        return rec_hint(
            err,
            "pass tables as separate inputs rather than joining them, or use " REC_HINT_REJECTS);
    }
    for (rec_view rest = bytes; rest.data; count++) {
        rec_cell cell;
        if (!rec_csv_next_cell(&csv->layout.syntax, &rest, &cell)) {
            rec_error_set(err, REC_BAD_DATA, "text follows the closing quote of cell %zu",
                          count + 1);
            rec_csv_hint_at_escape(&csv->layout.syntax, bytes, err);
            return rec_hint(err, "a quote inside quotes is written twice; if quotes are mere text "
                                 "in this file, pass --no-quotes");
        }
        REC_TRY(add_cell(csv, count, cell, row, err));
    }
    if (count < csv->named) {
        rec_error_set(err, REC_BAD_DATA, "the row has %zu cell%s, but the table has %zu columns",
                      count, rec_plural(count), csv->named);
        return rec_hint(err,
                        "mend or remove the row, or set such rows aside with " REC_HINT_REJECTS);
    }
    return REC_OK;
}

/* A model has one value in every column. */
static bool trace_template(const rec_rows *rows, rec_view model, rec_template *tmpl)
{
    const csv_rows *csv = (const csv_rows *)rows;
    (void)model;
    for (size_t i = 0; i < csv->named; i++)
        if (csv->columns[i].list)
            return false;
    return tmpl->slots.count == csv->named;
}

static bool fit_template(const rec_rows *rows, rec_view bytes, rec_template *tmpl, rec_row *row)
{
    const csv_rows *csv = (const csv_rows *)rows;
    uint8_t *to = rec_template_room(tmpl, bytes.size);
    rec_view rest = bytes;
    if (!rec_is_text(bytes) || memchr(bytes.data, 0, bytes.size) || repeats_header(csv, bytes))
        return false;
    for (size_t i = 0; i < csv->named; i++) {
        rec_template_slot *slot = &tmpl->slots.items[i];
        rec_cell cell;
        if (!rest.data || !rec_csv_next_cell(&csv->layout.syntax, &rest, &cell))
            return false;
        rec_view text = cell_text(csv, cell, row), bare = rec_view_trim(text);
        if (bare.size == 0 || is_null(csv, bare) || keeps_escapes(csv, cell))
            return false;
        rec_datum value = cell_value(csv, i, cell.quoted, text);
        const uint8_t *from = to;
        to = rec_template_put(slot, &value, to);
        if (!to || !rec_template_end_slot(tmpl, slot, 1, from, to))
            return false;
    }
    return !rest.data;
}

static void free_rows(rec_rows *rows)
{
    csv_rows *csv = (csv_rows *)rows;
    rec_csv_layout_free(&csv->layout);
    free(csv->columns);
    rec_text_rows_free(rows);
}

static void describe_columns(csv_rows *csv)
{
    const rec_strings *names = &csv->layout.names;
    csv->columns = rec_alloc(names->count + 1, sizeof *csv->columns);
    for (size_t i = 0; i < names->count; i++) {
        column *of = &csv->columns[i];
        of->key = rec_view_text(names->items[i]);
        const rec_feature_spec *spec = rec_schema_find(csv->text.rows.options.schema, of->key);
        of->list = spec && (spec->rank > 0 || spec->feature_list);
        of->keeps_empty = spec && !of->list && !spec->optional &&
                          (spec->type == REC_TYPE_TEXT || spec->type == REC_TYPE_BYTES);
        of->quotes_mean_text = csv->layout.quotes_mean_text && csv->layout.quotes_mean_text[i] &&
                               (!spec || spec->type == REC_TYPE_ANY);
        if (of->key.size > 0)
            csv->named = i + 1;
    }
}

static rec_status open_csv(rec_source **source, const rec_rows_options *options, rec_rows **rows,
                           rec_error *err)
{
    static const rec_rows_ops ops = {
        .fill = rec_text_rows_fill,
        .parse = parse_row,
        .seek = rec_text_rows_seek,
        .free = free_rows,
        .trace = trace_template,
        .fit = fit_template,
    };
    csv_rows *csv = rec_alloc(1, sizeof *csv);
    csv->text = (rec_text_rows){
        .rows = {&ops, *options},
        .cut = cut_row,
        .long_row_hint = "a quote may be left open (see --no-quotes and --escape); ",
    };
    *rows = &csv->text.rows;
    REC_TRY(rec_text_rows_start(&csv->text, source, err));
    REC_TRY(rec_csv_layout_read(&csv->text, &csv->layout, err));
    describe_columns(csv);
    csv->doubts_escapes = options->escape || (options->no_quotes && !options->no_escape);
    return REC_OK;
}

#define TRAITS (REC_FORMAT_KEYS | REC_FORMAT_TEXT | REC_FORMAT_TABLE)
const rec_source_format rec_csv_format = {"csv", {".csv"}, TRAITS, open_csv};
const rec_source_format rec_tsv_format = {
    "tsv", {".tsv", ".tab"}, TRAITS | REC_FORMAT_TABS, open_csv};
