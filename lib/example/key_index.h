/* Numbers the keys of one record after another, fast where each has the keys of the last. */
#ifndef REC_EXAMPLE_KEY_INDEX_H
#define REC_EXAMPLE_KEY_INDEX_H

#include "base/names.h"

#define REC_KEY_HINTS 256

/* Starts zeroed: for each position in a record, the number of the key last seen there. */
typedef struct {
    uint32_t numbers[REC_KEY_HINTS];
} rec_key_hints;

/* Most keys are so short that a call to memcmp costs more than the comparison. */
static inline bool rec_key_equal(rec_view a, rec_view b)
{
    if (a.size != b.size || a.size == 0 || a.size > 8)
        return rec_view_equal(a, b);
    size_t last = a.size - 1;
    if (a.size < 4)
        return a.data[0] == b.data[0] && a.data[last / 2] == b.data[last / 2] &&
               a.data[last] == b.data[last];
    return rec_load32(a.data) == rec_load32(b.data) &&
           rec_load32(a.data + last - 3) == rec_load32(b.data + last - 3);
}

/* rec_names_find for the key at `position` in its record. */
static inline size_t rec_key_find(const rec_names *names, rec_key_hints *hints, size_t position,
                                  rec_view key)
{
    uint32_t *hint = &hints->numbers[position % REC_KEY_HINTS];
    if (*hint < names->count && rec_key_equal(names->items[*hint], key))
        return *hint;
    size_t number = rec_names_find(names, key);
    *hint = (uint32_t)number;
    return number;
}

/* The numbers of the keys, in byte order of the keys. The caller frees them. */
size_t *rec_keys_in_order(const rec_names *keys);

#endif
