/* A finding as a line of --json, and back. */
#include "base/alloc.h"
#include "json/json.h"

#include <stdio.h>

typedef struct {
    const char *name;
    size_t at, size;
} field;

#define FIELD(name)                                                                                \
    {                                                                                              \
#name, offsetof(rec_finding, name), sizeof(((rec_finding *)0)->name)                       \
    }
static const field numbers[] = {
    FIELD(record),          FIELD(offset),         FIELD(length),  FIELD(stored_offset),
    FIELD(tf_offset),       FIELD(byte),           FIELD(bit),     FIELD(missing_bytes),
    FIELD(differing_bytes), FIELD(differing_bits), FIELD(records), FIELD(count)};
static const field texts[] = {FIELD(cause), FIELD(verdict), FIELD(key), FIELD(message),
                              FIELD(hint)};

static uint64_t *number_in(const rec_finding *finding, const field *number)
{
    return (uint64_t *)((char *)finding + number->at);
}

json_object *rec_finding_to_json(const rec_finding *finding)
{
    json_object *json = rec_json_object();
    rec_json_set_text(json, "type", "finding");
    rec_json_set_text(json, "id", rec_finding_name(finding->id));
    rec_json_set_text(json, "severity", finding->warning ? "warning" : "error");
    rec_json_set_text(json, "file", finding->file);
    for (size_t i = 0; i < REC_COUNT(numbers); i++)
        if (*number_in(finding, &numbers[i]) != REC_UNKNOWN)
            rec_json_set_count(json, numbers[i].name, *number_in(finding, &numbers[i]));
    if (finding->coincidence > 0) {
        char digits[16];
        snprintf(digits, sizeof digits, "%.2e", finding->coincidence);
        rec_json_set(json, "coincidence", rec_json_new_real(finding->coincidence, digits));
    }
    for (size_t i = 0; i < REC_COUNT(texts); i++) {
        const char *text = (const char *)finding + texts[i].at;
        if (*text)
            rec_json_set_text(json, texts[i].name, text);
    }
    return json;
}

bool rec_finding_from_json(json_object *json, rec_finding *finding)
{
    const char *name = rec_json_text(json, "id");
    const char *severity = rec_json_text(json, "severity");
    const char *file = rec_json_text(json, "file");
    rec_finding_id id = 0;
    while (name && id < REC_FINDING_ID_COUNT && strcmp(rec_finding_name(id), name) != 0)
        id++;
    if (!name || !severity || !file || id == REC_FINDING_ID_COUNT)
        return false;
    rec_finding_init(finding, id, file, "%s", "");
    finding->warning = strcmp(severity, "warning") == 0;
    for (size_t i = 0; i < REC_COUNT(numbers); i++)
        rec_json_count(json, numbers[i].name, number_in(finding, &numbers[i]));
    finding->coincidence =
        json_object_get_double(rec_json_get(json, "coincidence", json_type_double));
    for (size_t i = 0; i < REC_COUNT(texts); i++) {
        const char *text = rec_json_text(json, texts[i].name);
        snprintf((char *)finding + texts[i].at, texts[i].size, "%s", text ? text : "");
    }
    return true;
}
