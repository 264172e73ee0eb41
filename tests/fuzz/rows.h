/* Takes rows through the converter, as rec-write does, and checks that each record parses. */
#ifndef REC_TESTS_FUZZ_ROWS_H
#define REC_TESTS_FUZZ_ROWS_H

#include "example/example.h"
#include "example/tfds_features.h"
#include "ops/write/converter.h"
#include "record/frame.h"

#include <stdlib.h>

typedef rec_status rows_opener(rec_source **source, const rec_rows_options *options,
                               rec_rows **rows, rec_error *err);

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

static void convert_all(rec_rows *rows, rec_typing *typing, rec_error *err)
{
    rec_convert_options options = {
        .depth = REC_CONVERT_MEASURE,
        .rows = rows,
        .typing = typing,
        .loader = {.load = load_name},
        .rejects = true,
        .max_values = 10000,
        .max_output_bytes = 64,
        .max_early_file_bytes = 3,
    };
    rec_converter *converter = rec_converter_new(&options);
    rec_chunk chunk = {0};
    while (err->status == REC_OK) {
        const rec_converted *converted = NULL;
        chunk.bytes.size = chunk.spans.count = 0;
        if (rows->ops->fill(rows, &chunk, err) != REC_OK || chunk.spans.count == 0)
            break;
        for (size_t row = 0; row < chunk.spans.count; row = converted->next_row) {
            if (!converted)
                rec_converter_run(converter, &chunk);
            else
                rec_converter_resume(converter);
            if (rec_converter_confirm(converter, NULL, &converted, err) != REC_OK)
                break;
            require_examples(converted);
        }
    }
    rec_converter_free(converter);
    rec_buf_free(&chunk.bytes);
    free(chunk.spans.items);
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

static void fuzz_rows(rows_opener *open, rec_view input)
{
    static const char *const types[][2] = {
        {"i", "int64"},  {"f", "float[-1,2]"}, {"l", "label"}, {"n", "label:a,b"},
        {"t", "text[]"}, {"p", "file"},        {"y", "bool"},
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
        .schema = &schema,
        .max_row_bytes = REC_MIB,
        .max_chunk_rows = 3,
        .needs_identity = true,
        .needs_content = true,
        .name = name,
        .skip_lines = REC_UNKNOWN,
    };
    char *paths[] = {name};
    rec_typing typing;
    rec_typing_init(&typing, &schema);
    typing.paths = paths;
    typing.one_pass = true;
    rec_source *source = rec_source_from_memory(input, 7);
    rec_rows *rows = NULL;
    if (open(&source, &options, &rows, &err) == REC_OK)
        convert_all(rows, &typing, &err);
    describe(&typing);
    rec_rows_free(rows);
    rec_typing_free(&typing);
    rec_schema_free(&schema);
}

#endif
