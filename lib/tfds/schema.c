#include "tfds/schema.h"

#include "base/alloc.h"
#include "example/pixels.h"
#include "store/path.h"
#include "tfds/info.h"
#include "tfds/names.h"

#include <stdlib.h>

typedef struct {
    rec_schema *schema;
    rec_strings *unchecked;
    /* The lengths of the Sequences that enclose the node, the outermost first. */
    int64_t lengths[REC_MAX_RANK];
    size_t depth;
    const char *first_in_sequence; /* whose length the others in the outermost one must have */
    uint64_t name_slashes;         /* of the node's key */
} walk;

/* How one value of a feature is stored. */
typedef struct {
    rec_feature_spec spec;
    int64_t shape[2 * REC_MAX_RANK];
    size_t rank;
} leaf;

/* Beside those of example/dtype.h. */
static const struct {
    const char *name;
    rec_type type;
} dtypes[] = {
    {"bool", REC_TYPE_BOOL}, {"bfloat16", REC_TYPE_FLOAT}, {"string", REC_TYPE_BYTES},
    {"str", REC_TYPE_BYTES}, {"object", REC_TYPE_BYTES},
};

/* Protobuf's JSON takes a field in camelCase or in snake_case. */
static json_object *member(json_object *object, const char *camel, const char *snake)
{
    json_object *value = json_object_object_get(object, camel);
    return value ? value : json_object_object_get(object, snake);
}

/* An absent integer is 0, and one that is present may be a string. */
static bool read_integer(json_object *value, int64_t *integer)
{
    const char *text = value ? json_object_get_string(value) : "0";
    char *end;
    *integer = strtoll(text, &end, 10);
    return end != text && *end == '\0';
}

static rec_status malformed(const char *key, const char *what, rec_error *err)
{
    return rec_fail(err, REC_BAD_DATA, "feature \"%s\": %s", key, what);
}

static rec_status read_shape(json_object *content, const char *key, leaf *value, rec_error *err)
{
    json_object *sizes =
        json_object_object_get(json_object_object_get(content, "shape"), "dimensions");
    value->rank = rec_json_length(sizes);
    if (value->rank > REC_MAX_RANK)
        return rec_fail(err, REC_LIMIT, "feature \"%s\" has more than %d dimensions", key,
                        REC_MAX_RANK);
    for (size_t i = 0; i < value->rank; i++) {
        if (!read_integer(json_object_array_get_idx(sizes, i), &value->shape[i]) ||
            value->shape[i] < REC_ANY_LENGTH)
            return malformed(key, "its shape is malformed", err);
    }
    return REC_OK;
}

static char *child_key(const char *key, const char *name)
{
    return rec_format("%s%s%s", key, *key ? "/" : "", name);
}

/* Returns the schema's own copy of the key. */
static const char *add_spec(walk *w, const char *key, const leaf *value)
{
    rec_feature_spec *spec = rec_schema_feature(w->schema, rec_view_text(key));
    rec_feature_spec_free(spec);
    *spec = value->spec;
    spec->name_slashes = w->name_slashes;
    bool variable = true;
    if (rec_feature_spec_set_shape(spec, value->shape, value->rank))
        spec->optional |= rec_feature_spec_row_values(spec, &variable) == 0;
    spec->optional |= variable;
    /* Packed numbers are one value of bytes, however few they are. */
    if (spec->type == REC_TYPE_PACKED)
        spec->optional = value->spec.optional;
    return (const char *)w->schema->keys.items[spec - w->schema->features].data;
}

static void relate(walk *w, const char *key, rec_relation relation, const char *other)
{
    if (key != other)
        rec_schema_feature(w->schema, rec_view_text(key))->related[relation] = rec_strdup(other);
}

static void add_outer_dimension(leaf *value, int64_t length)
{
    memmove(value->shape + 1, value->shape, value->rank++ * sizeof *value->shape);
    value->shape[0] = length;
}

