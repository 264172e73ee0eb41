#include "example/key_index.h"

#include "base/alloc.h"

#include <stdlib.h>

static int compare_numbered(const void *a, const void *b, void *items)
{
    const rec_view *keys = items;
    return rec_view_compare(keys[*(const size_t *)a], keys[*(const size_t *)b]);
}

size_t *rec_keys_in_order(const rec_names *keys)
{
    size_t *order = rec_alloc(keys->count, sizeof *order);
    for (size_t i = 0; i < keys->count; i++)
        order[i] = i;
    qsort_r(order, keys->count, sizeof *order, compare_numbered, keys->items);
    return order;
}
