#include "tfds/names.h"

#include "base/alloc.h"
#include "example/renumber.h"
#include "tfds/info.h"

#include <stdlib.h>

static bool is_feature(const rec_schema *schema, rec_view key)
{
    const rec_feature_spec *spec = rec_schema_find(schema, key);
    return spec && spec->type != REC_TYPE_ANY;
}

static rec_view without_last_name(rec_view key)
{
    const uint8_t *slash = key.size > 0 ? memrchr(key.data, '/', key.size) : NULL;
    return rec_view_of(key.data, slash ? (size_t)(slash - key.data) : 0);
}

/* Frees the key. */
static const rec_feature_spec *find_part(const rec_schema *schema, char *key)
{
    const rec_feature_spec *spec = rec_schema_find(schema, rec_view_text(key));
    free(key);
    return spec && spec->type != REC_TYPE_ANY ? spec : NULL;
}

unsigned rec_tfds_ragged_levels(const rec_schema *schema, size_t index, bool *is_values)
{
    rec_view key = schema->keys.items[index], list = without_last_name(key);
    const char *name = (const char *)key.data;
    if (list.size == 0 || !rec_starts_with(name + list.size, "/ragged_") ||
        is_feature(schema, list))
        return 0;
    const rec_feature_spec *own = &schema->features[index], *part;
    part = find_part(schema, rec_format("%.*s" REC_RAGGED_VALUES, (int)list.size, name));
    /* Of other values, nothing says how many make one element of a row. */
    if (!part || part->type != REC_TYPE_LABEL || part->rank > 1)
        return 0;
    bool is_part = *is_values = part == own;
    unsigned levels = 0;
    for (; levels + 1 < REC_MAX_RANK; levels++) {
        part = find_part(schema,
                         rec_format("%.*s/ragged_row_lengths_%u", (int)list.size, name, levels));
        if (!part || part->type != REC_TYPE_INT64)
            break;
        is_part |= part == own;
    }
    return is_part ? levels : 0;
}

rec_tfds_path rec_tfds_path_of(const rec_schema *schema, size_t index)
{
    rec_view key = schema->keys.items[index];
    if (rec_tfds_ragged_levels(schema, index, &(bool){0}) > 0)
        key = without_last_name(key);
    rec_tfds_path path = {0};
    size_t start = 0, slashes = 0;
    for (size_t at = 0; at + 1 < key.size && path.count + 1 < REC_TFDS_MAX_DEPTH; at++) {
        if (key.data[at] != '/' ||
            (schema->features[index].name_slashes & rec_slash_bit(slashes++)) || at == start ||
            is_feature(schema, rec_view_of(key.data, at)))
            continue;
        path.names[path.count++] = rec_view_of(key.data + start, at - start);
        start = at + 1;
    }
    path.names[path.count++] = rec_view_from(key, start);
    return path;
}

char *rec_tfds_labels_file_name(const rec_schema *schema, size_t index)
{
    rec_tfds_path path = rec_tfds_path_of(schema, index);
    rec_buf file = {0};
    for (size_t i = 0; i < path.count; i++) {
        rec_view name = path.names[i];
        rec_buf_add_text(&file, i > 0 ? "-" : "");
        for (size_t at = 0; at < name.size; at++)
            rec_buf_add_byte(&file, name.data[at] == '/' ? '.' : name.data[at]);
    }
    rec_buf_add_text(&file, REC_TFDS_LABELS_SUFFIX);
    return rec_buf_take_text(&file);
}
