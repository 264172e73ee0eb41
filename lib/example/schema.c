#include "example/schema.h"

#include "base/alloc.h"

#include <stdlib.h>

static const struct {
    rec_kind kind;
    const char *names[4]; /* ours, then what people who come from NumPy or TensorFlow type */
} types[] = {
    [REC_TYPE_ANY] = {REC_KIND_NONE, {"any"}},
    [REC_TYPE_INT64] = {REC_KIND_INT64, {"int64", "int"}},
    [REC_TYPE_FLOAT] = {REC_KIND_FLOAT, {"float"}},
    [REC_TYPE_BYTES] = {REC_KIND_BYTES, {"bytes"}},
    [REC_TYPE_TEXT] = {REC_KIND_BYTES, {"text", "string", "str"}},
    [REC_TYPE_BOOL] = {REC_KIND_INT64, {"bool"}},
    [REC_TYPE_LABEL] = {REC_KIND_INT64, {"label"}},
    [REC_TYPE_IMAGE] = {REC_KIND_BYTES, {"image"}},
    [REC_TYPE_FILE] = {REC_KIND_BYTES, {"file"}},
    [REC_TYPE_JSON] = {REC_KIND_BYTES, {"json"}},
    [REC_TYPE_PACKED] = {REC_KIND_BYTES, {"packed numbers"}},
};

rec_kind rec_type_kind(rec_type type)
{
    return types[type].kind;
}

const char *rec_type_name(rec_type type)
{
    return types[type].names[0];
}

const char *rec_kind_name(rec_kind kind)
{
    static const char *const names[] = {"none", "bytes", "float", "int64"};
    return names[kind];
}

static const char *const pixel_names[] = {
    [REC_PIXELS_UNSAID] = "any", [REC_PIXELS_GREY] = "grey", [REC_PIXELS_OWN] = "own",
    [REC_PIXELS_RGB] = "rgb",    [REC_PIXELS_RGBA] = "rgba", [REC_PIXELS_INDEXES] = "indexes",
};

const char *rec_pixels_name(rec_pixels pixels)
{
    return pixel_names[pixels];
}

rec_status rec_pixels_parse(const char *name, rec_pixels *pixels, rec_error *err)
{
    for (size_t i = REC_PIXELS_GREY; name && i < REC_COUNT(pixel_names); i++) {
        if (strcmp(name, pixel_names[i]) == 0) {
            *pixels = (rec_pixels)i;
            return REC_OK;
        }
    }
    return rec_fail(err, REC_USAGE,
                    "the pixels of an image are grey, rgb, rgba, indexes or own, not \"%s\"",
                    name ? name : "");
}

static rec_dtype implied_dtype(rec_type type)
{
    return type == REC_TYPE_INT64   ? REC_DTYPE_INT64
           : type == REC_TYPE_FLOAT ? REC_DTYPE_FLOAT32
           : type == REC_TYPE_IMAGE ? REC_DTYPE_UINT8
                                    : REC_DTYPE_DEFAULT;
}

void rec_feature_spec_set_dtype(rec_feature_spec *spec, rec_dtype dtype)
{
    spec->dtype = dtype == implied_dtype(spec->type) ? REC_DTYPE_DEFAULT : dtype;
}

rec_dtype rec_feature_spec_dtype(const rec_feature_spec *spec)
{
    return spec->dtype ? spec->dtype : implied_dtype(spec->type);
}

void rec_feature_spec_set_numbers(rec_feature_spec *spec, rec_dtype dtype, bool packed)
{
    spec->type = packed                      ? REC_TYPE_PACKED
                 : rec_dtype_is_float(dtype) ? REC_TYPE_FLOAT
                                             : REC_TYPE_INT64;
    rec_feature_spec_set_dtype(spec, dtype);
}

/* TFDS can cast a uint64 to an int64, but its reader for NumPy cannot cast it back. */
bool rec_dtype_needs_packing(rec_dtype dtype)
{
    return dtype == REC_DTYPE_FLOAT64 || dtype == REC_DTYPE_UINT64;
}

const char *rec_feature_spec_type_name(const rec_feature_spec *spec)
{
    return spec->dtype && spec->type != REC_TYPE_IMAGE ? rec_dtypes[spec->dtype].name
                                                       : rec_type_name(spec->type);
}

static bool read_type_name(rec_view name, rec_feature_spec *spec)
{
    rec_dtype dtype = rec_dtype_find(name);
    if (dtype) {
        rec_feature_spec_set_numbers(spec, dtype, rec_dtype_needs_packing(dtype));
        return true;
    }
    spec->dtype = REC_DTYPE_DEFAULT;
    for (spec->type = REC_TYPE_ANY; spec->type < REC_TYPE_PACKED; spec->type++) {
        for (const char *const *known = types[spec->type].names; *known; known++)
            if (rec_view_equal(name, rec_view_text(*known)))
                return true;
    }
    return false;
}

