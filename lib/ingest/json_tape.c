#include "ingest/json_tape.h"

#include <stdlib.h>
#include <yajl/yajl_parse.h>

struct rec_json_tape {
    yajl_handle parser; /* kept from row to row while they are sound */
    rec_row *row;
    rec_view text;   /* the row */
    rec_view parsed; /* what the parser is given: the row, or `masked` */
    rec_buf masked;
    REC_VECTOR(rec_datum) nodes;
    size_t open[REC_MAX_NESTING];
    size_t depth;
    size_t closed_at; /* where the outermost array or object ended; 0 until then */
    bool too_deep, too_many, unescaped;
};

static inline int push(rec_json_tape *tape, rec_datum node)
{
    tape->too_many = tape->nodes.count >= tape->row->max_values;
    if (tape->too_many || tape->closed_at)
        return 0;
    *REC_PUSH(tape->nodes) = node;
    if (tape->depth > 0)
        tape->nodes.items[tape->open[tape->depth - 1]].size++;
    return 1;
}

/* The same place in the row, or a copy if the parser had to undo escapes. */
static rec_view locate(rec_json_tape *tape, const void *token, size_t size)
{
    uintptr_t at = (uintptr_t)token - (uintptr_t)tape->parsed.data;
    if (at < tape->parsed.size)
        return rec_view_of(tape->text.data + at, size);
    tape->unescaped = true;
    return rec_row_keep(tape->row, rec_view_of(token, size));
}

static int on_null(void *tape)
{
    return push(tape, (rec_datum){.forms = REC_NODE_NULL});
}

static int on_boolean(void *tape, int truth)
{
    rec_datum value = rec_value_of(rec_view_text(truth ? "true" : "false"), REC_FORM_BOOL);
    value.integer = truth != 0;
    return push(tape, value);
}

static int on_number(void *tape, const char *token, size_t size)
{
    rec_json_tape *self = tape;
    rec_view text = locate(self, token, size);
    return push(self, rec_value_of(text, 0)) &&
           rec_value_read_number(text, &self->nodes.items[self->nodes.count - 1]);
}

static int on_string(void *tape, const unsigned char *token, size_t size)
{
    return push(tape, rec_value_of(locate(tape, token, size), REC_FORM_TEXT));
}

static int open_container(rec_json_tape *tape, uint32_t form)
{
    tape->too_deep = tape->depth == REC_MAX_NESTING;
    if (tape->too_deep || !push(tape, (rec_datum){.forms = form}))
        return 0;
    tape->open[tape->depth++] = tape->nodes.count - 1;
    return 1;
}

static int on_object(void *tape)
{
    return open_container(tape, REC_NODE_OBJECT);
}

static int on_array(void *tape)
{
    return open_container(tape, REC_NODE_ARRAY);
}

static int on_close(void *context)
{
    rec_json_tape *tape = context;
    rec_datum *node = &tape->nodes.items[tape->open[--tape->depth]];
    node->integer = (int64_t)tape->nodes.count;
    if (node->forms == REC_NODE_OBJECT)
        node->size /= 2;
    if (tape->depth == 0)
        tape->closed_at = yajl_get_bytes_consumed(tape->parser);
    return 1;
}

static void drop_parser(rec_json_tape *tape)
{
    if (tape->parser)
        yajl_free(tape->parser);
    tape->parser = NULL;
}

static void *allocate(void *context, size_t size)
{
    (void)context;
    return rec_realloc(NULL, size, 1);
}

static void *reallocate(void *context, void *memory, size_t size)
{
    (void)context;
    return rec_realloc(memory, size, 1);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static yajl_status run_parser(rec_json_tape *tape, rec_view parsed)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_string,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    if (!tape->parser) {
        yajl_alloc_funcs memory = {allocate, reallocate, release, NULL};
        tape->parser = yajl_alloc(&callbacks, &memory, tape);
        yajl_config(tape->parser, yajl_allow_multiple_values, 1);
        yajl_config(tape->parser, yajl_dont_validate_strings, 1);
    }
    tape->parsed = parsed;
    tape->nodes.count = tape->depth = tape->closed_at = 0;
    tape->too_deep = tape->too_many = tape->unescaped = false;
    return yajl_parse(tape->parser, parsed.data, parsed.size);
}

static bool has_word_at(rec_view text, size_t at, const char *word)
{
    return strlen(word) <= text.size - at && memcmp(text.data + at, word, strlen(word)) == 0;
}

