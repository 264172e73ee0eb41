/*
 * Takes rows through the converter, as rec-write does. Each record must parse, and the stencil must
 * change nothing: no record, no message, and nothing of what is learnt about the keys.
 */
#ifndef REC_TESTS_FUZZ_ROWS_H
#define REC_TESTS_FUZZ_ROWS_H

#include "example/example.h"
#include "record/frame.h"
#include "tfds/features.h"
#include "tools/write/converter.h"
#include "json/json.h"

#include <stdlib.h>

typedef rec_status rows_opener(rec_source **source, const rec_rows_options *options,
                               rec_rows **rows, rec_error *err);

typedef enum {
    IN_SMALL_STEPS,
    WITH_STENCIL,
    WITHOUT_STENCIL
} rows_mode;

static const rec_rows_ops *real_ops;
static size_t stencil_hits;

static bool count_hits(const rec_rows *rows, rec_view bytes, rec_stencil *stencil, rec_row *row)
{
    bool fits = real_ops->fit(rows, bytes, stencil, row);
    stencil_hits += fits;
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

static void convert_all(rec_rows *rows, rec_typing *typing, rows_mode mode, rec_buf *outcome,
                        rec_error *err)
{
    rec_splits splits = {0};
    if (rec_splits_parse("a=1,b=1,c=1", &splits, err) != REC_OK)
        abort();
    rec_convert_options options = {
        .depth = REC_CONVERT_MEASURE,
        .rows = rows,
        .typing = typing,
        .loader = {.load = load_name},
        .rejects = true,
        .max_values = 10000,
        .splits = &splits,
        .max_output_bytes = mode == IN_SMALL_STEPS ? 64 : REC_MIB,
        .max_early_file_bytes = 3,
    };
    rec_converter *converter = rec_converter_new(&options);
    rec_row_chunk chunk = {0};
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
            rec_buf_add(outcome, converted->frames.data, converted->frames.size);
            rec_buf_add(outcome, converted->splits.data, converted->splits.size);
            rec_buf_add(outcome, converted->rejects.data, converted->rejects.size);
        }
    }
    rec_converter_free(converter);
    rec_splits_free(&splits);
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

static void take_rows(rows_opener *open, rec_view input, rows_mode mode, rec_buf *outcome)
{
    static const char *const types[][2] = {
        {"i", "int64"},     {"f", "float[-1,2]"}, {"l", "label"},
        {"n", "label:a,b"}, {"t", "text[]"},      {"p", "file"},
        {"y", "bool"},      {"v", "int64[2]"},    {"w", "int64[]"},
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
        .max_chunk_rows = mode == IN_SMALL_STEPS ? 3 : 40,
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
    rec_rows_ops ops;
    if (open(&source, &options, &rows, &err) == REC_OK) {
        real_ops = rows->ops;
        ops = *real_ops;
        ops.fit = ops.fit && mode != WITHOUT_STENCIL ? count_hits : NULL;
        rows->ops = &ops;
        convert_all(rows, &typing, mode, outcome, &err);
    }
    json_object *profile = rec_profile_to_json(&typing.profile);
    rec_buf_printf(outcome, "%s %s", json_object_to_json_string(profile), err.message);
    json_object_put(profile);
    describe(&typing);
    rec_rows_free(rows);
    rec_typing_free(&typing);
    rec_schema_free(&schema);
}

static void fuzz_rows(rows_opener *open, rec_view input)
{
    rec_buf outcomes[3] = {0};
    for (rows_mode mode = IN_SMALL_STEPS; mode <= WITHOUT_STENCIL; mode++)
        take_rows(open, input, mode, &outcomes[mode]);
    if (!rec_view_equal(rec_buf_view(&outcomes[WITH_STENCIL]),
                        rec_buf_view(&outcomes[WITHOUT_STENCIL])))
        abort();
    for (size_t i = 0; i < REC_COUNT(outcomes); i++)
        rec_buf_free(&outcomes[i]);
}

#endif
