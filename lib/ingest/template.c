#include "ingest/template.h"

#include "example/wire.h"

#include <stdlib.h>

void rec_template_begin(rec_template *tmpl)
{
    tmpl->slots.count = tmpl->features.count = tmpl->literals.size = 0;
    tmpl->rows = 0;
    tmpl->narrow = false;
}

static bool has_fixed_count(const rec_feature_spec *spec)
{
    return spec && spec->has_shape && !(spec->rank == 1 && spec->shape[0] == REC_ANY_LENGTH);
}

bool rec_template_add(rec_template *tmpl, const rec_field *field, rec_kind kind, uint32_t forms)
{
    if (field->values.count == 0 || field->rank > 1 || rec_name_is_list(field->name) ||
        (field->forms & ~forms))
        return false;
    rec_dtype dtype =
        kind == REC_KIND_INT64 && field->spec ? field->spec->dtype : REC_DTYPE_DEFAULT;
    tmpl->narrow |= dtype != REC_DTYPE_DEFAULT;
    *REC_PUSH(tmpl->slots) = (rec_template_slot){
        .field = field,
        .kind = kind,
        .dtype = dtype,
        .forms = forms,
        .list = field->rank == 1,
        .fixed_count = has_fixed_count(field->spec) ? field->values.count : 0,
        .least = UINT64_MAX,
    };
    *REC_PUSH(tmpl->features) = (rec_packed_feature){.key = field->name, .kind = kind};
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    const rec_packed_feature *a = left, *b = right;
    return rec_view_compare(a->key, b->key);
}

void rec_template_finish(rec_template *tmpl)
{
    rec_packed_feature *features = tmpl->features.items;
    size_t count = tmpl->features.count;
    qsort(features, count, sizeof *features, compare_keys);
    for (size_t i = 0; i < count; i++) {
        rec_template_slot *slot = &tmpl->slots.items[i];
        rec_packed_feature wanted = {.key = slot->field->name};
        const rec_packed_feature *found =
            bsearch(&wanted, features, count, sizeof *features, compare_keys);
        slot->feature = (size_t)(found - features);
    }
}

bool rec_template_in_range(const rec_template *tmpl)
{
    bool fits = true;
    for (size_t i = 0; i < tmpl->slots.count; i++) {
        const rec_template_slot *slot = &tmpl->slots.items[i];
        rec_view values = tmpl->features.items[slot->feature].values;
        while (slot->dtype && values.size > 0) {
            int64_t block[REC_INT64_BLOCK];
            size_t count = rec_next_int64s(&values, block);
            for (size_t j = 0; j < count; j++)
                fits &= rec_dtype_holds(slot->dtype, block[j]);
        }
    }
    return fits;
}

void rec_template_count(rec_template *tmpl)
{
    for (size_t i = 0; i < tmpl->slots.count; i++) {
        rec_template_slot *slot = &tmpl->slots.items[i];
        slot->least = REC_MIN(slot->least, slot->count);
        slot->most = REC_MAX(slot->most, slot->count);
    }
    tmpl->rows++;
}

void rec_template_free(rec_template *tmpl)
{
    free(tmpl->slots.items);
    free(tmpl->features.items);
    rec_buf_free(&tmpl->literals);
    rec_buf_free(&tmpl->packed);
}
