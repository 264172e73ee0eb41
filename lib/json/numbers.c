#include "json/numbers.h"

void rec_numbers_add(rec_buf *numbers, uint64_t value)
{
    rec_store64(rec_buf_reserve(numbers, sizeof value), value);
    numbers->size += sizeof value;
}

void rec_numbers_save(rec_buf *numbers, json_object *object, const char *key)
{
    rec_buf text = {0};
    rec_buf_add_base64(&text, rec_buf_view(numbers));
    rec_buf_free(numbers);
    rec_json_set_text(object, key, rec_buf_text(&text));
    rec_buf_free(&text);
}

bool rec_numbers_load(json_object *object, const char *key, size_t columns, rec_buf *numbers)
{
    const char *text = rec_json_text(object, key);
    return text && rec_buf_add_unbase64(numbers, rec_view_text(text)) &&
           numbers->size % (columns * sizeof(uint64_t)) == 0;
}