/* Sequences of Sequences are stored flat, with the lengths of the rows at each level. */
static const char *add_ragged(walk *w, const char *key, leaf value)
{
    const leaf lengths = {{.type = REC_TYPE_INT64, .min.set = true}, {REC_ANY_LENGTH}, 1};
    add_outer_dimension(&value, REC_ANY_LENGTH);
    char *name = child_key(key, "ragged_flat_values");
    const char *inner = add_spec(w, name, &value);
    free(name);
    for (size_t level = w->depth - 1; level-- > 0;) {
        name = rec_format("%s/ragged_row_lengths_%zu", key, level);
        const char *outer = add_spec(w, name, &lengths);
        relate(w, outer, REC_ROW_LENGTHS_OF, inner);
        inner = outer;
        free(name);
    }
    return inner;
}

static rec_status add_leaf(walk *w, const char *key, leaf value, rec_error *err)
{
    if (w->schema->keys.count >= REC_MAX_KEYS)
        return rec_fail(err, REC_LIMIT, "more than %d features", REC_MAX_KEYS);
    if (w->depth == 1)
        add_outer_dimension(&value, w->lengths[0]);
    const char *added = w->depth > 1 ? add_ragged(w, key, value) : add_spec(w, key, &value);
    if (w->depth == 0 || w->lengths[0] != REC_ANY_LENGTH || value.spec.optional ||
        !rec_schema_find(w->schema, rec_view_text(added))->has_shape)
        return REC_OK;
    if (w->first_in_sequence)
        relate(w, added, REC_SAME_LENGTH_AS, w->first_in_sequence);
    else
        w->first_in_sequence = added;
    return REC_OK;
}

static rec_status add_child(walk *w, const char *key, const char *name, leaf value, rec_error *err)
{
    char *child = child_key(key, name);
    rec_status status = add_leaf(w, child, value, err);
    free(child);
    return status;
}

static rec_status leave_unchecked(walk *w, const char *key)
{
    rec_strings_add(w->unchecked, key);
    return REC_OK;
}

static const leaf one_string = {.spec.type = REC_TYPE_BYTES};

/* In a Sequence each step would be a value of its own, and two lengths need a key for the shape. */
static bool is_one_packed_value(const walk *w, const char *encoding, const leaf *value)
{
    return w->depth == 0 && strcasecmp(encoding, "bytes") == 0 &&
           rec_feature_spec_set_shape(&(rec_feature_spec){0}, value->shape, value->rank);
}

static rec_status add_encoded_tensor(walk *w, const char *key, const leaf *value, rec_error *err)
{
    leaf bytes = {.spec = {.type = REC_TYPE_BYTES, .optional = value->spec.optional}};
    leaf shape = {{.type = REC_TYPE_INT64, .optional = value->spec.optional, .min.set = true},
                  {(int64_t)value->rank},
                  1};
    size_t variable = 0;
    for (size_t i = 0; i < value->rank; i++)
        variable += value->shape[i] == REC_ANY_LENGTH;
    if (variable < 2)
        return add_leaf(w, key, bytes, err);
    REC_TRY(add_child(w, key, "shape", shape, err));
    return add_child(w, key, "value", bytes, err);
}

static rec_status add_tensor(walk *w, json_object *content, const char *key, rec_error *err)
{
    const char *dtype = rec_json_text(content, "dtype");
    const char *encoding = rec_json_text(content, "encoding");
    leaf value = {.spec.optional = rec_json_bool(content, "optional")};
    if (!dtype)
        return malformed(key, "it has no dtype", err);
    REC_TRY(read_shape(content, key, &value, err));
    if (json_object_get_boolean(member(content, "lazyDecode", "lazy_decode")))
        return add_leaf(w, key, one_string, err);
    bool encoded = encoding && *encoding && strcasecmp(encoding, "none") != 0;
    rec_dtype element = rec_dtype_find(rec_view_text(dtype));
    if (element && (!encoded || is_one_packed_value(w, encoding, &value))) {
        rec_feature_spec_set_numbers(&value.spec, element, encoded);
        return add_leaf(w, key, value, err);
    }
    if (encoded)
        return add_encoded_tensor(w, key, &value, err);
    for (size_t i = 0; i < REC_COUNT(dtypes); i++) {
        if (strcmp(dtype, dtypes[i].name) == 0) {
            value.spec.type = dtypes[i].type;
            return add_leaf(w, key, value, err);
        }
    }
    return leave_unchecked(w, key);
}

