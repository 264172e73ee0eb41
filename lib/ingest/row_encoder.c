#include "ingest/row_encoder.h"

#include "example/check.h"

#include <stdlib.h>

struct rec_row_encoder {
    rec_row *row;
    REC_VECTOR(rec_feature_draft) entries, sorted;
    REC_VECTOR(size_t) order;
    REC_VECTOR(const uint8_t *) ordered_keys; /* the entries that `order` sorts */
    bool has_ragged;

    const rec_schema *rules;
    rec_checker *checker; /* NULL if there are no rules */
    rec_example example;
    bool broken;
    rec_rule rule;
    rec_view key;
    rec_buf message;
};

static rec_buf *on_fault(void *context, rec_rule rule, rec_view key)
{
    rec_row_encoder *self = context;
    if (self->broken || rec_rule_warns(rule))
        return NULL;
    self->broken = true;
    self->rule = rule;
    self->key = key;
    self->message.size = 0;
    return &self->message;
}

rec_row_encoder *rec_row_encoder_new(rec_row *row, const rec_schema *rules)
{
    rec_row_encoder *self = rec_alloc(1, sizeof *self);
    self->row = row;
    self->rules = rules;
    self->checker = rules ? rec_checker_new(rules, on_fault, self) : NULL;
    return self;
}

void rec_row_encoder_begin(rec_row_encoder *self)
{
    self->entries.count = 0;
    self->has_ragged = false;
}

static void add_row_lengths(rec_row_encoder *self, const rec_field *field, unsigned level)
{
    rec_row *row = self->row;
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
    *REC_PUSH(self->entries) = (rec_feature_draft){
        .key = rec_row_keep(row, rec_buf_view(&row->scratch)),
        .kind = REC_KIND_INT64,
        .values = (const void *)kept.data,
        .count = kept.size / sizeof(rec_datum),
    };
}

void rec_row_encoder_add(rec_row_encoder *self, const rec_field *field, const rec_key_type *plan)
{
    bool list = rec_name_is_list(field->name);
    bool no_kind = !list && field->forms == REC_FORM_NO_KIND;
    rec_omission omitted = field->spec ? field->spec->omitted : REC_NOT_OMITTED;
    if (omitted == REC_OMITTED || (omitted == REC_OMITTED_IF_EMPTY && field->values.count == 0))
        return;
    rec_feature_draft *entry = REC_PUSH(self->entries);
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
    rec_row *row = self->row;
    self->has_ragged = true;
    row->scratch.size = 0;
    rec_buf_add(&row->scratch, field->name.data, field->name.size);
    rec_buf_add_text(&row->scratch, "/ragged_flat_values");
    entry->key = rec_row_keep(row, rec_buf_view(&row->scratch));
    for (unsigned level = 1; level < plan->shape.rank; level++)
        add_row_lengths(self, field, level);
}

static int compare_entries(const void *left, const void *right, void *entries)
{
    const rec_feature_draft *a = (rec_feature_draft *)entries + *(const size_t *)left;
    const rec_feature_draft *b = (rec_feature_draft *)entries + *(const size_t *)right;
    return a->feature_list != b->feature_list ? a->feature_list - b->feature_list
                                              : rec_view_compare(a->key, b->key);
}

/* A field's name lies at one address for good; the keys made for ragged lists do not. */
static bool order_holds(const rec_row_encoder *self)
{
    if (self->has_ragged || self->ordered_keys.count != self->entries.count)
        return false;
    for (size_t i = 0; i < self->entries.count; i++)
        if (self->ordered_keys.items[i] != self->entries.items[i].key.data)
            return false;
    return true;
}

static rec_status sort_entries(rec_row_encoder *self, rec_error *err)
{
    rec_feature_draft *entries = self->entries.items;
    size_t count = self->entries.count;
    self->order.count = self->ordered_keys.count = 0;
    for (size_t i = 0; i < count; i++) {
        *REC_PUSH(self->order) = i;
        *REC_PUSH(self->ordered_keys) = self->has_ragged ? NULL : entries[i].key.data;
    }
    size_t *order = self->order.items;
    if (count > 1)
        qsort_r(order, count, sizeof *order, compare_entries, entries);
    for (size_t i = 1; i < count && self->has_ragged; i++)
        if (compare_entries(&order[i - 1], &order[i], entries) == 0)
            return rec_row_fail(self->row, entries[order[i]].key, err,
                                "a ragged list needs this key for itself");
    return REC_OK;
}

rec_status rec_row_encoder_finish(rec_row_encoder *self, rec_example_draft *draft, rec_error *err)
{
    if (!order_holds(self))
        REC_TRY(sort_entries(self, err));
    self->sorted.count = 0;
    for (size_t i = 0; i < self->order.count; i++)
        *REC_PUSH(self->sorted) = self->entries.items[self->order.items[i]];
    *draft = (rec_example_draft){.entries = self->sorted.items,
                                 .count = self->sorted.count,
                                 .sequence = self->row->sequence};
    return REC_OK;
}

rec_status rec_row_encoder_check(rec_row_encoder *self, rec_view payload, rec_error *err)
{
    self->broken = false;
    if (!rec_example_parse(&self->example, payload))
        return rec_fail(err, REC_LIMIT, "%s", self->example.problem);
    REC_TRY(rec_checker_check(self->checker, &self->example, err));
    if (!self->broken)
        return REC_OK;
    if (self->rules->model)
        (void)rec_row_fail(self->row, self->key, err, "against \"%s\", %s", self->rules->model,
                           rec_buf_text(&self->message));
    else
        (void)rec_row_fail(self->row, self->key, err, "against the schema, %s",
                           rec_buf_text(&self->message));
    if (self->rule == REC_RULE_MISSING) {
        char *fill = rec_option_text("--fill", self->key, "VALUE");
        rec_hint(err, "give such rows a value with %s", fill);
        free(fill);
    }
    return REC_BAD_DATA;
}

void rec_row_encoder_free(rec_row_encoder *self)
{
    free(self->entries.items);
    free(self->sorted.items);
    free(self->order.items);
    free(self->ordered_keys.items);
    rec_checker_free(self->checker);
    rec_example_free(&self->example);
    rec_buf_free(&self->message);
    free(self);
}
