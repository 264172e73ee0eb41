#include "example/example.h"

#include "base/alloc.h"
#include "example/near_miss.h"
#include "example/value_text.h"

#include <stdlib.h>

#define FIRST_FIELD REC_WIRE_TAG(1, REC_WIRE_DELIMITED)
#define SECOND_FIELD REC_WIRE_TAG(2, REC_WIRE_DELIMITED)

typedef struct {
    rec_example *example;
    rec_buf *joined;
    size_t joined_limit; /* reserved at first use, so that views into `joined` stay valid */
    rec_view key;
} parser;

static bool fail(parser *p, const char *problem)
{
    p->example->problem = problem;
    p->example->problem_key = p->key;
    return false;
}

static bool fail_limit(parser *p, const char *problem)
{
    p->example->past_limit = true;
    return fail(p, problem);
}

static void note(parser *p, rec_quirk quirk)
{
    p->example->skipped_fields |=
        quirk == REC_QUIRK_EXTRA_FIELD || quirk == REC_QUIRK_UNKNOWN_FIELD;
    if (p->example->quirk <= REC_QUIRK_EXTRA_FIELD) {
        p->example->quirk = quirk;
        p->example->quirk_key = p->key;
    }
}

static inline bool next_field(parser *p, rec_view *message, rec_wire_field *field)
{
    const uint8_t *start = message->data;
    if (!rec_wire_next(message, field))
        return fail(p, "a protobuf field is malformed or cut short");
    /* TensorFlow matches tags byte for byte, so it does not know one that is padded. */
    if (*start >= 0x80 && field->tag < 0x80)
        note(p, REC_QUIRK_UNKNOWN_FIELD);
    return true;
}

static void join_apart(parser *p, rec_view *whole, rec_view piece)
{
    rec_buf *joined = p->joined;
    if (joined->size == 0)
        rec_buf_reserve(joined, p->joined_limit);
    if (whole->data + whole->size != joined->data + joined->size) {
        rec_buf_add(joined, whole->data, whole->size);
        whole->data = joined->data + joined->size - whole->size;
    }
    rec_buf_add(joined, piece.data, piece.size);
    whole->size += piece.size;
}

/* Extends `whole`, copying only if the piece does not follow it in the payload. */
static inline void join(parser *p, rec_view *whole, rec_view piece)
{
    if (whole->size == 0)
        *whole = piece;
    else if (whole->data + whole->size == piece.data)
        whole->size += piece.size;
    else
        join_apart(p, whole, piece);
}

static inline bool add_packed(parser *p, rec_view run, rec_feature *feature)
{
    size_t count = run.size / 4;
    if (feature->kind == REC_KIND_FLOAT && run.size % 4 != 0)
        return fail(p, "the size of a float list is not a multiple of 4");
    if (feature->kind == REC_KIND_INT64 && !rec_wire_count_varints(run, &count))
        return fail(p, "an int64 list holds a malformed number");
    feature->count += (uint32_t)count;
    join(p, &feature->values, run);
    return true;
}

static inline bool read_values(parser *p, rec_view list, rec_feature *feature)
{
    uint32_t unpacked_tag =
        REC_WIRE_TAG(1, feature->kind == REC_KIND_FLOAT ? REC_WIRE_FIXED32 : REC_WIRE_VARINT);
    bool packed = false, unpacked = false;
    while (list.size > 0) {
        const uint8_t *start = list.data;
        rec_wire_field field;
        if (!next_field(p, &list, &field))
            return false;
        if (feature->kind == REC_KIND_BYTES && field.tag == FIRST_FIELD) {
            feature->count++;
            join(p, &feature->values, rec_view_of(start, (size_t)(list.data - start)));
        } else if (feature->kind != REC_KIND_BYTES &&
                   (field.tag == FIRST_FIELD || field.tag == unpacked_tag)) {
            if (packed)
                note(p, REC_QUIRK_SPLIT_LIST);
            else if (unpacked && field.tag == FIRST_FIELD)
                note(p, REC_QUIRK_MIXED_LIST);
            packed |= field.tag == FIRST_FIELD;
            unpacked |= field.tag == unpacked_tag;
            if (!add_packed(p, field.body, feature))
                return false;
        } else {
            note(p, packed ? REC_QUIRK_EXTRA_FIELD : REC_QUIRK_UNKNOWN_FIELD);
        }
    }
    return true;
}