static rec_status add_label(walk *w, json_object *content, const char *key, rec_error *err)
{
    int64_t classes;
    if (!read_integer(member(content, "numClasses", "num_classes"), &classes) || classes < 0)
        return malformed(key, "its numClasses is malformed", err);
    leaf value = {.spec = {REC_TYPE_LABEL, .classes = (uint64_t)classes, .allow_unlabeled = true}};
    return add_leaf(w, key, value, err);
}

static rec_status add_text(walk *w, json_object *content, const char *key, rec_error *err)
{
    (void)content;
    return add_leaf(w, key, one_string, err);
}

/* TFDS converts the channels and the depth, so of an image's size only two sides can be wrong. */
static leaf image_of_size(json_object *content, const int64_t *sizes, size_t rank)
{
    const char *dtype = rec_json_text(content, "dtype");
    leaf image = {.spec = {.type = REC_TYPE_IMAGE, .no_gif = true}};
    if (rank >= 2) {
        image.spec.height = (uint64_t)REC_MAX(sizes[0], 0);
        image.spec.width = (uint64_t)REC_MAX(sizes[1], 0);
    }
    if (rank == 3)
        image.spec.pixels = sizes[2] < 0 ? REC_PIXELS_OWN : rec_pixels_of_channels(sizes[2]);
    if (json_object_get_boolean(member(content, "useColormap", "use_colormap")))
        image.spec.pixels = REC_PIXELS_INDEXES;
    if (dtype && strcmp(dtype, "uint16") == 0)
        image.spec.dtype = REC_DTYPE_UINT16;
    /* Each float lies in the four bytes of a pixel. */
    if (dtype && strcmp(dtype, "float32") == 0)
        image.spec.pixels = REC_PIXELS_RGBA;
    return image;
}

static rec_status add_image(walk *w, json_object *content, const char *key, rec_error *err)
{
    leaf declared = {0};
    REC_TRY(read_shape(content, key, &declared, err));
    return add_leaf(w, key, image_of_size(content, declared.shape, declared.rank), err);
}

static rec_status enter_sequence(walk *w, int64_t length, const char *key, rec_error *err)
{
    if (w->depth == REC_MAX_RANK)
        return rec_fail(err, REC_LIMIT, "feature \"%s\" nests more than %d Sequences", key,
                        REC_MAX_RANK);
    if (w->depth == 0)
        w->first_in_sequence = NULL;
    w->lengths[w->depth++] = length;
    return REC_OK;
}

static rec_status add_video(walk *w, json_object *content, const char *key, rec_error *err)
{
    leaf declared = {.shape = {REC_ANY_LENGTH}};
    REC_TRY(read_shape(content, key, &declared, err));
    REC_TRY(enter_sequence(w, declared.shape[0], key, err));
    REC_TRY(add_leaf(w, key, image_of_size(content, declared.shape + 1, declared.rank == 4 ? 3 : 0),
                     err));
    w->depth--;
    return REC_OK;
}

static rec_status add_translation(walk *w, json_object *content, const char *key, rec_error *err)
{
    if (json_object_get_boolean(
            member(content, "variableLanguagesPerExample", "variable_languages_per_example"))) {
        REC_TRY(enter_sequence(w, REC_ANY_LENGTH, key, err));
        REC_TRY(add_child(w, key, "language", one_string, err));
        REC_TRY(add_child(w, key, "translation", one_string, err));
        w->depth--;
        return REC_OK;
    }
    json_object *languages = json_object_object_get(content, "languages");
    for (size_t i = 0; i < rec_json_length(languages); i++) {
        const char *language = rec_json_as_text(json_object_array_get_idx(languages, i));
        if (!language)
            return malformed(key, "its languages are malformed", err);
        REC_TRY(add_child(w, key, language, one_string, err));
    }
    return REC_OK;
}

static rec_status add_node(walk *w, json_object *node, const char *key, rec_error *err);

static rec_status add_sequence(walk *w, json_object *content, const char *key, rec_error *err)
{
    int64_t length;
    if (!read_integer(json_object_object_get(content, "length"), &length) ||
        length < REC_ANY_LENGTH)
        return malformed(key, "its length is malformed", err);
    REC_TRY(enter_sequence(w, length, key, err));
    REC_TRY(add_node(w, json_object_object_get(content, "feature"), key, err));
    w->depth--;
    return REC_OK;
}

