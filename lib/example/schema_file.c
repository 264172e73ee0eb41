/*
 * Reads and writes schema files. People edit these, so whatever would have no effect is an error,
 * and what is written has a feature a line, and no field that says nothing.
 */
#include "base/alloc.h"
#include "example/near_miss.h"
#include "example/schema_store.h"
#include "json/escape.h"
#include "json/json.h"

#include <inttypes.h>
#include <math.h>

/* A class or an allowed value, beside its text: here, and in the table that looks it up. */
#define NAME_BYTES 96
/* What a tool may go on to make of each key, for which the advice on --memory leaves room. */
#define TOOL_KEY_BYTES (3 * REC_KIB)

#define TYPE_BIT(name) (1U << REC_TYPE_##name)
#define EVERY_TYPE (~0U)
#define LISTED_NUMBERS (TYPE_BIT(INT64) | TYPE_BIT(FLOAT))
#define NUMBERS (LISTED_NUMBERS | TYPE_BIT(PACKED))

static const char *const relation_names[] = {"same_length_as", "not_above", "row_lengths_of"};

/* A table ends with a zeroed row. */
typedef struct {
    const char *name;
    unsigned types; /* to which it applies */
} field;

static const field schema_fields[] = {
    {"version", EVERY_TYPE},
    {"description", EVERY_TYPE},
    {"features", EVERY_TYPE},
    {"min_records", EVERY_TYPE},
    {"max_records", EVERY_TYPE},
    {"allow_other_keys", EVERY_TYPE},
    {0},
};

static const field feature_fields[] = {
    {"type", EVERY_TYPE},
    {"description", EVERY_TYPE},
    {"optional", EVERY_TYPE},
    {"feature_list", EVERY_TYPE},
    {"shape", EVERY_TYPE},
    {"min_length", EVERY_TYPE},
    {"max_length", EVERY_TYPE},
    {"min_steps", EVERY_TYPE},
    {"max_steps", EVERY_TYPE},
    {"same_length_as", EVERY_TYPE},
    {"not_above", LISTED_NUMBERS},
    {"row_lengths_of", TYPE_BIT(INT64)},
    {"min", NUMBERS},
    {"max", NUMBERS},
    {"finite", TYPE_BIT(FLOAT) | TYPE_BIT(PACKED)},
    {"encoding", NUMBERS},
    {"allowed", TYPE_BIT(INT64) | TYPE_BIT(TEXT) | TYPE_BIT(BYTES)},
    {"labels", TYPE_BIT(LABEL)},
    {"classes", TYPE_BIT(LABEL)},
    {"allow_unlabeled", TYPE_BIT(LABEL)},
    {"height", TYPE_BIT(IMAGE)},
    {"width", TYPE_BIT(IMAGE)},
    {"channels", TYPE_BIT(IMAGE)},
    {"dtype", TYPE_BIT(IMAGE)},
    {"pixels", TYPE_BIT(IMAGE)},
    {"name_slashes", EVERY_TYPE},
    {0},
};

static rec_status check_fields(json_object *object, const field *fields, rec_type type,
                               rec_error *err)
{
    json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        const field *known = fields;
        while (known->name && strcmp(known->name, member.key) != 0)
            known++;
        if (known->types & 1U << type)
            continue;
        if (known->name)
            return rec_fail(err, REC_USAGE, "\"%s\" does not apply to type %s", member.key,
                            rec_type_name(type));
        rec_near_miss search = {.wanted = rec_view_text(member.key)};
        for (known = fields; known->name; known++)
            rec_near_miss_offer(&search, rec_view_text(known->name));
        rec_error_set(err, REC_USAGE, "unknown field \"%s\"", member.key);
        return rec_near_miss_hint(&search, err);
    }
    return REC_OK;
}

static bool has(json_object *object, const char *name)
{
    return json_object_object_get_ex(object, name, NULL);
}

static rec_status must_be(const char *name, const char *what, rec_error *err)
{
    return rec_fail(err, REC_USAGE, "\"%s\" must be %s", name, what);
}

/* The read_ functions leave their result alone if the field is absent. */
static rec_status read_flag(json_object *object, const char *name, bool *flag, rec_error *err)
{
    if (!has(object, name))
        return REC_OK;
    *flag = rec_json_bool(object, name);
    return rec_json_get(object, name, json_type_boolean) ? REC_OK
                                                         : must_be(name, "true or false", err);
}

