#include "example/infer.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "example/image.h"
#include "example/key_index.h"
#include "json/json.h"

#include <math.h>
#include <stdlib.h>

#define INFERENCE_VERSION 1
/* A key's facts and its entry in rec_names, in arrays that may be half empty. */
#define KEY_BYTES 176
#define SPLIT_BITS 64

/* What was seen at least once. The values are stored in plans, so they never change. */
enum {
    SAW_BYTES = 1 << REC_KIND_BYTES,
    SAW_FLOAT = 1 << REC_KIND_FLOAT,
    SAW_INT64 = 1 << REC_KIND_INT64,
    SAW_FEATURE = 1 << 4,
    SAW_LIST = 1 << 5,
    SAW_NOT_FINITE = 1 << 6,
    SAW_NOT_TEXT = 1 << 7,
    SAW_NOT_IMAGE = 1 << 8,
    SAW_CHANNELS = 1 << 9, /* shifted by the count: 1 to 4, or 0 for an unreadable header */
};

typedef struct {
    uint64_t seen, present;
    uint64_t min_values, max_values;
    rec_image_tally *images; /* or NULL */
    uint64_t splits;         /* a bit for each that has it */
} key_facts;

struct rec_inference {
    uint64_t records, split_records[SPLIT_BITS];
    uint8_t split;
    rec_names keys;
    key_facts *facts;
    rec_key_hints hints;
    bool tallies_images;
    rec_charge charge;
};

rec_inference *rec_inference_new(void)
{
    return rec_alloc(1, sizeof(rec_inference));
}

rec_inference *rec_inference_new_for_tfds(void)
{
    rec_inference *inference = rec_inference_new();
    inference->tallies_images = true;
    return inference;
}

void rec_inference_set_split(rec_inference *inference, uint8_t split)
{
    inference->split = split % SPLIT_BITS;
}

static rec_status merge_facts(rec_inference *into, size_t position, rec_view key, key_facts more,
                              rec_error *err)
{
    size_t number = rec_key_find(&into->keys, &into->hints, position, key);
    if (number == REC_NAME_ABSENT) {
        if (into->keys.count == REC_MAX_KEYS)
            return rec_fail(err, REC_LIMIT, "the records have more than %d distinct keys",
                            REC_MAX_KEYS);
        /* More keys may come, and more be made of each, so the advice is for the most of both. */
        if (rec_charge_table(&into->charge, into->charge.bytes + KEY_BYTES + key.size, "keys",
                             err) != REC_OK)
            return rec_budget_advise(
                "an input with up to 100000 keys",
                REC_MAX_KEYS * (2 * KEY_BYTES + REC_INFERENCE_JSON_KEY_BYTES + 6 * key.size), err);
        number = rec_names_add(&into->keys, key);
        into->facts = rec_grow(into->facts, number, sizeof *into->facts);
        into->facts[number].min_values = INT32_MAX;
    }
    key_facts *facts = &into->facts[number];
    facts->seen |= more.seen;
    facts->present += more.present;
    facts->splits |= more.splits ? more.splits : (uint64_t)(more.present > 0) << into->split;
    facts->min_values = REC_MIN(facts->min_values, more.min_values);
    facts->max_values = REC_MAX(facts->max_values, more.max_values);
    if (!more.images)
        return REC_OK;
    if (!facts->images)
        REC_TRY(rec_charge_table(&into->charge, into->charge.bytes + sizeof *facts->images, "keys",
                                 err));
    rec_image_tally_merge(&facts->images, more.images);
    return REC_OK;
}

static uint64_t examine_bytes(rec_view bytes)
{
    rec_image image;
    /* An array of small integers can be UTF-8 by chance, but then has NULs. */
    uint64_t seen = rec_is_utf8(bytes) && !memchr(bytes.data, 0, bytes.size) ? 0 : SAW_NOT_TEXT;
    rec_image_format format = seen ? rec_image_sniff(bytes) : REC_IMAGE_UNKNOWN;
    /* As an image, a GIF would make a TFDS dataset unreadable. */
    if (format == REC_IMAGE_UNKNOWN || format == REC_IMAGE_GIF)
        return seen | SAW_NOT_IMAGE;
    return seen | (uint64_t)SAW_CHANNELS << (rec_image_measure(bytes, &image) ? image.channels : 0);
}