bool rec_feature_spec_set_shape(rec_feature_spec *spec, const int64_t *shape, size_t rank)
{
    if (rank > REC_MAX_RANK)
        return false;
    int64_t values = 1;
    unsigned variable = 0;
    for (size_t i = 0; i < rank; i++) {
        if (shape[i] == REC_ANY_LENGTH)
            variable++;
        else if (shape[i] < 0 || shape[i] > INT32_MAX || (values *= shape[i]) > INT32_MAX)
            return false;
    }
    if (variable > 1 || (variable == 1 && values == 0))
        return false;
    spec->has_shape = true;
    spec->rank = (unsigned)rank;
    for (size_t i = 0; i < rank; i++)
        spec->shape[i] = shape[i];
    return true;
}

uint64_t rec_feature_spec_row_values(const rec_feature_spec *spec, bool *variable)
{
    uint64_t values = 1;
    *variable = !spec->has_shape;
    for (unsigned i = 0; i < spec->rank; i++) {
        if (spec->shape[i] == REC_ANY_LENGTH)
            *variable = true;
        else
            values *= (uint64_t)spec->shape[i];
    }
    return values;
}

uint64_t rec_feature_spec_classes(const rec_feature_spec *spec)
{
    return spec->labels.count > 0 ? spec->labels.count : spec->classes;
}

/* Reads `[3,-1]` or `[]`, and moves past it. */
static bool parse_shape(const char **text, rec_feature_spec *spec)
{
    int64_t shape[REC_MAX_RANK] = {REC_ANY_LENGTH};
    size_t rank = 0;
    const char *at = *text;
    if (at[1] == ']') {
        *text = at + 2;
        return rec_feature_spec_set_shape(spec, shape, 1);
    }
    do {
        char *end;
        if (rank == REC_MAX_RANK)
            return false;
        shape[rank++] = strtoll(at + 1, &end, 10);
        if (end == at + 1)
            return false;
        at = end + strspn(end, " ");
    } while (*at == ',');
    if (*at != ']')
        return false;
    *text = at + 1;
    return rec_feature_spec_set_shape(spec, shape, rank);
}

static bool parse_labels(const char *text, rec_strings *labels)
{
    rec_names seen = {0};
    bool good;
    do {
        text += 1 + strspn(text + 1, " ");
        size_t whole = strcspn(text, ","), size = whole;
        while (size > 0 && text[size - 1] == ' ')
            size--;
        good = size > 0 && rec_names_add(&seen, rec_view_of(text, size)) == labels->count;
        rec_strings_take(labels, rec_strndup(text, size));
        text += whole;
    } while (good && *text == ',');
    rec_names_free(&seen);
    return good;
}

rec_status rec_feature_spec_parse(const char *text, rec_feature_spec *spec, rec_error *err)
{
    const char *rest = text + strcspn(text, "[:");
    if (!read_type_name(rec_view_of(text, (size_t)(rest - text)), spec)) {
        rec_error_set(err, REC_USAGE, "unknown type \"%s\"", text);
        return rec_hint(err,
                        "the types are int64, float, bytes, text, json, bool, label, image, "
                        "file and any, and NumPy's names for numbers, such as uint8 and float64");
    }
    if (*rest == '[' && (!parse_shape(&rest, spec) || (*rest != '\0' && *rest != ':'))) {
        rec_error_set(err, REC_USAGE, "bad shape in type \"%s\"", text);
        return rec_hint(err,
                        "write [3], [-1,4] or [] for a list: up to %d dimensions, of which "
                        "one may be -1",
                        REC_MAX_RANK);
    }
    if (*rest == '\0')
        return REC_OK;
    if (spec->type == REC_TYPE_IMAGE)
        return rec_pixels_parse(rest + 1, &spec->pixels, err);
    rec_strings_free(&spec->labels);
    spec->labels = (rec_strings){0};
    if (spec->type == REC_TYPE_LABEL && parse_labels(rest, &spec->labels))
        return REC_OK;
    rec_error_set(err, REC_USAGE, "bad class names in type \"%s\"", text);
    return rec_hint(err, "only a label takes names, each of them once: label:cat,dog");
}

void rec_feature_spec_free(rec_feature_spec *spec)
{
    rec_strings_free(&spec->labels);
    rec_names_free(&spec->allowed);
    for (size_t i = 0; i < REC_RELATION_COUNT; i++)
        free(spec->related[i]);
    *spec = (rec_feature_spec){0};
}

rec_feature_spec *rec_schema_feature(rec_schema *schema, rec_view key)
{
    size_t count = schema->keys.count;
    size_t index = rec_names_add(&schema->keys, key);
    return index == count ? REC_APPEND(schema->features, count) : &schema->features[index];
}

const rec_feature_spec *rec_schema_find(const rec_schema *schema, rec_view key)
{
    size_t index = rec_names_find(&schema->keys, key);
    return index == REC_NAME_ABSENT ? NULL : &schema->features[index];
}

void rec_schema_free(rec_schema *schema)
{
    for (size_t i = 0; i < schema->keys.count; i++)
        rec_feature_spec_free(&schema->features[i]);
    free(schema->features);
    rec_names_free(&schema->keys);
    rec_charge_free(&schema->charge);
    *schema = (rec_schema){0};
}
