/* A profile as the result of a survey, which a job stores for other processes. */
#include "ingest/profile.h"
#include "json/json.h"

#define PROFILE_VERSION 1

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

static json_object *new_string(rec_view text)
{
    return rec_allocated(json_object_new_string_len((const char *)text.data, (int)text.size));
}

static bool as_view(json_object *json, rec_view *text)
{
    if (!json_object_is_type(json, json_type_string))
        return false;
    *text = rec_view_of(json_object_get_string(json), (size_t)json_object_get_string_len(json));
    return true;
}

static void evidence_to_json(const rec_evidence *evidence, json_object *json)
{
    for (size_t i = 0; i < REC_COUNT(counters); i++) {
        uint64_t count;
        memcpy(&count, (const char *)evidence + counters[i].offset, sizeof count);
        rec_json_set_count(json, counters[i].name, count);
    }
    rec_json_set_bool(json, "listed", evidence->listed);
    rec_json_set_count(json, "hollow_rank", evidence->hollow_rank);
    json_object *nested = rec_json_set(json, "nested", rec_json_array());
    for (unsigned i = 0; i < evidence->nested.rank; i++)
        rec_json_push(nested, rec_allocated(json_object_new_int64(evidence->nested.lengths[i])));
    json_object *labels = rec_json_set(json, "labels", rec_json_array());
    for (size_t i = 0; i < evidence->labels.count; i++)
        rec_json_push(labels, new_string(evidence->labels.items[i]));
    json_object *sightings = rec_json_set(json, "sightings", rec_json_array());
    for (size_t i = 0; i < evidence->sighting_count; i++) {
        json_object *sighting = rec_json_push(sightings, rec_json_object());
        rec_json_set_count(sighting, "forms", evidence->sightings[i].forms);
        rec_json_set_count(sighting, "line", evidence->sightings[i].place.line);
        rec_json_set_text(sighting, "text", evidence->sightings[i].text.text);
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
        rec_json_set(entry, "key", new_string(rec_name_key(profile->names.items[i])));
        rec_json_set_bool(entry, "feature_list", rec_name_is_list(profile->names.items[i]));
        evidence_to_json(&profile->evidence[i], entry);
    }
    return json;
}

static bool sightings_from_json(json_object *json, size_t piece, rec_evidence *evidence)
{
    for (size_t i = 0; i < rec_json_length(json); i++) {
        json_object *entry = json_object_array_get_idx(json, i);
        const char *text = rec_json_text(entry, "text");
        uint64_t forms, line;
        if (!text || !rec_json_count(entry, "forms", &forms) || forms > REC_FORMS_ALL ||
            !rec_json_count(entry, "line", &line))
            return false;
        *REC_APPEND(evidence->sightings, evidence->sighting_count) =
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
    for (size_t i = 0; i < rec_json_length(nested); i++)
        evidence->nested.lengths[evidence->nested.rank++] =
            REC_MAX(json_object_get_int64(json_object_array_get_idx(nested, i)), REC_ANY_LENGTH);
    for (size_t i = 0; i < rec_json_length(labels); i++) {
        const char *label = rec_json_as_text(json_object_array_get_idx(labels, i));
        if (!label)
            return false;
        rec_names_add(&evidence->labels, rec_view_text(label));
    }
    return sightings_from_json(rec_json_get(json, "sightings", json_type_array), piece, evidence);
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
    if (!keys || !rec_json_count(json, "version", &version) || version != PROFILE_VERSION ||
        !rec_json_count(json, "rows", &rows))
        return fail_damaged(err);
    profile->rows += rows;
    for (size_t i = 0; i < rec_json_length(keys); i++) {
        json_object *entry = json_object_array_get_idx(keys, i);
        rec_evidence evidence = {0};
        rec_buf name = {0};
        rec_view key = {0};
        bool sound = as_view(rec_json_get(entry, "key", json_type_string), &key) &&
                     rec_is_utf8(key) && evidence_from_json(entry, piece, &evidence);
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