static rec_status read_count(json_object *object, const char *name, uint64_t least, uint64_t *count,
                             rec_error *err)
{
    if (has(object, name) && (!rec_json_count(object, name, count) || *count < least))
        return must_be(name, least ? "a whole number above 0" : "a whole number, 0 or more", err);
    return REC_OK;
}

static rec_status read_range(json_object *object, const char *min, const char *max,
                             rec_count_range *range, rec_error *err)
{
    REC_TRY(read_count(object, min, 0, &range->min, err));
    REC_TRY(read_count(object, max, 0, &range->max, err));
    range->has_max = has(object, max);
    if (range->has_max && range->min > range->max)
        return rec_fail(err, REC_USAGE, "\"%s\" is above \"%s\"", min, max);
    return REC_OK;
}

/* json-c holds larger integers as unsigned, and would clamp them. */
static bool is_int64(json_object *value)
{
    return json_object_is_type(value, json_type_int) && json_object_get_uint64(value) <= INT64_MAX;
}

static rec_status read_bound(json_object *object, const char *name, rec_dtype dtype,
                             rec_bound *bound, rec_error *err)
{
    json_object *value;
    if (!json_object_object_get_ex(object, name, &value))
        return REC_OK;
    double real = rec_dtype_round(dtype, json_object_get_double(value));
    if (!rec_dtype_is_float(dtype) && !is_int64(value))
        return must_be(name, "an integer of 64 bits", err);
    if (!(is_int64(value) || json_object_is_type(value, json_type_double)) || !isfinite(real))
        return rec_fail(err, REC_USAGE, "\"%s\" must be a number that %s can hold", name,
                        rec_dtypes[dtype].name);
    *bound = (rec_bound){true, is_int64(value) ? json_object_get_int64(value) : 0, real};
    return REC_OK;
}

static rec_status read_bounds(json_object *object, rec_feature_spec *spec, rec_error *err)
{
    rec_dtype dtype = rec_feature_spec_dtype(spec);
    REC_TRY(read_bound(object, "min", dtype, &spec->min, err));
    REC_TRY(read_bound(object, "max", dtype, &spec->max, err));
    bool crossed = rec_dtype_is_float(dtype) ? spec->min.real > spec->max.real
                                             : spec->min.integer > spec->max.integer;
    if (spec->min.set && spec->max.set && crossed)
        return rec_fail(err, REC_USAGE, "\"min\" is above \"max\"");
    return REC_OK;
}

/* It decides the type, and so which other fields apply. */
static rec_status read_encoding(json_object *object, rec_feature_spec *spec, rec_error *err)
{
    const char *encoding = rec_json_text(object, "encoding");
    if (!has(object, "encoding") || !(NUMBERS & 1U << spec->type))
        return REC_OK;
    bool packed = encoding && strcmp(encoding, "bytes") == 0;
    if (!packed && (!encoding || strcmp(encoding, "none") != 0))
        return must_be("encoding", "\"bytes\" or \"none\"", err);
    rec_feature_spec_set_numbers(spec, rec_feature_spec_dtype(spec), packed);
    return REC_OK;
}

static rec_status read_pixel_type(json_object *object, rec_feature_spec *spec, rec_error *err)
{
    const char *name = rec_json_text(object, "dtype");
    if (!has(object, "dtype") || spec->type != REC_TYPE_IMAGE)
        return REC_OK;
    rec_dtype dtype = rec_dtype_find(rec_view_text(name ? name : ""));
    if (dtype != REC_DTYPE_UINT8 && dtype != REC_DTYPE_UINT16 && dtype != REC_DTYPE_FLOAT32)
        return must_be("dtype", "\"uint8\", \"uint16\" or \"float32\"", err);
    rec_feature_spec_set_dtype(spec, dtype);
    return REC_OK;
}

static rec_status read_shape(json_object *object, rec_feature_spec *spec, rec_error *err)
{
    if (!has(object, "shape"))
        return REC_OK;
    if (spec->has_shape)
        return rec_fail(err, REC_USAGE, "both \"type\" and \"shape\" give a shape");
    json_object *list = rec_json_get(object, "shape", json_type_array);
    int64_t shape[REC_MAX_RANK];
    size_t rank = 0;
    for (; rank < REC_MIN(rec_json_length(list), REC_MAX_RANK); rank++) {
        json_object *size = json_object_array_get_idx(list, rank);
        if (size && !is_int64(size))
            break;
        shape[rank] = size ? json_object_get_int64(size) : REC_ANY_LENGTH;
    }
    if (list && rank == rec_json_length(list) && rec_feature_spec_set_shape(spec, shape, rank))
        return REC_OK;
    return must_be("shape", "a list such as [], [3] or [-1, 4], with at most one -1", err);
}

