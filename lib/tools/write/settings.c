#include "tools/write/settings.h"

#include "ingest/text_rows.h"
#include "store/path.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#define MAX_SCHEMA_BYTES (64 * REC_MIB)

/* A key may hold `=`, and so may a class's name: the type starts after the last that leaves one. */
static const char *find_type(const char *option)
{
    const char *found = strchr(option, '=');
    for (const char *at = found; at; at = strchr(at + 1, '=')) {
        found = at;
        if (rec_starts_with(at, "=label") && strchr(at, ':'))
            break;
    }
    return found;
}

static rec_status declare_type(rec_schema *schema, const char *option, rec_error *err)
{
    const char *equals = find_type(option);
    if (!equals) {
        rec_error_set(err, REC_USAGE, "--type takes KEY=TYPE, not \"%s\"", option);
        return rec_hint(err, "for example: --type zip=text --type 'box=float[4]'");
    }
    rec_feature_spec *spec =
        rec_schema_feature(schema, rec_view_of(option, (size_t)(equals - option)));
    bool was_label = spec->type == REC_TYPE_LABEL;
    REC_TRY(rec_feature_spec_parse(equals + 1, spec, err));
    spec->may_round = spec->type != REC_TYPE_ANY;
    /* Only a schema can forbid -1. */
    if (!was_label)
        spec->allow_unlabeled = spec->type == REC_TYPE_LABEL;
    return REC_OK;
}

/* The schema file's keys, and then those of --type. */
static rec_status parse_schema(rec_write_settings *self, rec_schema *schema, rec_error *err)
{
    const rec_source_options *options = self->options;
    if (options->schema) {
        char *name = rec_path_printable(options->schema);
        rec_status status = rec_schema_parse(rec_buf_view(&self->schema_text), name, schema, err);
        free(name);
        REC_TRY(status);
    }
    self->schema_key_count = schema->keys.count;
    for (size_t i = 0; i < schema->keys.count; i++)
        schema->features[i].needs_label = !schema->features[i].optional;
    for (size_t i = 0; i < options->types.count; i++)
        REC_TRY(declare_type(schema, options->types.items[i], err));
    return REC_OK;
}

static rec_status read_schema(rec_write_settings *self, rec_error *err)
{
    const char *path = self->options->schema;
    if (path)
        REC_TRY(rec_store_read_all(self->context->input, path, MAX_SCHEMA_BYTES, &self->schema_text,
                                   err));
    REC_TRY(parse_schema(self, &self->schema, err));
    if (path)
        REC_TRY(parse_schema(self, &self->rules, err));
    /* Keys that only --type names may be absent, and images are decoded as they are embedded. */
    for (size_t i = 0; i < self->rules.keys.count; i++) {
        rec_feature_spec *spec = &self->rules.features[i];
        spec->optional |= i >= self->schema_key_count;
        if (spec->type == REC_TYPE_IMAGE)
            spec->type = REC_TYPE_BYTES;
    }
    return REC_OK;
}

static bool is_either(const char *text, const char *word, const char *other)
{
    return strcmp(text, word) == 0 || strcmp(text, other) == 0;
}

static rec_status read_table_options(const rec_source_options *options, rec_rows_options *rows,
                                     rec_error *err)
{
    const char *delimiter = options->delimiter, *decimal = options->decimal;
    if (delimiter && is_either(delimiter, "tab", "\\t"))
        delimiter = "\t";
    if (delimiter && (strlen(delimiter) != 1 || strchr("\" \r\n", delimiter[0])))
        return rec_fail(
            err, REC_USAGE,
            "--delimiter takes `tab`, or one ASCII character other than a space or a quote");
    if (delimiter)
        rows->delimiter = delimiter[0];
    if (decimal && is_either(decimal, "point", "."))
        rows->decimal = '.';
    else if (decimal && is_either(decimal, "comma", ","))
        rows->decimal = ',';
    else if (decimal)
        return rec_fail(err, REC_USAGE, "--decimal takes `point` or `comma`, not \"%s\"", decimal);
    return REC_OK;
}

