#include "ingest/profile.h"

#include <math.h>
#include <stdlib.h>

/* What a key costs, with its type. A class is copied once, to sort it or to write it out. */
#define KEY_BYTES 430
#define CLASS_BYTES 144
/* What each costs on top, while a stored survey is a tree of JSON. */
#define JSON_KEY_BYTES 4600
#define JSON_CLASS_BYTES 160

bool rec_spec_discovers_labels(const rec_feature_spec *spec)
{
    return spec && spec->type == REC_TYPE_LABEL &&
           (rec_feature_spec_classes(spec) == 0 || spec->may_gain_classes);
}

rec_shape rec_field_shape(const rec_field *field)
{
    rec_shape shape = {0};
    for (size_t i = 0; i < field->lists.count; i++) {
        rec_list list = field->lists.items[i];
        if (list.level == shape.rank)
            shape.lengths[shape.rank++] = (int32_t)list.length;
        else if (shape.lengths[list.level] != (int32_t)list.length)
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

static void add_first(rec_evidence *evidence, const rec_first_value *first)
{
    if (first->forms & ~evidence->forms)
        *REC_APPEND(evidence->firsts, evidence->first_count) = *first;
    evidence->forms |= first->forms;
}

static void note_forms(rec_evidence *evidence, const rec_field *field, rec_origin place)
{
    uint32_t of_values = 0;
    for (size_t i = 0; i < field->values.count; i++) {
        const rec_datum *value = &field->values.items[i];
        of_values |= value->forms;
        if (!(value->forms & ~evidence->forms))
            continue;
        rec_view text = value->forms & REC_FORM_BINARY ? (rec_view){0} : rec_value_text(value);
        add_first(evidence, &(rec_first_value){value->forms, place, rec_excerpt(text)});
    }
    add_first(evidence, &(rec_first_value){field->forms & ~of_values, place, {"[]"}});
}

static void merge_lengths(rec_evidence *evidence, uint64_t least, uint64_t most)
{
    evidence->min_length = evidence->rows ? REC_MIN(evidence->min_length, least) : least;
    evidence->max_length = REC_MAX(evidence->max_length, most);
}

/* A label file has a name a line, and its readers trim them. */
static void observe_labels(rec_evidence *evidence, const rec_field *field)
{
    bool discovers = rec_spec_discovers_labels(field->spec);
    for (size_t i = 0; i < field->values.count; i++) {
        rec_short_text room;
        rec_view name = rec_label_name(&field->values.items[i], &room);
        int64_t number;
        bool unlabeled = rec_view_starts_with(name, "-") && rec_label_number(name, &number) &&
                         number == REC_UNLABELED;
        evidence->unlabeled |= unlabeled;
        if (unlabeled || !discovers)
            continue;
        bool fits = name.size > 0 && name.size <= REC_MAX_KEY_BYTES && rec_is_utf8(name) &&
                    !memchr(name.data, '\n', name.size) && !memchr(name.data, 0, name.size);
        if (fits)
            rec_names_add(&evidence->labels, name);
    }
}

void rec_evidence_observe(rec_evidence *evidence, const rec_field *field, rec_origin place)
{
    if (field->forms & ~evidence->forms)
        note_forms(evidence, field, place);
    uint64_t length = field->lists.count ? field->lists.items[0].length : field->values.count;
    merge_lengths(evidence, length, length);
    evidence->rows++;
    evidence->filled_rows += field->filled;
    evidence->nesting_slashes |= field->nesting_slashes;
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
    if (field->spec && field->spec->type == REC_TYPE_LABEL)
        observe_labels(evidence, field);
}

void rec_evidence_observe_lack(rec_evidence *evidence)
{
    evidence->filled_rows++;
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

static void merge_evidence(rec_evidence *evidence, const rec_evidence *later)
{
    for (size_t i = 0; i < later->first_count; i++)
        add_first(evidence, &later->firsts[i]);
    if (later->rows > 0)
        merge_lengths(evidence, later->min_length, later->max_length);
    evidence->rows += later->rows;
    evidence->filled_rows += later->filled_rows;
    evidence->unlabeled |= later->unlabeled;
    evidence->splits |= later->splits;
    evidence->nesting_slashes |= later->nesting_slashes;
    rec_image_tally_merge(&evidence->images, later->images);
    evidence->number_rows += later->number_rows;
    evidence->bytes_rows += later->bytes_rows;
    evidence->flat_rows += later->flat_rows;
    evidence->nested_rows += later->nested_rows;
    evidence->listed |= later->listed;
    evidence->hollow_rank = REC_MAX(evidence->hollow_rank, later->hollow_rank);
    merge_shape(&evidence->nested, &later->nested);
    size_t known = evidence->labels.count;
    add_sorted(&evidence->labels, &later->labels);
    for (size_t i = known; i < evidence->labels.count && !evidence->named; i++)
        evidence->named = !rec_label_number(evidence->labels.items[i], &(int64_t){0});
}

const rec_first_value *rec_evidence_find(const rec_evidence *evidence, uint32_t forms)
{
    for (size_t i = 0; i < evidence->first_count; i++)
        if (evidence->firsts[i].forms & forms)
            return &evidence->firsts[i];
    return NULL;
}

void rec_evidence_free(rec_evidence *evidence)
{
    free(evidence->firsts);
    free(evidence->images);
    rec_names_free(&evidence->labels);
    *evidence = (rec_evidence){0};
}

/* A key lies in a row, in the profile of one input, and in that of all. */
rec_status rec_refuse_for_keys(const char *what, size_t extra_bytes, size_t name_bytes, bool stored,
                               rec_error *err)
{
    size_t row = (REC_ROW_KEY_BYTES + 2 * REC_ROW_VALUE_BYTES) * 9 / 8;
    size_t each = row + 2 * KEY_BYTES + 8 * name_bytes + (stored ? 2 * JSON_KEY_BYTES : 0);
    return rec_budget_advise(what, extra_bytes + REC_MAX_KEYS * each, err);
}

static rec_status charge(rec_profile *profile, rec_view name, const rec_names *labels,
                         size_t known_labels, bool is_new, rec_error *err)
{
    size_t bytes = profile->charge.bytes, classes = 0;
    if (is_new)
        bytes += KEY_BYTES + (profile->stored ? JSON_KEY_BYTES + 3 * name.size : name.size);
    for (size_t i = known_labels; i < labels->count; i++)
        classes +=
            CLASS_BYTES + 3 * labels->items[i].size + (profile->stored ? JSON_CLASS_BYTES : 0);
    if (rec_charge_table(&profile->charge, bytes + classes, "the keys", err) == REC_OK)
        return REC_OK;
    if (classes == 0)
        return rec_refuse_for_keys(REC_MANY_KEYS, 0, name.size, profile->stored, err);
    return rec_budget_advise("a key with up to a million classes",
                             classes / (labels->count - known_labels) * 2 * REC_MAX_LABELS, err);
}

rec_status rec_profile_merge(rec_profile *profile, rec_view name, const rec_evidence *later,
                             rec_error *err)
{
    size_t count = profile->names.count, index = rec_names_add(&profile->names, name);
    if (index == count)
        profile->evidence = rec_grow(profile->evidence, count, sizeof *profile->evidence);
    rec_evidence *evidence = &profile->evidence[index];
    size_t known_labels = evidence->labels.count;
    if (later->images && !evidence->images)
        REC_TRY(rec_charge_table(&profile->charge, profile->charge.bytes + sizeof *later->images,
                                 "the keys", err));
    merge_evidence(evidence, later);
    if (profile->names.count > REC_MAX_KEYS)
        return rec_fail_too_many_keys(err);
    if (evidence->labels.count > REC_MAX_LABELS)
        return rec_fail(err, REC_LIMIT, "key \"%s\" has more than %d different labels",
                        rec_excerpt(rec_name_key(name)).text, REC_MAX_LABELS);
    if (index < count && known_labels == evidence->labels.count)
        return REC_OK;
    return charge(profile, name, &evidence->labels, known_labels, index == count, err);
}

rec_status rec_profile_take(rec_profile *profile, rec_profile *later, rec_error *err)
{
    rec_status status = REC_OK;
    if (profile->names.count == 0) {
        rec_profile empty = *profile;
        *profile = *later;
        *later = empty;
    }
    profile->rows += later->rows;
    for (size_t i = 0; i < later->names.count && status == REC_OK; i++)
        status = rec_profile_merge(profile, later->names.items[i], &later->evidence[i], err);
    rec_profile_free(later);
    return status;
}

void rec_profile_free(rec_profile *profile)
{
    for (size_t i = 0; i < profile->names.count; i++)
        rec_evidence_free(&profile->evidence[i]);
    free(profile->evidence);
    rec_names_free(&profile->names);
    rec_charge_free(&profile->charge);
    *profile = (rec_profile){0};
}

/* The rest is a profile as the result of a survey, which a job stores for other processes. */
#define PROFILE_VERSION 2

static const struct {
    const char *name;
    size_t offset;
} counters[] = {
    {"rows", offsetof(rec_evidence, rows)},
    {"number_rows", offsetof(rec_evidence, number_rows)},
    {"bytes_rows", offsetof(rec_evidence, bytes_rows)},
    {"flat_rows", offsetof(rec_evidence, flat_rows)},
    {"nested_rows", offsetof(rec_evidence, nested_rows)},
    {"min_length", offsetof(rec_evidence, min_length)},
    {"max_length", offsetof(rec_evidence, max_length)},
};

static void evidence_to_json(const rec_evidence *evidence, json_object *json)
{
    for (size_t i = 0; i < REC_COUNT(counters); i++) {
        uint64_t count;
        memcpy(&count, (const char *)evidence + counters[i].offset, sizeof count);
        rec_json_set_count(json, counters[i].name, count);
    }
    rec_json_set_bool(json, "listed", evidence->listed);
    rec_json_set_bool(json, "unlabeled", evidence->unlabeled);
    rec_json_set_count(json, "filled_rows", evidence->filled_rows);
    if (evidence->nesting_slashes)
        rec_json_set_text(json, "nesting_slashes", rec_hex64_text(evidence->nesting_slashes).text);
    if (evidence->images)
        rec_json_set(json, "images", rec_image_tally_to_json(evidence->images));
    rec_json_set_count(json, "hollow_rank", evidence->hollow_rank);
    json_object *nested = rec_json_set(json, "nested", rec_json_array());
    for (unsigned i = 0; i < evidence->nested.rank; i++)
        rec_json_push(nested, rec_json_new_int(evidence->nested.lengths[i]));
    json_object *labels = rec_json_set(json, "labels", rec_json_array());
    for (size_t i = 0; i < evidence->labels.count; i++)
        rec_json_push(labels, rec_json_new_bytes(evidence->labels.items[i]));
    json_object *firsts = rec_json_set(json, "sightings", rec_json_array());
    for (size_t i = 0; i < evidence->first_count; i++) {
        json_object *first = rec_json_push(firsts, rec_json_object());
        rec_json_set_count(first, "forms", evidence->firsts[i].forms);
        rec_json_set_count(first, "line", evidence->firsts[i].place.line);
        rec_json_set_text(first, "text", evidence->firsts[i].text.text);
    }
}

json_object *rec_profile_to_json(const rec_profile *profile)
{
    json_object *json = rec_json_object();
    rec_json_set_count(json, "version", PROFILE_VERSION);
    rec_json_set_count(json, "rows", profile->rows);
    json_object *keys = rec_json_set(json, "keys", rec_json_array());
    for (size_t i = 0; i < profile->names.count; i++) {
        json_object *entry = rec_json_push(keys, rec_json_object());
        rec_json_set(entry, "key", rec_json_new_bytes(rec_name_key(profile->names.items[i])));
        rec_json_set_bool(entry, "feature_list", rec_name_is_list(profile->names.items[i]));
        evidence_to_json(&profile->evidence[i], entry);
    }
    return json;
}

static bool firsts_from_json(json_object *json, size_t piece, rec_evidence *evidence)
{
    for (size_t i = 0; i < rec_json_length(json); i++) {
        json_object *entry = json_object_array_get_idx(json, i);
        const char *text = rec_json_text(entry, "text");
        uint64_t forms, line;
        if (!text || !rec_json_count(entry, "forms", &forms) || forms > REC_FORMS_ALL ||
            !rec_json_count(entry, "line", &line))
            return false;
        *REC_APPEND(evidence->firsts, evidence->first_count) =
            (rec_first_value){(uint32_t)forms, {piece, line}, rec_excerpt(rec_view_text(text))};
    }
    return true;
}

static bool evidence_from_json(json_object *json, size_t piece, rec_evidence *evidence)
{
    json_object *nested = rec_json_get(json, "nested", json_type_array);
    json_object *labels = rec_json_get(json, "labels", json_type_array);
    uint64_t count;
    for (size_t i = 0; i < REC_COUNT(counters); i++) {
        if (!rec_json_count(json, counters[i].name, &count) || count > INT64_MAX)
            return false;
        memcpy((char *)evidence + counters[i].offset, &count, sizeof count);
    }
    if (!rec_json_count(json, "hollow_rank", &count) || count > REC_MAX_RANK ||
        rec_json_length(nested) > REC_MAX_RANK)
        return false;
    evidence->hollow_rank = (unsigned)count;
    evidence->listed = rec_json_bool(json, "listed");
    evidence->unlabeled = rec_json_bool(json, "unlabeled");
    const char *slashes = rec_json_text(json, "nesting_slashes");
    if (slashes && !rec_parse_hex(slashes, &evidence->nesting_slashes))
        return false;
    json_object *images = rec_json_get(json, "images", json_type_object);
    evidence->images = images ? rec_alloc(1, sizeof *evidence->images) : NULL;
    if (images && !rec_image_tally_from_json(images, piece, evidence->images))
        return false;
    if (rec_json_count(json, "filled_rows", &count))
        evidence->filled_rows = count;
    for (size_t i = 0; i < rec_json_length(nested); i++)
        evidence->nested.lengths[evidence->nested.rank++] =
            REC_MAX(json_object_get_int(json_object_array_get_idx(nested, i)), REC_ANY_LENGTH);
    for (size_t i = 0; i < rec_json_length(labels); i++) {
        const char *label = rec_json_as_text(json_object_array_get_idx(labels, i));
        if (!label)
            return false;
        rec_names_add(&evidence->labels, rec_view_text(label));
    }
    return firsts_from_json(rec_json_get(json, "sightings", json_type_array), piece, evidence);
}

static rec_status fail_damaged(rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA,
                  "the stored survey of an input is damaged, or of a newer reckit");
    return rec_hint(err, "discard the job with rec-job abort, and start it again");
}

rec_status rec_profile_merge_json(rec_profile *profile, json_object *json, size_t piece,
                                  rec_error *err)
{
    json_object *keys = rec_json_get(json, "keys", json_type_array);
    uint64_t version, rows;
    if (!keys || !rec_json_count(json, "version", &version) || version < 1 ||
        version > PROFILE_VERSION || !rec_json_count(json, "rows", &rows))
        return fail_damaged(err);
    profile->rows += rows;
    for (size_t i = 0; i < rec_json_length(keys); i++) {
        json_object *entry = json_object_array_get_idx(keys, i);
        rec_evidence evidence = {0};
        rec_buf name = {0};
        rec_view key = rec_json_as_bytes(json_object_object_get(entry, "key"));
        if (!key.data || !rec_is_utf8(key))
            return fail_damaged(err);
        bool sound = evidence_from_json(entry, piece, &evidence);
        if (rec_json_bool(entry, "feature_list"))
            rec_buf_add_byte(&name, REC_LIST_MARK);
        rec_buf_add(&name, key.data, key.size);
        rec_status status = sound ? rec_profile_merge(profile, rec_buf_view(&name), &evidence, err)
                                  : fail_damaged(err);
        rec_evidence_free(&evidence);
        rec_buf_free(&name);
        REC_TRY(status);
    }
    return REC_OK;
}
