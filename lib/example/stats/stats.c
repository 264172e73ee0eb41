#include "example/stats/stats.h"

#include "base/alloc.h"

#include <math.h>
#include <stdlib.h>

/* Beside its name: the key's own figures, its entries in the tables, and malloc's. */
#define KEY_BYTES (sizeof(rec_key_stats) + 160)
#define CHARGE_STEP_BYTES (64 * REC_KIB)

static void add_integers(rec_key_stats *key, rec_view values)
{
    while (values.size > 0) {
        int64_t block[REC_INT64_BLOCK];
        size_t count = rec_next_int64s(&values, block);
        rec_int_spread_add_all(&key->integers, block, count);
        for (size_t i = 0; i < count && !key->integer_classes.dropped; i++)
            rec_classes_add(&key->integer_classes, block[i], 1);
    }
}

static inline void add_integer(rec_key_stats *key, rec_view values)
{
    int64_t value = rec_next_int64(&values);
    rec_int_spread_add(&key->integers, value);
    if (!key->integer_classes.dropped)
        rec_classes_add(&key->integer_classes, value, 1);
}

static void add_floats(rec_key_stats *key, rec_view values)
{
    while (values.size > 0) {
        float value = rec_next_float(&values);
        if (isfinite(value))
            rec_float_spread_add(&key->floats, value);
        else if (isnan(value))
            key->nans++;
        else
            key->infinities++;
    }
}

static bool is_below(rec_dtype dtype, uint64_t a, uint64_t b)
{
    if (rec_dtype_is_float(dtype))
        return rec_dtype_real(dtype, a) < rec_dtype_real(dtype, b);
    return dtype == REC_DTYPE_UINT64 ? a < b : (int64_t)a < (int64_t)b;
}

static void merge_range(rec_packed_range *into, const rec_packed_range *from)
{
    if (from->count == 0)
        return;
    if (into->count == 0 || is_below(into->dtype, from->min, into->min))
        into->min = from->min;
    if (into->count == 0 || is_below(into->dtype, into->max, from->max))
        into->max = from->max;
    into->count += from->count;
}

static void add_packed(rec_key_stats *key, rec_view elements)
{
    rec_dtype dtype = key->packed.dtype;
    size_t each = rec_dtypes[dtype].bytes;
    for (size_t at = 0; at + each <= elements.size; at += each) {
        uint64_t bits = rec_dtype_load(dtype, elements.data + at);
        double real = rec_dtype_is_float(dtype) ? rec_dtype_real(dtype, bits) : 1;
        /* Or the order of the records would decide between 0 and -0. */
        bits = real == 0 ? 0 : bits;
        key->nans += isnan(real) != 0;
        key->infinities += isinf(real) != 0;
        if (isfinite(real))
            merge_range(&key->packed, &(rec_packed_range){dtype, 1, bits, bits});
    }
}

static void add_bytes(rec_key_stats *key, rec_view values)
{
    while (values.size > 0) {
        rec_view value = rec_next_bytes(&values);
        rec_int_spread_add(&key->sizes, (int64_t)value.size);
        if (key->packed.dtype)
            add_packed(key, value);
        else if (!key->text_classes.dropped)
            rec_classes_add_text(&key->text_classes, value, 1);
    }
}

static void end_run(rec_key_stats *key)
{
    if (key->run.count == 0)
        return;
    if (key->run.kind != REC_KIND_NONE)
        key->kinds[key->run.kind] += key->run.count;
    rec_int_spread_add_many(&key->lengths, key->run.values, key->run.count);
    rec_classes_add(&key->length_classes, key->run.values, key->run.count);
    key->run.count = 0;
}

__attribute__((always_inline)) static inline void
add_values(rec_key_stats *key, const rec_feature *feature, const rec_location *place)
{
    if (feature->kind != key->run.kind || feature->count != key->run.values) {
        end_run(key);
        key->run.kind = feature->kind;
        key->run.values = feature->count;
    }
    if (++key->run.count <= REC_FIRST_LOCATIONS) {
        rec_variants_add(&key->length_variants, feature->count, place);
        if (feature->kind != REC_KIND_NONE)
            rec_variants_add(&key->kind_variants, feature->kind, place);
    }
    if (feature->kind == REC_KIND_INT64 && feature->count == 1)
        add_integer(key, feature->values);
    else if (feature->kind == REC_KIND_INT64)
        add_integers(key, feature->values);
    else if (feature->kind == REC_KIND_FLOAT)
        add_floats(key, feature->values);
    else
        add_bytes(key, feature->values);
}

