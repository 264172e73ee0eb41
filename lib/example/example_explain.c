/* What a parsed Example says to people: why it failed, its quirks, and a key's value. */
#include "base/alloc.h"
#include "example/example.h"
#include "example/near_miss.h"
#include "example/value_text.h"

const char *rec_quirk_text(rec_quirk quirk)
{
    static const char *const texts[] = {
        [REC_QUIRK_NONE] = "",
        [REC_QUIRK_EXTRA_FIELD] = "it holds a field that no Example has, which readers skip",
        [REC_QUIRK_SPLIT_LIST] = "the list is stored in several runs: tf.io.parse_example keeps "
                                 "only the first, and protobuf joins them",
        [REC_QUIRK_MIXED_LIST] = "the list is stored unpacked and then packed, which "
                                 "tf.io.parse_example rejects",
        [REC_QUIRK_TWO_KINDS] = "the feature holds lists of two types: tf.io.parse_example takes "
                                "the first, and protobuf the last",
        [REC_QUIRK_ODD_ENTRY] = "a map entry lacks or repeats its key or its value, which "
                                "tf.io.parse_example rejects",
        [REC_QUIRK_UNKNOWN_FIELD] = "it holds an unknown field or a padded tag, which "
                                    "tf.io.parse_example rejects",
    };
    return texts[quirk];
}

void rec_finding_set_key(rec_finding *finding, rec_view key)
{
    size_t size = REC_MIN(key.size, sizeof finding->key - 1);
    if (size > 0)
        memcpy(finding->key, key.data, size);
    finding->key[size] = '\0';
}

void rec_example_explain(const rec_example *example, const char *file, rec_finding *finding)
{
    rec_finding_init(finding, REC_FINDING_NOT_EXAMPLE, file, "the payload is %s: %s",
                     example->past_limit ? "past the limits for an Example"
                                         : "not a tf.train.Example",
                     example->problem);
    rec_finding_set_key(finding, example->problem_key);
}

rec_status rec_example_key_text(rec_example *example, rec_view payload, const char *key,
                                rec_buf *text, rec_error *err)
{
    if (!rec_example_parse(example, payload))
        return rec_fail(err, REC_BAD_DATA, "the payload is not a tf.train.Example: %s",
                        example->problem);
    return rec_features_key_text(&example->features, key, text, err);
}

static rec_status fail_no_value(const rec_features *features, const char *key, rec_error *err)
{
    rec_near_miss search = {.wanted = rec_view_text(key)};
    for (size_t i = 0; i < features->count; i++)
        if (features->items[i].count > 0)
            rec_near_miss_offer(&search, features->items[i].key);
    rec_error_set(err, REC_BAD_DATA, "the record has no value for the key \"%s\"", key);
    rec_near_miss_hint(&search, err);
    return rec_hint(err, "name a key that every record has; rec-stat lists them");
}

rec_status rec_features_key_text(const rec_features *features, const char *key, rec_buf *text,
                                 rec_error *err)
{
    const rec_feature *feature = rec_features_find(features, rec_view_text(key));
    if (!feature || feature->count == 0)
        return fail_no_value(features, key, err);
    rec_view values = feature->values;
    for (uint32_t i = 0; i < feature->count; i++) {
        if (i > 0)
            rec_buf_add_byte(text, ',');
        if (feature->kind == REC_KIND_INT64) {
            rec_buf_add_int64(text, rec_next_int64(&values));
        } else if (feature->kind == REC_KIND_FLOAT) {
            rec_buf_add_float(text, rec_next_float(&values));
        } else {
            rec_view bytes = rec_next_bytes(&values);
            rec_buf_add(text, bytes.data, bytes.size);
        }
    }
    return REC_OK;
}
