#include "base/names.h"

#include "base/alloc.h"
#include "base/checksum.h"

#include <stdlib.h>

/* A slot holds a name's number plus one, or 0. */
static uint32_t *slot_for(const rec_names *names, rec_view name)
{
    size_t mask = names->slot_count - 1;
    size_t at = rec_hash64(name, 0) & mask;
    while (names->slots[at] != 0 && !rec_view_equal(names->items[names->slots[at] - 1], name))
        at = (at + 1) & mask;
    return &names->slots[at];
}

size_t rec_names_find(const rec_names *names, rec_view name)
{
    uint32_t slot = names->count > 0 ? *slot_for(names, name) : 0;
    return slot != 0 ? slot - 1 : REC_NAME_ABSENT;
}

size_t rec_names_add(rec_names *names, rec_view name)
{
    if (names->count >= names->slot_count / 2) {
        free(names->slots);
        names->slot_count = REC_MAX(16, 2 * names->slot_count);
        names->slots = rec_alloc(names->slot_count, sizeof *names->slots);
        for (size_t i = 0; i < names->count; i++)
            *slot_for(names, names->items[i]) = (uint32_t)i + 1;
    }
    uint32_t *slot = slot_for(names, name);
    if (*slot == 0) {
        uint8_t *copy = rec_alloc(name.size + 1, 1);
        if (name.size > 0)
            memcpy(copy, name.data, name.size);
        *REC_APPEND(names->items, names->count) = rec_view_of(copy, name.size);
        *slot = (uint32_t)names->count;
    }
    return *slot - 1;
}

void rec_names_free(rec_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free((void *)names->items[i].data);
    free(names->items);
    free(names->slots);
    *names = (rec_names){0};
}
