#include "example/join.h"

#include "base/alloc.h"
#include "example/pixels.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define CLASSES_SHOWN 3
#define NAME_SHOWN_BYTES 80
/* A count of classes is only a number in some file, and each name takes memory. */
#define MOST_NUMBERS_NAMED 65536

/* Describing. */

static void add_type(rec_buf *text, const rec_feature_spec *spec)
{
    if (spec->type == REC_TYPE_PACKED)
        rec_buf_add_text(text, "packed ");
    rec_buf_printf(text, "%s%s", spec->feature_list ? "a feature list of " : "",
                   rec_feature_spec_type_name(spec));
    for (unsigned i = 0; i < spec->rank; i++)
        rec_buf_printf(text, "%c%" PRId64 "%s", i == 0 ? '[' : ',', spec->shape[i],
                       i + 1 == spec->rank ? "]" : "");
    if (spec->pixels != REC_PIXELS_UNSAID)
        rec_buf_printf(text, ":%s%s", rec_pixels_name(spec->pixels),
                       spec->dtype == REC_DTYPE_UINT16 ? " of 16 bits" : "");
}

/* Shows a few classes, from the one that matters. */
static void add_classes(rec_buf *text, const rec_feature_spec *spec, size_t first)
{
    const char *opening = first > 0 ? " (..., " : " (";
    size_t end = REC_MIN(first + CLASSES_SHOWN, spec->labels.count);
    if (spec->labels.count == 0 && spec->classes > 0)
        rec_buf_printf(text, " (%" PRIu64 " classes without names)", spec->classes);
    for (size_t i = first; i < end; i++)
        rec_buf_printf(text, "%s%zu=\"%.*s\"", i > first ? ", " : opening, i, NAME_SHOWN_BYTES,
                       spec->labels.items[i]);
    if (first < end)
        rec_buf_add_text(text, end < spec->labels.count ? ", ...)" : ")");
}

static void describe(const rec_feature_spec *spec, size_t first_class, char *to, size_t room)
{
    rec_buf text = {0};
    if (spec) {
        add_type(&text, spec);
        add_classes(&text, spec, first_class);
    }
    snprintf(to, room, "%s", spec ? rec_buf_text(&text) : "of no known meaning");
    rec_buf_free(&text);
}

/* A NULL side does not know the key. Returns true, for "they differ". */
static bool note(rec_view key, const rec_feature_spec *a, const rec_feature_spec *b, size_t class,
                 rec_difference *difference)
{
    size_t first = class < CLASSES_SHOWN ? 0 : class;
    snprintf(difference->key, sizeof difference->key, "%.*s", (int)key.size, key.data);
    describe(a, first, difference->first, sizeof difference->first);
    describe(b, first, difference->second, sizeof difference->second);
    difference->of_classes = a && b && a->type == REC_TYPE_LABEL && b->type == REC_TYPE_LABEL;
    difference->has_label = (a && a->type == REC_TYPE_LABEL) || (b && b->type == REC_TYPE_LABEL);
    difference->is_unknown = !a || !b;
    return true;
}

void rec_difference_set(rec_difference *difference, rec_view key, const rec_feature_spec *a,
                        const rec_feature_spec *b)
{
    note(key, a, b, 0, difference);
}

void rec_difference_describe(const rec_difference *difference, const char *first_name,
                             const char *second_name, rec_buf *text)
{
    rec_buf_printf(text, "\"%s\" is %s in \"%s\", but %s in \"%s\"", difference->key,
                   difference->first, first_name, difference->second, second_name);
}

/* Types and shapes. */

static bool is_plain_bytes(rec_type type)
{
    return type == REC_TYPE_BYTES || type == REC_TYPE_FILE;
}

static bool is_string(rec_type type)
{
    return rec_type_kind(type) == REC_KIND_BYTES && type != REC_TYPE_PACKED;
}

/* Bytes say less than text or an image does, so they cover either. */
static bool join_types(rec_feature_spec *into, const rec_feature_spec *from)
{
    if (into->type == from->type)
        return into->dtype == from->dtype || into->type == REC_TYPE_IMAGE;
    if (!is_string(into->type) || !is_string(from->type) ||
        (!is_plain_bytes(into->type) && !is_plain_bytes(from->type)))
        return false;
    into->type = REC_TYPE_BYTES;
    into->dtype = REC_DTYPE_DEFAULT;
    return true;
}

