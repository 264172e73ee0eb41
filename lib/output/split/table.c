#include "output/split/table.h"

#include "base/alloc.h"
#include "json/numbers.h"

#include <stdlib.h>

/* On its way to the store, a table is there in base64 too, and as JSON, and as the text of that. */
#define COPIES_WHILE_STORED 6
#define CHARGE_STEP_BYTES (64 * REC_KIB)

static size_t row_bytes(const rec_split_table *self)
{
    return self->columns * sizeof(uint64_t);
}

rec_status rec_split_table_add(rec_split_table *self, const uint64_t *row, rec_error *err)
{
    size_t needed = COPIES_WHILE_STORED * (self->rows.size + row_bytes(self));
    if (needed > self->charge.bytes)
        REC_TRY(rec_charge_table(&self->charge, needed + CHARGE_STEP_BYTES, self->what, err));
    for (size_t i = 0; i < self->columns; i++)
        rec_numbers_add(&self->rows, row[i]);
    return REC_OK;
}

static int compare_stored(const void *first, const void *second)
{
    uint64_t a = rec_load64(first), b = rec_load64(second);
    return (a > b) - (a < b);
}

void rec_split_table_save(rec_split_table *self, json_object *result, const char *key)
{
    if (self->rows.size > 0)
        qsort(self->rows.data, self->rows.size / row_bytes(self), row_bytes(self), compare_stored);
    rec_numbers_save(&self->rows, result, key);
}

rec_status rec_split_table_load(rec_split_table *self, json_object *result, const char *key,
                                bool *sound, rec_error *err)
{
    rec_split_table_free(self);
    size_t text_bytes = rec_json_as_bytes(rec_json_get(result, key, json_type_string)).size;
    REC_TRY(rec_charge_table(&self->charge, text_bytes, self->what, err));
    *sound = rec_numbers_load(result, key, self->columns, &self->rows);
    uint64_t *cells = (void *)self->rows.data;
    for (size_t i = 0; *sound && i < self->rows.size / sizeof *cells; i++) {
        cells[i] = rec_load64(&cells[i]);
        *sound = i == 0 || i % self->columns != 0 || cells[i - self->columns] < cells[i];
    }
    return REC_OK;
}

const uint64_t *rec_split_table_find(const rec_split_table *self, uint64_t first)
{
    const uint64_t *cells = (const void *)self->rows.data;
    for (size_t low = 0, high = self->rows.size / row_bytes(self); low < high;) {
        size_t middle = low + (high - low) / 2;
        const uint64_t *row = cells + middle * self->columns;
        if (*row == first)
            return row + 1;
        if (*row < first)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

void rec_split_table_free(rec_split_table *self)
{
    rec_buf_free(&self->rows);
    rec_charge_free(&self->charge);
}