/* Merges a Feature message into `feature`. */
static inline bool read_feature(parser *p, rec_view message, rec_feature *feature)
{
    while (message.size > 0) {
        rec_wire_field field;
        if (!next_field(p, &message, &field))
            return false;
        if ((field.tag & 7) != REC_WIRE_DELIMITED || field.tag >> 3 > REC_KIND_INT64) {
            note(p, feature->kind ? REC_QUIRK_EXTRA_FIELD : REC_QUIRK_UNKNOWN_FIELD);
            continue;
        }
        rec_kind kind = (rec_kind)(field.tag >> 3);
        if (feature->kind != REC_KIND_NONE)
            note(p, feature->kind == kind ? REC_QUIRK_SPLIT_LIST : REC_QUIRK_TWO_KINDS);
        if (feature->kind != kind)
            *feature = (rec_feature){.key = feature->key, .kind = kind};
        if (!read_values(p, field.body, feature))
            return false;
    }
    return true;
}

static bool read_step(rec_example *example, rec_view key, rec_view message, rec_feature *step)
{
    parser p = {example, &example->step_joined, message.size, key};
    example->step_joined.size = 0;
    *step = (rec_feature){0};
    return read_feature(&p, message, step);
}

/* Merges a FeatureList message into `list`. */
static bool read_steps(parser *p, rec_view message, rec_feature *list)
{
    while (message.size > 0) {
        const uint8_t *start = message.data;
        rec_wire_field field;
        rec_feature step;
        if (!next_field(p, &message, &field))
            return false;
        if (field.tag != FIRST_FIELD) {
            note(p, REC_QUIRK_UNKNOWN_FIELD);
            continue;
        }
        if (!read_step(p->example, p->key, field.body, &step))
            return false;
        list->count++;
        join(p, &list->values, rec_view_of(start, (size_t)(message.data - start)));
    }
    return true;
}

static __attribute__((noinline)) bool read_entry(parser *p, rec_view entry, bool is_list,
                                                 rec_feature *feature)
{
    unsigned keys = 0, values = 0;
    *feature = (rec_feature){.key = rec_view_text("")};
    while (entry.size > 0) {
        rec_wire_field field;
        if (!next_field(p, &entry, &field))
            return false;
        if (field.tag == FIRST_FIELD) {
            if (!rec_is_utf8(field.body))
                return fail(p, "a key is not UTF-8");
            keys++;
            p->key = feature->key = field.body;
        } else if (field.tag == SECOND_FIELD) {
            if (values++ > 0)
                note(p, REC_QUIRK_ODD_ENTRY);
            if (!(is_list ? read_steps(p, field.body, feature)
                          : read_feature(p, field.body, feature)))
                return false;
        } else {
            note(p, REC_QUIRK_UNKNOWN_FIELD);
        }
    }
    if (keys != 1 || values == 0)
        note(p, REC_QUIRK_ODD_ENTRY);
    p->key = (rec_view){0};
    return true;
}

/* rec_is_utf8 where 8 bytes can be read from the key's start, so that a short one is one word. */
static inline bool is_utf8_padded(rec_view key)
{
    if (key.size == 0 || key.size > 8)
        return rec_is_utf8(key);
    return !(rec_load64(key.data) << 8 * (8 - key.size) & REC_EACH_BYTE(0x80)) || rec_is_utf8(key);
}

/* `packed` follows at least 8 bytes of its entry, so a short run is read as one word. */
static inline bool count_varints(const uint8_t *packed, size_t size, size_t *count)
{
    if (size == 0 || size > 8)
        return rec_wire_count_varints(rec_view_of(packed, size), count);
    uint64_t ends = (~rec_load64(packed + size - 8) & 0x8080808080808080U) >> 8 * (8 - size);
    *count = (size_t)((ends >> 7) * 0x0101010101010101U >> 56);
    return packed[size - 1] < 0x80;
}

/* Steps into a field of under 16 KiB that ends the message. False for anything else. */
static inline bool enter_last(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *field = *at;
    if (end - field < 3)
        return false;
    size_t wide = field[1] >> 7;
    size_t size = (field[1] & 0x7fU) | ((size_t)field[2] << 7 & -wide);
    *at = field + 2 + wide;
    return (size == (size_t)(end - *at)) & !(field[1] & field[2] & 0x80);
}

/* Where all three lengths take one byte they follow from the end, so none waits for another. */
static inline bool is_short_value(const uint8_t *value, const uint8_t *end)
{
    uint64_t size = (uint64_t)(end - value) - 2;
    uint64_t expected = SECOND_FIELD | size << 8 | (size - 2) << 24 | (uint64_t)FIRST_FIELD << 32 |
                        (size - 4) << 40;
    /* The entry has two bytes before `value`, and the tag of the list may be any. */
    return size > 4 && size < 0x80 && (rec_load64(value - 2) >> 16 & 0xffffff00ffff) == expected;
}

/*
 * What every writer makes of a short feature: a key, then one run of numbers or one string. This
 * reads it in a straight line, and leaves all else, faults too, to read_entry.
 */