/* [2,3] and [4,3] give [-1,3], and one value beside a list gives a list. [2,3] and [3,2] fail. */
static bool join_shapes(rec_feature_spec *into, const rec_feature_spec *from)
{
    if (!into->has_shape || !from->has_shape) {
        into->has_shape = false;
        into->rank = 0;
        return true;
    }
    if (into->rank != from->rank) {
        into->shape[0] = REC_ANY_LENGTH;
        bool flat = into->rank + from->rank == 1;
        into->rank = 1;
        return flat;
    }
    unsigned variable = 0, widened = 0;
    for (unsigned i = 0; i < into->rank; i++) {
        widened += into->shape[i] != from->shape[i];
        if (into->shape[i] != from->shape[i])
            into->shape[i] = REC_ANY_LENGTH;
        variable += into->shape[i] == REC_ANY_LENGTH;
    }
    return widened == 0 || variable == 1;
}

static uint64_t if_equal(uint64_t a, uint64_t b)
{
    return a == b ? a : 0;
}

/* Images of which nothing is said may be of any kind, and are looked at before TFDS gets them. */
static bool join_pixels(rec_feature_spec *into, const rec_feature_spec *from)
{
    if (from->pixels == REC_PIXELS_UNSAID && from->dtype == REC_DTYPE_DEFAULT)
        return true;
    if (into->pixels == REC_PIXELS_UNSAID && into->dtype == REC_DTYPE_DEFAULT) {
        into->pixels = from->pixels;
        into->dtype = from->dtype;
    }
    return into->dtype == from->dtype &&
           (into->pixels == from->pixels ||
            (rec_pixels_need_indexes(into->pixels) && rec_pixels_need_indexes(from->pixels)));
}

bool rec_feature_spec_widen(rec_feature_spec *into, const rec_feature_spec *from)
{
    if (into->feature_list != from->feature_list || !join_types(into, from) ||
        !join_shapes(into, from))
        return false;
    bool image = into->type == REC_TYPE_IMAGE;
    if (image && !join_pixels(into, from))
        return false;
    into->pixels = image ? into->pixels : REC_PIXELS_UNSAID;
    into->optional |= from->optional;
    into->allow_unlabeled |= from->allow_unlabeled;
    into->finite &= from->finite;
    into->height = image ? if_equal(into->height, from->height) : 0;
    into->width = image ? if_equal(into->width, from->width) : 0;
    into->channels = image ? if_equal(into->channels, from->channels) : 0;
    into->no_gif &= from->no_gif;
    return true;
}

/* Classes. */

