/* Rows of JSON: objects one after another, or the elements of an array, which may be wrapped. */
#include "ingest/json/document.h"
#include "ingest/json/outline.h"
#include "ingest/json/row.h"
#include "ingest/json/wrapper.h"
#include "ingest/text_rows.h"
#include "json/lexer.h"

#include <inttypes.h>

#define HEAD_BYTES (64 * REC_KIB)

typedef rec_status cutter(rec_text_rows *reader, rec_view text, bool last, rec_cut *cut,
                          rec_error *err);

/* In an array the comma is cut together with the element before it, so rows start alike. */
typedef struct {
    rec_text_rows text;
    bool in_array, closed, after_comma;
    cutter *cut_rest;         /* takes over after the first row; or NULL */
    rec_json_wrapper wrapper; /* for --rows */
} json_rows;

/* Strings with escapes were copied, and so lie elsewhere. */
static bool lies_in(const rec_datum *value, const uint8_t *from, const uint8_t *end)
{
    return (uintptr_t)value->data > (uintptr_t)from &&
           (uintptr_t)value->data + value->size < (uintptr_t)end;
}

/* A row fits a template if all but its values is the model's text, byte for byte. */
static bool trace_template(const rec_rows *rows, rec_view model, rec_template *tmpl)
{
    (void)rows;
    const uint8_t *at = model.data, *end = at + model.size;
    for (size_t i = 0; i < tmpl->slots.count; i++) {
        rec_template_slot *slot = &tmpl->slots.items[i];
        const rec_datum *first = slot->field->values.items;
        const rec_datum *last = first + slot->field->values.count - 1;
        size_t quote = slot->kind == REC_KIND_BYTES;
        if (!lies_in(first, at, end) || !lies_in(last, at, end))
            return false;
        rec_view lead = rec_view_of(at, (size_t)(first->data - quote - at));
        rec_view bare = rec_view_trim(lead);
        /* A list that was gathered from an array of objects has no brackets of its own. */
        if (slot->list && (bare.size == 0 || bare.data[bare.size - 1] != '['))
            return false;
        rec_buf_add(&tmpl->literals, lead.data, lead.size);
        slot->lead_bytes = lead.size;
        at = last->data + last->size + quote;
    }
    rec_buf_add(&tmpl->literals, at, (size_t)(end - at));
    return true;
}

static inline const uint8_t *read_string(const uint8_t *at, const uint8_t *end, rec_datum *value)
{
    bool ascii;
    if (at == end || *at != '"')
        return NULL;
    const uint8_t *quote = rec_json_skip_plain(at + 1, end, &ascii);
    *value = rec_value_of(rec_view_of(at + 1, (size_t)(quote - at - 1)), REC_FORM_TEXT);
    return quote < end && *quote == '"' && (ascii || rec_is_utf8(rec_value_text(value))) ? quote + 1
                                                                                         : NULL;
}

/* Literals are a few bytes long, for which a call to memcmp costs more than the comparison. */
static inline bool starts_with(const uint8_t *at, const uint8_t *end, const uint8_t *literal,
                               size_t size)
{
    if ((size_t)(end - at) < size)
        return false;
    if (size < 8)
        return memcmp(at, literal, size) == 0;
    uint64_t differs = rec_load64(at + size - 8) ^ rec_load64(literal + size - 8);
    for (size_t i = 0; i + 8 < size; i += 8)
        differs |= rec_load64(at + i) ^ rec_load64(literal + i);
    return differs == 0;
}

static bool fit_template(const rec_rows *rows, rec_view bytes, rec_template *tmpl, rec_row *row)
{
    (void)row;
    (void)rows;
    const uint8_t *at = bytes.data, *end = at + bytes.size, *literal = tmpl->literals.data;
    uint8_t *to = rec_template_room(tmpl, bytes.size);
    for (size_t i = 0; i < tmpl->slots.count; i++) {
        /* A copy stays in registers, whatever is stored through `to`. */
        const rec_template_slot slot = tmpl->slots.items[i];
        bool takes_small = slot.forms & REC_FORM_INT;
        const uint8_t *values = to;
        size_t count = 0;
        if (!starts_with(at, end, literal, slot.lead_bytes))
            return false;
        literal += slot.lead_bytes;
        for (at += slot.lead_bytes;; at += 1 + (end - at > 1 && at[1] == ' ')) {
            uint32_t small;
            unsigned digits = takes_small ? rec_json_read_small(at, end, &small) : 0;
            if (digits > 0) {
                to = rec_put_varint(to, small);
                at += digits;
            } else {
                rec_datum value;
                at = slot.kind == REC_KIND_BYTES ? read_string(at, end, &value)
                                                 : rec_json_read_bare(at, end, &value);
                to = at ? rec_template_put(&slot, &value, to) : NULL;
                if (!to)
                    return false;
            }
            count++;
            if (!slot.list || at == end || *at != ',')
                break;
        }
        if (!rec_template_end_slot(tmpl, &tmpl->slots.items[i], count, values, to))
            return false;
    }
    size_t rest = (size_t)(tmpl->literals.data + tmpl->literals.size - literal);
    return rec_view_equal(rec_view_of(at, (size_t)(end - at)), rec_view_of(literal, rest));
}

