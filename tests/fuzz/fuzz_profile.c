/* The stored survey of rec-write's input, and all that is decided from it. */
#include "ingest/typing.h"
#include "tfds/features.h"
#include "json/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char name[] = "input";
    char *paths[] = {name};
    rec_error err = {0};
    rec_schema declared = {0}, written = {0};
    json_object *json = NULL, *features = NULL;
    rec_typing typing;
    rec_typing_init(&typing, &declared);
    typing.paths = paths;
    if (rec_json_parse(rec_view_of(data, size), name, &json, &err) == REC_OK &&
        rec_typing_absorb(&typing, 0, 1, json, &err) == REC_OK) {
        rec_typing_warn(&typing, NULL);
        rec_typing_describe(&typing, &written);
        if (rec_tfds_features(&written, &features, &err) == REC_OK)
            json_object_put(features);
    }
    json_object_put(json);
    rec_schema_free(&written);
    rec_typing_free(&typing);
    return 0;
}
