#include "json/json.h"

#include "base/alloc.h"
#include "base/text.h"

json_object *rec_json_object(void)
{
    return rec_allocated(json_object_new_object());
}

json_object *rec_json_array(void)
{
    return rec_allocated(json_object_new_array());
}

json_object *rec_json_new_count(uint64_t value)
{
    return rec_allocated(json_object_new_uint64(value));
}

json_object *rec_json_new_int(int64_t value)
{
    return rec_allocated(json_object_new_int64(value));
}

json_object *rec_json_new_real(double value, const char *text)
{
    return rec_allocated(json_object_new_double_s(value, text));
}

json_object *rec_json_new_bytes(rec_view bytes)
{
    const char *text = bytes.size > 0 ? (const char *)bytes.data : "";
    return rec_allocated(json_object_new_string_len(text, (int)bytes.size));
}

json_object *rec_json_new_path(const char *path)
{
    return rec_json_new_bytes(rec_view_text(path));
}

json_object *rec_json_new_text(const char *text)
{
    if (rec_is_utf8(rec_view_text(text)))
        return rec_json_new_path(text);
    rec_buf escaped = {0};
    rec_buf_add_printable(&escaped, rec_view_text(text));
    json_object *json = rec_json_new_bytes(rec_buf_view(&escaped));
    rec_buf_free(&escaped);
    return json;
}

json_object *rec_json_set(json_object *object, const char *key, json_object *value)
{
    if (json_object_object_add(object, key, value) != 0)
        rec_out_of_memory();
    return value;
}

json_object *rec_json_push(json_object *array, json_object *value)
{
    if (json_object_array_add(array, value) != 0)
        rec_out_of_memory();
    return value;
}

void rec_json_set_text(json_object *object, const char *key, const char *text)
{
    rec_json_set(object, key, rec_json_new_text(text));
}

void rec_json_set_count(json_object *object, const char *key, uint64_t value)
{
    rec_json_set(object, key, rec_json_new_count(value));
}

void rec_json_set_bool(json_object *object, const char *key, bool value)
{
    rec_json_set(object, key, rec_allocated(json_object_new_boolean(value)));
}

json_object *rec_json_get(json_object *object, const char *key, json_type type)
{
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, type) ? value : NULL;
}

rec_view rec_json_as_bytes(json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return (rec_view){0};
    return rec_view_of(json_object_get_string(value), (size_t)json_object_get_string_len(value));
}

const char *rec_json_as_text(json_object *value)
{
    rec_view text = rec_json_as_bytes(value);
    return text.data && !memchr(text.data, 0, text.size) ? (const char *)text.data : NULL;
}

const char *rec_json_text(json_object *object, const char *key)
{
    return rec_json_as_text(json_object_object_get(object, key));
}

bool rec_json_as_count(json_object *value, uint64_t *count)
{
    const char *text = rec_json_as_text(value);
    if (text)
        return rec_parse_count(text, count);
    if (!json_object_is_type(value, json_type_int) || json_object_get_int64(value) < 0)
        return false;
    *count = json_object_get_uint64(value);
    return true;
}

bool rec_json_count(json_object *object, const char *key, uint64_t *value)
{
    return rec_json_as_count(json_object_object_get(object, key), value);
}

bool rec_json_bool(json_object *object, const char *key)
{
    return json_object_get_boolean(rec_json_get(object, key, json_type_boolean));
}

json_object *rec_json_new_paths(const rec_strings *paths)
{
    json_object *array = rec_json_array();
    for (size_t i = 0; i < paths->count; i++)
        rec_json_push(array, rec_json_new_path(paths->items[i]));
    return array;
}

bool rec_json_texts(json_object *object, const char *key, rec_strings *texts)
{
    json_object *array = rec_json_get(object, key, json_type_array);
    for (size_t i = 0; i < rec_json_length(array); i++) {
        const char *text = rec_json_as_text(json_object_array_get_idx(array, i));
        if (!text)
            return false;
        rec_strings_add(texts, text);
    }
    return array != NULL;
}

size_t rec_json_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
