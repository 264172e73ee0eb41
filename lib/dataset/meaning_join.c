#include "dataset/meaning_join.h"

#include "base/alloc.h"
#include "example/schema_store.h"
#include "tfds/features.h"
#include "tfds/join_features.h"

#include <stdlib.h>

static bool is_ragged(const rec_feature_spec *spec)
{
    unsigned variable = 0;
    for (unsigned i = 0; i < spec->rank; i++)
        variable += spec->shape[i] == REC_ANY_LENGTH;
    return variable > 1;
}

/* The key under which the records hold a feature's values. The caller frees it. */
static char *stored_key(rec_view key, const rec_feature_spec *spec)
{
    return rec_format("%.*s%s", (int)key.size, key.data, is_ragged(spec) ? REC_RAGGED_VALUES : "");
}

static void replace_schema(rec_schema *old, const rec_schema *new)
{
    rec_schema_free(old);
    *old = *new;
}

static void add_flattened(rec_schema *to, rec_view key, const rec_feature_spec *spec)
{
    char *name = stored_key(key, spec);
    rec_feature_spec *values = rec_schema_feature(to, rec_view_text(name));
    rec_feature_spec_free(values);
    rec_feature_spec_copy(values, spec);
    values->rank = 1;
    values->shape[0] = REC_ANY_LENGTH;
    free(name);
    for (unsigned level = 0; level + 1 < spec->rank; level++) {
        name = rec_format("%.*s/ragged_row_lengths_%u", (int)key.size, key.data, level);
        rec_feature_spec *lengths = rec_schema_feature(to, rec_view_text(name));
        lengths->type = REC_TYPE_INT64;
        lengths->optional = spec->optional;
        (void)rec_feature_spec_set_shape(lengths, &(int64_t){REC_ANY_LENGTH}, 1);
        free(name);
    }
}

void rec_schema_flatten(rec_schema *schema)
{
    rec_schema flat = {.closed = schema->closed};
    for (size_t i = 0; i < schema->keys.count; i++) {
        if (is_ragged(&schema->features[i]))
            add_flattened(&flat, schema->keys.items[i], &schema->features[i]);
        else if (!rec_schema_find(&flat, schema->keys.items[i]))
            rec_feature_spec_copy(rec_schema_feature(&flat, schema->keys.items[i]),
                                  &schema->features[i]);
    }
    replace_schema(schema, &flat);
}

/* Comparing. */

/* Looks each key of `known` up in `other`. One side may have flattened a ragged list. */
static bool find_difference(const rec_meaning *known, const rec_meaning *other, bool swapped,
                            rec_difference *difference)
{
    for (size_t i = 0; i < known->schema.keys.count; i++) {
        rec_view key = known->schema.keys.items[i];
        rec_feature_spec ours = known->schema.features[i];
        const rec_feature_spec *theirs = rec_meaning_find(other, key);
        if (!theirs && is_ragged(&ours)) {
            char *name = stored_key(key, &ours);
            theirs = rec_meaning_find(other, rec_view_text(name));
            ours.has_shape = false;
            free(name);
        }
        if (theirs && rec_features_differ(key, swapped ? theirs : &ours, swapped ? &ours : theirs,
                                          difference))
            return true;
    }
    return false;
}

bool rec_meanings_differ(const rec_meaning *a, const rec_meaning *b, rec_difference *difference)
{
    return find_difference(a, b, false, difference) || find_difference(b, a, true, difference);
}

const rec_feature_spec *rec_meaning_find_label(const rec_meaning *meaning, rec_view key)
{
    char *flat = rec_format("%.*s" REC_RAGGED_VALUES, (int)key.size, key.data);
    const rec_feature_spec *spec = rec_meaning_find(meaning, key);
    if (!spec)
        spec = rec_meaning_find(meaning, rec_view_text(flat));
    if (!spec)
        spec = rec_meaning_find(meaning, rec_without_ragged_suffix(key));
    free(flat);
    return spec && spec->type == REC_TYPE_LABEL ? spec : NULL;
}

/* Joining. */

/* A label file's name is all that tells its key, so both sides must go by such names. */
static void spell_as_files(rec_meaning *meaning)
{
    rec_schema *schema = &meaning->schema, spelt = {.closed = schema->closed};
    for (size_t i = 0; !meaning->only_classes && i < schema->keys.count; i++) {
        char *name = rec_labels_file_name(schema->keys.items[i]);
        rec_feature_spec *spec = rec_schema_feature(
            &spelt, rec_view_of(name, strlen(name) - strlen(REC_TFDS_LABELS_SUFFIX)));
        if (spec->type != REC_TYPE_LABEL) {
            rec_feature_spec_free(spec);
            rec_feature_spec_copy(spec, &schema->features[i]);
        }
        free(name);
    }
    if (!meaning->only_classes)
        replace_schema(schema, &spelt);
}