/* Puts a number of the same length in place of each NaN and Infinity; `locate` undoes that. */
static bool mask_nonfinite(rec_view text, rec_buf *masked)
{
    bool in_string = false, found = false;
    masked->size = 0;
    rec_buf_add(masked, text.data, text.size);
    for (size_t at = 0; at < text.size; at++) {
        const char *number = NULL;
        if (text.data[at] == '"')
            in_string = !in_string;
        else if (in_string)
            at += text.data[at] == '\\';
        else if (has_word_at(text, at, "NaN"))
            number = "0.0";
        else if (has_word_at(text, at, "Infinity"))
            number = "0.000000";
        for (size_t i = 0; number && number[i]; i++)
            masked->data[at + i] = (uint8_t)number[i];
        found |= number != NULL;
    }
    return found;
}

/* 1 for the escape of a high surrogate, 2 for that of a low one. */
static int surrogate_at(rec_view text, size_t at)
{
    if (!has_word_at(text, at, "\\ud") && !has_word_at(text, at, "\\uD"))
        return 0;
    return strchr("89abAB", text.data[at + 3]) ? 1 : text.data[at + 3] > '9' ? 2 : 0;
}

/* yajl would quietly turn half a pair into a question mark, or into another character. */
static rec_status check_surrogates(rec_view text, rec_error *err)
{
    const uint8_t *slash;
    for (size_t at = 0; (slash = memchr(text.data + at, '\\', text.size - at)); at += 2) {
        at = (size_t)(slash - text.data);
        int half = surrogate_at(text, at);
        if (half == 1 && surrogate_at(text, at + 6) == 2) {
            at += 6;
        } else if (half) {
            rec_error_set(err, REC_BAD_DATA, "%.6s at column %zu is half of a surrogate pair",
                          (const char *)slash, at + 1);
            return rec_hint(err, "write bytes that are not text as {\"base64\": \"...\"}");
        }
    }
    return REC_OK;
}

static rec_status explain(rec_json_tape *tape, yajl_status status, rec_error *err)
{
    rec_view text = tape->text;
    if (tape->too_deep)
        return rec_fail(err, REC_BAD_DATA, "the row is nested deeper than the limit of %d levels",
                        REC_MAX_NESTING);
    if (tape->too_many)
        return rec_row_fail_too_many_values(tape->row, err);
    if (tape->closed_at) {
        rec_view rest = rec_view_of(text.data + tape->closed_at, text.size - tape->closed_at);
        return rec_fail(err, REC_BAD_DATA, "not valid JSON: the row is followed by `%s`",
                        rec_excerpt(rec_view_trim(rest)).text);
    }
    if (status == yajl_status_ok)
        return rec_fail(err, REC_BAD_DATA, "not valid JSON: the row ends before it is complete");
    size_t column = REC_MIN(yajl_get_bytes_consumed(tape->parser), text.size);
    size_t from = column > 16 ? column - 16 : 0;
    char *reason = (char *)yajl_get_error(tape->parser, 0, NULL, 0);
    const char *detail = strchr(reason, ':');
    detail = detail && status == yajl_status_error ? detail + 2 : "not a number";
    rec_error_set(err, REC_BAD_DATA, "not valid JSON at column %zu, near `%s`: %.*s", column,
                  rec_excerpt(rec_view_of(text.data + from, text.size - from)).text,
                  (int)strcspn(detail, ".\n"), detail);
    yajl_free_error(tape->parser, (unsigned char *)reason);
    return REC_BAD_DATA;
}

rec_status rec_json_tape_parse(rec_row *row, rec_view text, const rec_datum **nodes, rec_error *err)
{
    if (!row->tape)
        row->tape = rec_alloc(1, sizeof *row->tape);
    rec_json_tape *tape = row->tape;
    tape->row = row;
    tape->text = text;
    yajl_status status = run_parser(tape, text);
    if (status == yajl_status_error && mask_nonfinite(text, &tape->masked)) {
        drop_parser(tape);
        status = run_parser(tape, rec_buf_view(&tape->masked));
    }
    if (status != yajl_status_ok || tape->closed_at != text.size) {
        rec_status failure = explain(tape, status, err);
        drop_parser(tape);
        return failure;
    }
    *nodes = tape->nodes.items;
    return tape->unescaped ? check_surrogates(text, err) : REC_OK;
}

void rec_json_tape_free(rec_json_tape *tape)
{
    if (!tape)
        return;
    drop_parser(tape);
    rec_buf_free(&tape->masked);
    free(tape->nodes.items);
    free(tape);
}
