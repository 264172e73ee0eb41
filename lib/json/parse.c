/* Builds json-c's trees from our lexer's tokens. */
#include "base/alloc.h"
#include "json/json.h"
#include "json/lexer.h"

#include <errno.h>
#include <stdlib.h>

static json_object *new_number(const char *text)
{
    uint64_t count;
    if (rec_parse_count(text, &count) && count > INT64_MAX)
        return rec_json_new_count(count);
    char *end = NULL;
    errno = 0;
    int64_t whole = strtoll(text, &end, 10);
    return *end == 0 && errno == 0 ? rec_json_new_int(whole)
                                   : rec_json_new_real(strtod(text, NULL), text);
}

static json_object *new_value(rec_json_lexer *lexer)
{
    switch (lexer->token) {
    case REC_JSON_OBJECT:
        return rec_json_object();
    case REC_JSON_ARRAY:
        return rec_json_array();
    case REC_JSON_STRING:
        return rec_json_new_bytes(rec_buf_view(&lexer->value));
    case REC_JSON_NUMBER:
        return new_number(rec_buf_text(&lexer->value));
    case REC_JSON_BOOL:
        return rec_allocated(json_object_new_boolean(*rec_buf_text(&lexer->value) == 't'));
    default:
        return NULL;
    }
}

/* Puts the document into the array `open[0]`. Returns why it stopped at a key, or NULL. */
static char *build(rec_json_lexer *lexer, json_object **open)
{
    for (size_t depth = 0; rec_json_next(lexer); depth = lexer->depth) {
        const char *key = rec_buf_text(&lexer->key);
        /* In both cases json-c would drop something in silence. */
        if (lexer->token == REC_JSON_KEY && strlen(key) != lexer->key.size)
            return rec_strdup("a key holds a NUL");
        if (lexer->token == REC_JSON_KEY && json_object_object_get_ex(open[depth], key, NULL))
            return rec_format("\"%.200s\" is given twice", key);
        if (lexer->token == REC_JSON_KEY || lexer->token == REC_JSON_CLOSE)
            continue;
        open[depth + 1] = json_object_is_type(open[depth], json_type_array)
                              ? rec_json_push(open[depth], new_value(lexer))
                              : rec_json_set(open[depth], key, new_value(lexer));
    }
    return NULL;
}

static const char *fault_of(const rec_json_lexer *lexer)
{
    return lexer->token == REC_JSON_DONE        ? "expected an object"
           : lexer->token == REC_JSON_TOO_DEEP  ? "it is nested too deep"
           : !rec_is_utf8(lexer->text)          ? "it is not UTF-8 text"
           : lexer->token == REC_JSON_CUT_SHORT ? "it ends too early"
                                                : "look for a spare comma or a wrong quote";
}

rec_status rec_json_parse(rec_view text, const char *name, json_object **json, rec_error *err)
{
    *json = NULL;
    if (text.size >= INT32_MAX)
        return rec_fail(err, REC_LIMIT, "\"%s\" is too large to read as JSON", name);
    rec_json_lexer lexer = {.text = text, .lenient = true};
    json_object *open[REC_JSON_MAX_DEPTH + 2] = {rec_json_array()};
    char *refusal = build(&lexer, open);
    if (lexer.token == REC_JSON_DONE && json_object_is_type(open[1], json_type_object)) {
        *json = json_object_get(open[1]);
    } else {
        /* No line follows the last line end. */
        lexer.offset -= lexer.offset == text.size && text.size > 0;
        rec_error_set(err, REC_BAD_DATA, "\"%s\", line %zu: invalid JSON: %s", name,
                      rec_json_line_number(&lexer), refusal ? refusal : fault_of(&lexer));
    }
    json_object_put(open[0]);
    rec_buf_free(&lexer.key);
    rec_buf_free(&lexer.value);
    free(refusal);
    return *json ? REC_OK : REC_BAD_DATA;
}

json_object *rec_json_revive(const char *rendered)
{
    json_object *json = NULL;
    rec_error ignored = {0};
    return rec_allocated(
        rec_json_parse(rec_view_text(rendered), "", &json, &ignored) == REC_OK ? json : NULL);
}
