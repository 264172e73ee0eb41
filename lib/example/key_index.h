/* Numbers the keys of one record after another, fast where each has the keys of the last. */
#ifndef REC_EXAMPLE_KEY_INDEX_H
#define REC_EXAMPLE_KEY_INDEX_H

#include "base/names.h"

#define REC_KEY_HINTS 256

/* Starts zeroed: for each position in a record, the number of the key last seen there. */
typedef struct {
    uint32_t numbers[REC_KEY_HINTS];
} rec_key_hints;

/* rec_names_find for the key at `position` in its record. */
static inline size_t rec_key_find(const rec_names *names, rec_key_hints *hints, size_t position,
                                  rec_view key)
{
    uint32_t *hint = &hints->numbers[position % REC_KEY_HINTS];
    if (*hint < names->count && rec_view_equal(names->items[*hint], key))
        return *hint;
    size_t number = rec_names_find(names, key);
    *hint = (uint32_t)number;
    return number;
}

/* The numbers of the keys, in byte order of the keys. The caller frees them. */
size_t *rec_keys_in_order(const rec_names *keys);

#endif