static size_t skip_space(rec_view text, size_t at)
{
    return (size_t)(rec_json_skip_space(text.data + at, text.data + text.size) - text.data);
}

/* The size of the object that `text` starts with: 0 if it is broken, SIZE_MAX if it may go on. */
static size_t measure_object(rec_view text, bool last)
{
    rec_json_scanner scanner = {0};
    size_t at = 0;
    do {
        rec_token token = rec_json_scan(&scanner, rec_view_from(text, at), last);
        if (token.size == 0)
            return token.kind == REC_TOKEN_PARTIAL && !last ? SIZE_MAX : 0;
        at += token.size;
    } while (scanner.depth > 0);
    return at;
}

/*
 * Extends a line over those that complete its object. A broken line stays a row by itself, so that
 * --rejects loses no other with it.
 */
static void join_lines(const rec_text_rows *reader, rec_view text, bool last, rec_cut *cut)
{
    size_t start = (size_t)(cut->row.data - text.data);
    size_t size = measure_object(rec_view_from(text, start), last);
    if (size == SIZE_MAX) {
        *cut = (rec_cut){0};
    } else if (size > cut->row.size) {
        cut->row.size = size;
        cut->size = start + size;
        cut->lines = rec_count_bytes(cut->row, reader->newline);
    }
}

static rec_status cut_line(rec_text_rows *reader, rec_view text, bool last, rec_cut *cut,
                           rec_error *err)
{
    (void)err;
    rec_cut_line(text, reader->newline, last, cut);
    /* Files that were joined have a byte order mark each. */
    cut->row = rec_view_trim(rec_without_bom(cut->row));
    if (cut->row.size == 0)
        cut->row.data = NULL;
    if (cut->row.size == 0 || cut->row.data[0] != '{')
        return REC_OK;
    /* No object has a closing brace just before an opening one. */
    size_t next = skip_space(text, cut->size);
    if (cut->row.data[cut->row.size - 1] != '}' || next == text.size || text.data[next] != '{')
        join_lines(reader, text, last, cut);
    return REC_OK;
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

static rec_status cut_value(rec_text_rows *reader, rec_view text, bool last, rec_cut *cut,
                            rec_error *err)
{
    json_rows *json = (json_rows *)reader;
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
            return fail_at(json, rec_count_bytes(rec_view_of(text.data, size), reader->newline),
                           "a comma is missing before", rec_view_from(text, size), err);
        size += json->after_comma;
        cut->row = rec_view_trim(rec_view_of(text.data, end));
    }
    cut->size = size;
    cut->lines = rec_count_bytes(rec_view_of(text.data, size), reader->newline);
    return REC_OK;
}

static rec_status end_array(rec_text_rows *reader, rec_error *err)
{
    if (((json_rows *)reader)->closed)
        return REC_OK;
    return rec_fail(err, REC_BAD_DATA,
                    "line %" PRIu64 ": the input ends before its array does, "
                    "so it was cut short",
                    reader->position.line);
}

/* --rows: by turns, what lies round an array, and its elements. */
static rec_status cut_wrapped(rec_text_rows *reader, rec_view text, bool last, rec_cut *cut,
                              rec_error *err)
{
    json_rows *json = (json_rows *)reader;
    if (json->in_array) {
        REC_TRY(cut_value(reader, text, last, cut, err));
        json->in_array = !json->closed;
        json->closed = false;
        return REC_OK;
    }
    REC_TRY(rec_json_wrapper_skip(&json->wrapper, text, last, reader->position.line, &cut->size,
                                  &json->in_array, err));
    cut->lines = rec_count_bytes(rec_view_of(text.data, cut->size), reader->newline);
    return REC_OK;
}

static rec_status end_wrapped(rec_text_rows *reader, rec_error *err)
{
    if (((json_rows *)reader)->wrapper.scanner.depth == 0)
        return REC_OK;
    return rec_fail(err, REC_BAD_DATA,
                    "line %" PRIu64
                    ": the input ends before its document does, so it was cut short",
                    reader->position.line);
}

