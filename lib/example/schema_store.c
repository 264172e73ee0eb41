#include "example/schema_store.h"

#include "base/alloc.h"
#include "json/escape.h"

/* A class beside its text: its pointer in an array that doubles, and malloc's overhead. */
#define CLASS_BYTES 40
/* The name itself, and room to write it: in the text of a meaning, and in that of a manifest. */
#define NAME_COPIES 3
/* All but the classes of one feature become a tree, which is not charged. */
#define MAX_FIELD_BYTES REC_MIB

static bool is_json_key(rec_view key)
{
    return rec_is_utf8(key) && !memchr(key.data, 0, key.size);
}

static void store_feature(rec_view key, const rec_feature_spec *spec, rec_buf *text)
{
    rec_buf shown = {0};
    if (!is_json_key(key))
        rec_buf_add_printable(&shown, key);
    rec_buf_add_json_string(text, shown.size > 0 ? rec_buf_view(&shown) : key);
    rec_buf_add_text(text, ": {");
    if (shown.size > 0) {
        rec_buf_add_text(text, "\"key_base64\": \"");
        rec_buf_add_base64(text, key);
        rec_buf_add_text(text, "\", ");
    }
    rec_feature_spec_format(spec, true, text);
    rec_buf_add_byte(text, '}');
    rec_buf_free(&shown);
}

void rec_schema_store(const rec_schema *schema, int indent, rec_buf *text)
{
    rec_buf_add_byte(text, '{');
    for (size_t i = 0; i < schema->keys.count; i++) {
        rec_buf_printf(text, "%s\n%*s", i > 0 ? "," : "", indent + 2, "");
        store_feature(schema->keys.items[i], &schema->features[i], text);
    }
    rec_buf_printf(text, "\n%*s}", indent, "");
}

static rec_status charge_more(rec_schema *schema, size_t bytes, rec_error *err)
{
    return rec_charge_table(&schema->charge, schema->charge.bytes + bytes,
                            "holding the keys and classes", err);
}

rec_status rec_schema_add_class(rec_schema *schema, rec_feature_spec *spec, rec_view name,
                                rec_error *err)
{
    REC_TRY(charge_more(schema, CLASS_BYTES + NAME_COPIES * name.size, err));
    rec_strings_take(&spec->labels, rec_strndup((const char *)name.data, name.size));
    return REC_OK;
}

static rec_status malformed(const char *what, rec_error *err)
{
    return rec_fail(err, REC_BAD_DATA, "%s malformed", what);
}

/* A name that is not UTF-8 is {"base64": "..."}. */
static bool next_class(rec_json_lexer *lexer, rec_buf *name)
{
    name->size = 0;
    if (rec_json_next(lexer) && lexer->token == REC_JSON_STRING) {
        rec_buf_add(name, lexer->value.data, lexer->value.size);
        return true;
    }
    return lexer->token == REC_JSON_OBJECT && rec_json_next(lexer) &&
           lexer->token == REC_JSON_KEY && rec_json_next(lexer) &&
           lexer->token == REC_JSON_STRING &&
           rec_buf_add_unbase64(name, rec_buf_view(&lexer->value)) && rec_json_next(lexer) &&
           lexer->token == REC_JSON_CLOSE;
}

static rec_status load_classes(rec_json_lexer *lexer, rec_schema *schema, rec_feature_spec *spec,
                               rec_error *err)
{
    size_t depth = lexer->depth;
    rec_buf name = {0};
    rec_status status = REC_OK;
    while (status == REC_OK && next_class(lexer, &name) &&
           strlen(rec_buf_text(&name)) == name.size && name.size > 0 &&
           !memchr(name.data, '\n', name.size))
        status = rec_schema_add_class(schema, spec, rec_buf_view(&name), err);
    rec_buf_free(&name);
    REC_TRY(status);
    return lexer->depth < depth ? REC_OK : malformed("its labels are", err);
}

