#include "ingest/profile.h"

#include <math.h>
#include <stdlib.h>

bool rec_spec_discovers_labels(const rec_feature_spec *spec)
{
    return spec && spec->type == REC_TYPE_LABEL && rec_feature_spec_classes(spec) == 0;
}

rec_shape rec_field_shape(const rec_field *field)
{
    rec_shape shape = {0};
    for (size_t i = 0; i < field->lists.count; i++) {
        rec_list list = field->lists.items[i];
        if (list.level == shape.rank)
            shape.lengths[shape.rank++] = list.length;
        else if (shape.lengths[list.level] != list.length)
            shape.lengths[list.level] = REC_ANY_LENGTH;
    }
    return shape;
}

static void merge_shape(rec_shape *shape, const rec_shape *later)
{
    if (shape->rank == 0)
        *shape = *later;
    for (unsigned i = 0; i < shape->rank && later->rank == shape->rank; i++)
        if (shape->lengths[i] != later->lengths[i])
            shape->lengths[i] = REC_ANY_LENGTH;
}

static void add_sighting(rec_evidence *evidence, const rec_first_value *sighting)
{
    if (sighting->forms & ~evidence->forms)
        *REC_APPEND(evidence->sightings, evidence->sighting_count) = *sighting;
    evidence->forms |= sighting->forms;
}

static void sight_forms(rec_evidence *evidence, const rec_field *field, rec_origin place)
{
    uint32_t of_values = 0;
    for (size_t i = 0; i < field->values.count; i++) {
        const rec_datum *value = &field->values.items[i];
        of_values |= value->forms;
        if (!(value->forms & ~evidence->forms))
            continue;
        rec_view text = value->forms & REC_FORM_BINARY ? (rec_view){0} : rec_value_text(value);
        add_sighting(evidence, &(rec_first_value){value->forms, place, rec_excerpt(text)});
    }
    add_sighting(evidence, &(rec_first_value){field->forms & ~of_values, place, {"[]"}});
}

static void merge_lengths(rec_evidence *evidence, uint64_t least, uint64_t most)
{
    evidence->min_length = evidence->rows ? REC_MIN(evidence->min_length, least) : least;
    evidence->max_length = REC_MAX(evidence->max_length, most);
}

/* A label file has a name a line, and its readers trim them. */
static void observe_labels(rec_evidence *evidence, const rec_field *field)
{
    for (size_t i = 0; i < field->values.count; i++) {
        rec_view name = rec_view_trim(rec_value_text(&field->values.items[i]));
        bool fits = name.size > 0 && name.size <= REC_MAX_KEY_BYTES && rec_is_utf8(name) &&
                    !memchr(name.data, '\n', name.size) && !memchr(name.data, 0, name.size);
        if (fits)
            rec_names_add(&evidence->labels, name);
    }
}

void rec_evidence_observe(rec_evidence *evidence, const rec_field *field, rec_origin place)
{
    if (field->forms & ~evidence->forms)
        sight_forms(evidence, field, place);
    uint64_t length = field->lists.count ? field->lists.items[0].length : field->values.count;
    merge_lengths(evidence, length, length);
    evidence->rows++;
    evidence->number_rows += (field->forms & REC_FORMS_NUMBER) != 0;
    evidence->bytes_rows += (field->forms & REC_FORMS_BYTES) != 0;
    evidence->listed |= field->rank > 0;
    if (field->rank < 2) {
        evidence->flat_rows += field->values.count > 0;
    } else if (field->values.count == 0) {
        evidence->hollow_rank = REC_MAX(evidence->hollow_rank, field->rank);
    } else {
        rec_shape shape = rec_field_shape(field);
        merge_shape(&evidence->nested, &shape);
        evidence->nested_rows++;
    }
    if (rec_spec_discovers_labels(field->spec))
        observe_labels(evidence, field);
}

