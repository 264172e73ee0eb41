#include "tfds/names.h"

#include "tfds/info.h"

static bool is_feature(const rec_schema *schema, rec_view key)
{
    const rec_feature_spec *spec = rec_schema_find(schema, key);
    return spec && spec->type != REC_TYPE_ANY;
}

rec_tfds_path rec_tfds_path_of(const rec_schema *schema, size_t index)
{
    rec_view key = schema->keys.items[index];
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
    /* The values of a ragged list are stored below the feature that the file is named for. */
    if (path.count > 1 &&
        rec_view_equal(path.names[path.count - 1], rec_view_text("ragged_flat_values")))
        path.count--;
    for (size_t i = 0; i < path.count; i++) {
        rec_view name = path.names[i];
        rec_buf_add_text(&file, i > 0 ? "-" : "");
        for (size_t at = 0; at < name.size; at++)
            rec_buf_add_byte(&file, name.data[at] == '/' ? '.' : name.data[at]);
    }
    rec_buf_add_text(&file, REC_TFDS_LABELS_SUFFIX);
    return rec_buf_take_text(&file);
}