/* Reads the classes into `spec`, and gives the text of the feature with null in their place. */
static rec_status cut_out_classes(rec_json_lexer *lexer, rec_schema *schema, rec_feature_spec *spec,
                                  rec_buf *rest, rec_error *err)
{
    size_t depth = lexer->depth, from = lexer->offset - 1;
    while (lexer->depth >= depth) {
        if (!rec_json_next(lexer))
            return malformed("it is", err);
        if (lexer->token != REC_JSON_ARRAY || lexer->depth != depth + 1 ||
            strcmp(rec_buf_text(&lexer->key), "labels") != 0)
            continue;
        rec_buf_add(rest, lexer->text.data + from, lexer->offset - 1 - from);
        rec_buf_add_text(rest, "null");
        REC_TRY(load_classes(lexer, schema, spec, err));
        from = lexer->offset;
    }
    rec_buf_add(rest, lexer->text.data + from, lexer->offset - from);
    return rest->size <= MAX_FIELD_BYTES ? REC_OK : rec_fail(err, REC_LIMIT, "it is too large");
}

static rec_status load_fields(json_object *fields, rec_buf *key, rec_feature_spec *spec,
                              rec_error *err)
{
    const char *encoded = rec_json_text(fields, "key_base64");
    if (encoded)
        key->size = 0;
    if (encoded && !rec_buf_add_unbase64(key, rec_view_text(encoded)))
        return malformed("its key is", err);
    /* The classes are set aside, since a type may name some too. */
    rec_strings labels = spec->labels;
    spec->labels = (rec_strings){0};
    if (!json_object_object_get(fields, "labels"))
        json_object_object_del(fields, "labels");
    if (rec_feature_spec_load(fields, spec, err) != REC_OK)
        err->status = REC_BAD_DATA;
    if (labels.count > 0) {
        rec_strings_free(&spec->labels);
        spec->labels = labels;
    }
    return err->status;
}

static rec_status load_feature(rec_json_lexer *lexer, rec_schema *schema, rec_error *err)
{
    rec_buf key = {0}, rest = {0};
    rec_feature_spec spec = {0};
    json_object *fields = NULL;
    rec_buf_add(&key, lexer->key.data, lexer->key.size);
    rec_status status = charge_more(schema, REC_SCHEMA_KEY_BYTES + key.size, err);
    if (status == REC_OK)
        status = rec_json_next(lexer) && lexer->token == REC_JSON_OBJECT
                     ? cut_out_classes(lexer, schema, &spec, &rest, err)
                     : malformed("it is", err);
    if (status == REC_OK)
        status = rec_json_parse(rec_buf_view(&rest), "its text", &fields, err);
    if (status == REC_OK)
        status = load_fields(fields, &key, &spec, err);
    if (status == REC_OK && rec_schema_find(schema, rec_buf_view(&key)))
        status = rec_fail(err, REC_BAD_DATA, "it is given twice");
    if (status == REC_OK)
        *rec_schema_feature(schema, rec_buf_view(&key)) = spec;
    else
        rec_feature_spec_free(&spec);
    if (status == REC_BAD_DATA)
        rec_error_prefix(err, "feature \"%s\"", rec_buf_text(&key));
    json_object_put(fields);
    rec_buf_free(&rest);
    rec_buf_free(&key);
    return status;
}

rec_status rec_schema_load(rec_json_lexer *lexer, rec_schema *schema, rec_error *err)
{
    while (rec_json_next(lexer) && lexer->token == REC_JSON_KEY) {
        if (schema->keys.count == REC_MAX_KEYS)
            return rec_fail(err, REC_LIMIT, "more than %d features", REC_MAX_KEYS);
        REC_TRY(load_feature(lexer, schema, err));
    }
    return lexer->token == REC_JSON_CLOSE ? REC_OK : malformed("its features are", err);
}

void rec_feature_spec_copy(rec_feature_spec *to, const rec_feature_spec *from)
{
    *to = *from;
    to->labels = (rec_strings){0};
    to->allowed = (rec_names){0};
    for (size_t i = 0; i < from->labels.count; i++)
        rec_strings_add(&to->labels, from->labels.items[i]);
    for (size_t i = 0; i < from->allowed.count; i++)
        rec_names_add(&to->allowed, from->allowed.items[i]);
    for (size_t i = 0; i < REC_RELATION_COUNT; i++)
        to->related[i] = from->related[i] ? rec_strdup(from->related[i]) : NULL;
}
