#include "ingest/row.h"

#include "example/value_text.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdlib.h>

#define KEPT_BLOCK_BYTES (16 * REC_KIB)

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
        if (field->values.capacity + field->lists.capacity + field->steps.capacity >
            row->idle_items)
            release_field(field);
    }
    for (size_t i = 0; i < row->kept.count; i++)
        free(row->kept.items[i]);
    row->serial++;
    row->present.count = row->kept.count = row->kept_used = row->kept_size = row->file_bytes = 0;
    row->values_left = row->limits.of[REC_ROW_VALUES];
    row->sequence = row->is_json = row->filled = row->outgrown = row->opaque = false;
    row->source = row->member = row->culprit = (rec_view){0};
}

char *rec_option_text(const char *option, rec_view name, const char *value)
{
    rec_view key = rec_name_key(name);
    rec_buf text = {0};
    char *word = rec_format("%.*s=%s", (int)key.size, (const char *)key.data, value);
    rec_buf_printf(&text, "%s ", option);
    rec_buf_add_shell_word(&text, word);
    free(word);
    return rec_buf_take_text(&text);
}

rec_status rec_fail_too_many_keys(rec_error *err)
{
    rec_error_set(err, REC_LIMIT, "the rows have more than %d different keys", REC_MAX_KEYS);
    return rec_hint(err, "store data that varies as values, not as keys");
}

rec_status rec_row_outgrow(rec_row *row, rec_row_part part, rec_error *err)
{
    row->outgrown = true;
    row->outgrown_part = part;
    return rec_fail(err, REC_LIMIT, "the row needs more memory than it was given");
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
    if (row->key_bytes + REC_ROW_KEY_BYTES + 2 * name.size > row->limits.of[REC_ROW_KEYS])
        return rec_row_outgrow(row, REC_ROW_KEYS, err);
    row->key_bytes += REC_ROW_KEY_BYTES + 2 * name.size;
    row->idle_items = 4 + 2 * row->limits.of[REC_ROW_VALUES] / (count + 1);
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
        found->filled = false;
        found->nesting_slashes = 0;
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

void rec_row_mark_filled(rec_row *row, const rec_fill *fill, bool lone)
{
    size_t index = rec_names_find(&row->names, fill->key);
    row->filled = true;
    /* A list of objects has made other keys. */
    if (index == REC_NAME_ABSENT || row->fields[index]->serial != row->serial)
        return;
    row->fields[index]->filled = true;
    if (lone && row->fields[index]->rank == 0)
        row->fields[index]->forms |= REC_FORM_LONE_FILL;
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

char *rec_row_place(const rec_row *row, const char *input, uint64_t line)
{
    if (!row->member.data)
        return rec_format("%s: line %" PRIu64, input, line);
    return rec_format("%s: %.*s", input, (int)row->member.size, (const char *)row->member.data);
}

void rec_row_blame(const rec_row *row, const char *input, uint64_t line, rec_error *fault)
{
    char *place = rec_row_place(row, input, line);
    if (row->culprit.data)
        rec_error_prefix(fault, "key \"%.*s\"", (int)REC_MIN(row->culprit.size, 256),
                         (const char *)row->culprit.data);
    rec_error_prefix(fault, "%s", place);
    free(place);
}

/* As rec-cat prints bytes. */
static void add_member(rec_buf *json, const char *name, rec_view bytes)
{
    if (!bytes.data)
        return;
    rec_buf_printf(json, ",\"%s\":", name);
    if (rec_is_text(bytes)) {
        rec_buf_add_json_string(json, bytes);
        return;
    }
    rec_buf_add_text(json, "{\"base64\":\"");
    rec_buf_add_base64(json, bytes);
    rec_buf_add_text(json, "\"}");
}

void rec_row_add_reject(const rec_row *row, const char *input, uint64_t line,
                        const rec_error *fault, rec_buf *rejects)
{
    json_object *message = rec_json_new_text(fault->message);
    rec_buf_printf(rejects, REC_REJECT_PREFIX "\"message\":%s", rec_json_line(message));
    json_object_put(message);
    add_member(rejects, "file", rec_view_text(input));
    if (!row->member.data)
        rec_buf_printf(rejects, ",\"line\":%" PRIu64, line);
    add_member(rejects, "member", row->member);
    add_member(rejects, "key", row->culprit);
    add_member(rejects, "row", row->source);
    rec_buf_add_text(rejects, "}\n");
}
