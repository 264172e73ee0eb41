#include "example/check.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "example/image.h"
#include "example/key_index.h"
#include "example/near_miss.h"
#include "example/pixels.h"
#include "example/value_text.h"
#include "json/lexer.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOWN_BYTES 60
/* A search for a near miss is a pass over the schema, so the results for some keys are kept. */
#define MAX_OTHER_KEYS 1000

/* A key of the schema. */
typedef struct {
    rec_kind kind;
    uint64_t row_values;
    bool variable;
    unsigned element_bytes; /* of packed numbers, or 0 */
    size_t related[REC_RELATION_COUNT];
    /* Valid if `record` is the one being checked. */
    uint64_t record;
    const rec_feature *feature;
    bool sound; /* it has the right place, kind and length, so that relations make sense */
} key_state;

struct rec_checker {
    const rec_schema *schema;
    rec_fault_fn *fault;
    void *context;
    key_state *keys;
    size_t required;
    size_t *with_relations, relation_count;
    rec_key_hints hints;
    rec_names other_keys;
    size_t meant[MAX_OTHER_KEYS]; /* for each of those, the schema's key that is like it */
    uint64_t record;
    rec_error *err; /* of the call under way */
    rec_charge charge;
};

/* The feature, or the step of a feature list, that is being checked. */
typedef struct {
    const rec_checker *checker;
    rec_view key;
    const rec_feature_spec *spec;
    uint64_t step;   /* REC_UNKNOWN outside a feature list */
    uint32_t broken; /* a bit for each rule that was reported for this record and key */
} checked_list;

rec_finding_id rec_rule_finding(rec_rule rule)
{
    return rule <= REC_RULE_EXTRA_FIELD   ? REC_FINDING_NOT_EXAMPLE
           : rule <= REC_RULE_SAME_LENGTH ? REC_FINDING_SCHEMA
           : rule <= REC_RULE_NOT_ABOVE   ? REC_FINDING_BAD_VALUE
                                          : REC_FINDING_BAD_IMAGE;
}

bool rec_rule_warns(rec_rule rule)
{
    return rule == REC_RULE_EXTRA_FIELD || rule == REC_RULE_MISSPELT_KEY ||
           rule == REC_RULE_IMAGE_DAMAGE;
}

rec_checker *rec_checker_new(const rec_schema *schema, rec_fault_fn *fault, void *context)
{
    rec_checker *checker = rec_alloc(1, sizeof *checker);
    checker->schema = schema;
    checker->fault = fault;
    checker->context = context;
    rec_charge_buffer(&checker->charge, sizeof *checker + schema->keys.count * sizeof(key_state));
    checker->keys = rec_alloc(schema->keys.count, sizeof *checker->keys);
    for (size_t i = 0; i < schema->keys.count; i++) {
        const rec_feature_spec *spec = &schema->features[i];
        key_state *key = &checker->keys[i];
        key->kind = rec_type_kind(spec->type);
        key->element_bytes = spec->type == REC_TYPE_PACKED ? rec_dtypes[spec->dtype].bytes : 0;
        key->row_values = rec_feature_spec_row_values(spec, &key->variable);
        checker->required += !spec->optional;
        bool related = false;
        for (size_t r = 0; r < REC_RELATION_COUNT; r++) {
            key->related[r] = spec->related[r]
                                  ? rec_names_find(&schema->keys, rec_view_text(spec->related[r]))
                                  : REC_NAME_ABSENT;
            related |= key->related[r] != REC_NAME_ABSENT;
        }
        if (related)
            *REC_APPEND(checker->with_relations, checker->relation_count) = i;
    }
    return checker;
}

