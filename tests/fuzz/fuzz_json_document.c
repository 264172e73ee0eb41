/* Whatever both our parsers and yajl are meant to accept, they must judge and read alike. */
#include "ingest/json/document.h"

#include <stdlib.h>
#include <yajl/yajl_parse.h>

typedef struct {
    const rec_datum *nodes; /* NULL if we refused the text */
    size_t next;
    bool differs;
} comparison;

static int expect(comparison *compare, uint32_t forms, const void *text, size_t size)
{
    if (!compare->nodes)
        return 1;
    const rec_datum *node = &compare->nodes[compare->next++];
    compare->differs |= !(node->forms & forms) ||
                        (text && !rec_view_equal(rec_value_text(node), rec_view_of(text, size)));
    if (text && (node->forms & REC_FORM_INT))
        compare->differs |= node->integer != strtoll((const char *)node->data, NULL, 10);
    return !compare->differs;
}

static int on_null(void *compare)
{
    return expect(compare, REC_NODE_NULL, NULL, 0);
}

static int on_boolean(void *compare, int truth)
{
    return expect(compare, REC_FORM_BOOL, truth ? "true" : "false", truth ? 4 : 5);
}

static int on_number(void *compare, const char *text, size_t size)
{
    return expect(compare, REC_FORM_INT | REC_FORM_FLOAT, text, size);
}

static int on_string(void *compare, const unsigned char *text, size_t size)
{
    return expect(compare, REC_FORM_TEXT, text, size);
}

static int on_container(void *compare)
{
    return expect(compare, REC_NODE_ARRAY | REC_NODE_OBJECT, NULL, 0);
}

static bool yajl_accepts(rec_view text, comparison *compare)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_map_key = on_string,
        .yajl_start_map = on_container,
        .yajl_start_array = on_container,
    };
    yajl_handle parser = yajl_alloc(&callbacks, NULL, compare);
    bool accepted = yajl_parse(parser, text.data, text.size) == yajl_status_ok &&
                    yajl_get_bytes_consumed(parser) == text.size &&
                    yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return accepted;
}

static bool holds(rec_view text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word)) != NULL;
}

static bool is_next(rec_json_lexer *lexer, rec_json_token token, const rec_buf *ours, rec_view text)
{
    if (lexer->token >= REC_JSON_DONE || !rec_json_next(lexer))
        return true; /* the verdicts are compared at the end */
    return lexer->token == token && (!ours || rec_view_equal(rec_buf_view(ours), text));
}

static int lexes(void *context, rec_json_token token, const void *text, size_t size)
{
    rec_json_lexer *lexer = context;
    const rec_buf *ours = !text ? NULL : token == REC_JSON_KEY ? &lexer->key : &lexer->value;
    if (!is_next(lexer, token, ours, rec_view_of(text, size)))
        abort();
    return 1;
}

static int lexes_null(void *lexer)
{
    return lexes(lexer, REC_JSON_NULL, NULL, 0);
}

static int lexes_boolean(void *lexer, int truth)
{
    return lexes(lexer, REC_JSON_BOOL, truth ? "true" : "false", truth ? 4 : 5);
}

static int lexes_number(void *lexer, const char *text, size_t size)
{
    return lexes(lexer, REC_JSON_NUMBER, text, size);
}

static int lexes_string(void *lexer, const unsigned char *text, size_t size)
{
    return lexes(lexer, REC_JSON_STRING, text, size);
}

static int lexes_key(void *lexer, const unsigned char *text, size_t size)
{
    return lexes(lexer, REC_JSON_KEY, text, size);
}

static int lexes_object(void *lexer)
{
    return lexes(lexer, REC_JSON_OBJECT, NULL, 0);
}

static int lexes_array(void *lexer)
{
    return lexes(lexer, REC_JSON_ARRAY, NULL, 0);
}

static int lexes_close(void *lexer)
{
    return lexes(lexer, REC_JSON_CLOSE, NULL, 0);
}

static void compare_documents(rec_view text)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = lexes_null,
        .yajl_boolean = lexes_boolean,
        .yajl_number = lexes_number,
        .yajl_string = lexes_string,
        .yajl_map_key = lexes_key,
        .yajl_start_map = lexes_object,
        .yajl_start_array = lexes_array,
        .yajl_end_map = lexes_close,
        .yajl_end_array = lexes_close,
    };
    rec_json_lexer lexer = {.text = text, .lenient = true};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &lexer);
    yajl_config(parser, yajl_allow_comments, 1);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    bool accepted = yajl_parse(parser, text.data, text.size) == yajl_status_ok &&
                    yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    while (lexer.token < REC_JSON_DONE)
        rec_json_next(&lexer);
    bool open_string =
        lexer.depth == 0 && lexer.offset < text.size && text.data[lexer.offset] == '"';
    if (accepted != (lexer.token == REC_JSON_DONE) && lexer.token != REC_JSON_TOO_DEEP &&
        !open_string)
        abort();
    rec_buf_free(&lexer.key);
    rec_buf_free(&lexer.value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_view text = rec_view_trim(rec_view_of(data, size));
    if (text.size == 0 || (text.data[0] != '{' && text.data[0] != '['))
        return 0;
    /* yajl joins the first half of a surrogate pair to whatever escape follows. */
    if (!holds(text, "\\ud") && !holds(text, "\\uD"))
        compare_documents(text);
    if (!rec_is_utf8(text))
        return 0;
    rec_row row = {.values_left = SIZE_MAX};
    rec_error err = {0};
    comparison compare = {0};
    bool accepted = rec_json_document_parse(&row, text, &compare.nodes, &err) == REC_OK;
    if (!accepted)
        compare.nodes = NULL;
    /* yajl lacks NaN, takes two more spaces, and overlooks a string left open after the end. */
    bool apart = holds(text, "NaN") || holds(text, "Infinity") || holds(text, "\v") ||
                 holds(text, "\f") || strstr(err.message, "surrogate") ||
                 strstr(err.message, "limit") || strstr(err.message, "followed by `\"");
    if (!apart && yajl_accepts(text, &compare) != accepted)
        abort();
    rec_row_free(&row);
    return 0;
}