static rec_json_origin origin_of(const rec_text_rows *reader, rec_view object)
{
    const rec_rows_options *options = &reader->rows.options;
    if (memchr(object.data, reader->newline, object.size))
        return REC_JSON_DOCUMENT;
    return rec_is_json_lines_name(options->name) ? REC_JSON_NAMED_LINE
           : options->piped                      ? REC_JSON_PIPED_LINE
                                                 : REC_JSON_DOCUMENT;
}

static rec_status doubt_object(const rec_text_rows *reader, rec_view object, rec_error *err)
{
    if (rec_json_refuse_table(object, origin_of(reader, object), reader->rows.options.schema,
                              err) == REC_OK)
        return REC_OK;
    return rec_error_prefix(err, "line %" PRIu64, reader->position.line);
}

/* An object that is all of the input, or too long for a row, may be a whole table. */
static rec_status cut_first(rec_text_rows *reader, rec_view text, bool last, rec_cut *cut,
                            rec_error *err)
{
    json_rows *json = (json_rows *)reader;
    REC_TRY(json->cut_rest(reader, text, last, cut, err));
    if (cut->size == 0 && text.size > reader->rows.options.max_row_bytes)
        return doubt_object(reader, rec_view_trim(text), err);
    if (!cut->row.data)
        return REC_OK;
    bool alone = skip_space(text, cut->size) == text.size;
    if (alone && !last && text.size - cut->size < HEAD_BYTES) {
        *cut = (rec_cut){0};
        return REC_OK;
    }
    reader->cut = json->cut_rest;
    return alone ? doubt_object(reader, cut->row, err) : REC_OK;
}

static rec_status fill(rec_rows *rows, rec_row_chunk *chunk, rec_error *err)
{
    /* A mark does not say where in a wrapper it is, so there are marks only among the rows. */
    chunk->unmarked = rows->options.rows_key && !((json_rows *)rows)->in_array;
    return rec_text_rows_fill(rows, chunk, err);
}

static void seek(rec_rows *rows, rec_text_position position, rec_source **source)
{
    json_rows *json = (json_rows *)rows;
    rec_text_rows_seek(rows, position, source);
    if (json->cut_rest)
        json->text.cut = json->cut_rest;
    if (rows->options.rows_key) {
        rec_json_wrapper_enter(&json->wrapper);
        json->in_array = true;
    }
}

static void free_rows(rec_rows *rows)
{
    rec_buf_free(&((json_rows *)rows)->wrapper.name);
    rec_text_rows_free(rows);
}

static rec_status parse_row(const rec_rows *rows, rec_view bytes, rec_row *row, rec_error *err)
{
    (void)rows;
    row->source = bytes;
    REC_TRY(rec_require_text(bytes, err));
    return rec_row_read_json(row, bytes, err);
}

/* A first line that is only a brace, followed by an indented one. */
static bool is_indented(rec_view head)
{
    return head.size > 3 && head.data[0] == '{' && (head.data[1] == '\n' || head.data[1] == '\r') &&
           skip_space(head, 1) < head.size && head.data[skip_space(head, 1)] == '"';
}

static rec_status open_json(rec_source **source, const rec_rows_options *options, rec_rows **rows,
                            rec_error *err)
{
    static const rec_rows_ops ops = {
        .fill = fill,
        .parse = parse_row,
        .seek = seek,
        .free = free_rows,
        .trace = trace_template,
        .fit = fit_template,
    };
    json_rows *json = rec_alloc(1, sizeof *json);
    rec_view head;
    json->text = (rec_text_rows){.rows = {&ops, *options}, .cut = cut_line};
    *rows = &json->text.rows;
    REC_TRY(rec_text_rows_start(&json->text, source, err));
    REC_TRY(rec_text_rows_peek(&json->text, HEAD_BYTES, &head, err));
    REC_TRY(rec_text_rows_sniff(&json->text, head, err));
    if (options->rows_key) {
        json->wrapper.path = options->rows_key;
        json->text.cut = cut_wrapped;
        json->text.end = end_wrapped;
        return REC_OK;
    }
    size_t first = skip_space(head, 0);
    json->in_array = first < head.size && head.data[first] == '[';
    if (json->in_array || is_indented(rec_view_from(head, first)))
        json->text.cut = cut_value;
    if (json->in_array) {
        json->text.end = end_array;
        rec_text_rows_skip(&json->text, first + 1);
    } else if (!options->one_record) {
        json->cut_rest = json->text.cut;
        json->text.cut = cut_first;
        json->text.long_row_hint = "if it is a document that holds the rows, see --rows; ";
    }
    return REC_OK;
}

const rec_source_format rec_jsonl_format = {.name = "jsonl",
                                            .extensions = {".jsonl", ".ndjson", ".json"},
                                            .traits =
                                                REC_FORMAT_KEYS | REC_FORMAT_TEXT | REC_FORMAT_JSON,
                                            .open = open_json};
