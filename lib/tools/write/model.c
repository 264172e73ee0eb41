#include "tools/write/model.h"

#include "dataset/meaning_join.h"
#include "example/schema_store.h"
#include "ingest/archive/members.h"
#include "tfds/join_features.h"

#include <stdlib.h>

/* A class beside its name: in the declared list, in two tables, and in the description. */
#define CLASS_BYTES 320
#define RAGGED_LENGTHS "/ragged_row_lengths_"

static void replace_spec(rec_feature_spec *to, const rec_feature_spec *from)
{
    rec_feature_spec_free(to);
    rec_feature_spec_copy(to, from);
}

static void copy_classes(rec_feature_spec *to, const rec_feature_spec *from)
{
    rec_strings_free(&to->labels);
    for (size_t i = 0; i < from->labels.count; i++)
        rec_strings_add(&to->labels, from->labels.items[i]);
}

static bool has_any_length(const rec_feature_spec *spec)
{
    bool variable;
    rec_feature_spec_row_values(spec, &variable);
    return variable && spec->type != REC_TYPE_PACKED;
}

/* Only the classes. */

static void seed_classes(rec_write_settings *self)
{
    for (size_t i = 0; i < self->schema.keys.count; i++) {
        rec_feature_spec *spec = &self->schema.features[i];
        const rec_feature_spec *known =
            rec_meaning_find(&self->model.meaning, self->schema.keys.items[i]);
        if (!known || known->labels.count == 0 || !rec_spec_discovers_labels(spec))
            continue;
        copy_classes(spec, known);
        spec->may_gain_classes = true;
    }
}

/* Declaring the model's keys. */

/* The name of the ragged list whose values this key holds, or nothing. */
static rec_view ragged_name(rec_view key)
{
    size_t size = strlen(REC_RAGGED_VALUES);
    return key.size > size && rec_ends_with((const char *)key.data, REC_RAGGED_VALUES)
               ? rec_view_of(key.data, key.size - size)
               : (rec_view){0};
}

static unsigned ragged_rank(const rec_schema *flat, rec_view name)
{
    unsigned rank = 1;
    for (bool found = true; found && rank < REC_MAX_RANK; rank += found) {
        char *key = rec_format("%.*s" RAGGED_LENGTHS "%u", (int)name.size, name.data, rank - 1);
        found = rec_names_has(&flat->keys, key);
        free(key);
    }
    return rank;
}

/* A row may give a ragged list nested, or as rec-cat prints it. Only nested does it gain classes.
 */
static void add_nested_forms(rec_schema *wanted)
{
    for (size_t i = 0, count = wanted->keys.count; i < count; i++) {
        rec_view name = ragged_name(wanted->keys.items[i]);
        unsigned rank = name.data && wanted->features[i].rank == 1 ? ragged_rank(wanted, name) : 0;
        if (rank < 2 || rec_schema_find(wanted, name))
            continue;
        rec_feature_spec *nested = rec_schema_feature(wanted, name);
        rec_feature_spec_copy(nested, &wanted->features[i]);
        wanted->features[i].may_gain_classes = false;
        for (nested->rank = 0; nested->rank < rank; nested->rank++)
            nested->shape[nested->rank] = REC_ANY_LENGTH;
    }
}

static void leave_out(rec_schema *wanted, rec_view key, rec_omission when)
{
    if (!rec_schema_find(wanted, key))
        *rec_schema_feature(wanted, key) = (rec_feature_spec){.optional = true, .omitted = when};
}

static bool reads_format(const rec_write_settings *self, const rec_source_format *format)
{
    for (size_t i = 0; i < self->inputs.count; i++)
        if (self->inputs.items[i].format == format)
            return true;
    return false;
}

/* Keys that rows have although their author wrote no value for them. */
static void add_omissions(const rec_write_settings *self, rec_schema *wanted)
{
    /* An empty list of objects is read as a key of its own. */
    for (size_t i = 0, count = wanted->keys.count; i < count; i++) {
        rec_view key = wanted->keys.items[i];
        for (size_t at = 1; at < key.size && has_any_length(&wanted->features[i]); at++)
            if (key.data[at] == '/')
                leave_out(wanted, rec_view_of(key.data, at), REC_OMITTED_IF_EMPTY);
    }
    if (reads_format(self, &rec_files_format))
        leave_out(wanted, rec_view_text("path"), REC_OMITTED);
    if (reads_format(self, &rec_webdataset_format))
        leave_out(wanted, rec_view_text("__key__"), REC_OMITTED);
}