static size_t class_memory(const rec_key_stats *key)
{
    return rec_classes_memory(&key->length_classes) + rec_classes_memory(&key->integer_classes) +
           rec_classes_memory(&key->text_classes);
}

static void add_feature(rec_stats *stats, rec_key_stats *key, const rec_feature *feature,
                        rec_example *of_list, const rec_location *place)
{
    uint64_t nans = key->nans, infinities = key->infinities;
    key->present++;
    key->last_example = stats->examples.count + 1;
    if (of_list) {
        rec_int_spread_add(&key->steps, feature->count);
        for (rec_view steps = feature->values; steps.size > 0;) {
            rec_feature step = rec_next_step(of_list, &steps);
            add_values(key, &step, place);
        }
    } else {
        add_values(key, feature, place);
    }
    if (feature->count == 0)
        rec_locations_add(&key->empty, place);
    if (key->nans > nans)
        rec_locations_add(&key->with_nan, place);
    if (key->infinities > infinities)
        rec_locations_add(&key->with_infinity, place);
    size_t class_bytes = class_memory(key);
    stats->memory_bytes += class_bytes - key->class_bytes;
    key->class_bytes = class_bytes;
}

static rec_key_stats *add_key(rec_stats *stats, rec_stats_table *table, rec_view name)
{
    size_t count = rec_names_add(&table->keys, name);
    rec_key_stats *key = *REC_APPEND(table->items, count) = rec_alloc(1, sizeof *key);
    const rec_feature_spec *spec = stats->packed ? rec_schema_find(stats->packed, name) : NULL;
    key->packed.dtype = spec ? spec->dtype : REC_DTYPE_DEFAULT;
    key->absent = stats->examples;
    stats->memory_bytes += KEY_BYTES + name.size;
    return key;
}

/* The advice is for each thread to have the keys so far, `more_keys`, and room for buffers. */
static rec_status charge(rec_stats *stats, size_t more_keys, unsigned threads, rec_error *err)
{
    rec_error refusal = {0};
    if (rec_charge_table(&stats->charge, stats->memory_bytes + CHARGE_STEP_BYTES, "", &refusal) ==
        REC_OK)
        return REC_OK;
    size_t keys = stats->features.keys.count + stats->lists.keys.count;
    uint64_t bytes = (stats->memory_bytes / keys + 1) * (keys + more_keys) + CHARGE_STEP_BYTES;
    char *what = rec_format("keeping the statistics of %zu keys", keys + more_keys);
    rec_budget_refuse(what, 2 * (bytes + 4 * REC_MIB) * threads, err);
    free(what);
    return rec_hint(err, "raise --memory or lower -j; --count and --emit-schema need less");
}

static rec_status add_table(rec_stats *stats, rec_example *example, bool lists,
                            const rec_location *place, unsigned threads, rec_error *err)
{
    rec_stats_table *table = lists ? &stats->lists : &stats->features;
    const rec_features *features = lists ? &example->lists : &example->features;
    for (size_t i = 0; i < features->count; i++) {
        const rec_feature *feature = &features->items[i];
        size_t number = rec_key_find(&table->keys, &table->hints, i, feature->key);
        rec_key_stats *key;
        if (number != REC_NAME_ABSENT) {
            key = table->items[number];
        } else {
            key = add_key(stats, table, feature->key);
            if (rec_locations_would_keep(&key->absent, place))
                *REC_APPEND(stats->watched, stats->watched_count) = key;
        }
        if (lists || feature->kind != REC_KIND_NONE)
            add_feature(stats, key, feature, lists ? example : NULL, place);
        if (stats->memory_bytes > stats->charge.bytes)
            REC_TRY(charge(stats, features->count - REC_MIN(features->count, table->keys.count),
                           threads, err));
    }
    return REC_OK;
}

/* Runs and watched keys spare the work on later records, which earlier ones need again. */
static void go_back(rec_stats *stats, const rec_stats_table *table, const rec_location *place)
{
    for (size_t i = 0; i < table->keys.count; i++) {
        end_run(table->items[i]);
        if (rec_locations_would_keep(&table->items[i]->absent, place))
            *REC_APPEND(stats->watched, stats->watched_count) = table->items[i];
    }
}

