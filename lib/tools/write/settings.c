/* Checks rec-write's options, and turns them into a schema and the settings of the readers. */
#include "ingest/transcode.h"
#include "store/path.h"
#include "tools/write/source_feed.h"

#include <stdlib.h>

#define MAX_SCHEMA_BYTES (64 * REC_MIB)
/* What one value costs while its row is parsed, with room for its vectors to grow. */
#define BYTES_PER_VALUE 64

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
    return rec_feature_spec_parse(equals + 1, spec, err);
}

static rec_status parse_schema(rec_source_feed *self, rec_error *err)
{
    rec_schema *schema = &self->schema;
    const rec_source_options *options = self->options;
    if (options->schema) {
        char *name = rec_path_printable(options->schema);
        rec_status status = rec_schema_parse(rec_buf_view(&self->schema_text), name, schema, err);
        free(name);
        REC_TRY(status);
    }
    self->schema_key_count = schema->keys.count;
    for (size_t i = 0; i < options->types.count; i++)
        REC_TRY(declare_type(schema, options->types.items[i], err));
    return REC_OK;
}

/* Keys that only --type names may be absent, and images were decoded when they were embedded. */
static rec_status read_rules(rec_source_feed *self, rec_error *err)
{
    rec_schema *rules = &self->rules;
    REC_TRY(rec_schema_parse(rec_buf_view(&self->schema_text), "the schema", rules, err));
    for (size_t i = 0; i < self->options->types.count; i++)
        REC_TRY(declare_type(rules, self->options->types.items[i], err));
    for (size_t i = 0; i < rules->keys.count; i++) {
        rec_feature_spec *spec = &rules->features[i];
        spec->optional |= i >= self->schema_key_count;
        if (spec->type == REC_TYPE_IMAGE)
            spec->type = REC_TYPE_BYTES;
    }
    return REC_OK;
}

static rec_status read_schema(rec_source_feed *self, rec_error *err)
{
    const char *path = self->options->schema;
    if (path)
        REC_TRY(rec_store_read_all(self->context->input, path, MAX_SCHEMA_BYTES, &self->schema_text,
                                   err));
    REC_TRY(parse_schema(self, err));
    for (size_t i = 0; i < self->schema.keys.count; i++)
        self->embeds |= self->schema.features[i].type == REC_TYPE_IMAGE ||
                        self->schema.features[i].type == REC_TYPE_FILE;
    return path ? read_rules(self, err) : REC_OK;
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

static rec_status read_splits(rec_source_feed *self, rec_error *err)
{
    const rec_source_options *options = self->options;
    if (options->split_key && !options->split)
        return rec_fail(err, REC_USAGE, "--split-key needs --split");
    if (options->split)
        REC_TRY(rec_splits_parse(options->split, &self->splits, err));
    for (size_t i = 0; i < self->splits.names.count; i++)
        rec_strings_add(&self->feed.splits, self->splits.names.items[i]);
    return REC_OK;
}

rec_status rec_source_feed_configure(rec_source_feed *self, rec_error *err)
{
    const rec_source_options *options = self->options;
    REC_TRY(read_splits(self, err));
    REC_TRY(read_schema(self, err));
    size_t memory = REC_MAX(self->context->memory_bytes, 16 * REC_MIB);
    self->max_values = memory / BYTES_PER_VALUE;
    self->rows = (rec_rows_options){
        .schema = &self->schema,
        .max_row_bytes = REC_MIN(memory / 2, REC_MAX_EXAMPLE_BYTES),
        .max_chunk_rows = self->embeds ? REC_EMBEDDING_CHUNK_ROWS : REC_CHUNK_ROWS,
        .needs_identity = options->split && !options->split_key,
        .no_header = options->no_header,
        .no_quotes = options->no_quotes,
        .skip_lines = options->skip_lines,
        .columns = options->columns,
        .nulls = &options->nulls,
        .patterns = &options->patterns,
    };
    REC_TRY(read_table_options(options, &self->rows, err));
    if (options->encoding)
        REC_TRY(rec_encoding_check(options->encoding, err));
    if (options->rejects)
        return rec_rejects_new(self->context, options->rejects, options->max_loss, &self->rejects,
                               err);
    return options->max_loss ? rec_fail(err, REC_USAGE, "--max-loss goes with --rejects") : REC_OK;
}
