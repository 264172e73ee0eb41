/* The "meaning" member of a manifest, written and read. Whatever a meaning holds must pass here. */
#include "dataset/meaning.h"
#include "example/schema_store.h"
#include "json/escape.h"

static void add_member(rec_buf *text, const char *name)
{
    rec_buf_printf(text, ",\n    \"%s\": ", name);
}

void rec_meaning_format(const rec_meaning *meaning, rec_buf *text)
{
    if (!rec_meaning_is_known(meaning))
        return;
    rec_buf_add_text(text, "{\n    \"features\": ");
    rec_schema_store(&meaning->schema, 4, text);
    if (meaning->only_classes) {
        add_member(text, "only_classes");
        rec_buf_add_text(text, "true");
    }
    if (meaning->input_key && rec_is_utf8(rec_view_text(meaning->input_key)) &&
        rec_is_utf8(rec_view_text(meaning->target_key))) {
        add_member(text, "supervised");
        rec_buf_add_byte(text, '[');
        rec_buf_add_json_string(text, rec_view_text(meaning->input_key));
        rec_buf_add_text(text, ", ");
        rec_buf_add_json_string(text, rec_view_text(meaning->target_key));
        rec_buf_add_byte(text, ']');
    }
    if (meaning->tfds_features.size > 0 && rec_is_utf8(rec_buf_view(&meaning->tfds_features))) {
        add_member(text, "tfds_features");
        rec_buf_add_json_string(text, rec_buf_view(&meaning->tfds_features));
    }
    rec_buf_add_text(text, "\n  }");
}

static rec_status read_pair(rec_json_lexer *lexer, rec_meaning *meaning, rec_error *err)
{
    size_t first = meaning->texts.count;
    while (meaning->texts.count <= first + 2 && rec_json_next(lexer) &&
           lexer->token == REC_JSON_STRING)
        rec_strings_add(&meaning->texts, rec_buf_text(&lexer->value));
    if (lexer->token != REC_JSON_CLOSE || meaning->texts.count != first + 2)
        return rec_fail(err, REC_BAD_DATA, "\"supervised\" must be two keys");
    meaning->input_key = meaning->texts.items[first];
    meaning->target_key = meaning->texts.items[first + 1];
    return REC_OK;
}

static rec_status take_features(rec_json_lexer *lexer, rec_meaning *meaning, rec_error *err)
{
    rec_buf_free(&meaning->tfds_features);
    meaning->tfds_features = lexer->value;
    lexer->value = (rec_buf){0};
    return rec_charge_table(&meaning->charge, meaning->tfds_features.size,
                            "holding the features.json", err);
}

/* The lexer has just read the first token of the member's value. Others are passed over. */
static rec_status read_member(rec_json_lexer *lexer, rec_meaning *meaning, rec_error *err)
{
    const char *name = rec_buf_text(&lexer->key);
    if (strcmp(name, "features") == 0 && lexer->token == REC_JSON_OBJECT)
        return rec_schema_load(lexer, &meaning->schema, err);
    if (strcmp(name, "supervised") == 0 && lexer->token == REC_JSON_ARRAY)
        return read_pair(lexer, meaning, err);
    if (strcmp(name, "tfds_features") == 0 && lexer->token == REC_JSON_STRING)
        return take_features(lexer, meaning, err);
    if (strcmp(name, "only_classes") == 0 && lexer->token == REC_JSON_BOOL)
        meaning->only_classes = *rec_buf_text(&lexer->value) == 't';
    return REC_OK;
}

rec_status rec_meaning_parse(rec_view text, rec_meaning *meaning, rec_error *err)
{
    rec_json_lexer lexer = {.text = text};
    rec_status status = REC_OK;
    while (status == REC_OK && rec_json_next(&lexer))
        if (lexer.token == REC_JSON_KEY && lexer.depth == 1 && rec_json_next(&lexer))
            status = read_member(&lexer, meaning, err);
    meaning->schema.closed = rec_meaning_is_known(meaning) && !meaning->only_classes;
    rec_buf_free(&lexer.key);
    rec_buf_free(&lexer.value);
    return status;
}

rec_short_text rec_meaning_fingerprint(const rec_meaning *meaning)
{
    rec_buf text = {0};
    rec_meaning_format(meaning, &text);
    rec_hash128 hash = rec_hash128_of(rec_buf_view(&text));
    rec_buf_free(&text);
    return rec_hash128_text(hash);
}

rec_status rec_meaning_copy(rec_meaning *to, const rec_meaning *from, rec_error *err)
{
    rec_buf text = {0};
    rec_meaning_format(from, &text);
    rec_status status = text.size > 0 ? rec_meaning_parse(rec_buf_view(&text), to, err) : REC_OK;
    rec_buf_free(&text);
    return status;
}

/* A key takes a kilobyte and more once it is described to TFDS, and a class may be held twice. */
static size_t bytes_to_use(rec_view text)
{
    size_t bytes = 5 * text.size;
    for (size_t i = 0; i < text.size; i++)
        bytes += text.data[i] == '{' ? 1300 : text.data[i] == ',' ? 80 : 0;
    return bytes;
}

rec_status rec_meaning_of_manifest(rec_store *store, const char *path, const rec_manifest *manifest,
                                   rec_meaning *meaning, rec_error *err)
{
    rec_buf text = {0};
    if (manifest->meaning.size == 0)
        return REC_OK;
    rec_charge held = {0};
    rec_status status = rec_charge_window(&held, manifest->meaning.size, manifest->meaning.size,
                                          "reading the keys and classes", err);
    if (status == REC_OK)
        status = rec_manifest_fetch_meaning(store, path, manifest, &text, err);
    if (status == REC_OK &&
        (status = rec_meaning_parse(rec_buf_view(&text), meaning, err)) == REC_BAD_DATA)
        rec_error_prefix(err, "manifest \"%s\"", path);
    if (status == REC_LIMIT && text.size > 0 && meaning->schema.keys.count < REC_MAX_KEYS)
        rec_budget_advise("holding the keys and classes", bytes_to_use(rec_buf_view(&text)), err);
    rec_buf_free(&text);
    rec_charge_free(&held);
    return status;
}
