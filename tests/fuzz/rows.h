/*
 * Takes rows through the converter, as rec-write does. Each record must parse, and the template
 * must change nothing: no record, no message, and nothing of what is learnt about the keys.
 */
#ifndef REC_TESTS_FUZZ_ROWS_H
#define REC_TESTS_FUZZ_ROWS_H

#include "example/example.h"
#include "ingest/format.h"
#include "json/json.h"
#include "record/frame.h"
#include "tfds/features.h"
#include "tools/write/converter.h"

#include <stdlib.h>

typedef enum {
    IN_SMALL_STEPS,
    WITH_TEMPLATE,
    WITHOUT_TEMPLATE
} rows_mode;

static const rec_rows_ops *real_ops;
static size_t template_hits;
static rec_file *seekable_file;
/* Those of the user's options that a target may set. */
static rec_rows_options user_options;

static bool count_hits(const rec_rows *rows, rec_view bytes, rec_template *tmpl, rec_row *row)
{
    bool fits = real_ops->fit(rows, bytes, tmpl, row);
    template_hits += fits;
    return fits;
}

static rec_status load_name(const void *context, const char *name, size_t max_bytes,
                            rec_buf *content, rec_error *err)
{
    (void)context;
    if (strlen(name) > max_bytes)
        return rec_fail(err, REC_LIMIT, "too large");
    rec_buf_add_text(content, name);
    return REC_OK;
}

static void require_examples(const rec_converted *converted)
{
    rec_example example = {0};
    size_t count = 0;
    for (size_t at = 0; at < converted->frames.size; count++) {
        const uint8_t *frame = converted->frames.data + at;
        if (!rec_example_parse(&example, rec_frame_payload(frame)) || example.quirk)
            abort();
        at += rec_frame_size(frame);
    }
    if (count != converted->count)
        abort();
    rec_example_free(&example);
}

static void convert_all(const rec_source_format *format, rec_rows *rows, rec_typing *typing,
                        rows_mode mode, rec_buf *outcome, rec_error *err)
{
    rec_convert_options options = {
        .depth = REC_CONVERT_MEASURE,
        .rows = rows,
        .typing = typing,
        .loader = {.load = load_name},
        .rejects = true,
        .one_pass = true,
        .split = &(rec_split_options){.shares = "a=1,b=1,c=1"},
        .format = format,
        .max_output_bytes = mode == IN_SMALL_STEPS ? 64 : REC_MIB,
    };
    rec_converter *converter = rec_converter_new(&options);
    rec_convert_task task = {0};
    rec_row_chunk *chunk = &task.chunk;
    rec_row_limits limits = {{1, REC_TEMPLATE_ROW_BYTES, 1}};
    while (err->status == REC_OK) {
        chunk->bytes.size = chunk->spans.count = task.next_row = 0;
        task.observed = false;
        if (rows->ops->fill(rows, chunk, err) != REC_OK || chunk->spans.count == 0)
            break;
        while (task.next_row < chunk->spans.count) {
            const rec_converted *converted;
            rec_row_part outgrown;
            rec_converter_run(converter, &task, limits);
            if (rec_converter_confirm(converter, NULL, &converted, &outgrown, err) != REC_OK)
                break;
            if (!converted) {
                limits.of[outgrown] *= 4;
                continue;
            }
            require_examples(converted);
            rec_buf_add(outcome, converted->frames.data, converted->frames.size);
            rec_buf_add(outcome, converted->hashes.data, converted->hashes.size);
            rec_buf_add(outcome, converted->rejects.data, converted->rejects.size);
        }
    }
    rec_converter_free(converter);
    rec_row_chunk_free(chunk);
}

static void describe(const rec_typing *typing)
{
    rec_error err = {0};
    rec_schema written = {0};
    json_object *features;
    rec_typing_warn(typing, NULL);
    rec_typing_describe(typing, &written);
    if (rec_typing_check(typing, &err) == REC_OK &&
        rec_tfds_features(&written, &features, &err) == REC_OK)
        json_object_put(features);
    rec_schema_free(&written);
}

static void take_rows(const rec_source_format *format, rec_view input, rows_mode mode,
                      rec_buf *outcome)
{
    static const char *const types[][2] = {
        {"i", "int64"},   {"f", "float[-1,2]"}, {"l", "label"},  {"n", "label:a,b"},
        {"t", "text[]"},  {"p", "file"},        {"y", "bool"},   {"v", "int64[2]"},
        {"w", "int64[]"}, {"j", "json"},        {"k", "json[]"}, {"d", "float64[]"},
        {"u", "uint8"},   {"h", "float16"},
    };
    static char name[] = "input";
    rec_error err = {0};
    rec_schema schema = {0};
    for (size_t i = 0; i < REC_COUNT(types); i++)
        if (rec_feature_spec_parse(types[i][1],
                                   rec_schema_feature(&schema, rec_view_text(types[i][0])),
                                   &err) != REC_OK)
            abort();
    rec_rows_options options = {
        .traits = format->traits,
        .schema = &schema,
        .max_row_bytes = REC_MIB,
        .max_chunk_rows = mode == IN_SMALL_STEPS ? 3 : 40,
        .needs_content = true,
        .name = name,
        .file = seekable_file,
        .skip_lines = REC_UNKNOWN,
        .encoding = user_options.encoding,
        .line_key = user_options.line_key,
        .rows_key = user_options.rows_key,
        .escape = user_options.escape,
        .no_quotes = user_options.no_quotes,
        .label_level = user_options.label_level,
    };
    char *paths[] = {name};
    rec_typing *typing = rec_typing_new(&schema, paths, true);
    rec_source *source = rec_source_from_memory(input, 7);
    rec_rows *rows = NULL;
    rec_rows_ops ops;
    if (format->open(&source, &options, &rows, &err) == REC_OK) {
        real_ops = rows->ops;
        ops = *real_ops;
        ops.fit = ops.fit && mode != WITHOUT_TEMPLATE ? count_hits : NULL;
        rows->ops = &ops;
        convert_all(format, rows, typing, mode, outcome, &err);
    }
    json_object *profile = rec_profile_to_json(rec_typing_profile(typing));
    rec_buf_printf(outcome, "%s %s", json_object_to_json_string(profile), err.message);
    json_object_put(profile);
    describe(typing);
    rec_rows_free(rows);
    rec_typing_free(typing);
    rec_schema_free(&schema);
}

static void fuzz_rows(const rec_source_format *format, rec_view input)
{
    rec_buf outcomes[3] = {0};
    for (rows_mode mode = IN_SMALL_STEPS; mode <= WITHOUT_TEMPLATE; mode++)
        take_rows(format, input, mode, &outcomes[mode]);
    if (!rec_view_equal(rec_buf_view(&outcomes[WITH_TEMPLATE]),
                        rec_buf_view(&outcomes[WITHOUT_TEMPLATE])))
        abort();
    for (size_t i = 0; i < REC_COUNT(outcomes); i++)
        rec_buf_free(&outcomes[i]);
}

#endif
