/* The stored survey of rec-write's input, and all that is decided from it. */
#include "ingest/typing.h"
#include "json/json.h"
#include "tfds/features.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char name[] = "input";
    char *paths[] = {name};
    rec_error err = {0};
    rec_schema declared = {0}, written = {0};
    json_object *json = NULL, *features = NULL;
    rec_profile profile = {0};
    rec_typing *typing = rec_typing_new(&declared, paths, false);
    if (rec_json_parse(rec_view_of(data, size), name, &json, &err) == REC_OK &&
        rec_profile_merge_json(&profile, json, 0, &err) == REC_OK &&
        rec_typing_absorb(typing, 0, 1, &profile, &err) == REC_OK) {
        rec_typing_warn(typing, NULL);
        rec_typing_describe(typing, &written);
        if (rec_tfds_features(&written, &features, &err) == REC_OK)
            json_object_put(features);
    }
    json_object_put(json);
    rec_profile_free(&profile);
    rec_schema_free(&written);
    rec_typing_free(typing);
    return 0;
}
