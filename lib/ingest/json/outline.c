#include "ingest/json/outline.h"

#include "base/checksum.h"
#include "ingest/fill.h"
#include "ingest/json/document.h"
#include "ingest/json/scanner.h"

#include <ctype.h>

#define OR_ONE_RECORD "; if the whole object is one row, pass --one-record"
#define MANY_ROWS 100

typedef struct {
    rec_json_scanner scanner;
    rec_view rest;
    rec_json_origin origin;
    rec_buf path, name;
    bool is_chat;
    /* The longest array that seems to hold rows, and how many such there are. */
    rec_buf rows_path;
    size_t rows, arrays;
} reader;

/* What an object or array directly holds. */
typedef struct {
    rec_token_kind kind;
    size_t count, objects, arrays;
    size_t numbered; /* keys that are digits */
    uint64_t keys;   /* a hash of them, in any order */
    /* Of the objects and arrays among its values: the first, and how many are like it. */
    size_t inner_count, inner_numbered, alike;
    uint64_t inner_keys;
    bool has_columns, has_matrix;
    bool has_speaker; /* it, or an element of it, is like a turn of a chat */
} outline;

/* The next token that is no filler. At a fault or the end, all that is open closes. */
static rec_token_kind next_token(reader *self, rec_view *text)
{
    for (;;) {
        rec_token token = rec_json_scan(&self->scanner, self->rest, true);
        *text = rec_view_of(self->rest.data, token.size);
        self->rest = rec_view_from(self->rest, token.size);
        if (token.kind != REC_TOKEN_FILLER)
            return token.size > 0 ? token.kind : REC_TOKEN_CLOSE;
    }
}

static bool is_named(rec_view key, const char *name)
{
    return rec_view_equal(key, rec_view_text(name));
}

static bool seems_to_hold_rows(const reader *self, rec_view key, const outline *array)
{
    static const char *const usual[] = {"data",     "rows",      "records", "items",  "results",
                                        "examples", "instances", "entries", "samples"};
    /* A row of JSON Lines may well have items or results. */
    size_t names = self->origin == REC_JSON_NAMED_LINE ? 3 : REC_COUNT(usual);
    if (array->kind != REC_TOKEN_ARRAY || array->objects == 0)
        return false;
    for (size_t i = 0; i < names; i++)
        if (is_named(key, usual[i]))
            return true;
    return array->objects >= (self->origin == REC_JSON_NAMED_LINE ? MANY_ROWS : 2);
}

static void note_member(reader *self, rec_view key, const outline *value, outline *object)
{
    bool digits = key.size > 0;
    for (size_t i = 0; i < key.size; i++)
        digits &= isdigit(key.data[i]) != 0;
    object->numbered += digits;
    object->keys += rec_hash64(key, 0);
    object->has_columns |= is_named(key, "columns") && value->kind == REC_TOKEN_ARRAY;
    object->has_matrix |= is_named(key, "data") && value->arrays > 0;
    if (object->count == 1) {
        object->inner_count = value->count;
        object->inner_numbered = value->numbered;
        object->inner_keys = value->keys;
    }
    object->alike += value->count == object->inner_count && value->keys == object->inner_keys;
    self->is_chat |= value->kind == REC_TOKEN_ARRAY && value->has_speaker &&
                     key.size == self->path.size &&
                     (is_named(key, "messages") || is_named(key, "conversations"));
    if (!seems_to_hold_rows(self, key, value))
        return;
    self->arrays++;
    if (value->objects > self->rows) {
        self->rows = value->objects;
        self->rows_path.size = 0;
        rec_buf_add(&self->rows_path, self->path.data, self->path.size);
    }
}

/* Whether an object with only this key, in its quotes, is how rec-cat writes one value. */
static bool is_special(rec_view token)
{
    static const char *const keys[] = {"\"base64\"", "\"int64\"", "\"float\"", "\"bytes\"",
                                       "\"none\""};
    for (size_t i = 0; i < REC_COUNT(keys); i++)
        if (is_named(token, keys[i]))
            return true;
    return false;
}