void rec_evidence_repeat(rec_evidence *evidence, rec_kind kind, uint64_t rows, uint64_t least,
                         uint64_t most)
{
    merge_lengths(evidence, least, most);
    evidence->rows += rows;
    evidence->flat_rows += rows;
    *(kind == REC_KIND_BYTES ? &evidence->bytes_rows : &evidence->number_rows) += rows;
}

static bool is_number(rec_view name, long double *number)
{
    rec_datum value = {0};
    if (!rec_value_read_number(name, &value))
        return false;
    *number = value.forms & REC_FORM_INT ? (long double)value.integer : value.real;
    return isfinite(*number);
}

static int compare_labels(const void *left, const void *right, void *by_value)
{
    const rec_view *a = left, *b = right;
    long double x, y;
    if (*(bool *)by_value && is_number(*a, &x) && is_number(*b, &y) && x != y)
        return x < y ? -1 : 1;
    return rec_view_compare(*a, *b);
}

static void add_sorted(rec_names *labels, const rec_names *more)
{
    bool by_value = true;
    if (more->count == 0)
        return;
    rec_view *order = rec_alloc(more->count, sizeof *order);
    for (size_t i = 0; i < more->count; i++) {
        long double number;
        order[i] = more->items[i];
        by_value = by_value && is_number(order[i], &number);
    }
    qsort_r(order, more->count, sizeof *order, compare_labels, &by_value);
    for (size_t i = 0; i < more->count; i++)
        rec_names_add(labels, order[i]);
    free(order);
}

void rec_labels_sort(rec_names *labels)
{
    rec_names sorted = {0};
    add_sorted(&sorted, labels);
    rec_names_free(labels);
    *labels = sorted;
}

void rec_evidence_merge(rec_evidence *evidence, const rec_evidence *later)
{
    for (size_t i = 0; i < later->sighting_count; i++)
        add_sighting(evidence, &later->sightings[i]);
    merge_lengths(evidence, later->min_length, later->max_length);
    evidence->rows += later->rows;
    evidence->number_rows += later->number_rows;
    evidence->bytes_rows += later->bytes_rows;
    evidence->flat_rows += later->flat_rows;
    evidence->nested_rows += later->nested_rows;
    evidence->listed |= later->listed;
    evidence->hollow_rank = REC_MAX(evidence->hollow_rank, later->hollow_rank);
    merge_shape(&evidence->nested, &later->nested);
    add_sorted(&evidence->labels, &later->labels);
}

const rec_first_value *rec_evidence_find(const rec_evidence *evidence, uint32_t forms)
{
    for (size_t i = 0; i < evidence->sighting_count; i++)
        if (evidence->sightings[i].forms & forms)
            return &evidence->sightings[i];
    return NULL;
}

void rec_evidence_free(rec_evidence *evidence)
{
    free(evidence->sightings);
    rec_names_free(&evidence->labels);
    *evidence = (rec_evidence){0};
}

rec_evidence *rec_profile_entry(rec_profile *profile, rec_view name)
{
    size_t count = profile->names.count, index = rec_names_add(&profile->names, name);
    if (index == count)
        profile->evidence = rec_grow(profile->evidence, count, sizeof *profile->evidence);
    return &profile->evidence[index];
}

rec_status rec_profile_merge(rec_profile *profile, rec_view name, const rec_evidence *later,
                             rec_error *err)
{
    rec_evidence *evidence = rec_profile_entry(profile, name);
    rec_evidence_merge(evidence, later);
    if (profile->names.count > REC_MAX_KEYS)
        return rec_fail_too_many_keys(err);
    if (evidence->labels.count > REC_MAX_LABELS)
        return rec_fail(err, REC_LIMIT, "key \"%s\" has more than %d different labels",
                        rec_excerpt(rec_name_key(name)).text, REC_MAX_LABELS);
    return REC_OK;
}

void rec_profile_free(rec_profile *profile)
{
    for (size_t i = 0; i < profile->names.count; i++)
        rec_evidence_free(&profile->evidence[i]);
    free(profile->evidence);
    rec_names_free(&profile->names);
    *profile = (rec_profile){0};
}
