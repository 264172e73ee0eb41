#include "tfds/join_features.h"

#include "base/alloc.h"
#include "tfds/features.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* One feature, in today's form or in that from before TFDS 4.5, which has "type" and "content". */
typedef struct {
    const char *class;     /* without TFDS's own module; "" if there is no such feature */
    json_object *body;     /* what describes it, or NULL */
    json_object *children; /* of a dictionary, or NULL */
    json_object *item;     /* of a Sequence or a Dataset, or NULL */
    json_object *json;
} feature;

typedef struct {
    rec_features_fit fit;
    bool changed;
    rec_difference *difference;
} joiner;

static json_object *body_of(json_object *json)
{
    json_object_iter member;
    if (!json_object_is_type(json, json_type_object))
        return NULL;
    json_object_object_foreachC(json, member)
    {
        if (json_object_is_type(member.val, json_type_object))
            return member.val;
    }
    return NULL;
}

static feature feature_of(json_object *json)
{
    const char *old = rec_json_text(json, "type"), *class = rec_json_text(json, "pythonClassName");
    class = class ? class : old ? old : rec_json_text(json, "python_class_name");
    feature self = {class ? class : "", body_of(json), .json = json};
    if (rec_starts_with(self.class, "tensorflow_datasets.core.features."))
        self.class = strrchr(self.class, '.') + 1;
    bool bare = old && !rec_json_text(json, "proto_cls");
    if (bare && strcmp(self.class, "FeaturesDict") == 0)
        self.children = self.body;
    else
        self.children = rec_json_get(self.body, "features", json_type_object);
    if (!self.children)
        self.item = rec_json_get(self.body, "feature", json_type_object);
    return self;
}

static char *child_key(const char *key, const char *name)
{
    return rec_format("%s%s%s", key, *key ? "/" : "", name);
}

/* Protobuf's JSON may spell a field in two ways, an integer as text, and leave out a default. */
static json_object *normalised(json_object *value);

static void add_normalised(json_object *to, const char *name, json_object *value)
{
    /* These help people or writers, or are joined apart. */
    static const char *const ignored[] = {"description", "valuerange", "encodingformat",
                                          "numclasses",  "shape",      "optional"};
    rec_buf plain = {0};
    for (const char *at = name; *at; at++)
        if (*at != '_')
            rec_buf_add_byte(&plain, (uint8_t)tolower((uint8_t)*at));
    bool counts = true;
    for (size_t i = 0; i < REC_COUNT(ignored); i++)
        counts &= strcmp(rec_buf_text(&plain), ignored[i]) != 0;
    json_object *normal = counts ? normalised(value) : NULL;
    if (normal)
        rec_json_set(to, rec_buf_text(&plain), normal);
    rec_buf_free(&plain);
}

/* NULL for a default. */
static json_object *normalised(json_object *value)
{
    static const char *const defaults[] = {"", "none", "false", "0"};
    if (json_object_is_type(value, json_type_array))
        return rec_json_length(value) > 0 ? json_object_get(value) : NULL;
    if (json_object_is_type(value, json_type_object)) {
        json_object *normal = rec_json_object();
        json_object_iter member;
        json_object_object_foreachC(value, member)
        {
            add_normalised(normal, member.key, member.val);
        }
        return normal;
    }
    const char *text = value ? json_object_get_string(value) : "";
    for (size_t i = 0; i < REC_COUNT(defaults); i++)
        if (strcmp(text, defaults[i]) == 0)
            return NULL;
    return rec_json_new_text(text);
}

/* A body that is no object, such as a protobuf as text, can only be compared whole. */
static json_object *essence_of(const feature *self)
{
    return self->body ? normalised(self->body) : json_object_get(self->json);
}

static json_object *dimensions_of(const feature *self)
{
    json_object *shape = self->body ? json_object_object_get(self->body, "shape") : NULL;
    return json_object_is_type(shape, json_type_array)
               ? shape
               : rec_json_get(shape, "dimensions", json_type_array);
}

static int64_t length_of(json_object *value)
{
    return value ? json_object_get_int64(value) : REC_ANY_LENGTH;
}

static void describe(const feature *self, char *to, size_t room)
{
    rec_buf text = {0};
    json_object *sizes = dimensions_of(self);
    rec_buf_add_text(&text, self->json ? self->class : "absent");
    if (self->item)
        rec_buf_printf(&text, "[%lld]",
                       (long long)length_of(json_object_object_get(self->body, "length")));
    for (size_t i = 0; i < rec_json_length(sizes); i++)
        rec_buf_printf(&text, "%c%lld%s", i == 0 ? '[' : ',',
                       (long long)length_of(json_object_array_get_idx(sizes, i)),
                       i + 1 == rec_json_length(sizes) ? "]" : "");
    json_object *essence = self->body && !self->item && !self->children ? essence_of(self) : NULL;
    if (essence && json_object_object_length(essence) > 0)
        rec_buf_printf(&text, " %s", rec_json_line(essence));
    snprintf(to, room, "%s", rec_buf_text(&text));
    json_object_put(essence);
    rec_buf_free(&text);
}

static void tell(const joiner *self, const char *key, const feature *a, const feature *b)
{
    *self->difference = (rec_difference){0};
    snprintf(self->difference->key, sizeof self->difference->key, "%s", key);
    describe(a, self->difference->first, sizeof self->difference->first);
    describe(b, self->difference->second, sizeof self->difference->second);
}

/* The first of the worst differences is the one to tell. */
static void note(joiner *self, rec_features_fit fit, const char *key, const feature *a,
                 const feature *b)
{
    if (fit <= self->fit)
        return;
    self->fit = fit;
    tell(self, key, a, b);
}

