#include "example/check.h"

#include "base/alloc.h"
#include "example/check_values.h"
#include "example/key_index.h"
#include "example/near_miss.h"
#include "example/value_text.h"

#include <inttypes.h>
#include <stdlib.h>

/* Looking for a near miss costs a pass over the schema, so it is done once for a key, and for few.
 */
#define MAX_OTHER_KEYS 1000

/* A key of the schema. */
typedef struct {
    rec_kind kind;
    uint64_t row_values;
    bool variable;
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
};

rec_finding_id rec_rule_finding(rec_rule rule)
{
    switch (rule) {
    case REC_RULE_EXAMPLE:
    case REC_RULE_ENCODING:
    case REC_RULE_EXTRA_FIELD:
        return REC_FINDING_NOT_EXAMPLE;
    case REC_RULE_RANGE:
    case REC_RULE_FINITE:
    case REC_RULE_ALLOWED:
    case REC_RULE_TEXT:
    case REC_RULE_NOT_ABOVE:
        return REC_FINDING_BAD_VALUE;
    case REC_RULE_IMAGE:
    case REC_RULE_IMAGE_DAMAGE:
    case REC_RULE_IMAGE_SIZE:
        return REC_FINDING_BAD_IMAGE;
    default:
        return REC_FINDING_SCHEMA;
    }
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
    checker->keys = rec_alloc(schema->keys.count, sizeof *checker->keys);
    for (size_t i = 0; i < schema->keys.count; i++) {
        const rec_feature_spec *spec = &schema->features[i];
        key_state *key = &checker->keys[i];
        key->kind = rec_type_kind(spec->type);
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

static inline rec_subject subject_of(const rec_checker *checker, size_t index)
{
    const rec_schema *schema = checker->schema;
    return (rec_subject){checker->fault,           checker->context, schema->keys.items[index],
                         &schema->features[index], REC_UNKNOWN,      0};
}

static const char *name_of(const rec_checker *checker, size_t index)
{
    return (const char *)checker->schema->keys.items[index].data;
}

static inline bool check_count(rec_subject *subject, const rec_count_range *range, uint64_t count,
                               const char *what)
{
    if (rec_count_in_range(range, count))
        return true;
    bool few = count < range->min;
    rec_subject_fault(subject, REC_RULE_LENGTH, " has %s %" PRIu64 ", %s %" PRIu64, what, count,
                      few ? "below the minimum" : "above the maximum",
                      few ? range->min : range->max);
    return false;
}

/* The size of the variable dimension; with none, the number of values. */
static inline uint64_t length_of(const key_state *key, uint32_t values)
{
    return key->variable && key->row_values > 1 ? values / key->row_values : values;
}

static inline bool check_list(rec_subject *subject, const key_state *key,
                              const rec_feature *feature)
{
    uint32_t count = feature->count;
    if (key->kind != REC_KIND_NONE && feature->kind != REC_KIND_NONE &&
        feature->kind != key->kind) {
        rec_subject_fault(subject, REC_RULE_TYPE, " holds %s values, not %s",
                          rec_kind_name(feature->kind), rec_kind_name(key->kind));
        return false;
    }
    bool fits = key->variable ? key->row_values == 1 || count % key->row_values == 0
                              : count == key->row_values;
    if (!fits)
        rec_subject_fault(subject, REC_RULE_LENGTH, " has %" PRIu32 " value%s, not %s%" PRIu64,
                          count, rec_plural(count), key->variable ? "a multiple of " : "",
                          key->row_values);
    else
        check_count(subject, &subject->spec->length, length_of(key, count), "a length of");
    if (key->kind != REC_KIND_NONE && count > 0)
        rec_check_values(subject, feature);
    return fits;
}

static bool check_steps(rec_subject *subject, const key_state *key, rec_example *example)
{
    rec_view steps = key->feature->values;
    check_count(subject, &subject->spec->steps, key->feature->count, "a step count of");
    for (subject->step = 0; steps.size > 0; subject->step++) {
        rec_feature step = rec_next_step(example, &steps);
        check_list(subject, key, &step);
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

/* The schema's key that this record lacks and that `name` is like, or REC_NAME_ABSENT. */
static size_t find_misspelt(rec_checker *checker, rec_view name)
{
    size_t meant = find_meant(checker, name);
    return meant != REC_NAME_ABSENT && !is_present(checker, meant) ? meant : REC_NAME_ABSENT;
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
        rec_subject subject = {checker->fault, checker->context, name, .step = REC_UNKNOWN};
        size_t meant = find_misspelt(checker, name);
        if (meant != REC_NAME_ABSENT && (schema->closed || schema->features[meant].optional))
            rec_subject_fault(&subject, schema->closed ? REC_RULE_OTHER_KEY : REC_RULE_MISSPELT_KEY,
                              " is not in the schema; did you mean \"%s\"?",
                              name_of(checker, meant));
        else if (schema->closed)
            rec_subject_fault(&subject, REC_RULE_OTHER_KEY, " is not in the schema");
    }
}

static void report_missing(rec_checker *checker, const rec_example *example, size_t index)
{
    rec_view name = checker->schema->keys.items[index];
    rec_buf *message = checker->fault(checker->context, REC_RULE_MISSING, name);
    if (!message)
        return;
    rec_buf_printf(message, "\"%s\" is required, but %s", name_of(checker, index),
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
    return checker->schema->features[index].feature_list ? key->feature->count
                                                         : length_of(key, key->feature->count);
}

static void check_not_above(rec_subject *subject, const rec_feature *low, const rec_feature *high,
                            const char *high_name)
{
    rec_view lows = low->values, highs = high->values;
    if (low->count != high->count)
        rec_subject_fault(subject, REC_RULE_SAME_LENGTH,
                          " has %" PRIu32 " value%s, but \"%s\" has %" PRIu32, low->count,
                          rec_plural(low->count), high_name, high->count);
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
        rec_subject_fault(subject, REC_RULE_NOT_ABOVE,
                          " is %s at index %" PRIu32 ", above the %s of \"%s\"", texts[0].text, i,
                          texts[1].text, high_name);
        return;
    }
}

static void check_row_lengths(rec_subject *subject, const rec_feature *lengths, uint64_t rows,
                              const char *rows_name)
{
    int64_t sum = 0;
    bool overflow = false;
    for (rec_view values = lengths->values; values.size > 0;)
        overflow |= __builtin_add_overflow(sum, rec_next_int64(&values), &sum);
    if (overflow || sum != (int64_t)rows)
        rec_subject_fault(
            subject, REC_RULE_SAME_LENGTH, " adds up to %s, but \"%s\" has a length of %" PRIu64,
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
    rec_subject subject = subject_of(checker, index);
    if (!feature)
        return;
    size_t other = related[REC_SAME_LENGTH_AS];
    if (operand(checker, other) &&
        relation_length(checker, index) != relation_length(checker, other))
        rec_subject_fault(&subject, REC_RULE_SAME_LENGTH,
                          " has a length of %" PRIu64 ", but \"%s\" has %" PRIu64,
                          relation_length(checker, index), name_of(checker, other),
                          relation_length(checker, other));
    other = related[REC_NOT_ABOVE];
    const rec_feature *high = operand(checker, other);
    if (high)
        check_not_above(&subject, feature, high, name_of(checker, other));
    other = related[REC_ROW_LENGTHS_OF];
    if (operand(checker, other))
        check_row_lengths(&subject, feature, relation_length(checker, other),
                          name_of(checker, other));
}

void rec_checker_check(rec_checker *checker, rec_example *example)
{
    const rec_schema *schema = checker->schema;
    size_t required = 0;
    bool other_keys = false;
    checker->record++;
    for (size_t i = 0; i < example->features.count + example->lists.count; i++) {
        const rec_feature *feature = entry_at(example, i);
        bool is_list = i >= example->features.count;
        size_t index = rec_key_find(&schema->keys, &checker->hints, i, feature->key);
        other_keys |= index == REC_NAME_ABSENT;
        if (index == REC_NAME_ABSENT || (!is_list && feature->kind == REC_KIND_NONE))
            continue;
        key_state *key = &checker->keys[index];
        rec_subject subject = subject_of(checker, index);
        required += !subject.spec->optional && key->record != checker->record;
        key->record = checker->record;
        key->feature = feature;
        key->sound = is_list == subject.spec->feature_list;
        if (!key->sound)
            rec_subject_fault(&subject, REC_RULE_TYPE, " is %sa feature list, unlike in the schema",
                              is_list ? "" : "not ");
        else
            key->sound =
                is_list ? check_steps(&subject, key, example) : check_list(&subject, key, feature);
    }
    for (size_t i = 0; required < checker->required && i < schema->keys.count; i++) {
        if (!schema->features[i].optional && !is_present(checker, i))
            report_missing(checker, example, i);
    }
    if (other_keys && (schema->closed || checker->required < schema->keys.count))
        check_other_keys(checker, example);
    for (size_t i = 0; i < checker->relation_count; i++)
        check_relations(checker, checker->with_relations[i]);
}

void rec_checker_free(rec_checker *checker)
{
    if (!checker)
        return;
    rec_names_free(&checker->other_keys);
    free(checker->with_relations);
    free(checker->keys);
    free(checker);
}
