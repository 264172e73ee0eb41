#include "ingest/row_example.h"

#include <stdlib.h>

void rec_row_example_begin(rec_row_example *example)
{
    example->entries.count = 0;
    example->has_ragged = false;
}

static void add_row_lengths(rec_row_example *example, rec_row *row, const rec_field *field,
                            unsigned level)
{
    rec_buf lengths = {0};
    for (size_t i = 0; i < field->lists.count; i++) {
        rec_datum length = {.integer = field->lists.items[i].length};
        if (field->lists.items[i].level == level)
            rec_buf_add(&lengths, &length, sizeof length);
    }
    rec_view kept = rec_row_adopt(row, &lengths);
    row->scratch.size = 0;
    rec_buf_add(&row->scratch, field->name.data, field->name.size);
    rec_buf_printf(&row->scratch, "/ragged_row_lengths_%u", level - 1);
    *REC_PUSH(example->entries) = (rec_feature_draft){
        .key = rec_row_keep(row, rec_buf_view(&row->scratch)),
        .kind = REC_KIND_INT64,
        .values = (const void *)kept.data,
        .count = kept.size / sizeof(rec_datum),
    };
}

void rec_row_example_add(rec_row_example *example, rec_row *row, const rec_field *field,
                         const rec_key_type *plan)
{
    bool list = rec_name_is_list(field->name);
    bool no_kind = !list && field->forms == REC_FORM_NO_KIND;
    rec_feature_draft *entry = REC_PUSH(example->entries);
    *entry = (rec_feature_draft){
        .key = rec_name_key(field->name),
        .kind = no_kind ? REC_KIND_NONE : rec_type_kind(plan->type),
        .values = field->values.items,
        .count = field->values.count,
        .feature_list = list,
        .steps = field->steps.items,
        .step_count = field->steps.count,
    };
    if (!plan->ragged)
        return;
    example->has_ragged = true;
    row->scratch.size = 0;
    rec_buf_add(&row->scratch, field->name.data, field->name.size);
    rec_buf_add_text(&row->scratch, "/ragged_flat_values");
    entry->key = rec_row_keep(row, rec_buf_view(&row->scratch));
    for (unsigned level = 1; level < plan->shape.rank; level++)
        add_row_lengths(example, row, field, level);
}

static int compare_entries(const void *left, const void *right, void *entries)
{
    const rec_feature_draft *a = (rec_feature_draft *)entries + *(const size_t *)left;
    const rec_feature_draft *b = (rec_feature_draft *)entries + *(const size_t *)right;
    return a->feature_list != b->feature_list ? a->feature_list - b->feature_list
                                              : rec_view_compare(a->key, b->key);
}

/* A field's name lies at one address for good; the keys made for ragged lists do not. */
static bool order_holds(const rec_row_example *example)
{
    if (example->has_ragged || example->ordered_keys.count != example->entries.count)
        return false;
    for (size_t i = 0; i < example->entries.count; i++)
        if (example->ordered_keys.items[i] != example->entries.items[i].key.data)
            return false;
    return true;
}

static rec_status sort_entries(rec_row_example *example, rec_row *row, rec_error *err)
{
    rec_feature_draft *entries = example->entries.items;
    size_t count = example->entries.count;
    example->order.count = example->ordered_keys.count = 0;
    for (size_t i = 0; i < count; i++) {
        *REC_PUSH(example->order) = i;
        *REC_PUSH(example->ordered_keys) = example->has_ragged ? NULL : entries[i].key.data;
    }
    size_t *order = example->order.items;
    if (count > 1)
        qsort_r(order, count, sizeof *order, compare_entries, entries);
    for (size_t i = 1; i < count && example->has_ragged; i++)
        if (compare_entries(&order[i - 1], &order[i], entries) == 0)
            return rec_row_fail(row, entries[order[i]].key, err,
                                "a ragged list needs this key for itself");
    return REC_OK;
}

rec_status rec_row_example_finish(rec_row_example *example, rec_row *row, rec_example_draft *draft,
                                  rec_error *err)
{
    if (!order_holds(example))
        REC_TRY(sort_entries(example, row, err));
    example->sorted.count = 0;
    for (size_t i = 0; i < example->order.count; i++)
        *REC_PUSH(example->sorted) = example->entries.items[example->order.items[i]];
    *draft = (rec_example_draft){.entries = example->sorted.items,
                                 .count = example->sorted.count,
                                 .sequence = row->sequence};
    return REC_OK;
}

void rec_row_example_free(rec_row_example *example)
{
    free(example->entries.items);
    free(example->sorted.items);
    free(example->order.items);
    free(example->ordered_keys.items);
}
