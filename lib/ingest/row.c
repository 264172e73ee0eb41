#include "ingest/row.h"

#include <stdlib.h>

#define KEPT_BLOCK_BYTES (16 * REC_KIB)
/* A field gives back more room than this, so that memory follows one row and not all keys. */
#define MAX_IDLE_ITEMS 4096

const rec_feature_spec *rec_schema_lookup(const rec_schema *schema, rec_view name)
{
    return rec_schema_find(schema, rec_name_key(name));
}

static void release_field(rec_field *field)
{
    free(field->values.items);
    free(field->lists.items);
    free(field->steps.items);
    *field = (rec_field){.name = field->name, .index = field->index, .spec = field->spec};
}

void rec_row_begin(rec_row *row)
{
    for (size_t i = 0; i < row->present.count; i++) {
        rec_field *field = row->present.items[i];
        if (field->values.capacity + field->lists.capacity + field->steps.capacity > MAX_IDLE_ITEMS)
            release_field(field);
    }
    for (size_t i = 0; i < row->kept.count; i++)
        free(row->kept.items[i]);
    row->serial++;
    row->present.count = row->kept.count = row->kept_used = row->kept_size = 0;
    row->sequence = row->opaque = false;
    row->source = row->member = row->identity = row->culprit = (rec_view){0};
}

rec_status rec_fail_too_many_keys(rec_error *err)
{
    rec_error_set(err, REC_LIMIT, "the rows have more than %d different keys", REC_MAX_KEYS);
    return rec_hint(err, "store data that varies as values, not as keys");
}

rec_status rec_row_fail_too_many_values(const rec_row *row, rec_error *err)
{
    rec_error_set(err, REC_LIMIT, "the row has more than %zu values", row->max_values);
    return rec_hint(err, "the limit follows --memory");
}

static rec_status learn_name(rec_row *row, rec_view name, rec_error *err)
{
    size_t count = row->names.count;
    rec_view key = rec_name_key(name);
    if (count == REC_MAX_KEYS)
        return rec_fail_too_many_keys(err);
    if (key.size > REC_MAX_KEY_BYTES)
        return rec_fail(err, REC_BAD_DATA, "the key \"%s\" is longer than the limit of %d bytes",
                        rec_excerpt(key).text, REC_MAX_KEY_BYTES);
    rec_names_add(&row->names, name);
    rec_field *field = rec_alloc(1, sizeof *field);
    field->name = row->names.items[count];
    field->index = count;
    field->spec = rec_schema_lookup(row->schema, name);
    row->fields = rec_grow(row->fields, count, sizeof(rec_field *));
    row->fields[count] = field;
    return REC_OK;
}

/* Most rows have the keys of the first, in its order: that saves hashing them. */
static rec_field *expected_field(const rec_row *row, rec_view name)
{
    size_t at = row->present.count;
    rec_field *field = at < row->names.count ? row->fields[at] : NULL;
    return field && rec_view_equal(field->name, name) ? field : NULL;
}

rec_status rec_row_field(rec_row *row, rec_view name, rec_field **field, rec_error *err)
{
    rec_field *found = expected_field(row, name);
    if (!found) {
        size_t index = rec_names_find(&row->names, name);
        if (index == REC_NAME_ABSENT) {
            index = row->names.count;
            REC_TRY(learn_name(row, name, err));
        }
        found = row->fields[index];
    }
    if (found->serial != row->serial) {
        found->serial = row->serial;
        found->forms = found->rank = 0;
        found->values.count = found->lists.count = found->steps.count = 0;
        *REC_PUSH(row->present) = found;
    }
    *field = found;
    return REC_OK;
}

void rec_field_add_all(rec_field *field, const rec_datum *values, size_t count, uint32_t forms)
{
    size_t total = field->values.count + count;
    if (total > field->values.capacity) {
        field->values.capacity = REC_MAX(total, 2 * field->values.capacity);
        field->values.items =
            rec_realloc(field->values.items, field->values.capacity, sizeof *values);
    }
    if (count > 0)
        memcpy(field->values.items + field->values.count, values, count * sizeof *values);
    field->values.count = total;
    field->forms |= forms;
}

rec_field *rec_row_find(const rec_row *row, rec_view name)
{
    size_t index = rec_names_find(&row->names, name);
    bool present = index != REC_NAME_ABSENT && row->fields[index]->serial == row->serial;
    return present ? row->fields[index] : NULL;
}

uint8_t *rec_row_reserve(rec_row *row, size_t size)
{
    if (row->kept_size - row->kept_used <= size) {
        row->kept_size = REC_MAX(size, KEPT_BLOCK_BYTES);
        row->kept_used = 0;
        *REC_PUSH(row->kept) = rec_realloc(NULL, row->kept_size, 1);
    }
    row->kept_used += size;
    return row->kept.items[row->kept.count - 1] + (row->kept_used - size);
}

rec_view rec_row_keep(rec_row *row, rec_view bytes)
{
    uint8_t *copy = rec_row_reserve(row, bytes.size);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return rec_view_of(copy, bytes.size);
}

rec_view rec_row_adopt(rec_row *row, rec_buf *buf)
{
    rec_view bytes = rec_buf_view(buf);
    *REC_PUSH(row->kept) = buf->data;
    row->kept_used = row->kept_size = 0;
    *buf = (rec_buf){0};
    return bytes;
}

void rec_row_free(rec_row *row)
{
    rec_row_begin(row);
    for (size_t i = 0; i < row->names.count; i++) {
        release_field(row->fields[i]);
        free(row->fields[i]);
    }
    free(row->fields);
    free(row->present.items);
    free(row->kept.items);
    rec_names_free(&row->names);
    rec_buf_free(&row->key);
    rec_buf_free(&row->scratch);
    free(row->nodes.items);
}