static inline bool read_entry_fast(rec_view entry, rec_feature *feature)
{
    const uint8_t *at = entry.data, *end = at + entry.size;
    if (entry.size < 2 || at[0] != FIRST_FIELD || at[1] >= 0x80 || at[1] + 2U >= entry.size)
        return false;
    rec_view key = rec_view_of(at + 2, at[1]);
    const uint8_t *value = key.data + key.size, *list, *run;
    if (is_short_value(value, end)) {
        list = value + 2;
        run = value + 4;
        at = value + 6;
    } else {
        at = value;
        if (!enter_last(&at, end))
            return false;
        list = at;
        if (!enter_last(&at, end))
            return false;
        run = at;
        if (!enter_last(&at, end) || *value != SECOND_FIELD || *run != FIRST_FIELD)
            return false;
    }
    if (!is_utf8_padded(key))
        return false;
    size_t count = 1, size = (size_t)(end - at);
    if (*list == REC_WIRE_TAG(REC_KIND_BYTES, REC_WIRE_DELIMITED))
        at = run;
    else if (*list == REC_WIRE_TAG(REC_KIND_FLOAT, REC_WIRE_DELIMITED) && size % 4 == 0)
        count = size / 4;
    else if (*list != REC_WIRE_TAG(REC_KIND_INT64, REC_WIRE_DELIMITED) ||
             !count_varints(at, size, &count))
        return false;
    feature->key = key;
    feature->values = rec_view_of(at, (size_t)(end - at));
    feature->count = (uint32_t)count;
    feature->kind = (rec_kind)(*list >> 3);
    return true;
}

static void grow(rec_features *map)
{
    map->capacity = REC_MIN(REC_MAX(map->capacity * 2, 16), REC_MAX_KEYS);
    rec_charge_small_table(&map->charge,
                           map->capacity * (2 * sizeof *map->items + sizeof *map->order));
    map->items = rec_realloc(map->items, map->capacity, sizeof *map->items);
    map->stored = rec_realloc(map->stored, map->capacity, sizeof *map->stored);
    map->order = rec_realloc(map->order, map->capacity, sizeof *map->order);
}

static bool read_map(parser *p, rec_view message, bool is_list, rec_features *map)
{
    while (message.size > 0) {
        rec_wire_field field;
        if (!next_field(p, &message, &field))
            return false;
        if (field.tag != FIRST_FIELD) {
            note(p, REC_QUIRK_UNKNOWN_FIELD);
            continue;
        }
        if (map->count == REC_MAX_KEYS)
            return fail_limit(p, "it has more than 100000 keys");
        if (map->count == map->capacity)
            grow(map);
        rec_feature *feature = &map->stored[map->count++];
        if ((is_list || !read_entry_fast(field.body, feature)) &&
            !read_entry(p, field.body, is_list, feature))
            return false;
    }
    return true;
}

static inline bool is_before(rec_view a, rec_view b)
{
    size_t common = REC_MIN(a.size, b.size);
    for (size_t i = 0; i < common && i < 2; i++)
        if (a.data[i] != b.data[i])
            return a.data[i] < b.data[i];
    int order = memcmp(a.data, b.data, common);
    return order != 0 ? order < 0 : a.size < b.size;
}

static int compare_stored(const void *first, const void *second, void *stored)
{
    const rec_feature *features = stored;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    int order = rec_view_compare(features[a].key, features[b].key);
    return order != 0 ? order : (a > b) - (a < b);
}

/* Of two equal keys the later wins. */
static void sort_afresh(rec_features *map)
{
    map->ordered = map->count;
    for (size_t i = 0; i < map->ordered; i++)
        map->order[i] = (uint32_t)i;
    qsort_r(map->order, map->ordered, sizeof *map->order, compare_stored, map->stored);
    map->count = 0;
    for (size_t i = 0; i < map->ordered; i++) {
        const rec_feature *feature = &map->stored[map->order[i]];
        if (map->count > 0 && rec_view_equal(map->items[map->count - 1].key, feature->key))
            map->count--;
        map->items[map->count++] = *feature;
    }
}

/* A writer stores keys in the same order each time, so the last permutation is tried first. */
static inline void sort(rec_features *map)
{
    bool reuse = map->ordered == map->count;
    for (size_t i = 0; i < map->count; i++) {
        map->items[i] = map->stored[reuse ? map->order[i] : i];
        if (i > 0 && !is_before(map->items[i - 1].key, map->items[i].key)) {
            sort_afresh(map);
            return;
        }
    }
}