/* The bits of those slashes of `key` that lie in its last name. */
static uint64_t slashes_in_name(const char *key, const char *name)
{
    const char *start = key + strlen(key) - strlen(name);
    uint64_t bits = 0;
    for (size_t slash = 0; (key = strchr(key, '/')); key++, slash++)
        bits |= key >= start ? rec_slash_bit(slash) : 0;
    return bits;
}

static rec_status add_dict(walk *w, json_object *content, const char *key, rec_error *err)
{
    json_object *features = rec_json_get(content, "features", json_type_object);
    json_object_iter child;
    if (!features && json_object_object_get(content, "features"))
        return malformed(key, "its features are malformed", err);
    if (!features)
        return REC_OK;
    json_object_object_foreachC(features, child)
    {
        char *name = child_key(key, child.key);
        uint64_t outer = w->name_slashes;
        w->name_slashes |= slashes_in_name(name, child.key);
        rec_status status = add_node(w, child.val, name, err);
        w->name_slashes = outer;
        free(name);
        REC_TRY(status);
    }
    return REC_OK;
}

/*
 * Before TFDS 4.5 a node had a "type" and a "content". It is put into today's form, and its
 * children keep theirs until they are reached:
 *
 *   {"type": "....Tensor", "content": {"shape": [null, 2], "dtype": "int32"}}
 *   {"pythonClassName": "....Tensor", "tensor": {"shape": {"dimensions": [-1, 2]}, "dtype": ...}}
 */

/* Each fills `to` from the old content, and is false if that is malformed. */
typedef bool convert_fn(json_object *from, json_object *to);

static bool copy_members(json_object *from, json_object *to)
{
    json_object_iter member;
    json_object_object_foreachC(from, member)
    {
        rec_json_set(to, member.key, json_object_get(member.val));
    }
    return true;
}

static bool convert_dict(json_object *from, json_object *to)
{
    rec_json_set(to, "features", json_object_get(from));
    return true;
}

/* Python's None, for a length that varies, became -1. */
static json_object *length_of(json_object *old)
{
    return old ? json_object_get(old) : rec_allocated(json_object_new_int(-1));
}

static bool convert_sequence(json_object *from, json_object *to)
{
    copy_members(from, to);
    rec_json_set(to, "length", length_of(json_object_object_get(from, "length")));
    return true;
}

static bool convert_shaped(json_object *from, json_object *to)
{
    json_object *sizes = rec_json_get(from, "shape", json_type_array);
    copy_members(from, to);
    json_object *shape = rec_json_set(to, "shape", rec_json_object());
    json_object *dimensions = rec_json_set(shape, "dimensions", rec_json_array());
    for (size_t i = 0; i < rec_json_length(sizes); i++)
        rec_json_push(dimensions, length_of(json_object_array_get_idx(sizes, i)));
    return sizes != NULL;
}

/* Its class fixes the type and the shape, so they need not be there. */
static bool convert_box(json_object *from, json_object *to)
{
    (void)from;
    rec_json_set_text(to, "dtype", "float32");
    json_object *shape = rec_json_set(to, "shape", rec_json_object());
    rec_json_push(rec_json_set(shape, "dimensions", rec_json_array()), rec_json_new_count(4));
    return true;
}

static bool convert_any_languages(json_object *from, json_object *to)
{
    rec_json_set_bool(to, "variableLanguagesPerExample", true);
    return copy_members(from, to);
}

static const struct {
    const char *class, *kind;
    convert_fn *convert;
} classes[] = {
    {".FeaturesDict", "featuresDict", convert_dict},
    {".Sequence", "sequence", convert_sequence},
    {".Dataset", "sequence", convert_sequence},
    {".Tensor", "tensor", convert_shaped},
    {".Scalar", "scalar", copy_members},
    {".Audio", "audio", convert_shaped},
    {".BBoxFeature", "boundingBox", convert_box},
    {".ClassLabel", "classLabel", copy_members},
    {".Text", "text", copy_members},
    {".Image", "image", convert_shaped},
    {".LabeledImage", "image", convert_shaped},
    {".Video", "video", convert_shaped},
    {".Translation", "translation", copy_members},
    {".TranslationVariableLanguages", "translation", convert_any_languages},
};

