#include "ingest/stencil.h"

#include <stdlib.h>

void rec_stencil_begin(rec_stencil *stencil)
{
    stencil->slots.count = stencil->features.count = stencil->literals.size = 0;
    stencil->rows = 0;
}

static bool has_fixed_count(const rec_feature_spec *spec)
{
    return spec && spec->has_shape && !(spec->rank == 1 && spec->shape[0] == REC_ANY_LENGTH);
}

bool rec_stencil_add(rec_stencil *stencil, const rec_field *field, rec_kind kind, uint32_t forms)
{
    if (field->values.count == 0 || field->rank > 1 || rec_name_is_list(field->name) ||
        (field->forms & ~forms))
        return false;
    *REC_PUSH(stencil->slots) = (rec_slot){
        .field = field,
        .kind = kind,
        .forms = forms,
        .list = field->rank == 1,
        .fixed_count = has_fixed_count(field->spec) ? field->values.count : 0,
        .least = UINT64_MAX,
    };
    *REC_PUSH(stencil->features) = (rec_packed_feature){.key = field->name, .kind = kind};
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    const rec_packed_feature *a = left, *b = right;
    return rec_view_compare(a->key, b->key);
}

void rec_stencil_finish(rec_stencil *stencil)
{
    rec_packed_feature *features = stencil->features.items;
    size_t count = stencil->features.count;
    qsort(features, count, sizeof *features, compare_keys);
    for (size_t i = 0; i < count; i++) {
        rec_slot *slot = &stencil->slots.items[i];
        rec_packed_feature wanted = {.key = slot->field->name};
        const rec_packed_feature *found =
            bsearch(&wanted, features, count, sizeof *features, compare_keys);
        slot->feature = (size_t)(found - features);
    }
}

void rec_stencil_count(rec_stencil *stencil)
{
    for (size_t i = 0; i < stencil->slots.count; i++) {
        rec_slot *slot = &stencil->slots.items[i];
        slot->least = REC_MIN(slot->least, slot->count);
        slot->most = REC_MAX(slot->most, slot->count);
    }
    stencil->rows++;
}

void rec_stencil_free(rec_stencil *stencil)
{
    free(stencil->slots.items);
    free(stencil->features.items);
    rec_buf_free(&stencil->literals);
    rec_buf_free(&stencil->packed);
}