/* `flat` has the keys of the records; `wanted` gets those that rows may have. */
static void list_wanted(const rec_write_settings *self, const rec_schema *flat, rec_schema *wanted)
{
    rec_schema_copy_meaning(wanted, flat);
    for (size_t i = 0; i < wanted->keys.count; i++) {
        rec_feature_spec *spec = &wanted->features[i];
        spec->from_model = true;
        spec->optional |= has_any_length(spec);
        spec->allow_unlabeled = spec->type == REC_TYPE_LABEL;
        spec->may_gain_classes = self->model.hold == REC_MODEL_LIKE && spec->labels.count > 0;
        /* A label that a row lacks is -1. */
        spec->optional &= spec->type != REC_TYPE_LABEL || spec->rank > 0;
        rec_model_fix_depth(&self->model, wanted->keys.items[i], spec);
    }
    add_nested_forms(wanted);
    add_omissions(self, wanted);
}

/* These say how a row gives the bytes, which TFDS and an inference do not know. */
static bool only_says_how(const rec_feature_spec *own, const rec_feature_spec *wanted)
{
    bool is_plain = wanted->type == REC_TYPE_BYTES || wanted->type == REC_TYPE_TEXT ||
                    wanted->type == REC_TYPE_FILE;
    return is_plain && (own->type == REC_TYPE_BYTES || own->type == REC_TYPE_TEXT ||
                        own->type == REC_TYPE_FILE || own->type == REC_TYPE_JSON);
}

static bool contradicts(const rec_feature_spec *own, const rec_feature_spec *wanted)
{
    if (own->has_shape && wanted->has_shape && !(own->optional && has_any_length(own)) &&
        (own->rank != wanted->rank ||
         memcmp(own->shape, wanted->shape, own->rank * sizeof *own->shape) != 0) &&
        !(own->rank == 1 && has_any_length(own) && has_any_length(wanted)))
        return true;
    if (own->type == REC_TYPE_ANY || only_says_how(own, wanted))
        return false;
    if (own->type == REC_TYPE_IMAGE && wanted->type == REC_TYPE_IMAGE)
        return own->pixels && wanted->pixels && own->pixels != wanted->pixels &&
               !(own->pixels == REC_PIXELS_INDEXES && wanted->pixels == REC_PIXELS_GREY);
    return own->type != wanted->type || own->dtype != wanted->dtype;
}

/* What the user says of a key adds to the model. */
static rec_status declare(const rec_model *model, rec_view key, rec_feature_spec *own,
                          rec_feature_spec *wanted, rec_error *err)
{
    rec_difference difference;
    if (wanted->type == REC_TYPE_ANY && own->type != REC_TYPE_ANY)
        return REC_OK;
    rec_difference_set(&difference, key, wanted, own);
    if (contradicts(own, wanted) || rec_classes_differ(key, wanted, own, &difference)) {
        rec_error_set(err, REC_USAGE, "\"%s\" is %s in \"%s\", but is declared as %s",
                      difference.key, difference.first, model->name, difference.second);
        return rec_hint(err, "leave this key out of --type and --schema");
    }
    if (own->type != REC_TYPE_ANY)
        wanted->type = own->type;
    wanted->may_round = own->may_round;
    wanted->needs_label = own->needs_label;
    if (own->pixels != REC_PIXELS_UNSAID) {
        wanted->pixels = own->pixels;
        rec_feature_spec_set_dtype(wanted, rec_feature_spec_dtype(wanted));
    }
    if (own->labels.count > wanted->labels.count && wanted->may_gain_classes)
        copy_classes(wanted, own);
    replace_spec(own, wanted);
    return REC_OK;
}