rec_status rec_write_settings_refresh(rec_write_settings *self, rec_error *err)
{
    for (size_t i = 0; i < self->schema.keys.count; i++)
        self->embeds |= self->schema.features[i].type == REC_TYPE_IMAGE ||
                        self->schema.features[i].type == REC_TYPE_FILE;
    self->rows.max_chunk_rows = self->embeds ? REC_EMBEDDING_CHUNK_ROWS : REC_CHUNK_ROWS;
    rec_fills_free(&self->fills);
    self->fills = (rec_fills){0};
    return rec_fills_parse(&self->options->fills, &self->schema, &self->fills, err);
}

static rec_status read_escape(const char *escape, rec_rows_options *rows, rec_error *err)
{
    /* RFC 4180 escapes a quote with a quote, which needs no option. */
    rows->no_escape = is_either(escape, "none", "\"");
    if (rows->no_escape)
        return REC_OK;
    if (strlen(escape) != 1 || !ispunct((uint8_t)escape[0]) || strchr(",;|", escape[0]) ||
        escape[0] == rows->delimiter) {
        rec_error_set(err, REC_USAGE,
                      "--escape takes `none`, or one ASCII sign that is no delimiter");
        return rec_hint(err, "for a backslash, pass --escape '\\'");
    }
    if (rows->no_quotes)
        return rec_fail(err, REC_USAGE,
                        "--escape applies inside quotes, so it cannot go with --no-quotes");
    rows->escape = escape[0];
    return REC_OK;
}

static rec_status read_label_level(const char *text, int *level, rec_error *err)
{
    uint64_t number;
    if (strcmp(text, "last") == 0)
        *level = REC_LEVEL_LAST;
    else if (rec_parse_count(text, &number) && number <= INT_MAX)
        *level = number == 0 ? REC_LEVEL_NONE : (int)number;
    else
        return rec_fail(err, REC_USAGE, "--label-level takes a whole number or `last`, not \"%s\"",
                        text);
    return REC_OK;
}

static rec_status check_keys(const rec_rows_options *rows, rec_error *err)
{
    rec_view key = rec_view_text(rows->line_key ? rows->line_key : "text");
    if (key.size == 0 || key.size > REC_MAX_KEY_BYTES || !rec_is_utf8(key))
        return rec_fail(err, REC_USAGE, "--key takes the name of a feature, such as text");
    if (rows->rows_key && rows->one_record)
        return rec_fail(err, REC_USAGE, "--rows cannot go with --one-record");
    return REC_OK;
}

rec_status rec_write_settings_read(rec_write_settings *self, rec_error *err)
{
    const rec_source_options *options = self->options;
    if (options->split)
        REC_TRY(rec_splits_parse(options->split->shares, &self->splits, err));
    REC_TRY(read_schema(self, err));
    rec_rows_options *rows = &self->rows;
    *rows = options->rows;
    rows->schema = &self->schema;
    /* A row and its record are both held, and an open quote must not swallow all memory. */
    rows->max_row_bytes =
        REC_MIN(REC_MAX(rec_budget_left(), 16 * REC_MIB) / 2, REC_MAX_EXAMPLE_BYTES);
    REC_TRY(rec_write_settings_refresh(self, err));
    REC_TRY(read_table_options(options, rows, err));
    if (options->escape)
        REC_TRY(read_escape(options->escape, rows, err));
    if (options->label_level)
        REC_TRY(read_label_level(options->label_level, &rows->label_level, err));
    REC_TRY(check_keys(rows, err));
    if (rows->encoding)
        REC_TRY(rec_encoding_check(rows->encoding, err));
    if (options->max_loss && !options->rejects)
        return rec_fail(err, REC_USAGE, "--max-loss goes with --rejects");
    return rec_model_load(self->context, &options->model, &self->model, err);
}

void rec_write_settings_free(rec_write_settings *self)
{
    for (size_t i = 0; i < self->inputs.count; i++) {
        free(self->inputs.items[i].path);
        rec_strings_free(&self->inputs.items[i].members);
    }
    free(self->inputs.items);
    rec_charge_free(&self->inputs.charge);
    rec_strings_free(&self->inputs.names);
    rec_strings_free(&self->inputs.splits);
    rec_splits_free(&self->splits);
    rec_schema_free(&self->schema);
    rec_schema_free(&self->rules);
    rec_fills_free(&self->fills);
    rec_model_free(&self->model);
    rec_buf_free(&self->schema_text);
}