static void note_change(joiner *self, const char *key, const feature *a, const feature *b)
{
    if (!self->changed && self->fit == REC_FEATURES_JOINED)
        tell(self, key, a, b);
    self->changed = true;
}

static void take_member(joiner *self, const char *key, const feature *a, const feature *b,
                        const char *name)
{
    note_change(self, key, a, b);
    rec_json_set(a->body, name, json_object_get(json_object_object_get(b->body, name)));
}

/*
 * Whether all that has the shape of `narrow` has that of `wide`. With two variable lengths TFDS
 * stores a tensor in another way, though not an image.
 */
static bool covers(const feature *wide, const feature *narrow)
{
    json_object *ours = dimensions_of(wide), *theirs = dimensions_of(narrow);
    size_t rank = rec_json_length(ours), variable = 0, widened = 0;
    if (rank != rec_json_length(theirs))
        return false;
    for (size_t i = 0; i < rank; i++) {
        int64_t length = length_of(json_object_array_get_idx(ours, i));
        bool same = length == length_of(json_object_array_get_idx(theirs, i));
        if (!same && length != REC_ANY_LENGTH)
            return false;
        variable += length == REC_ANY_LENGTH;
        widened += !same;
    }
    return widened == 0 || variable == 1 || strcmp(wide->class, "Image") == 0;
}

static const char *class_of_values(const feature *self)
{
    return strcmp(self->class, "Scalar") == 0 ? "Tensor" : self->class;
}

static void join_leaves(joiner *self, const char *key, const feature *a, const feature *b)
{
    json_object *ours = essence_of(a), *theirs = essence_of(b);
    bool same =
        strcmp(class_of_values(a), class_of_values(b)) == 0 && json_object_equal(ours, theirs);
    json_object_put(ours);
    json_object_put(theirs);
    if (!same)
        note(self, REC_FEATURES_DIFFER_IN_VALUES, key, a, b);
    else if (!covers(a, b) && !covers(b, a))
        note(self, REC_FEATURES_DIFFER_IN_FORM, key, a, b);
    else if (!covers(a, b))
        take_member(self, key, a, b, "shape");
    if (same && rec_json_bool(b->body, "optional") && !rec_json_bool(a->body, "optional"))
        take_member(self, key, a, b, "optional");
}

static void join_nodes(joiner *self, const char *key, json_object *into, json_object *from);

static void join_children(joiner *self, const char *key, const feature *a, const feature *b)
{
    json_object_iter child;
    json_object_object_foreachC(a->children, child)
    {
        char *name = child_key(key, child.key);
        join_nodes(self, name, child.val, json_object_object_get(b->children, child.key));
        free(name);
    }
    json_object_object_foreachC(b->children, child)
    {
        char *name = child_key(key, child.key);
        if (!json_object_object_get(a->children, child.key))
            join_nodes(self, name, NULL, child.val);
        free(name);
    }
}

static void join_sequences(joiner *self, const char *key, const feature *a, const feature *b)
{
    int64_t ours = length_of(json_object_object_get(a->body, "length")),
            theirs = length_of(json_object_object_get(b->body, "length"));
    if (ours != theirs && theirs == REC_ANY_LENGTH) {
        note_change(self, key, a, b);
        rec_json_set(a->body, "length", rec_json_new_int(REC_ANY_LENGTH));
    } else if (ours != theirs && ours != REC_ANY_LENGTH) {
        note(self, REC_FEATURES_DIFFER_IN_FORM, key, a, b);
    }
    join_nodes(self, key, a->item, b->item);
}

static void join_nodes(joiner *self, const char *key, json_object *into, json_object *from)
{
    feature a = feature_of(into), b = feature_of(from);
    bool same_class = strcmp(a.class, b.class) == 0;
    if (a.children && b.children && same_class)
        join_children(self, key, &a, &b);
    else if (a.item && b.item && same_class)
        join_sequences(self, key, &a, &b);
    else if (!into || !from || a.children || b.children || a.item || b.item)
        note(self, REC_FEATURES_DIFFER_IN_FORM, key, &a, &b);
    else
        join_leaves(self, key, &a, &b);
}

rec_features_fit rec_tfds_join_features(json_object *into, json_object *from, bool *changed,
                                        rec_difference *difference)
{
    joiner self = {.difference = difference};
    join_nodes(&self, "", into, from);
    *changed = self.changed;
    return self.fit;
}

static bool set_count(const feature *label, const char *key, const rec_schema *schema)
{
    char *ragged = rec_format("%s" REC_RAGGED_VALUES, key);
    const rec_feature_spec *spec = rec_schema_find(schema, rec_view_text(key));
    spec = spec ? spec : rec_schema_find(schema, rec_view_text(ragged));
    free(ragged);
    const char *name =
        json_object_object_get_ex(label->body, "num_classes", NULL) ? "num_classes" : "numClasses";
    uint64_t count = 0;
    (void)rec_json_count(label->body, name, &count);
    if (!spec || count == rec_feature_spec_classes(spec))
        return false;
    rec_json_set_count(label->body, name, rec_feature_spec_classes(spec));
    return true;
}

static bool set_counts(json_object *json, const char *key, const rec_schema *schema)
{
    feature self = feature_of(json);
    if (self.item)
        return set_counts(self.item, key, schema);
    if (!self.children)
        return self.body && strcmp(self.class, "ClassLabel") == 0 && set_count(&self, key, schema);
    bool changed = false;
    json_object_iter child;
    json_object_object_foreachC(self.children, child)
    {
        char *name = child_key(key, child.key);
        changed |= set_counts(child.val, name, schema);
        free(name);
    }
    return changed;
}

bool rec_tfds_set_class_counts(json_object *features, const rec_schema *schema)
{
    return set_counts(features, "", schema);
}