static rec_status declare_all(rec_write_settings *self, rec_schema *wanted, rec_error *err)
{
    rec_schema *schema = &self->schema;
    if (self->implied_label && rec_names_has(&wanted->keys, REC_LABEL_KEY)) {
        *rec_schema_feature(schema, rec_view_text(REC_LABEL_KEY)) = (rec_feature_spec){0};
        self->implied_label = false;
    }
    for (size_t i = 0; i < schema->keys.count; i++)
        if (!schema->features[i].optional && !rec_schema_find(wanted, schema->keys.items[i]))
            return rec_fail(err, REC_USAGE, "a type is given for \"%s\", which \"%s\" lacks",
                            rec_names_text(&schema->keys, i), self->model.name);
    for (size_t i = 0; i < wanted->keys.count; i++) {
        rec_view key = wanted->keys.items[i];
        REC_TRY(
            declare(&self->model, key, rec_schema_feature(schema, key), &wanted->features[i], err));
    }
    return REC_OK;
}

/* Coercion holds values to their types, so the rules are left with the keys and their lengths. */
static void add_rules(rec_write_settings *self, const rec_schema *flat)
{
    rec_schema *rules = &self->rules;
    for (size_t i = 0; i < flat->keys.count; i++) {
        rec_view key = flat->keys.items[i];
        const rec_feature_spec *spec = &flat->features[i];
        bool is_new = !rec_schema_find(rules, key);
        rec_feature_spec *rule = rec_schema_feature(rules, key);
        bool may_lack = spec->optional || (has_any_length(spec) && memchr(key.data, '/', key.size));
        rule->optional = may_lack && (is_new || rule->optional);
        rule->feature_list = spec->feature_list;
        const rec_feature_spec *source = rec_schema_find(&self->model.meaning.schema, key);
        for (size_t r = 0; source && r < REC_RELATION_COUNT; r++)
            if (source->related[r] && !rule->related[r])
                rule->related[r] = rec_strdup(source->related[r]);
        if (is_new && spec->has_shape && spec->type != REC_TYPE_PACKED)
            (void)rec_feature_spec_set_shape(rule, spec->shape, spec->rank);
        if (is_new && rec_type_kind(spec->type) == REC_KIND_INT64)
            rule->type = REC_TYPE_INT64;
    }
    rules->closed = true;
    rules->model = self->model.name;
}

static rec_status charge_model(rec_write_settings *self, rec_error *err)
{
    const rec_schema *schema = &self->model.meaning.schema;
    size_t bytes = 5 * schema->keys.count * REC_SCHEMA_KEY_BYTES;
    for (size_t i = 0; i < schema->keys.count; i++)
        for (size_t j = 0; j < schema->features[i].labels.count; j++)
            bytes += CLASS_BYTES + 4 * strlen(schema->features[i].labels.items[j]);
    return rec_charge_table(&self->schema.charge, self->schema.charge.bytes + bytes,
                            "following the keys and classes of another dataset", err);
}

rec_status rec_write_follow_model(rec_write_settings *settings, rec_error *err)
{
    if (settings->model.hold == REC_MODEL_NONE)
        return REC_OK;
    REC_TRY(charge_model(settings, err));
    if (settings->model.hold == REC_MODEL_CLASSES) {
        seed_classes(settings);
        return REC_OK;
    }
    if (!(settings->inputs.items[0].format->traits & REC_FORMAT_KEYS))
        return rec_fail(err, REC_USAGE, "the records have no keys, so they cannot be like \"%s\"",
                        settings->model.name);
    rec_schema flat = {0}, wanted = {0};
    rec_schema_copy_meaning(&flat, &settings->model.meaning.schema);
    rec_schema_flatten(&flat);
    list_wanted(settings, &flat, &wanted);
    rec_status status = declare_all(settings, &wanted, err);
    add_rules(settings, &flat);
    rec_schema_free(&wanted);
    rec_schema_free(&flat);
    REC_TRY(status);
    return rec_write_settings_refresh(settings, err);
}

/* Describing. */

/* Under the key, or under the other form of a ragged list; NULL if no row had either. */
static const rec_feature_spec *find_written(const rec_schema *written, rec_view key)
{
    const rec_feature_spec *spec = rec_schema_find(written, key);
    if (!spec && ragged_name(key).data)
        return rec_schema_find(written, ragged_name(key));
    char *flat = rec_format("%.*s" REC_RAGGED_VALUES, (int)key.size, key.data);
    spec = spec ? spec : rec_schema_find(written, rec_view_text(flat));
    free(flat);
    return spec;
}

