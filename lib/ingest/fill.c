#include "ingest/fill.h"

#include "ingest/json/document.h"
#include "ingest/json/python.h"
#include "json/escape.h"

#include <stdlib.h>

/* The most values that one number is repeated to. */
#define MAX_REPEATS (1 << 20)

/* Leaves `json` empty if the text is no list, as [UNK] is not. */
static void read_list(rec_view text, rec_buf *json)
{
    rec_row row = {.values_left = SIZE_MAX};
    rec_error ignored = {0};
    if (rec_starts_as_list(text) && rec_json_document_append(&row, text, &ignored) == REC_OK) {
        rec_buf_add(json, text.data, text.size);
    } else if (rec_starts_as_list(text) && text.data[0] == '[') {
        if (rec_python_to_json(text, json) != REC_PYTHON_VALUE ||
            rec_json_document_append(&row, rec_buf_view(json), &ignored) != REC_OK)
            json->size = 0;
    }
    rec_row_free(&row);
}

static void repeat_number(rec_fill *fill, const rec_feature_spec *spec)
{
    bool variable;
    uint64_t count = rec_feature_spec_row_values(spec, &variable);
    if (variable || count > MAX_REPEATS || !(fill->value.forms & REC_FORMS_NUMBER))
        return;
    rec_buf text = {0};
    for (uint64_t i = 0; i < count; i++)
        rec_buf_printf(&text, "%c%s", i == 0 ? '[' : ',', (const char *)fill->value.data);
    rec_buf_add_byte(&text, ']');
    read_list(rec_buf_view(&text), &fill->list);
    rec_buf_free(&text);
}

static void read_value(rec_fill *fill, rec_view text, const rec_feature_spec *spec)
{
    bool is_json = spec && spec->type == REC_TYPE_JSON;
    if (!is_json || spec->rank > 0)
        read_list(text, &fill->list);
    if (fill->list.size > 0)
        return;
    fill->cell = fill->value = rec_value_of_cell(text, REC_DECIMAL_PLAIN);
    /* A value of the type json is parsed later, as a cell is. */
    if (!is_json)
        fill->value.forms &= ~REC_FORMS_OF_CELLS;
    if (!is_json && spec && spec->rank > 0)
        repeat_number(fill, spec);
}

static bool lies_in_filled_list(const rec_fills *fills, rec_view key)
{
    for (size_t size = 0; size < key.size; size++) {
        const rec_fill *outer =
            key.data[size] == '/' ? rec_fills_find(fills, rec_view_of(key.data, size)) : NULL;
        if (outer && outer->list.size > 0)
            return true;
    }
    return false;
}

rec_status rec_fills_parse(const rec_strings *options, const rec_schema *schema, rec_fills *fills,
                           rec_error *err)
{
    fills->items = rec_alloc(options->count + 1, sizeof *fills->items);
    for (size_t i = 0; i < options->count; i++) {
        const char *option = options->items[i], *equals = strchr(option, '=');
        if (!equals || equals == option || !rec_is_text(rec_view_text(option))) {
            rec_error_set(err, REC_USAGE, "--fill takes KEY=VALUE in UTF-8, not \"%s\"", option);
            return rec_hint(err, "for example: --fill age=-1 --fill note= --fill 'tags=[]'");
        }
        rec_fill *fill = &fills->items[i];
        fill->key = rec_view_of(option, (size_t)(equals - option));
        if (rec_names_add(&fills->keys, fill->key) != i)
            return rec_fail(err, REC_USAGE, "--fill gives \"%.*s\" twice", (int)fill->key.size,
                            option);
        read_value(fill, rec_view_text(equals + 1), rec_schema_find(schema, fill->key));
    }
    for (size_t i = 0; i < options->count; i++)
        fills->items[i].in_filled_list = lies_in_filled_list(fills, fills->items[i].key);
    return REC_OK;
}

const rec_fill *rec_fills_find(const rec_fills *fills, rec_view key)
{
    size_t index = fills && fills->keys.count ? rec_names_find(&fills->keys, key) : REC_NAME_ABSENT;
    return index == REC_NAME_ABSENT ? NULL : &fills->items[index];
}

void rec_fills_free(rec_fills *fills)
{
    for (size_t i = 0; i < fills->keys.count; i++)
        rec_buf_free(&fills->items[i].list);
    free(fills->items);
    rec_names_free(&fills->keys);
    *fills = (rec_fills){0};
}
