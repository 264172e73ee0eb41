#include "tfds/features.h"

#include "base/alloc.h"
#include "tfds/info.h"
#include "tfds/names.h"

#include <stdlib.h>

/* Makes `node` a feature of a class of TFDS, and returns the member that describes it. */
static json_object *set_class(json_object *node, const char *class_name, const char *member)
{
    char *name = rec_format("tensorflow_datasets.core.features.%s", class_name);
    rec_json_set_text(node, "pythonClassName", name);
    free(name);
    return rec_json_set(node, member, rec_json_object());
}

static json_object *make_dict(json_object *node)
{
    return rec_json_set(set_class(node, "features_dict.FeaturesDict", "featuresDict"), "features",
                        rec_json_object());
}

static json_object *new_length(int64_t length)
{
    return rec_allocated(json_object_new_int64(length));
}

/* Returns the node for its items. */
static json_object *make_sequence(json_object *node, int64_t length)
{
    json_object *sequence = set_class(node, "sequence_feature.Sequence", "sequence");
    rec_json_set(sequence, "length", new_length(length));
    return rec_json_set(sequence, "feature", rec_json_object());
}

static void set_shape(json_object *body, const char *dtype, const int64_t *shape, unsigned rank)
{
    json_object *holder = rec_json_set(body, "shape", rec_json_object());
    json_object *dimensions = rec_json_set(holder, "dimensions", rec_json_array());
    for (unsigned i = 0; i < rank; i++)
        rec_json_push(dimensions, new_length(shape[i]));
    rec_json_set_text(body, "dtype", dtype);
}

static int64_t length_or(uint64_t length, int64_t otherwise)
{
    return length ? (int64_t)length : otherwise;
}

static const char *dtype_of(const rec_feature_spec *spec)
{
    rec_dtype dtype = rec_feature_spec_dtype(spec);
    return dtype                          ? rec_dtypes[dtype].name
           : spec->type == REC_TYPE_BOOL  ? "bool"
           : spec->type == REC_TYPE_LABEL ? "int64"
                                          : "string";
}

static bool is_text(const rec_feature_spec *spec)
{
    return spec->type == REC_TYPE_TEXT || spec->type == REC_TYPE_JSON;
}

static int64_t channels_of(const rec_feature_spec *spec)
{
    switch (spec->pixels ? spec->pixels : rec_pixels_of_channels((int64_t)spec->channels)) {
    case REC_PIXELS_GREY:
    case REC_PIXELS_INDEXES:
        return 1;
    case REC_PIXELS_OWN:
        return REC_ANY_LENGTH;
    case REC_PIXELS_RGBA:
        return 4;
    default:
        return 3;
    }
}

static void describe_image(json_object *node, const rec_feature_spec *spec)
{
    json_object *image = set_class(node, "image_feature.Image", "image");
    int64_t shape[] = {length_or(spec->height, REC_ANY_LENGTH),
                       length_or(spec->width, REC_ANY_LENGTH), channels_of(spec)};
    set_shape(image, rec_dtypes[rec_feature_spec_dtype(spec)].name, shape, REC_COUNT(shape));
    if (spec->pixels == REC_PIXELS_INDEXES)
        rec_json_set_bool(image, "useColormap", true);
}

static void describe_value(json_object *node, const rec_feature_spec *spec, const int64_t *shape,
                           unsigned rank)
{
    if (is_text(spec) && rank == 0) {
        set_class(node, "text_feature.Text", "text");
    } else if (spec->type == REC_TYPE_LABEL && rank == 0) {
        rec_json_set_count(set_class(node, "class_label_feature.ClassLabel", "classLabel"),
                           "numClasses", rec_feature_spec_classes(spec));
    } else if (spec->type == REC_TYPE_IMAGE && rank == 0) {
        describe_image(node, spec);
    } else {
        /* A Scalar forgets its encoding when it is loaded. */
        bool packed = spec->type == REC_TYPE_PACKED;
        json_object *tensor =
            set_class(node, rank || packed ? "tensor_feature.Tensor" : "scalar.Scalar", "tensor");
        set_shape(tensor, dtype_of(spec), shape, rank);
        rec_json_set_text(tensor, "encoding", packed ? "bytes" : "none");
    }
}

/* Lists become Sequences where a Tensor will not do: of labels, of images, and ragged ones. */
static void describe_feature(json_object *node, const rec_feature_spec *spec)
{
    unsigned variable = 0, sequences = 0;
    for (unsigned i = 0; i < spec->rank; i++)
        variable += spec->shape[i] == REC_ANY_LENGTH;
    if (variable > 1)
        sequences = spec->rank;
    else if (spec->rank == 1 && (is_text(spec) || spec->type == REC_TYPE_LABEL))
        sequences = 1;
    for (unsigned i = 0; i < sequences; i++)
        node = make_sequence(node, spec->shape[i]);
    /* Two Sequences would mean a ragged list, so images in a grid are read as one row of them. */
    if (spec->type == REC_TYPE_IMAGE && sequences < spec->rank) {
        node = make_sequence(node, spec->rank == 1 ? spec->shape[0] : REC_ANY_LENGTH);
        sequences = spec->rank;
    }
    describe_value(node, spec, spec->shape + sequences, spec->rank - sequences);
}

static rec_status fail_key(const char *key, const char *why, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA, "TFDS cannot describe the key \"%s\": %s", key, why);
    return rec_hint(err, "write plain shards, without --tfds, or change the source data");
}