rec_status rec_stats_add(rec_stats *stats, rec_example *example, const rec_location *place,
                         unsigned threads, rec_error *err)
{
    if (rec_location_compare(place, &stats->latest) < 0) {
        stats->watched_count = 0;
        go_back(stats, &stats->features, place);
        go_back(stats, &stats->lists, place);
    }
    stats->latest = *place;
    REC_TRY(add_table(stats, example, false, place, threads, err));
    if (example->lists.count > 0)
        REC_TRY(add_table(stats, example, true, place, threads, err));
    rec_locations_add(&stats->examples, place);
    for (size_t i = stats->watched_count; i-- > 0;) {
        rec_key_stats *key = stats->watched[i];
        if (key->last_example == stats->examples.count)
            continue;
        rec_locations_add(&key->absent, place);
        if (!rec_locations_would_keep(&key->absent, place))
            stats->watched[i] = stats->watched[--stats->watched_count];
    }
    return REC_OK;
}

static void free_key(rec_key_stats *key)
{
    if (!key)
        return;
    rec_classes_free(&key->length_classes);
    rec_classes_free(&key->integer_classes);
    rec_classes_free(&key->text_classes);
    free(key);
}

static void merge_key(rec_key_stats *into, rec_key_stats *from)
{
    into->present += from->present;
    into->nans += from->nans;
    into->infinities += from->infinities;
    for (size_t kind = 0; kind < REC_COUNT(into->kinds); kind++)
        into->kinds[kind] += from->kinds[kind];
    rec_locations_merge(&into->absent, &from->absent);
    rec_locations_merge(&into->empty, &from->empty);
    rec_locations_merge(&into->with_nan, &from->with_nan);
    rec_locations_merge(&into->with_infinity, &from->with_infinity);
    rec_variants_merge(&into->kind_variants, &from->kind_variants);
    rec_variants_merge(&into->length_variants, &from->length_variants);
    rec_int_spread_merge(&into->lengths, &from->lengths);
    rec_int_spread_merge(&into->steps, &from->steps);
    rec_int_spread_merge(&into->integers, &from->integers);
    rec_int_spread_merge(&into->sizes, &from->sizes);
    rec_float_spread_merge(&into->floats, &from->floats);
    merge_range(&into->packed, &from->packed);
    rec_classes_merge(&into->length_classes, &from->length_classes);
    rec_classes_merge(&into->integer_classes, &from->integer_classes);
    rec_classes_merge(&into->text_classes, &from->text_classes);
}

static void merge_table(const rec_stats *into, rec_stats_table *ours, const rec_stats *from,
                        rec_stats_table *theirs)
{
    for (size_t i = 0; i < ours->keys.count; i++) {
        if (rec_names_find(&theirs->keys, ours->keys.items[i]) == REC_NAME_ABSENT)
            rec_locations_merge(&ours->items[i]->absent, &from->examples);
    }
    for (size_t i = 0; i < theirs->keys.count; i++) {
        rec_view name = theirs->keys.items[i];
        rec_key_stats *key = theirs->items[i];
        size_t known = ours->keys.count, number = rec_names_add(&ours->keys, name);
        end_run(key);
        if (number == known) {
            rec_locations_merge(&key->absent, &into->examples);
            *REC_APPEND(ours->items, known) = key;
        } else {
            merge_key(ours->items[number], key);
            free_key(key);
        }
        theirs->items[i] = NULL;
    }
}

void rec_stats_merge(rec_stats *into, rec_stats *from)
{
    merge_table(into, &into->features, from, &from->features);
    merge_table(into, &into->lists, from, &from->lists);
    rec_locations_merge(&into->examples, &from->examples);
}

rec_locations rec_stats_absent(const rec_stats *stats, const rec_key_stats *key)
{
    rec_locations absent = key->absent;
    absent.count = stats->examples.count - key->present;
    return absent;
}

static void free_table(rec_stats_table *table)
{
    for (size_t i = 0; i < table->keys.count; i++)
        free_key(table->items[i]);
    free(table->items);
    rec_names_free(&table->keys);
}

void rec_stats_free(rec_stats *stats)
{
    free_table(&stats->features);
    free_table(&stats->lists);
    free(stats->watched);
    rec_charge_free(&stats->charge);
    *stats = (rec_stats){0};
}
