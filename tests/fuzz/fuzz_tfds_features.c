/* TFDS's features.json, and a record held to it. */
#include "checking.h"
#include "json/json.h"
#include "tfds/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_error err = {0};
    rec_schema schema = {0};
    rec_strings unchecked = {0};
    json_object *json = NULL;
    rec_view payload;
    if (rec_json_parse(split_input(data, size, &payload), "features", &json, &err) == REC_OK &&
        rec_schema_from_tfds(json, "features", &schema, &unchecked, &err) == REC_OK)
        check_payload(&schema, payload);
    json_object_put(json);
    rec_strings_free(&unchecked);
    rec_schema_free(&schema);
    return 0;
}