/* Reads a list of distinct strings, or of distinct integers as their decimal text. */
static rec_status read_set(json_object *object, const char *name, bool integers, rec_names *set,
                           rec_error *err)
{
    json_object *list = rec_json_get(object, name, json_type_array);
    const char *what = integers ? "a list of integers" : "a list of strings";
    if (has(object, name) && rec_json_length(list) == 0)
        return must_be(name, what, err);
    for (size_t i = 0; i < rec_json_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        if (integers ? !is_int64(item) : !rec_json_as_text(item))
            return must_be(name, what, err);
        const char *text = json_object_get_string(item);
        if (rec_names_add(set, rec_view_text(text)) != i)
            return rec_fail(err, REC_USAGE, "\"%s\" lists \"%s\" twice", name, text);
    }
    return REC_OK;
}

static rec_status read_classes(json_object *object, rec_feature_spec *spec, rec_error *err)
{
    if (spec->labels.count > 0 && has(object, "labels"))
        return rec_fail(err, REC_USAGE, "both \"type\" and \"labels\" give class names");
    rec_names names = {0};
    rec_status status = read_set(object, "labels", false, &names, err);
    for (size_t i = 0; i < names.count; i++)
        rec_strings_add(&spec->labels, rec_names_text(&names, i));
    rec_names_free(&names);
    REC_TRY(status);
    REC_TRY(read_count(object, "classes", 1, &spec->classes, err));
    if (spec->classes > 0 && spec->classes != rec_feature_spec_classes(spec))
        return must_be("classes", "the number of labels", err);
    return read_flag(object, "allow_unlabeled", &spec->allow_unlabeled, err);
}

static rec_status read_relations(json_object *object, rec_feature_spec *spec, rec_error *err)
{
    for (rec_relation relation = 0; relation < REC_RELATION_COUNT; relation++) {
        const char *name = relation_names[relation], *other = rec_json_text(object, name);
        if (other)
            spec->related[relation] = rec_strdup(other);
        else if (has(object, name))
            return must_be(name, "the key of another feature", err);
    }
    return REC_OK;
}

static rec_status read_name_slashes(json_object *object, rec_feature_spec *spec, rec_error *err)
{
    json_object *list = rec_json_get(object, "name_slashes", json_type_array);
    bool sound = list || !has(object, "name_slashes");
    spec->lists_slashes = list != NULL;
    for (size_t i = 0; sound && i < rec_json_length(list); i++) {
        uint64_t slash;
        sound = rec_json_as_count(json_object_array_get_idx(list, i), &slash) && slash > 0;
        spec->name_slashes |= sound ? rec_slash_bit(slash - 1) : 0;
    }
    return sound ? REC_OK : must_be("name_slashes", "a list of numbers from 1, such as [1]", err);
}

/* A manifest gives a ragged list as the shape of its rows, with a -1 for each level. */
static bool read_ragged_shape(json_object *object, rec_feature_spec *spec)
{
    json_object *list = rec_json_get(object, "shape", json_type_array);
    size_t rank = rec_json_length(list), variable = 0;
    int64_t shape[REC_MAX_RANK] = {0};
    for (size_t i = 0; i < rank; i++) {
        json_object *size = json_object_array_get_idx(list, i);
        if (i == REC_MAX_RANK || !is_int64(size))
            return false;
        shape[i] = json_object_get_int64(size);
        if (shape[i] < REC_ANY_LENGTH || shape[i] > INT32_MAX)
            return false;
        variable += shape[i] == REC_ANY_LENGTH;
    }
    if (variable == 0)
        return false;
    memcpy(spec->shape, shape, sizeof shape);
    spec->rank = (unsigned)rank;
    return spec->has_shape = true;
}

