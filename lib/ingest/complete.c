#include "ingest/complete.h"

#include "ingest/json/row.h"
#include "ingest/labels.h"

#include <stdlib.h>

rec_completer rec_completer_of(rec_row *row, const rec_fills *fills, bool is_table)
{
    rec_completer self = {row, .is_table = is_table};
    row->fills = fills && fills->keys.count > 0 ? fills : NULL;
    for (size_t i = 0; i < row->schema->keys.count; i++) {
        const rec_feature_spec *spec = &row->schema->features[i];
        rec_view key = row->schema->keys.items[i];
        row->has_json_keys |= spec->type == REC_TYPE_JSON;
        self.has_packed |= spec->type == REC_TYPE_PACKED;
        if (rec_spec_may_lack_label(spec) && !rec_fills_find(fills, key))
            *REC_PUSH(self.labels) = key;
    }
    return self;
}

static rec_field *find_field(const rec_row *row, rec_view key)
{
    size_t index = rec_names_find(&row->names, key);
    rec_field *field = index == REC_NAME_ABSENT ? NULL : row->fields[index];
    return field && field->serial == row->serial ? field : NULL;
}

/* A column that is declared as text keeps its empty cells. */
static bool is_empty_cell(const rec_field *field)
{
    return field->rank == 0 && field->values.count == 1 && (field->forms & REC_FORM_CELL) &&
           rec_view_trim(rec_value_text(field->values.items)).size == 0;
}

static rec_status fill_key(rec_completer *self, const rec_fill *fill, rec_error *err)
{
    rec_row *row = self->row;
    rec_field *field = find_field(row, fill->key);
    if (field && !is_empty_cell(field))
        return REC_OK;
    if (field)
        field->values.count = field->forms = 0;
    if (fill->list.size > 0)
        REC_TRY(rec_row_read_json_array(row, fill->key, rec_buf_view(&fill->list), err));
    else
        REC_TRY(rec_row_add(row, fill->key, self->is_table ? fill->cell : fill->value, err));
    rec_row_mark_filled(row, fill, memchr(fill->key.data, '/', fill->key.size));
    return REC_OK;
}

/*
 * Where rec-cat does not know a key's type, it prints the bytes: as base64, or as a string if they
 * happen to be UTF-8. Only a string that is empty or has a NUL cannot be meant as a word.
 */
static bool is_packed(const rec_field *field)
{
    const rec_datum *value = field->values.items;
    if (field->values.count != 1 || field->rank > 1 || rec_name_is_list(field->name) ||
        value->size % rec_dtypes[field->spec->dtype].bytes != 0)
        return false;
    if (value->forms == REC_FORM_TEXT)
        return value->size == 0 ? field->spec->rank > 0
                                : memchr(value->data, 0, value->size) != NULL;
    return value->forms == REC_FORM_BINARY;
}

/* Gives each element a value of its own, so that shapes are inferred and checked as usual. */
static rec_status unpack(rec_row *row, rec_field *field, rec_error *err)
{
    rec_datum packed = field->values.items[0];
    size_t size = rec_dtypes[field->spec->dtype].bytes, count = packed.size / size;
    if (count > row->values_left)
        return rec_row_outgrow(row, REC_ROW_VALUES, err);
    row->values_left -= count;
    field->values.count = field->lists.count = 0;
    field->forms = count == 0 ? REC_FORM_EMPTY : 0;
    for (size_t i = 0; i < count; i++)
        rec_field_add(field,
                      rec_value_of(rec_view_of(packed.data + i * size, size), REC_FORM_BINARY));
    field->rank |= count != 1;
    if (field->rank > 0)
        *REC_PUSH(field->lists) = (rec_list){0, (uint32_t)count};
    return REC_OK;
}

static rec_status find_lacking_labels(rec_completer *self, rec_error *err)
{
    rec_row *row = self->row;
    for (size_t i = 0; i < self->labels.count; i++) {
        rec_field *field;
        size_t present = row->present.count;
        REC_TRY(rec_row_field(row, self->labels.items[i], &field, err));
        if (row->present.count > present)
            *REC_PUSH(self->lacking) = field;
        row->present.count = present;
    }
    return REC_OK;
}

rec_status rec_complete_row(rec_completer *self, rec_error *err)
{
    rec_row *row = self->row;
    self->lacking.count = 0;
    if (row->opaque)
        return REC_OK;
    for (size_t i = 0; row->fills && !row->is_json && i < row->fills->keys.count; i++)
        if (!row->fills->items[i].in_filled_list)
            REC_TRY(fill_key(self, &row->fills->items[i], err));
    for (size_t i = 0; self->has_packed && i < row->present.count; i++) {
        rec_field *field = row->present.items[i];
        if (field->spec && field->spec->type == REC_TYPE_PACKED && is_packed(field))
            REC_TRY(unpack(row, field, err));
    }
    return find_lacking_labels(self, err);
}

void rec_completer_free(rec_completer *self)
{
    free(self->labels.items);
    free(self->lacking.items);
}