static void examine(const rec_feature *feature, key_facts *facts)
{
    rec_view values = feature->values;
    if (feature->kind != REC_KIND_NONE)
        facts->seen |= 1U << feature->kind;
    facts->min_values = REC_MIN(facts->min_values, feature->count);
    facts->max_values = REC_MAX(facts->max_values, feature->count);
    while (feature->kind == REC_KIND_BYTES && values.size > 0)
        facts->seen |= examine_bytes(rec_next_bytes(&values));
    while (feature->kind == REC_KIND_FLOAT && values.size > 0)
        facts->seen |= isfinite(rec_next_float(&values)) ? 0 : SAW_NOT_FINITE;
}

static rec_status add_with_images(rec_inference *inference, size_t position,
                                  const rec_feature *feature, key_facts facts, rec_error *err)
{
    const rec_image_tally *known = rec_inference_images(inference, feature->key);
    /* What is known already need not be searched for again. */
    rec_image_tally tally = {.kinds = known ? known->kinds : 0};
    for (rec_view values = feature->values; values.size > 0;)
        REC_TRY(rec_image_tally_add(&tally, rec_next_bytes(&values), 0, 0, err));
    facts.images = &tally;
    return merge_facts(inference, position, feature->key, facts, err);
}

rec_status rec_inference_add(rec_inference *inference, rec_example *example, rec_error *err)
{
    inference->records++;
    inference->split_records[inference->split]++;
    for (size_t i = 0; i < example->features.count; i++) {
        const rec_feature *feature = &example->features.items[i];
        key_facts facts = {SAW_FEATURE, feature->kind != REC_KIND_NONE, INT32_MAX, 0, NULL, 0};
        if (facts.present)
            examine(feature, &facts);
        REC_TRY(inference->tallies_images && facts.seen >= SAW_CHANNELS
                    ? add_with_images(inference, i, feature, facts, err)
                    : merge_facts(inference, i, feature->key, facts, err));
    }
    for (size_t i = 0; i < example->lists.count; i++) {
        const rec_feature *list = &example->lists.items[i];
        key_facts facts = {SAW_LIST, 1, INT32_MAX, 0, NULL, 0};
        for (rec_view steps = list->values; steps.size > 0;) {
            rec_feature step = rec_next_step(example, &steps);
            examine(&step, &facts);
        }
        REC_TRY(merge_facts(inference, example->features.count + i, list->key, facts, err));
    }
    return REC_OK;
}

rec_status rec_inference_merge(rec_inference *into, const rec_inference *from, rec_error *err)
{
    into->records += from->records;
    for (size_t i = 0; i < SPLIT_BITS; i++)
        into->split_records[i] += from->split_records[i];
    for (size_t i = 0; i < from->keys.count; i++)
        REC_TRY(merge_facts(into, i, from->keys.items[i], from->facts[i], err));
    return REC_OK;
}

const rec_names *rec_inference_keys(const rec_inference *inference)
{
    return &inference->keys;
}

const rec_image_tally *rec_inference_images(const rec_inference *inference, rec_view key)
{
    size_t index = rec_names_find(&inference->keys, key);
    return index == REC_NAME_ABSENT ? NULL : inference->facts[index].images;
}

bool rec_inference_has_other_bytes(const rec_inference *inference, rec_view key)
{
    size_t index = rec_names_find(&inference->keys, key);
    return index != REC_NAME_ABSENT && (inference->facts[index].seen & SAW_NOT_IMAGE);
}

bool rec_inference_has_gaps(const rec_inference *inference, rec_view key)
{
    size_t index = rec_names_find(&inference->keys, key);
    const key_facts *facts = index == REC_NAME_ABSENT ? NULL : &inference->facts[index];
    uint64_t records = 0;
    for (size_t i = 0; facts && i < SPLIT_BITS; i++)
        records += facts->splits >> i & 1 ? inference->split_records[i] : 0;
    return facts && facts->present < records && facts->max_values > 0 &&
           facts->min_values == facts->max_values;
}

json_object *rec_inference_to_json(const rec_inference *inference)
{
    json_object *json = rec_json_object();
    rec_json_set_count(json, "version", INFERENCE_VERSION);
    rec_json_set_count(json, "records", inference->records);
    json_object *keys = rec_json_set(json, "keys", rec_json_array());
    for (size_t i = 0; i < inference->keys.count; i++) {
        rec_view key = inference->keys.items[i];
        json_object *entry = rec_json_push(keys, rec_json_object());
        rec_json_set(entry, "key", rec_json_new_bytes(key));
        rec_json_set_count(entry, "seen", inference->facts[i].seen);
        rec_json_set_count(entry, "present", inference->facts[i].present);
        rec_json_set_count(entry, "min_values", inference->facts[i].min_values);
        rec_json_set_count(entry, "max_values", inference->facts[i].max_values);
        if (inference->facts[i].images)
            rec_json_set(entry, "images", rec_image_tally_to_json(inference->facts[i].images));
    }
    return json;
}