/* A ragged label's numbers lie under a key of their own. */
static void use_stored_keys(rec_renumbering *renumbering, const rec_schema *schema)
{
    rec_names keys = {0};
    for (size_t i = 0; i < renumbering->keys.count; i++) {
        rec_view key = renumbering->keys.items[i];
        char *name = stored_key(key, rec_schema_find(schema, key));
        rec_names_insert(&keys, name);
        free(name);
    }
    rec_names_free(&renumbering->keys);
    renumbering->keys = keys;
}

/* Its own features.json, or else the one that it would be given; NULL if there is neither. */
static json_object *features_of(const rec_meaning *meaning)
{
    json_object *features = NULL;
    rec_error ignored = {0};
    rec_status status = REC_NOT_FOUND;
    if (meaning->tfds_features.size > 0)
        status = rec_json_parse(rec_buf_view(&meaning->tfds_features), "", &features, &ignored);
    else if (meaning->schema.closed)
        status = rec_tfds_features(&meaning->schema, &features, &ignored);
    return status == REC_OK ? features : NULL;
}

static void swap_sides(rec_difference *difference)
{
    rec_difference was = *difference;
    memcpy(difference->first, was.second, sizeof was.second);
    memcpy(difference->second, was.first, sizeof was.first);
}

static void set_features(rec_meaning *meaning, rec_view text)
{
    rec_buf copy = {0};
    rec_buf_add(&copy, text.data, text.size);
    rec_buf_free(&meaning->tfds_features);
    meaning->tfds_features = copy;
}

/* The features.json of the result, before the schemas are joined. */
typedef struct {
    json_object *tree; /* NULL if there is none */
    const rec_meaning *owner;
    bool changed;
} joined_features;

static rec_meanings_fit join_features(const rec_meaning *into, const rec_meaning *from,
                                      joined_features *joined, rec_difference *difference)
{
    /* A file that is there says more than one that is made from a schema, so it is the one kept. */
    const rec_meaning *owner = into->tfds_features.size > 0 ? into : from;
    if (owner->tfds_features.size == 0)
        return REC_MEANINGS_JOINED;
    json_object *kept = features_of(owner), *other = features_of(owner == into ? from : into);
    *joined = (joined_features){.owner = owner};
    *difference = (rec_difference){REC_TFDS_FEATURES, "there", .second = "absent"};
    rec_features_fit fit = kept && other
                               ? rec_tfds_join_features(kept, other, &joined->changed, difference)
                               : REC_FEATURES_DIFFER_IN_FORM;
    if (owner != into)
        swap_sides(difference);
    if (fit == REC_FEATURES_JOINED)
        joined->tree = json_object_get(kept);
    json_object_put(other);
    json_object_put(kept);
    return fit == REC_FEATURES_JOINED           ? REC_MEANINGS_JOINED
           : fit == REC_FEATURES_DIFFER_IN_FORM ? REC_MEANINGS_LOSE_FEATURES
                                                : REC_MEANINGS_CONFLICT;
}

/* A file that needs no change stays as it is, byte for byte. */
static void keep_features(rec_meaning *into, const joined_features *joined)
{
    if (!joined->tree)
        rec_buf_free(&into->tfds_features);
    else if (rec_tfds_set_class_counts(joined->tree, &into->schema) || joined->changed)
        set_features(into, rec_view_text(rec_json_pretty(joined->tree)));
    else
        set_features(into, rec_buf_view(&joined->owner->tfds_features));
}

static bool join_schemas(rec_meaning *into, rec_meaning *from, rec_renumbering *renumbering,
                         rec_difference *difference)
{
    renumbering->by_file_name = into->only_classes || from->only_classes;
    if (renumbering->by_file_name) {
        spell_as_files(into);
        spell_as_files(from);
    } else if (into->tfds_features.size > 0 || from->tfds_features.size > 0) {
        rec_schema_flatten(&into->schema);
        rec_schema_flatten(&from->schema);
    }
    if (!rec_schema_join(&into->schema, &from->schema, renumbering, difference))
        return false;
    if (!renumbering->by_file_name)
        use_stored_keys(renumbering, &from->schema);
    into->only_classes = !into->schema.closed && into->schema.keys.count > 0;
    return true;
}

static void take_pair(rec_meaning *into, const rec_meaning *from)
{
    if (into->input_key || !from->input_key)
        return;
    rec_strings_add(&into->texts, from->input_key);
    rec_strings_add(&into->texts, from->target_key);
    into->input_key = into->texts.items[into->texts.count - 2];
    into->target_key = into->texts.items[into->texts.count - 1];
}

rec_meanings_fit rec_meanings_join(rec_meaning *into, rec_meaning *from,
                                   rec_renumbering *renumbering, rec_difference *difference)
{
    joined_features features = {0};
    rec_difference of_schemas;
    rec_meanings_fit fit = join_features(into, from, &features, difference);
    if (join_schemas(into, from, renumbering, &of_schemas)) {
        keep_features(into, &features);
        take_pair(into, from);
    } else {
        fit = REC_MEANINGS_CONFLICT;
        *difference = of_schemas;
    }
    json_object_put(features.tree);
    return fit;
}