bool rec_example_parse(rec_example *example, rec_view payload)
{
    parser p = {example, &example->joined, payload.size, {0}};
    bool foreign = false;
    example->features.count = example->lists.count = example->joined.size = 0;
    example->is_sequence = example->skipped_fields = example->past_limit = false;
    example->quirk = REC_QUIRK_NONE;
    if (payload.size > REC_MAX_EXAMPLE_BYTES)
        return fail_limit(&p, "it has 2 GiB or more");
    while (payload.size > 0) {
        rec_wire_field field;
        if (!next_field(&p, &payload, &field))
            return false;
        bool is_list = field.tag == SECOND_FIELD;
        example->is_sequence |= is_list;
        if (!is_list && field.tag != FIRST_FIELD)
            foreign = true;
        else if (!read_map(&p, field.body, is_list, is_list ? &example->lists : &example->features))
            return false;
    }
    if (foreign)
        note(&p, REC_QUIRK_EXTRA_FIELD);
    /* Protobuf would read almost any other message as an Example with no features. */
    if (example->quirk != REC_QUIRK_NONE && example->features.count + example->lists.count == 0)
        return fail(&p, "it has only fields of some other protobuf message");
    sort(&example->features);
    if (example->lists.count > 0)
        sort(&example->lists);
    return true;
}

static void free_map(rec_features *map)
{
    free(map->items);
    free(map->stored);
    free(map->order);
    rec_charge_free(&map->charge);
}

void rec_example_free(rec_example *example)
{
    free_map(&example->features);
    free_map(&example->lists);
    rec_buf_free(&example->joined);
    rec_buf_free(&example->step_joined);
    *example = (rec_example){0};
}

static int compare_with_key(const void *key, const void *feature)
{
    return rec_view_compare(*(const rec_view *)key, ((const rec_feature *)feature)->key);
}

const rec_feature *rec_features_find(const rec_features *features, rec_view key)
{
    if (features->count == 0)
        return NULL;
    return bsearch(&key, features->items, features->count, sizeof(rec_feature), compare_with_key);
}

rec_feature rec_next_step(rec_example *example, rec_view *steps)
{
    rec_feature step;
    read_step(example, example->quirk_key, rec_next_bytes(steps), &step);
    return step;
}

const char *rec_quirk_text(rec_quirk quirk)
{
    static const char *const texts[] = {
        [REC_QUIRK_NONE] = "",
        [REC_QUIRK_EXTRA_FIELD] = "it holds a field that no Example has, which readers skip",
        [REC_QUIRK_SPLIT_LIST] = "the list is stored in several runs: tf.io.parse_example keeps "
                                 "only the first, and protobuf joins them",
        [REC_QUIRK_MIXED_LIST] = "the list is stored unpacked and then packed, which "
                                 "tf.io.parse_example rejects",
        [REC_QUIRK_TWO_KINDS] = "the feature holds lists of two types: tf.io.parse_example takes "
                                "the first, and protobuf the last",
        [REC_QUIRK_ODD_ENTRY] = "a map entry lacks or repeats its key or its value, which "
                                "tf.io.parse_example rejects",
        [REC_QUIRK_UNKNOWN_FIELD] = "it holds an unknown field or a padded tag, which "
                                    "tf.io.parse_example rejects",
    };
    return texts[quirk];
}

void rec_finding_set_key(rec_finding *finding, rec_view key)
{
    size_t size = REC_MIN(key.size, sizeof finding->key - 1);
    if (size > 0)
        memcpy(finding->key, key.data, size);
    finding->key[size] = '\0';
}

void rec_example_explain(const rec_example *example, const char *file, rec_finding *finding)
{
    rec_finding_init(finding, REC_FINDING_NOT_EXAMPLE, file, "the payload is %s: %s",
                     example->past_limit ? "past the limits for an Example"
                                         : "not a tf.train.Example",
                     example->problem);
    rec_finding_set_key(finding, example->problem_key);
}

rec_status rec_features_fail_no_value(const rec_features *features, const char *key, rec_error *err)
{
    rec_near_miss search = {.wanted = rec_view_text(key)};
    for (size_t i = 0; i < features->count; i++)
        if (features->items[i].count > 0)
            rec_near_miss_offer(&search, features->items[i].key);
    rec_error_set(err, REC_BAD_DATA, "the record has no value for the key \"%s\"", key);
    rec_near_miss_hint(&search, err);
    return rec_hint(err, "name a key that every record has; rec-stat lists them");
}

rec_status rec_features_key_text(const rec_features *features, const char *key, rec_buf *text,
                                 rec_error *err)
{
    const rec_feature *feature = rec_features_find(features, rec_view_text(key));
    if (!feature || feature->count == 0)
        return rec_features_fail_no_value(features, key, err);
    rec_view values = feature->values;
    for (uint32_t i = 0; i < feature->count; i++) {
        if (i > 0)
            rec_buf_add_byte(text, ',');
        if (feature->kind == REC_KIND_INT64) {
            rec_buf_add_int64(text, rec_next_int64(&values));
        } else if (feature->kind == REC_KIND_FLOAT) {
            rec_buf_add_float(text, rec_next_float(&values));
        } else {
            rec_view bytes = rec_next_bytes(&values);
            rec_buf_add(text, bytes.data, bytes.size);
        }
    }
    return REC_OK;
}