static rec_status read_feature(json_object *value, bool stored, rec_feature_spec *spec,
                               rec_error *err)
{
    if (rec_json_as_text(value))
        return rec_feature_spec_parse(rec_json_as_text(value), spec, err);
    if (!json_object_is_type(value, json_type_object))
        return rec_fail(err, REC_USAGE,
                        "expected a type, or an object such as {\"type\": \"int64\"}");
    if (rec_json_text(value, "type"))
        REC_TRY(rec_feature_spec_parse(rec_json_text(value, "type"), spec, err));
    else if (has(value, "type"))
        return must_be("type", "a string", err);
    REC_TRY(read_encoding(value, spec, err));
    REC_TRY(read_pixel_type(value, spec, err));
    REC_TRY(stored ? read_flag(value, "no_gif", &spec->no_gif, err)
                   : check_fields(value, feature_fields, spec->type, err));
    REC_TRY(read_flag(value, "optional", &spec->optional, err));
    REC_TRY(read_flag(value, "feature_list", &spec->feature_list, err));
    REC_TRY(read_flag(value, "finite", &spec->finite, err));
    if (!stored || !read_ragged_shape(value, spec))
        REC_TRY(read_shape(value, spec, err));
    REC_TRY(read_range(value, "min_length", "max_length", &spec->length, err));
    REC_TRY(read_range(value, "min_steps", "max_steps", &spec->steps, err));
    if (!spec->feature_list && (spec->steps.min > 0 || spec->steps.has_max))
        return rec_fail(err, REC_USAGE, "only a feature with \"feature_list\": true has steps");
    REC_TRY(read_bounds(value, spec, err));
    REC_TRY(read_set(value, "allowed", spec->type == REC_TYPE_INT64, &spec->allowed, err));
    REC_TRY(read_classes(value, spec, err));
    REC_TRY(read_count(value, "height", 1, &spec->height, err));
    REC_TRY(read_count(value, "width", 1, &spec->width, err));
    REC_TRY(read_count(value, "channels", 1, &spec->channels, err));
    if (has(value, "pixels"))
        REC_TRY(rec_pixels_parse(rec_json_text(value, "pixels"), &spec->pixels, err));
    REC_TRY(read_name_slashes(value, spec, err));
    return read_relations(value, spec, err);
}

rec_status rec_feature_spec_load(json_object *fields, rec_feature_spec *spec, rec_error *err)
{
    return read_feature(fields, true, spec, err);
}

static rec_status check_relation(const rec_schema *schema, const rec_feature_spec *spec,
                                 rec_relation relation, rec_error *err)
{
    const char *name = relation_names[relation], *key = spec->related[relation];
    const rec_feature_spec *other = rec_schema_find(schema, rec_view_text(key));
    if (!other) {
        rec_near_miss search = {.wanted = rec_view_text(key)};
        for (size_t i = 0; i < schema->keys.count; i++)
            rec_near_miss_offer(&search, schema->keys.items[i]);
        rec_error_set(err, REC_USAGE, "\"%s\" names \"%s\", which is not in the schema", name, key);
        return rec_near_miss_hint(&search, err);
    }
    if (other == spec)
        return must_be(name, "the key of another feature", err);
    if (relation == REC_NOT_ABOVE && other->type != spec->type)
        return must_be(name, "the key of a feature of the same type", err);
    if (relation != REC_SAME_LENGTH_AS && (spec->feature_list || other->feature_list))
        return rec_fail(err, REC_USAGE, "\"%s\" does not apply to feature lists", name);
    return REC_OK;
}

static rec_status read_features(json_object *features, rec_schema *schema, rec_error *err)
{
    if (json_object_object_length(features) > REC_MAX_KEYS)
        return rec_fail(err, REC_LIMIT, "more than %d features", REC_MAX_KEYS);
    json_object_iter member;
    json_object_object_foreachC(features, member)
    {
        if (read_feature(member.val, false, rec_schema_feature(schema, rec_view_text(member.key)),
                         err))
            return rec_error_prefix(err, "feature \"%s\"", member.key);
    }
    for (size_t i = 0; i < schema->keys.count; i++) {
        const rec_feature_spec *spec = &schema->features[i];
        for (rec_relation relation = 0; relation < REC_RELATION_COUNT; relation++) {
            if (spec->related[relation] && check_relation(schema, spec, relation, err))
                return rec_error_prefix(err, "feature \"%s\"", rec_names_text(&schema->keys, i));
        }
    }
    return REC_OK;
}

