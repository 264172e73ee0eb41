#include "ingest/json/document.h"

#include "ingest/json/python.h"

/* Each function takes where its token starts, and returns where it ends; NULL after a failure. */
typedef struct {
    rec_row *row;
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
    return rec_json_skip_space(at, parse->end);
}

static inline rec_datum *push(const parser *parse, const uint8_t *from, const uint8_t *to,
                              uint32_t forms)
{
    rec_datum *node = REC_PUSH(parse->row->nodes);
    node->data = from;
    node->size = (uint32_t)(to - from);
    node->forms = forms;
    return node;
}

static const uint8_t *parse_escaped_string(const parser *parse, const uint8_t *from,
                                           const uint8_t *at)
{
    static const char *const problems[] = {
        [REC_STRING_CONTROL] = "a control character needs an escape in",
        [REC_STRING_BAD_ESCAPE] = "unknown escape",
        [REC_STRING_HALF_PAIR] = "half of a surrogate pair starts",
    };
    rec_buf *text = &parse->row->scratch;
    text->size = 0;
    rec_buf_add(text, from, (size_t)(at - from));
    rec_json_string_end state = rec_json_unescape(&at, parse->end, text);
    if (state != REC_STRING_WHOLE) {
        fail(parse, at, problems[state]);
        if (state == REC_STRING_HALF_PAIR)
            rec_hint(parse->err, "write bytes that are not text as {\"base64\": \"...\"}");
        return NULL;
    }
    rec_view kept = rec_row_keep(parse->row, rec_buf_view(text));
    push(parse, kept.data, kept.data + kept.size, REC_FORM_TEXT);
    return at + 1;
}

static inline const uint8_t *parse_string(const parser *parse, const uint8_t *quote)
{
    bool ascii;
    const uint8_t *at = rec_json_skip_plain(quote + 1, parse->end, &ascii);
    if (peek(parse, at) != '"')
        return parse_escaped_string(parse, quote + 1, at);
    push(parse, quote + 1, at, REC_FORM_TEXT);
    return at + 1;
}

const uint8_t *rec_json_read_bare(const uint8_t *at, const uint8_t *end, rec_datum *value)
{
    static const char *const pythons[] = {"NaN", "Infinity", "-Infinity"};
    const uint8_t *past = rec_value_read_json_number(at, end, value);
    if (past)
        return past;
    past = rec_json_skip_bare(at, end);
    for (size_t i = 0; !past && i < REC_COUNT(pythons); i++)
        if (rec_view_starts_with(rec_view_of(at, (size_t)(end - at)), pythons[i]))
            past = at + strlen(pythons[i]);
    if (!past)
        return NULL;
    rec_view text = rec_view_of(at, (size_t)(past - at));
    *value = rec_value_of(text, REC_NODE_NULL);
    if (!rec_value_read_number(text, value))
        rec_value_read_bool(text, value);
    return past;
}

__attribute__((always_inline)) static inline const uint8_t *parse_bare_value(const parser *parse,
                                                                             const uint8_t *at)
{
    uint32_t small;
    unsigned digits = rec_json_read_small(at, parse->end, &small);
    if (digits > 0) {
        push(parse, at, at + digits, REC_FORM_INT)->integer = small;
        return at + digits;
    }
    const uint8_t *end = rec_json_read_bare(at, parse->end, REC_PUSH(parse->row->nodes));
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
    else if (parse->row->nodes.count >= parse->row->values_left)
        rec_row_outgrow(parse->row, REC_ROW_VALUES, parse->err);
    else
        return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than REC_MAX_NESTING
static const uint8_t *parse_container(const parser *parse, const uint8_t *at, unsigned depth)
{
    bool object = *at == '{';
    uint8_t closer = object ? '}' : ']';
    size_t index = parse->row->nodes.count;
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
    parse->row->nodes.items[index].size = count;
    parse->row->nodes.items[index].integer = (int64_t)parse->row->nodes.count;
    return at + 1;
}

rec_status rec_json_document_append(rec_row *row, rec_view text, rec_error *err)
{
    parser parse = {row, text.data, text.data + text.size, err};
    uint8_t first = peek(&parse, text.data);
    const uint8_t *at = first == '{' || first == '[' ? parse_container(&parse, text.data, 1)
                        : first == '"'               ? parse_string(&parse, text.data)
                                                     : parse_bare_value(&parse, text.data);
    if (at == parse.end)
        return REC_OK;
    if (at)
        fail(&parse, skip_space(&parse, at), "the row is followed by");
    return err->status == REC_LIMIT ? REC_LIMIT : REC_BAD_DATA;
}

rec_status rec_json_document_parse(rec_row *row, rec_view text, const rec_datum **nodes,
                                   rec_error *err)
{
    row->nodes.count = 0;
    rec_status status = rec_json_document_append(row, text, err);
    *nodes = row->nodes.items;
    return status;
}

static rec_status parse_python(rec_row *row, rec_view text, rec_error *err)
{
    row->scratch.size = row->nodes.count = 0;
    rec_python_result result = rec_python_to_json(text, &row->scratch);
    if (result == REC_PYTHON_ELIDED) {
        rec_error_set(err, REC_BAD_DATA, "NumPy has put `...` in place of some of its values");
        return rec_hint(err, "the file does not have them: write it again from lists, as with "
                             "df[KEY].map(numpy.ndarray.tolist), or as JSON");
    }
    rec_status status = REC_BAD_DATA;
    if (result == REC_PYTHON_VALUE)
        status = rec_json_document_append(row, rec_row_keep(row, rec_buf_view(&row->scratch)), err);
    if (status == REC_BAD_DATA)
        rec_error_clear(err);
    return status;
}

rec_status rec_json_cell_parse(rec_row *row, rec_view text, rec_error *err)
{
    row->nodes.count = 0;
    rec_status status = rec_json_document_append(row, text, err);
    if (status == REC_BAD_DATA) {
        rec_error_clear(err);
        status = parse_python(row, text, err);
    }
    /* What is neither gets the message of JSON, which has the column. */
    if (status == REC_BAD_DATA && err->status == REC_OK) {
        row->nodes.count = 0;
        status = rec_json_document_append(row, text, err);
        rec_hint(err, "write it as JSON or as Python prints it, with quotes round text");
    }
    row->values_left -= REC_MIN(row->nodes.count, row->values_left);
    return status;
}