/* The first number that has two names, or SIZE_MAX. */
static size_t first_clash(const rec_strings *a, const rec_strings *b)
{
    for (size_t i = 0; i < REC_MIN(a->count, b->count); i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return i;
    return SIZE_MAX;
}

/* Whether each class is its own number, which must then stay. */
static bool is_numbered(const rec_feature_spec *spec)
{
    char text[24];
    for (size_t i = 0; i < spec->labels.count; i++) {
        snprintf(text, sizeof text, "%zu", i);
        if (strcmp(text, spec->labels.items[i]) != 0)
            return false;
    }
    return true;
}

/* One list has no names, so both must be mere numbers. */
static bool join_unnamed(rec_feature_spec *into, const rec_feature_spec *from)
{
    uint64_t ours = rec_feature_spec_classes(into), theirs = rec_feature_spec_classes(from);
    if (!is_numbered(into) || !is_numbered(from))
        return false;
    if (into->labels.count == 0) {
        into->classes = ours > 0 && theirs > 0 ? REC_MAX(ours, theirs) : 0;
        return true;
    }
    if (theirs == 0 || theirs > MOST_NUMBERS_NAMED)
        return false;
    while (into->labels.count < theirs)
        rec_strings_take(&into->labels, rec_format("%zu", into->labels.count));
    into->classes = into->classes > 0 ? into->labels.count : 0;
    return true;
}

/* False if either list has a name twice, since its two classes would become one. */
static bool join_by_name(rec_strings *into, const rec_strings *from, rec_class_map *map)
{
    rec_names names = {0}, theirs = {0};
    bool distinct = true;
    for (size_t i = 0; i < into->count; i++)
        distinct &= rec_names_insert(&names, into->items[i]);
    for (size_t i = 0; i < from->count; i++)
        distinct &= rec_names_insert(&theirs, from->items[i]);
    if (distinct)
        *map = (rec_class_map){rec_alloc(from->count, sizeof *map->numbers), from->count};
    for (size_t i = 0; distinct && i < from->count; i++) {
        map->numbers[i] = rec_names_add(&names, rec_view_text(from->items[i]));
        if (map->numbers[i] == into->count)
            rec_strings_add(into, from->items[i]);
    }
    rec_names_free(&theirs);
    rec_names_free(&names);
    return distinct;
}

/* Leaves `map` zeroed if no number changes. */
static bool join_classes(rec_feature_spec *into, const rec_feature_spec *from, rec_class_map *map)
{
    if (into->labels.count == 0 || from->labels.count == 0)
        return join_unnamed(into, from);
    if (first_clash(&into->labels, &from->labels) == SIZE_MAX) {
        for (size_t i = into->labels.count; i < from->labels.count; i++)
            rec_strings_add(&into->labels, from->labels.items[i]);
    } else if (is_numbered(into) || is_numbered(from) ||
               !join_by_name(&into->labels, &from->labels, map)) {
        return false;
    }
    into->classes = into->classes > 0 ? into->labels.count : 0;
    return true;
}

/* Comparing. */

bool rec_classes_differ(rec_view key, const rec_feature_spec *a, const rec_feature_spec *b,
                        rec_difference *difference)
{
    size_t clash = first_clash(&a->labels, &b->labels);
    return clash != SIZE_MAX && note(key, a, b, clash, difference);
}

bool rec_features_differ(rec_view key, const rec_feature_spec *a, const rec_feature_spec *b,
                         rec_difference *difference)
{
    rec_feature_spec joined = *a;
    if (a->type == REC_TYPE_ANY || b->type == REC_TYPE_ANY)
        return false;
    if (rec_feature_spec_widen(&joined, b))
        return rec_classes_differ(key, a, b, difference);
    note(key, a, b, 0, difference);
    difference->of_classes = false;
    return true;
}

/* Joining. */

/* Limits and relations held for one side's records, and need not for the other's. */
static void copy_meaning(rec_feature_spec *to, const rec_feature_spec *from)
{
    rec_feature_spec_free(to);
    *to = *from;
    to->min = to->max = (rec_bound){0};
    to->length = to->steps = (rec_count_range){0};
    to->allowed = (rec_names){0};
    memset(to->related, 0, sizeof to->related);
    to->labels = (rec_strings){0};
    for (size_t i = 0; i < from->labels.count; i++)
        rec_strings_add(&to->labels, from->labels.items[i]);
}

void rec_schema_copy_meaning(rec_schema *to, const rec_schema *from)
{
    to->closed = from->closed;
    for (size_t i = 0; i < from->keys.count; i++)
        copy_meaning(rec_schema_feature(to, from->keys.items[i]), &from->features[i]);
}

/* A key of type `any` never had a value. */
static bool join_feature(rec_view key, rec_feature_spec *into, const rec_feature_spec *from,
                         rec_renumbering *renumbering, rec_difference *difference)
{
    if (into->type == REC_TYPE_ANY || from->type == REC_TYPE_ANY) {
        if (into->type == REC_TYPE_ANY)
            copy_meaning(into, from);
        into->optional = true;
        return true;
    }
    if (rec_features_differ(key, into, from, difference) && !difference->of_classes)
        return false;
    rec_class_map map = {0};
    if (into->type == REC_TYPE_LABEL && !join_classes(into, from, &map))
        return !note(key, into, from, 0, difference);
    if (map.count > 0)
        rec_renumbering_add(renumbering, key, map);
    return rec_feature_spec_widen(into, from);
}

/* Adds a key that only one side lists. False if the other may have it, and it is a label. */
static bool add_one_sided(rec_schema *joined, rec_view key, const rec_feature_spec *spec,
                          const rec_schema *other)
{
    if (!other->closed)
        return spec->type != REC_TYPE_LABEL;
    rec_feature_spec *added = rec_schema_feature(joined, key);
    copy_meaning(added, spec);
    added->optional = true;
    return true;
}

static bool join_into_new(rec_schema *joined, const rec_schema *a, const rec_schema *b,
                          rec_renumbering *renumbering, rec_difference *difference)
{
    for (size_t i = 0; i < a->keys.count; i++) {
        rec_view key = a->keys.items[i];
        const rec_feature_spec *other = rec_schema_find(b, key);
        if (!other && !add_one_sided(joined, key, &a->features[i], b))
            return !note(key, &a->features[i], NULL, 0, difference);
        if (!other)
            continue;
        rec_feature_spec *spec = rec_schema_feature(joined, key);
        copy_meaning(spec, &a->features[i]);
        if (!join_feature(key, spec, other, renumbering, difference))
            return false;
    }
    for (size_t i = 0; i < b->keys.count; i++) {
        rec_view key = b->keys.items[i];
        if (!rec_schema_find(a, key) && !add_one_sided(joined, key, &b->features[i], a))
            return !note(key, NULL, &b->features[i], 0, difference);
    }
    return true;
}

bool rec_schema_join(rec_schema *into, const rec_schema *from, rec_renumbering *renumbering,
                     rec_difference *difference)
{
    rec_schema joined = {.closed = into->closed && from->closed};
    bool good = join_into_new(&joined, into, from, renumbering, difference);
    rec_schema_free(good ? into : &joined);
    if (good)
        *into = joined;
    return good;
}