static bool has_outer_key(const rec_profile *seen, rec_view key)
{
    for (size_t at = 1; at < key.size; at++)
        if (key.data[at] == '/' &&
            rec_names_find(&seen->names, rec_view_of(key.data, at)) != REC_NAME_ABSENT)
            return true;
    return false;
}

/* TFDS reads a missing list as an empty one, so a features.json cannot tell which may be missing.
 */
static rec_status refuse_absence(const rec_model *model, rec_view key, const rec_feature_spec *spec,
                                 const rec_profile *seen, rec_error *err)
{
    bool is_optional = spec->optional && model->meaning.tfds_features.size == 0;
    if (is_optional || !has_any_length(spec) || has_outer_key(seen, key))
        return REC_OK;
    char *fill = rec_option_text("--fill", ragged_name(key).data ? ragged_name(key) : key, "[]");
    rec_error_set(err, REC_BAD_DATA, "\"%s\" has the key \"%s\", but no row does", model->name,
                  (const char *)key.data);
    rec_hint(err, "if its lists are all empty, pass %s", fill);
    free(fill);
    return REC_BAD_DATA;
}

static void take_what_is_new(rec_feature_spec *spec, const rec_feature_spec *written)
{
    if (spec->type == REC_TYPE_ANY) {
        replace_spec(spec, written);
        spec->optional = true;
    }
    if (written->labels.count > rec_feature_spec_classes(spec)) {
        copy_classes(spec, written);
        spec->classes = spec->classes > 0 ? spec->labels.count : 0;
    }
    if (spec->type == REC_TYPE_IMAGE && spec->pixels == REC_PIXELS_UNSAID) {
        spec->pixels = written->pixels;
        spec->dtype = written->dtype;
    }
    spec->allow_unlabeled |= written->allow_unlabeled;
    spec->optional |= written->optional && has_any_length(spec);
}

static rec_status copy_features(const rec_model *model, rec_meaning *meaning, rec_error *err)
{
    rec_view text = rec_buf_view(&model->meaning.tfds_features);
    json_object *features = NULL;
    if (text.size > 0 && model->hold == REC_MODEL_LIKE)
        REC_TRY(rec_json_parse(text, model->name, &features, err));
    if (features && rec_tfds_set_class_counts(features, &meaning->schema))
        text = rec_view_text(rec_json_pretty(features));
    rec_buf_add(&meaning->tfds_features, text.data, text.size);
    json_object_put(features);
    return REC_OK;
}

static rec_status take_form(const rec_model *model, const rec_profile *seen, rec_meaning *meaning,
                            rec_error *err)
{
    rec_schema written = meaning->schema, *schema = &meaning->schema;
    rec_status status = REC_OK;
    *schema = (rec_schema){0};
    rec_schema_copy_meaning(schema, &model->meaning.schema);
    for (size_t i = 0; status == REC_OK && i < schema->keys.count; i++) {
        rec_view key = schema->keys.items[i];
        const rec_feature_spec *own = find_written(&written, key);
        if (own)
            take_what_is_new(&schema->features[i], own);
        else if (!strstr((const char *)key.data, RAGGED_LENGTHS))
            status = refuse_absence(model, key, &schema->features[i], seen, err);
        schema->features[i].optional |= !own && has_any_length(&schema->features[i]);
    }
    rec_schema_free(&written);
    return status == REC_OK ? copy_features(model, meaning, err) : status;
}

rec_status rec_write_describe_by_model(const rec_write_settings *settings, const rec_profile *seen,
                                       rec_meaning *meaning, rec_error *err)
{
    const rec_model *model = &settings->model;
    if (model->hold >= REC_MODEL_LIKE)
        REC_TRY(take_form(model, seen, meaning, err));
    if (model->hold >= REC_MODEL_LIKE && model->meaning.input_key) {
        meaning->input_key = model->meaning.input_key;
        meaning->target_key = model->meaning.target_key;
    }
    return rec_model_confirm(model, &meaning->schema, settings->context->observer, err);
}