/* Reads the value whose first token was just read. No path leads into an array. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than REC_MAX_NESTING
static outline read_value(reader *self, rec_token_kind kind, bool in_array)
{
    outline result = {.kind = kind};
    rec_view text, key = {0};
    if (kind != REC_TOKEN_OBJECT && kind != REC_TOKEN_ARRAY)
        return result;
    in_array |= kind == REC_TOKEN_ARRAY;
    for (rec_token_kind next; (next = next_token(self, &text)) != REC_TOKEN_CLOSE;) {
        size_t before = self->path.size, key_at = before + (before > 0);
        if (next == REC_TOKEN_KEY)
            key = text;
        if (next == REC_TOKEN_KEY && !in_array) {
            rec_json_token_name(text, &self->name);
            rec_buf_add(&self->path, "/", key_at - before);
            rec_buf_add(&self->path, self->name.data, REC_MIN(self->name.size, REC_MAX_KEY_BYTES));
        }
        outline value =
            read_value(self, next == REC_TOKEN_KEY ? next_token(self, &text) : next, in_array);
        result.count++;
        result.objects += value.kind == REC_TOKEN_OBJECT;
        result.arrays += value.kind == REC_TOKEN_ARRAY;
        result.has_speaker |= kind == REC_TOKEN_ARRAY
                                  ? value.has_speaker
                                  : is_named(key, "\"role\"") || is_named(key, "\"from\"");
        if (!in_array)
            note_member(self,
                        rec_view_of(rec_buf_text(&self->path) + key_at, self->path.size - key_at),
                        &value, &result);
        self->path.size = before;
    }
    return result.count == 1 && is_special(key) ? (outline){.kind = REC_TOKEN_SCALAR} : result;
}

static rec_status refuse_wrapper(reader *self, rec_error *err)
{
    rec_buf word = {0};
    const char *path = rec_buf_text(&self->rows_path);
    rec_buf_add_shell_word(&word, path);
    rec_error_set(err, REC_BAD_DATA, "the input is one object, whose rows seem to lie in \"%s\"%s",
                  path, self->arrays > 1 ? " or another of its arrays" : "");
    rec_hint(err, "for a record from each, pass --rows %s" OR_ONE_RECORD, rec_buf_text(&word));
    rec_buf_free(&word);
    return REC_BAD_DATA;
}

/* The layouts of pandas' to_json, and tables that map an id to each row. */
static rec_status refuse_layout(const outline *top, rec_json_origin origin, bool whole,
                                rec_error *err)
{
    /* Where the text is cut short, so is its last member. */
    bool alike = top->alike + !whole >= top->count && top->inner_count > 0;
    bool of_objects = alike && top->objects + !whole >= top->count && top->objects > 0;
    bool doubted = origin == REC_JSON_DOCUMENT && top->count > 1 && top->inner_count > 1;
    const char *layout, *remedy;
    if (top->has_columns && top->has_matrix) {
        layout = "a table in pandas' \"split\" layout";
        remedy =
            "jq -c '.columns as $c | .data[] | [$c, .] | transpose | map({(.[0]): .[1]}) | add'";
    } else if (of_objects && top->inner_numbered == top->inner_count) {
        layout = "a table by columns, as pandas writes by default";
        remedy = "pandas.read_json(FILE)";
    } else if (top->objects > 0 && (top->numbered == top->count || (of_objects && doubted))) {
        layout = "a table with a member for each row or column";
        remedy = "jq -c '.[]', if its members are rows";
    } else if (alike && top->arrays == top->count && doubted) {
        layout = "a table with a list for each column";
        remedy = "pandas.read_json(FILE)";
    } else {
        return REC_OK;
    }
    rec_error_set(err, REC_BAD_DATA, "the input is one object, which seems to be %s", layout);
    return rec_hint(err,
                    "have pandas write it with to_json(orient=\"records\", lines=True), or convert "
                    "it by way of %s" OR_ONE_RECORD,
                    remedy);
}

/* A type for the array, or for a key in it or round it, says that it is part of a row. */
static bool is_declared(const rec_schema *schema, rec_view path)
{
    for (size_t i = 0; schema && i < schema->keys.count; i++) {
        rec_view key = schema->keys.items[i];
        if (rec_view_equal(key, path) || rec_key_is_below(key, path) || rec_key_is_below(path, key))
            return true;
    }
    return false;
}

rec_status rec_json_refuse_table(rec_view text, rec_json_origin origin, const rec_schema *declared,
                                 rec_error *err)
{
    reader self = {.rest = text, .origin = origin};
    rec_view token;
    if (next_token(&self, &token) != REC_TOKEN_OBJECT)
        return REC_OK;
    outline top = read_value(&self, REC_TOKEN_OBJECT, false);
    /* An array in a numbered member is a cell of pandas. */
    bool numbered = top.numbered > 0 || top.inner_numbered > 0;
    bool is_row =
        self.is_chat || (self.rows > 0 && is_declared(declared, rec_buf_view(&self.rows_path)));
    rec_status status = REC_OK;
    if (!is_row && (self.rows == 0 || numbered))
        status = refuse_layout(&top, origin, self.scanner.depth == 0, err);
    if (!is_row && status == REC_OK && self.rows > 0)
        status = refuse_wrapper(&self, err);
    rec_buf_free(&self.path);
    rec_buf_free(&self.name);
    rec_buf_free(&self.rows_path);
    return status;
}
