/* Writes a schema for a person to edit: a feature a line, and no field that says nothing. */
#include "example/schema.h"
#include "example/value_text.h"

#include <inttypes.h>

static void add_flag(rec_buf *text, const char *name, bool set)
{
    if (set)
        rec_buf_printf(text, ", \"%s\": true", name);
}

static void add_count(rec_buf *text, const char *name, uint64_t count)
{
    if (count > 0)
        rec_buf_printf(text, ", \"%s\": %" PRIu64, name, count);
}

static void add_range(rec_buf *text, const char *before, const char *noun,
                      const rec_count_range *range)
{
    if (range->min > 0)
        rec_buf_printf(text, "%s\"min_%s\": %" PRIu64, before, noun, range->min);
    if (range->has_max)
        rec_buf_printf(text, "%s\"max_%s\": %" PRIu64, before, noun, range->max);
}

static void add_bound(rec_buf *text, const char *name, rec_type type, const rec_bound *bound)
{
    if (!bound->set)
        return;
    rec_buf_printf(text, ", \"%s\": ", name);
    if (type == REC_TYPE_FLOAT)
        rec_buf_add_float(text, bound->real);
    else
        rec_buf_add_int64(text, bound->integer);
}

static void add_lists(rec_buf *text, const rec_feature_spec *spec)
{
    for (size_t i = 0; i < spec->labels.count; i++) {
        rec_buf_add_text(text, i == 0 ? ", \"labels\": [" : ", ");
        rec_buf_add_json_string(text, rec_view_text(spec->labels.items[i]));
    }
    if (spec->labels.count > 0)
        rec_buf_add_byte(text, ']');
    for (size_t i = 0; i < spec->allowed.count; i++) {
        rec_view value = spec->allowed.items[i];
        rec_buf_add_text(text, i == 0 ? ", \"allowed\": [" : ", ");
        if (spec->type == REC_TYPE_INT64)
            rec_buf_add(text, value.data, value.size);
        else
            rec_buf_add_json_string(text, value);
    }
    if (spec->allowed.count > 0)
        rec_buf_add_byte(text, ']');
}

static void add_feature(rec_buf *text, const rec_feature_spec *spec)
{
    rec_buf_printf(text, "{\"type\": \"%s\"", rec_type_name(spec->type));
    if (spec->has_shape) {
        rec_buf_add_text(text, ", \"shape\": [");
        for (unsigned i = 0; i < spec->rank; i++)
            rec_buf_printf(text, "%s%" PRId64, i > 0 ? ", " : "", spec->shape[i]);
        rec_buf_add_byte(text, ']');
    }
    add_flag(text, "feature_list", spec->feature_list);
    add_flag(text, "optional", spec->optional);
    add_range(text, ", ", "length", &spec->length);
    add_range(text, ", ", "steps", &spec->steps);
    add_bound(text, "min", spec->type, &spec->min);
    add_bound(text, "max", spec->type, &spec->max);
    add_flag(text, "finite", spec->finite);
    add_lists(text, spec);
    add_count(text, "classes", spec->classes);
    add_flag(text, "allow_unlabeled", spec->allow_unlabeled);
    add_count(text, "height", spec->height);
    add_count(text, "width", spec->width);
    add_count(text, "channels", spec->channels);
    for (rec_relation relation = 0; relation < REC_RELATION_COUNT; relation++) {
        if (spec->related[relation]) {
            rec_buf_printf(text, ", \"%s\": ", rec_relation_name(relation));
            rec_buf_add_json_string(text, rec_view_text(spec->related[relation]));
        }
    }
    rec_buf_add_byte(text, '}');
}

void rec_schema_format(const rec_schema *schema, rec_buf *text)
{
    rec_buf_printf(text, "{\n  \"version\": %d", REC_SCHEMA_VERSION);
    add_range(text, ",\n  ", "records", &schema->records);
    rec_buf_printf(text, ",\n  \"allow_other_keys\": %s,\n  \"features\": {",
                   schema->closed ? "false" : "true");
    for (size_t i = 0; i < schema->keys.count; i++) {
        rec_buf_add_text(text, i > 0 ? ",\n    " : "\n    ");
        rec_buf_add_json_string(text, schema->keys.items[i]);
        rec_buf_add_text(text, ": ");
        add_feature(text, &schema->features[i]);
    }
    rec_buf_add_text(text, "\n  }\n}\n");
}