/* With "proto_cls" the content has today's form already, as an object or as the text of one. */
static json_object *content_of(json_object *node)
{
    const char *text = rec_json_text(node, "proto_cls") ? rec_json_text(node, "content") : NULL;
    json_object *content = NULL;
    rec_error ignored = {0};
    if (!text)
        return json_object_get(rec_json_get(node, "content", json_type_object));
    return rec_json_parse(rec_view_text(text), "", &content, &ignored) == REC_OK ? content : NULL;
}

/* The caller releases it. An unknown class gives a name and no content; a malformed node, NULL. */
static json_object *modernise(json_object *node)
{
    const char *class = rec_json_text(node, "type");
    json_object *content = content_of(node);
    if (!content)
        return NULL;
    json_object *modern = rec_json_object();
    rec_json_set_text(modern, "pythonClassName", class);
    /* Text with an encoder is stored as tokens of a vocabulary that is elsewhere. */
    bool known = !json_object_object_get(content, "use_encoder"), sound = true;
    for (size_t i = 0; known && i < REC_COUNT(classes); i++) {
        convert_fn *convert = rec_json_text(node, "proto_cls") ? copy_members : classes[i].convert;
        if (rec_ends_with(class, classes[i].class))
            sound = convert(content, rec_json_set(modern, classes[i].kind, rec_json_object()));
    }
    json_object_put(content);
    if (!sound)
        json_object_put(modern);
    return sound ? modern : NULL;
}

static rec_status add_legacy_node(walk *w, json_object *node, const char *key, rec_error *err)
{
    json_object *modern = modernise(node);
    if (!modern)
        return malformed(key, "its content is malformed", err);
    rec_status status = add_node(w, modern, key, err);
    json_object_put(modern);
    return status;
}

static rec_status add_node(walk *w, json_object *node, const char *key, rec_error *err)
{
    static const struct {
        const char *camel, *snake;
        rec_status (*add)(walk *w, json_object *content, const char *key, rec_error *err);
    } kinds[] = {
        {"featuresDict", "features_dict", add_dict},
        {"sequence", "sequence", add_sequence},
        {"tensor", "tensor", add_tensor},
        {"scalar", "scalar", add_tensor},
        {"audio", "audio", add_tensor},
        {"boundingBox", "bounding_box", add_tensor},
        {"classLabel", "class_label", add_label},
        {"text", "text", add_text},
        {"image", "image", add_image},
        {"video", "video", add_video},
        {"translation", "translation", add_translation},
    };
    const char *class = rec_json_as_text(member(node, "pythonClassName", "python_class_name"));
    if (!class && rec_json_text(node, "type"))
        return add_legacy_node(w, node, key, err);
    if (!class)
        return malformed(key, "it has no pythonClassName", err);
    /* Another's subclass may store what it likes. */
    if (!rec_starts_with(class, "tensorflow_datasets.core.features."))
        return leave_unchecked(w, key);
    for (size_t i = 0; i < REC_COUNT(kinds); i++) {
        json_object *content = member(node, kinds[i].camel, kinds[i].snake);
        if (json_object_is_type(content, json_type_object))
            return kinds[i].add(w, content, key, err);
    }
    return leave_unchecked(w, key);
}

rec_status rec_schema_from_tfds(json_object *features, const char *path, rec_schema *schema,
                                rec_strings *unchecked, rec_error *err)
{
    walk w = {.schema = schema, .unchecked = unchecked};
    return add_node(&w, features, "", err) == REC_OK ? REC_OK : rec_error_prefix(err, "%s", path);
}

rec_status rec_tfds_load_rules(rec_store *store, const char *directory, rec_schema *schema,
                               rec_strings *unchecked, rec_error *err)
{
    char *path = rec_path_join(directory, REC_TFDS_FEATURES);
    json_object *features = NULL;
    rec_status status = rec_store_read_json(store, path, &features, err);
    if (status == REC_OK)
        status = rec_schema_from_tfds(features, path, schema, unchecked, err);
    json_object_put(features);
    free(path);
    return status;
}