rec_status rec_inference_merge_json(rec_inference *into, json_object *json, rec_error *err)
{
    uint64_t version, records;
    json_object *keys = rec_json_get(json, "keys", json_type_array);
    if (!rec_json_count(json, "version", &version) || version != INFERENCE_VERSION ||
        !rec_json_count(json, "records", &records) || !keys)
        return rec_fail(err, REC_BAD_DATA, "a survey of features is damaged or of another release");
    into->records += records;
    into->split_records[into->split] += records;
    for (size_t i = 0; i < rec_json_length(keys); i++) {
        json_object *entry = json_object_array_get_idx(keys, i);
        rec_view key = rec_json_as_bytes(json_object_object_get(entry, "key"));
        json_object *images = rec_json_get(entry, "images", json_type_object);
        rec_image_tally tally = {0};
        key_facts facts = {.images = images ? &tally : NULL};
        if (!key.data || !rec_is_utf8(key) || !rec_json_count(entry, "seen", &facts.seen) ||
            !rec_json_count(entry, "present", &facts.present) ||
            !rec_json_count(entry, "min_values", &facts.min_values) ||
            !rec_json_count(entry, "max_values", &facts.max_values) ||
            (images && !rec_image_tally_from_json(images, 0, &tally)))
            return rec_fail(err, REC_BAD_DATA, "a survey of features is damaged");
        REC_TRY(merge_facts(into, i, key, facts, err));
    }
    return REC_OK;
}

static rec_type choose_type(const key_facts *facts)
{
    switch (facts->seen & (SAW_BYTES | SAW_FLOAT | SAW_INT64)) {
    case SAW_INT64:
        return REC_TYPE_INT64;
    case SAW_FLOAT:
        return REC_TYPE_FLOAT;
    case SAW_BYTES:
        if (facts->max_values > 0 && !(facts->seen & SAW_NOT_IMAGE))
            return REC_TYPE_IMAGE;
        return facts->max_values > 0 && !(facts->seen & SAW_NOT_TEXT) ? REC_TYPE_TEXT
                                                                      : REC_TYPE_BYTES;
    default:
        return REC_TYPE_ANY;
    }
}

static void describe(const key_facts *facts, uint64_t records, rec_feature_spec *spec)
{
    bool fixed = facts->min_values == facts->max_values && facts->max_values > 0;
    spec->type = choose_type(facts);
    spec->optional = facts->present < records;
    spec->feature_list = facts->seen & SAW_LIST;
    spec->finite = spec->type == REC_TYPE_FLOAT && !(facts->seen & SAW_NOT_FINITE);
    spec->has_shape = true;
    spec->shape[0] = fixed ? (int64_t)facts->max_values : REC_ANY_LENGTH;
    spec->rank = spec->shape[0] != 1;
    for (unsigned channels = 1; spec->type == REC_TYPE_IMAGE && channels <= 4; channels++) {
        if (facts->seen / SAW_CHANNELS == 1U << channels)
            spec->channels = channels;
    }
}

void rec_inference_schema(const rec_inference *inference, rec_schema *schema)
{
    size_t *order = rec_keys_in_order(&inference->keys);
    schema->closed = true;
    for (size_t i = 0; i < inference->keys.count; i++) {
        rec_view key = inference->keys.items[order[i]];
        const key_facts *facts = &inference->facts[order[i]];
        /* No schema can list a key that holds a NUL, or is both a feature and a feature list. */
        bool both = (facts->seen & SAW_FEATURE) && (facts->seen & SAW_LIST);
        if (both || memchr(key.data, 0, key.size))
            schema->closed = false;
        else
            describe(facts, inference->records, rec_schema_feature(schema, key));
    }
    free(order);
}

const char *rec_inference_conflict(const rec_inference *inference)
{
    const char *first = NULL;
    for (size_t i = 0; i < inference->keys.count; i++) {
        const char *key = rec_names_text(&inference->keys, i);
        uint64_t seen = inference->facts[i].seen;
        bool differs = __builtin_popcountll(seen & (SAW_BYTES | SAW_FLOAT | SAW_INT64)) > 1 ||
                       ((seen & SAW_FEATURE) && (seen & SAW_LIST));
        if (differs && (!first || strcmp(key, first) < 0))
            first = key;
    }
    return first;
}

void rec_inference_free(rec_inference *inference)
{
    if (!inference)
        return;
    for (size_t i = 0; i < inference->keys.count; i++)
        free(inference->facts[i].images);
    rec_names_free(&inference->keys);
    rec_charge_free(&inference->charge);
    free(inference->facts);
    free(inference);
}