/* A tree costs kilobytes, so keys that are described alike share one. Returns a reference. */
static json_object *shared_description(json_object *known, const rec_feature_spec *spec)
{
    json_object *node = rec_json_object();
    rec_feature_spec loaded = *spec;
    bool variable;
    rec_feature_spec_row_values(spec, &variable);
    /* A key that may be absent can only be read as a list of variable length. */
    if (spec->optional && !variable) {
        loaded.rank = REC_MAX(spec->rank, 1);
        loaded.shape[0] = REC_ANY_LENGTH;
    }
    describe_feature(node, &loaded);
    json_object *same = rec_json_get(known, rec_json_line(node), json_type_object);
    if (!same)
        same = rec_json_set(known, rec_json_line(node), json_object_get(node));
    json_object_put(node);
    return json_object_get(same);
}

static void add_feature(json_object *dict, json_object *known, const rec_schema *schema,
                        size_t index)
{
    rec_feature_spec spec = schema->features[index];
    bool is_values;
    unsigned levels = rec_tfds_ragged_levels(schema, index, &is_values);
    if (levels > 0 && !is_values)
        return;
    for (unsigned i = 0; levels > 0 && i <= levels; i++) {
        spec.shape[i] = REC_ANY_LENGTH;
        spec.rank = i + 1;
    }
    rec_tfds_path path = rec_tfds_path_of(schema, index);
    for (size_t i = 0; i < path.count; i++) {
        char *name = rec_strndup((const char *)path.names[i].data, path.names[i].size);
        json_object *node = rec_json_get(dict, name, json_type_object);
        if (i + 1 == path.count)
            rec_json_set(dict, name, shared_description(known, &spec));
        else if (!node)
            dict = make_dict(rec_json_set(dict, name, rec_json_object()));
        else
            dict = rec_json_get(rec_json_get(node, "featuresDict", json_type_object), "features",
                                json_type_object);
        free(name);
    }
}

static rec_status add_features(json_object *dict, json_object *known, const rec_schema *schema,
                               rec_error *err)
{
    for (size_t i = 0; i < schema->keys.count; i++) {
        const char *key = (const char *)schema->keys.items[i].data;
        const rec_feature_spec *spec = &schema->features[i];
        if (spec->feature_list)
            return fail_key(key, "it is a feature list, and TFDS does not read SequenceExamples",
                            err);
        if (strlen(key) != schema->keys.items[i].size)
            return fail_key(key, "it holds a zero byte", err);
        if (!*key && spec->type != REC_TYPE_ANY)
            return fail_key(key, "it is empty", err);
        if (spec->type != REC_TYPE_ANY)
            add_feature(dict, known, schema, i);
    }
    if (json_object_object_length(dict) == 0)
        return rec_fail(err, REC_BAD_DATA, "TFDS needs features, but no record has a value");
    return REC_OK;
}

rec_status rec_tfds_features(const rec_schema *schema, json_object **features, rec_error *err)
{
    *features = rec_json_object();
    json_object *known = rec_json_object();
    rec_status status = add_features(make_dict(*features), known, schema, err);
    json_object_put(known);
    if (status != REC_OK) {
        json_object_put(*features);
        *features = NULL;
    }
    return status;
}

size_t rec_tfds_features_bytes(const rec_names *keys)
{
    /* A key's entry and text, the indentation that each level adds, and a dictionary. */
    const size_t key_bytes = 420, level_bytes = 80, dict_bytes = 3200;
    rec_names dicts = {0};
    size_t bytes = 0;
    for (size_t i = 0; i < keys->count; i++) {
        rec_view key = keys->items[i];
        bytes += key_bytes + 2 * key.size;
        for (size_t at = 0, levels = 0; at < key.size && levels < REC_TFDS_MAX_DEPTH; at++) {
            if (key.data[at] != '/')
                continue;
            rec_names_add(&dicts, rec_view_of(key.data, at));
            bytes += level_bytes;
            levels++;
        }
    }
    bytes += dicts.count * dict_bytes;
    rec_names_free(&dicts);
    return bytes;
}

rec_status rec_tfds_infer_schema(const rec_inference *inference, rec_schema *schema, rec_error *err)
{
    const char *conflict = rec_inference_conflict(inference);
    if (conflict) {
        rec_error_set(err, REC_BAD_DATA, "TFDS needs one type for each key, but \"%s\" has several",
                      conflict);
        return rec_hint(err, "rec-stat names the records that differ");
    }
    rec_inference_schema(inference, schema);
    for (size_t i = 0; i < schema->keys.count; i++) {
        rec_feature_spec *spec = &schema->features[i];
        if (spec->optional) {
            spec->rank = 1;
            spec->shape[0] = REC_ANY_LENGTH;
        }
        /* A palette counts as three here. rec_tfds_fit_images has the closer look. */
        spec->channels = 0;
    }
    return REC_OK;
}

char *rec_labels_file_name(rec_view key)
{
    rec_view ragged = rec_view_text("/ragged_flat_values");
    if (key.size > ragged.size &&
        rec_view_equal(rec_view_from(key, key.size - ragged.size), ragged))
        key.size -= ragged.size;
    char *name = rec_format("%.*s" REC_TFDS_LABELS_SUFFIX, (int)key.size, (const char *)key.data);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '-';
    return name;
}

void rec_labels_format(const rec_strings *labels, rec_buf *text)
{
    for (size_t i = 0; i < labels->count; i++)
        rec_buf_printf(text, "%s\n", labels->items[i]);
}