static rec_status read_schema(json_object *json, rec_schema *schema, rec_error *err)
{
    uint64_t version = REC_SCHEMA_VERSION;
    bool allow_other_keys = true;
    REC_TRY(read_count(json, "version", 1, &version, err));
    if (version > REC_SCHEMA_VERSION) {
        rec_error_set(err, REC_UNSUPPORTED, "the schema has version %s, and this release reads %d",
                      rec_json_line(json_object_object_get(json, "version")), REC_SCHEMA_VERSION);
        return rec_hint(err, "upgrade reckit");
    }
    REC_TRY(check_fields(json, schema_fields, REC_TYPE_ANY, err));
    REC_TRY(read_range(json, "min_records", "max_records", &schema->records, err));
    REC_TRY(read_flag(json, "allow_other_keys", &allow_other_keys, err));
    schema->closed = !allow_other_keys;
    json_object *features = rec_json_get(json, "features", json_type_object);
    return features ? read_features(features, schema, err)
                    : must_be("features", "an object with a member for each key", err);
}

/* While the text is read it is a tree too, in which json-c gives even an empty object 16 slots. */
static size_t parsing_bytes(rec_view text)
{
    size_t bytes = text.size;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t mark = text.data[i];
        bytes += mark == '{' ? 800 : mark == '[' ? 350 : mark == ':' ? 200 : mark == ',' ? 120 : 0;
    }
    return bytes;
}

static size_t kept_bytes(const rec_schema *schema, rec_view text)
{
    size_t names = 0;
    for (size_t i = 0; i < schema->keys.count; i++)
        names += schema->features[i].labels.count + schema->features[i].allowed.count;
    return text.size + schema->keys.count * REC_SCHEMA_KEY_BYTES + names * NAME_BYTES;
}

rec_status rec_schema_parse(rec_view text, const char *path, rec_schema *schema, rec_error *err)
{
    json_object *json = NULL;
    size_t bytes = parsing_bytes(text);
    if (rec_charge_table(&schema->charge, bytes, "the schema", err) != REC_OK)
        return rec_budget_advise("a schema of this size", bytes + REC_MAX_KEYS * TOOL_KEY_BYTES,
                                 err);
    if (rec_json_parse(text, path, &json, err) != REC_OK)
        err->status = REC_USAGE;
    else if (!rec_is_utf8(text))
        rec_error_set(err, REC_USAGE, "\"%s\" is not UTF-8 text", path);
    else if (read_schema(json, schema, err) != REC_OK)
        rec_error_prefix(err, "%s", path);
    json_object_put(json);
    if (err->status == REC_OK)
        return rec_charge_table(&schema->charge, kept_bytes(schema, text), "the schema", err);
    return rec_hint(err, "reckit-schema(5) describes the format; rec-stat --emit-schema writes a "
                         "schema to start from");
}

static void add_flag(rec_buf *text, const char *name, bool set)
{
    if (set)
        rec_buf_printf(text, ", \"%s\": true", name);
}

static void add_count(rec_buf *text, const char *name, uint64_t count, bool set)
{
    if (set)
        rec_buf_printf(text, ", \"%s\": %" PRIu64, name, count);
}

static void add_range(rec_buf *text, const char *min, const char *max, const rec_count_range *range)
{
    add_count(text, min, range->min, range->min > 0);
    add_count(text, max, range->max, range->has_max);
}

static void add_bound(rec_buf *text, const char *name, rec_dtype dtype, const rec_bound *bound)
{
    if (!bound->set)
        return;
    rec_buf_printf(text, ", \"%s\": ", name);
    if (rec_dtype_is_float(dtype))
        rec_buf_add_element(text, dtype, rec_dtype_bits(dtype, bound->real));
    else
        rec_buf_printf(text, "%" PRId64, bound->integer);
}

static void add_type(rec_buf *text, const rec_feature_spec *spec)
{
    bool packed = spec->type == REC_TYPE_PACKED;
    rec_buf_printf(text, "\"type\": \"%s\"", rec_feature_spec_type_name(spec));
    if (spec->type == REC_TYPE_IMAGE && spec->dtype)
        rec_buf_printf(text, ", \"dtype\": \"%s\"", rec_dtypes[spec->dtype].name);
    else if (packed != rec_dtype_needs_packing(spec->dtype))
        rec_buf_printf(text, ", \"encoding\": \"%s\"", packed ? "bytes" : "none");
}