/* Starts the message with the key and the step. */
__attribute__((format(printf, 3, 4), cold)) static void report(checked_list *list, rec_rule rule,
                                                               const char *format, ...)
{
    if (list->broken & 1U << rule)
        return;
    list->broken |= 1U << rule;
    rec_buf *message = list->checker->fault(list->checker->context, rule, list->key);
    if (!message)
        return;
    char text[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rec_buf_printf(message, "\"%.*s\"", (int)REC_MIN(list->key.size, 200), list->key.data);
    if (list->step != REC_UNKNOWN)
        rec_buf_printf(message, " in step %" PRIu64, list->step);
    rec_buf_add_text(message, text);
}

/* Nothing for a feature's only value. */
static rec_short_text index_text(const rec_feature *feature, uint32_t index)
{
    rec_short_text at = {""};
    if (feature->count > 1)
        snprintf(at.text, sizeof at.text, " at index %" PRIu32, index);
    return at;
}

static void report_integer(checked_list *list, int64_t value, const char *at, int64_t min,
                           int64_t max)
{
    rec_type type = list->spec->type;
    if (type == REC_TYPE_BOOL)
        report(list, REC_RULE_RANGE, " is %" PRId64 "%s, but a bool is 0 or 1", value, at);
    else if (type == REC_TYPE_LABEL && max < INT64_MAX)
        report(list, REC_RULE_RANGE, " is %" PRId64 "%s, but its classes are 0 to %" PRId64, value,
               at, max);
    else
        report(list, REC_RULE_RANGE, " is %" PRId64 "%s, %s %" PRId64, value, at,
               value < min ? "below the minimum" : "above the maximum", value < min ? min : max);
}

static void check_integers(checked_list *list, const rec_feature *feature)
{
    const rec_feature_spec *spec = list->spec;
    int64_t min = spec->min.set ? spec->min.integer : INT64_MIN;
    int64_t max = spec->max.set ? spec->max.integer : INT64_MAX;
    if (spec->type != REC_TYPE_INT64) {
        uint64_t classes = spec->type == REC_TYPE_BOOL ? 2 : rec_feature_spec_classes(spec);
        min = spec->allow_unlabeled ? -1 : 0;
        max = (int64_t)REC_MIN(classes - 1, INT64_MAX);
    } else if (spec->dtype && spec->dtype != REC_DTYPE_UINT64) {
        /* TFDS would wrap them round. A uint64 is cast bit for bit, so any value is one. */
        min = REC_MAX(min, rec_dtypes[spec->dtype].min);
        max = REC_MIN(max, (int64_t)rec_dtypes[spec->dtype].max);
    } else if (!spec->min.set && !spec->max.set && spec->allowed.count == 0) {
        return;
    }
    rec_view values = feature->values;
    int64_t block[REC_INT64_BLOCK];
    for (uint32_t i = 0, next = 0, held = 0; i < feature->count; i++) {
        if (next == held) {
            held = (uint32_t)rec_next_int64s(&values, block);
            next = 0;
        }
        int64_t value = block[next++];
        if (value < min || value > max) {
            report_integer(list, value, index_text(feature, i).text, min, max);
            return;
        }
        if (spec->allowed.count > 0 &&
            rec_names_find(&spec->allowed, rec_view_text(rec_int64_text(value).text)) ==
                REC_NAME_ABSENT) {
            report(list, REC_RULE_ALLOWED, " is %" PRId64 "%s, which is not allowed", value,
                   index_text(feature, i).text);
            return;
        }
    }
}

static void check_floats(checked_list *list, const rec_feature *feature)
{
    const rec_feature_spec *spec = list->spec;
    bool bounded = spec->min.set || spec->max.set;
    float min = spec->min.set ? (float)spec->min.real : -INFINITY;
    float max = spec->max.set ? (float)spec->max.real : INFINITY;
    bool half = spec->dtype == REC_DTYPE_FLOAT16;
    rec_view values = feature->values;
    for (uint32_t i = 0; (bounded || spec->finite || half) && i < feature->count; i++) {
        float value = rec_next_float(&values);
        if (half && isfinite(value) && isinf(rec_dtype_round(spec->dtype, value))) {
            report(list, REC_RULE_RANGE, " is %s%s, past the range of a float16",
                   rec_float_text(value).text, index_text(feature, i).text);
            return;
        }
        if (((bounded || spec->finite) && isnan(value)) || (spec->finite && isinf(value))) {
            report(list, REC_RULE_FINITE, " is %s%s, %s", rec_float_text(value).text,
                   index_text(feature, i).text,
                   spec->finite ? "but must be finite" : "which is in no range");
            return;
        }
        if (value < min || value > max) {
            report(list, REC_RULE_RANGE, " is %s%s, %s %s", rec_float_text(value).text,
                   index_text(feature, i).text,
                   value < min ? "below the minimum" : "above the maximum",
                   rec_float_text(value < min ? min : max).text);
            return;
        }
    }
}

/* Below 0 or above, as the element is beside the bound. */
static int compare_element(rec_dtype dtype, uint64_t bits, const rec_bound *bound)
{
    if (rec_dtype_is_float(dtype)) {
        double real = rec_dtype_real(dtype, bits);
        return (real > bound->real) - (real < bound->real);
    }
    if (dtype == REC_DTYPE_UINT64 && bits > INT64_MAX)
        return 1;
    return ((int64_t)bits > bound->integer) - ((int64_t)bits < bound->integer);
}

/* What is wrong with it, or NULL. */
static const char *judge_element(const rec_feature_spec *spec, uint64_t bits, rec_rule *rule)
{
    double real = rec_dtype_is_float(spec->dtype) ? rec_dtype_real(spec->dtype, bits) : 0;
    *rule = REC_RULE_FINITE;
    if (isnan(real) || (spec->finite && isinf(real)))
        return spec->finite ? "but must be finite" : "which is in no range";
    *rule = REC_RULE_RANGE;
    if (spec->min.set && compare_element(spec->dtype, bits, &spec->min) < 0)
        return "below the minimum";
    if (spec->max.set && compare_element(spec->dtype, bits, &spec->max) > 0)
        return "above the maximum";
    return NULL;
}

static void check_elements(checked_list *list, const rec_feature *feature)
{
    const rec_feature_spec *spec = list->spec;
    if (feature->count == 0 || (!spec->finite && !spec->min.set && !spec->max.set))
        return;
    rec_view values = feature->values, packed = rec_next_bytes(&values);
    size_t each = rec_dtypes[spec->dtype].bytes;
    for (size_t at = 0; at < packed.size; at += each) {
        rec_rule rule;
        uint64_t bits = rec_dtype_load(spec->dtype, packed.data + at);
        const char *fault = judge_element(spec, bits, &rule);
        if (!fault)
            continue;
        rec_buf text = {0};
        rec_buf_add_element(&text, spec->dtype, bits);
        if (packed.size > each)
            rec_buf_printf(&text, " at index %zu", at / each);
        report(list, rule, " is %s, %s", rec_buf_text(&text), fault);
        rec_buf_free(&text);
        return;
    }
}

static void check_image(checked_list *list, rec_view bytes, const char *at)
{
    const rec_feature_spec *spec = list->spec;
    rec_image image;
    if (rec_image_decode(bytes, &image, list->checker->err) != REC_OK)
        return;
    if (!image.decodes) {
        report(list, REC_RULE_IMAGE, "%s: %s", at, image.problem);
        return;
    }
    if (spec->no_gif && image.format == REC_IMAGE_GIF)
        report(list, REC_RULE_IMAGE, "%s is a GIF, " REC_GIF_IN_TFDS, at);
    const char *unfit = rec_pixels_undecodable(spec->pixels, rec_image_kinds(&image));
    if (unfit)
        report(list, REC_RULE_IMAGE, "%s %s", at, unfit);
    if (image.problem[0])
        report(list, REC_RULE_IMAGE_DAMAGE, "%s: %s", at, image.problem);
    const struct {
        const char *name;
        uint64_t wanted, found;
    } sizes[] = {{"height", spec->height, image.height},
                 {"width", spec->width, image.width},
                 {"channel count", spec->channels, image.channels}};
    for (size_t i = 0; i < REC_COUNT(sizes); i++) {
        if (sizes[i].wanted > 0 && sizes[i].wanted != sizes[i].found)
            report(list, REC_RULE_IMAGE_SIZE, "%s has a %s of %" PRIu64 ", not %" PRIu64, at,
                   sizes[i].name, sizes[i].found, sizes[i].wanted);
    }
}

static void report_not_allowed(checked_list *list, rec_view value, const char *at)
{
    const rec_names *allowed = &list->spec->allowed;
    rec_near_miss search = {.wanted = value};
    for (size_t i = 0; i < REC_MIN(allowed->count, 100); i++)
        rec_near_miss_offer(&search, allowed->items[i]);
    rec_buf shown = {0};
    rec_buf_add_printable(&shown, rec_view_of(value.data, REC_MIN(value.size, SHOWN_BYTES)));
    rec_buf_printf(&shown, "%s\"%s, which is not allowed", value.size > SHOWN_BYTES ? "..." : "",
                   at);
    if (search.found)
        rec_buf_printf(&shown, "; \"%s\" is", (const char *)search.best.data);
    report(list, REC_RULE_ALLOWED, " is \"%s", rec_buf_text(&shown));
    rec_buf_free(&shown);
}

static void check_bytes(checked_list *list, const rec_feature *feature)
{
    const rec_feature_spec *spec = list->spec;
    rec_view values = feature->values;
    for (uint32_t i = 0; i < feature->count; i++) {
        rec_view value = rec_next_bytes(&values);
        if (spec->type == REC_TYPE_IMAGE) {
            check_image(list, value, index_text(feature, i).text);
        } else if (spec->type == REC_TYPE_TEXT && !rec_is_utf8(value)) {
            report(list, REC_RULE_TEXT, "%s is not UTF-8 text", index_text(feature, i).text);
            return;
        } else if (spec->type == REC_TYPE_JSON && !rec_json_is_value(value)) {
            report(list, REC_RULE_TEXT, "%s is not JSON", index_text(feature, i).text);
            return;
        } else if (spec->allowed.count > 0 &&
                   rec_names_find(&spec->allowed, value) == REC_NAME_ABSENT) {
            report_not_allowed(list, value, index_text(feature, i).text);
            return;
        }
    }
}

static inline checked_list list_of(const rec_checker *checker, size_t index)
{
    const rec_schema *schema = checker->schema;
    return (checked_list){checker, schema->keys.items[index], &schema->features[index], REC_UNKNOWN,
                          0};
}

static inline void check_count(checked_list *list, const rec_count_range *range, uint64_t count,
                               const char *what)
{
    bool few = count < range->min;
    if (!rec_count_in_range(range, count))
        report(list, REC_RULE_LENGTH, " has %s %" PRIu64 ", %s %" PRIu64, what, count,
               few ? "below the minimum" : "above the maximum", few ? range->min : range->max);
}

/* The size of the variable dimension; with none, the number of values. */
static inline uint64_t length_of(const key_state *key, uint32_t values)
{
    return key->variable && key->row_values > 1 ? values / key->row_values : values;
}

static size_t first_size(const rec_feature *feature)
{
    rec_view values = feature->values;
    return feature->count > 0 && feature->kind == REC_KIND_BYTES ? rec_next_bytes(&values).size : 0;
}

/* Packed numbers count one by one. */
static inline uint32_t count_values(const key_state *key, const rec_feature *feature)
{
    return key->element_bytes ? (uint32_t)(first_size(feature) / key->element_bytes)
                              : feature->count;
}

static bool check_packing(checked_list *list, const key_state *key, const rec_feature *feature)
{
    const char *type = rec_feature_spec_type_name(list->spec);
    if (feature->count != 1)
        report(list, REC_RULE_LENGTH, " has %" PRIu32 " values of bytes, but %s is packed into one",
               feature->count, type);
    else if (first_size(feature) % key->element_bytes != 0)
        report(list, REC_RULE_LENGTH, " has %zu bytes, but each %s takes %u", first_size(feature),
               type, key->element_bytes);
    else
        return true;
    return false;
}

static inline bool check_list(checked_list *list, const key_state *key, const rec_feature *feature)
{
    uint32_t count = count_values(key, feature);
    if (key->kind != REC_KIND_NONE && feature->kind != REC_KIND_NONE &&
        feature->kind != key->kind) {
        report(list, REC_RULE_TYPE, " holds %s values, not %s", rec_kind_name(feature->kind),
               rec_kind_name(key->kind));
        return false;
    }
    if (key->element_bytes && !check_packing(list, key, feature))
        return false;
    bool fits = key->variable ? key->row_values == 1 || count % key->row_values == 0
                              : count == key->row_values;
    if (!fits)
        report(list, REC_RULE_LENGTH, " has %" PRIu32 " value%s, not %s%" PRIu64, count,
               rec_plural(count), key->variable ? "a multiple of " : "", key->row_values);
    else
        check_count(list, &list->spec->length, length_of(key, count), "a length of");
    if (key->kind == REC_KIND_INT64)
        check_integers(list, feature);
    else if (key->kind == REC_KIND_FLOAT)
        check_floats(list, feature);
    else if (key->element_bytes)
        check_elements(list, feature);
    else if (key->kind == REC_KIND_BYTES)
        check_bytes(list, feature);
    return fits;
}

static bool check_steps(checked_list *list, const key_state *key, rec_example *example)
{
    rec_view steps = key->feature->values;
    check_count(list, &list->spec->steps, key->feature->count, "a step count of");
    for (list->step = 0; steps.size > 0; list->step++) {
        rec_feature step = rec_next_step(example, &steps);
        check_list(list, key, &step);
    }
    return true;
}

static size_t find_meant(rec_checker *checker, rec_view name)
{
    const rec_names *keys = &checker->schema->keys;
    size_t number = rec_names_find(&checker->other_keys, name);
    if (number != REC_NAME_ABSENT)
        return checker->meant[number];
    rec_near_miss search = {.wanted = name};
    for (size_t i = 0; i < keys->count; i++)
        rec_near_miss_offer(&search, keys->items[i]);
    size_t meant = search.found ? rec_names_find(keys, search.best) : REC_NAME_ABSENT;
    if (checker->other_keys.count < MAX_OTHER_KEYS && name.size <= 256)
        checker->meant[rec_names_add(&checker->other_keys, name)] = meant;
    return meant;
}

static inline bool is_present(const rec_checker *checker, size_t index)
{
    return checker->keys[index].record == checker->record;
}

static const rec_feature *entry_at(const rec_example *example, size_t position)
{
    return position < example->features.count
               ? &example->features.items[position]
               : &example->lists.items[position - example->features.count];
}

static void check_other_keys(rec_checker *checker, const rec_example *example)
{
    const rec_schema *schema = checker->schema;
    for (size_t i = 0; i < example->features.count + example->lists.count; i++) {
        rec_view name = entry_at(example, i)->key;
        if (rec_names_find(&schema->keys, name) != REC_NAME_ABSENT)
            continue;
        checked_list list = {checker, name, .step = REC_UNKNOWN};
        size_t meant = find_meant(checker, name);
        if (meant != REC_NAME_ABSENT && !is_present(checker, meant) &&
            (schema->closed || schema->features[meant].optional))
            report(&list, schema->closed ? REC_RULE_OTHER_KEY : REC_RULE_MISSPELT_KEY,
                   " is not in the schema; did you mean \"%s\"?",
                   rec_names_text(&checker->schema->keys, meant));
        else if (schema->closed)
            report(&list, REC_RULE_OTHER_KEY, " is not in the schema");
    }
}

static void report_missing(rec_checker *checker, const rec_example *example, size_t index)
{
    rec_view name = checker->schema->keys.items[index];
    rec_buf *message = checker->fault(checker->context, REC_RULE_MISSING, name);
    if (!message)
        return;
    rec_buf_printf(message, "\"%s\" is required, but %s",
                   rec_names_text(&checker->schema->keys, index),
                   rec_features_find(&example->features, name) ? "has no kind" : "is missing");
    rec_near_miss search = {.wanted = name};
    for (size_t i = 0; i < example->features.count + example->lists.count; i++) {
        if (!rec_schema_find(checker->schema, entry_at(example, i)->key))
            rec_near_miss_offer(&search, entry_at(example, i)->key);
    }
    if (search.found)
        rec_buf_printf(message, "; did you mean \"%.*s\", which the record has?",
                       (int)search.best.size, search.best.data);
}

/* An absent feature has no values. A feature list's length is its number of steps. */
static uint64_t relation_length(const rec_checker *checker, size_t index)
{
    const key_state *key = &checker->keys[index];
    if (!is_present(checker, index))
        return 0;
    return checker->schema->features[index].feature_list
               ? key->feature->count
               : length_of(key, count_values(key, key->feature));
}

static void check_not_above(checked_list *list, const rec_feature *low, const rec_feature *high,
                            const char *high_name)
{
    rec_view lows = low->values, highs = high->values;
    if (low->count != high->count)
        report(list, REC_RULE_SAME_LENGTH, " has %" PRIu32 " value%s, but \"%s\" has %" PRIu32,
               low->count, rec_plural(low->count), high_name, high->count);
    for (uint32_t i = 0; low->count == high->count && i < low->count; i++) {
        rec_short_text texts[2];
        if (low->kind == REC_KIND_FLOAT) {
            float a = rec_next_float(&lows), b = rec_next_float(&highs);
            if (!(a > b))
                continue;
            texts[0] = rec_float_text(a), texts[1] = rec_float_text(b);
        } else {
            int64_t a = rec_next_int64(&lows), b = rec_next_int64(&highs);
            if (a <= b)
                continue;
            texts[0] = rec_int64_text(a), texts[1] = rec_int64_text(b);
        }
        report(list, REC_RULE_NOT_ABOVE, " is %s at index %" PRIu32 ", above the %s of \"%s\"",
               texts[0].text, i, texts[1].text, high_name);
        return;
    }
}

static void check_row_lengths(checked_list *list, const rec_feature *lengths, uint64_t rows,
                              const char *rows_name)
{
    int64_t sum = 0;
    bool overflow = false;
    for (rec_view values = lengths->values; values.size > 0;)
        overflow |= __builtin_add_overflow(sum, rec_next_int64(&values), &sum);
    if (overflow || sum != (int64_t)rows)
        report(list, REC_RULE_SAME_LENGTH, " adds up to %s, but \"%s\" has a length of %" PRIu64,
               overflow ? "more than 64 bits" : rec_int64_text(sum).text, rows_name, rows);
}

/* NULL if a fault of its own was reported. */
static const rec_feature *operand(const rec_checker *checker, size_t index)
{
    static const rec_feature absent;
    if (index == REC_NAME_ABSENT)
        return NULL;
    if (!is_present(checker, index))
        return checker->schema->features[index].optional ? &absent : NULL;
    return checker->keys[index].sound ? checker->keys[index].feature : NULL;
}

static void check_relations(const rec_checker *checker, size_t index)
{
    const size_t *related = checker->keys[index].related;
    const rec_feature *feature = operand(checker, index);
    checked_list list = list_of(checker, index);
    if (!feature)
        return;
    size_t other = related[REC_SAME_LENGTH_AS];
    if (operand(checker, other) &&
        relation_length(checker, index) != relation_length(checker, other))
        report(&list, REC_RULE_SAME_LENGTH, " has a length of %" PRIu64 ", but \"%s\" has %" PRIu64,
               relation_length(checker, index), rec_names_text(&checker->schema->keys, other),
               relation_length(checker, other));
    other = related[REC_NOT_ABOVE];
    const rec_feature *high = operand(checker, other);
    if (high)
        check_not_above(&list, feature, high, rec_names_text(&checker->schema->keys, other));
    other = related[REC_ROW_LENGTHS_OF];
    if (operand(checker, other))
        check_row_lengths(&list, feature, relation_length(checker, other),
                          rec_names_text(&checker->schema->keys, other));
}

rec_status rec_checker_check(rec_checker *checker, rec_example *example, rec_error *err)
{
    const rec_schema *schema = checker->schema;
    size_t required = 0;
    bool other_keys = false;
    checker->record++;
    checker->err = err;
    for (size_t i = 0; i < example->features.count + example->lists.count; i++) {
        const rec_feature *feature = entry_at(example, i);
        bool is_list = i >= example->features.count;
        size_t index = rec_key_find(&schema->keys, &checker->hints, i, feature->key);
        other_keys |= index == REC_NAME_ABSENT;
        if (index == REC_NAME_ABSENT || (!is_list && feature->kind == REC_KIND_NONE))
            continue;
        key_state *key = &checker->keys[index];
        checked_list list = list_of(checker, index);
        required += !list.spec->optional && key->record != checker->record;
        key->record = checker->record;
        key->feature = feature;
        key->sound = is_list == list.spec->feature_list;
        if (!key->sound)
            report(&list, REC_RULE_TYPE, " is %sa feature list, unlike in the schema",
                   is_list ? "" : "not ");
        else
            key->sound =
                is_list ? check_steps(&list, key, example) : check_list(&list, key, feature);
    }
    for (size_t i = 0; required < checker->required && i < schema->keys.count; i++) {
        if (!schema->features[i].optional && !is_present(checker, i))
            report_missing(checker, example, i);
    }
    if (other_keys && (schema->closed || checker->required < schema->keys.count))
        check_other_keys(checker, example);
    for (size_t i = 0; i < checker->relation_count; i++)
        check_relations(checker, checker->with_relations[i]);
    return err->status;
}

void rec_checker_free(rec_checker *checker)
{
    if (!checker)
        return;
    rec_names_free(&checker->other_keys);
    rec_charge_free(&checker->charge);
    free(checker->with_relations);
    free(checker->keys);
    free(checker);
}