static void add_labels(rec_buf *text, const rec_strings *labels, bool stored)
{
    for (size_t i = 0; i < labels->count; i++) {
        rec_view name = rec_view_text(labels->items[i]);
        rec_buf_add_text(text, i > 0 ? ", " : ", \"labels\": [");
        if (rec_is_text(name)) {
            rec_buf_add_json_string(text, name);
        } else if (stored) {
            rec_buf_add_text(text, "{\"base64\": \"");
            rec_buf_add_base64(text, name);
            rec_buf_add_text(text, "\"}");
        } else {
            json_object *escaped = rec_json_new_text(labels->items[i]);
            rec_buf_add_json(text, escaped);
            json_object_put(escaped);
        }
    }
    if (labels->count > 0)
        rec_buf_add_byte(text, ']');
}

static void add_rules(rec_buf *text, const rec_feature_spec *spec)
{
    add_range(text, "min_length", "max_length", &spec->length);
    add_range(text, "min_steps", "max_steps", &spec->steps);
    add_bound(text, "min", rec_feature_spec_dtype(spec), &spec->min);
    add_bound(text, "max", rec_feature_spec_dtype(spec), &spec->max);
    for (size_t i = 0; i < spec->allowed.count; i++) {
        rec_buf_add_text(text, i > 0 ? ", " : ", \"allowed\": [");
        if (spec->type == REC_TYPE_INT64)
            rec_buf_add_text(text, rec_names_text(&spec->allowed, i));
        else
            rec_buf_add_json_string(text, spec->allowed.items[i]);
    }
    if (spec->allowed.count > 0)
        rec_buf_add_byte(text, ']');
    for (rec_relation relation = 0; relation < REC_RELATION_COUNT; relation++) {
        if (!spec->related[relation])
            continue;
        rec_buf_printf(text, ", \"%s\": ", relation_names[relation]);
        rec_buf_add_json_string(text, rec_view_text(spec->related[relation]));
    }
}

static void add_name_slashes(rec_buf *text, uint64_t slashes)
{
    for (uint64_t rest = slashes; rest != 0; rest &= rest - 1)
        rec_buf_printf(text, "%s%d", rest == slashes ? ", \"name_slashes\": [" : ", ",
                       __builtin_ctzll(rest) + 1);
    if (slashes != 0)
        rec_buf_add_byte(text, ']');
}

void rec_feature_spec_format(const rec_feature_spec *spec, bool stored, rec_buf *text)
{
    add_type(text, spec);
    if (spec->has_shape) {
        rec_buf_add_text(text, ", \"shape\": [");
        for (unsigned i = 0; i < spec->rank; i++)
            rec_buf_printf(text, "%s%" PRId64, i > 0 ? ", " : "", spec->shape[i]);
        rec_buf_add_byte(text, ']');
    }
    add_flag(text, "feature_list", spec->feature_list);
    add_flag(text, "optional", spec->optional);
    add_flag(text, "finite", spec->finite);
    add_count(text, "height", spec->height, spec->height > 0);
    add_count(text, "width", spec->width, spec->width > 0);
    add_count(text, "channels", spec->channels, spec->channels > 0);
    if (spec->pixels != REC_PIXELS_UNSAID)
        rec_buf_printf(text, ", \"pixels\": \"%s\"", rec_pixels_name(spec->pixels));
    add_name_slashes(text, spec->name_slashes);
    if (spec->lists_slashes && spec->name_slashes == 0)
        rec_buf_add_text(text, ", \"name_slashes\": []");
    add_flag(text, "no_gif", stored && spec->no_gif);
    add_rules(text, spec);
    add_flag(text, "allow_unlabeled", spec->allow_unlabeled);
    add_count(text, "classes", spec->classes,
              spec->classes > 0 &&
                  (spec->labels.count == 0 || (stored && spec->classes != spec->labels.count)));
    add_labels(text, &spec->labels, stored);
}

void rec_schema_format(const rec_schema *schema, rec_buf *text)
{
    rec_buf_printf(text, "{\n  \"version\": %d", REC_SCHEMA_VERSION);
    add_range(text, "min_records", "max_records", &schema->records);
    rec_buf_printf(text, ",\n  \"allow_other_keys\": %s,\n  \"features\": {",
                   schema->closed ? "false" : "true");
    for (size_t i = 0; i < schema->keys.count; i++) {
        rec_buf_add_text(text, i > 0 ? ",\n    " : "\n    ");
        rec_buf_add_json_string(text, schema->keys.items[i]);
        rec_buf_add_text(text, ": {");
        rec_feature_spec_format(&schema->features[i], false, text);
        rec_buf_add_byte(text, '}');
    }
    rec_buf_add_text(text, "\n  }\n}\n");
}
