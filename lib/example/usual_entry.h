/* Private to example.c: the short cut for a feature that is encoded in the usual way. */
#ifndef REC_EXAMPLE_USUAL_ENTRY_H
#define REC_EXAMPLE_USUAL_ENTRY_H

#include "example/example.h"
#include "example/wire.h"

#define FIRST_FIELD REC_WIRE_TAG(1, REC_WIRE_DELIMITED)
#define SECOND_FIELD REC_WIRE_TAG(2, REC_WIRE_DELIMITED)

static inline bool is_key(rec_view key)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < key.size; i++)
        bits |= key.data[i];
    return bits < 0x80 || rec_is_utf8(key);
}

/* The same where 8 bytes can be read from the key's start, so that a short one is one word. */
static inline bool is_followed_key(rec_view key)
{
    if (key.size == 0 || key.size > 8)
        return is_key(key);
    return !(rec_load64(key.data) << 8 * (8 - key.size) & REC_EACH_BYTE(0x80)) || is_key(key);
}

/* `packed` follows at least 8 bytes of its entry, so a short run is read as one word. */
static inline bool count_varints(const uint8_t *packed, size_t size, size_t *count)
{
    if (size == 0 || size > 8)
        return rec_wire_count_varints(rec_view_of(packed, size), count);
    uint64_t ends = (~rec_load64(packed + size - 8) & 0x8080808080808080U) >> 8 * (8 - size);
    *count = (size_t)((ends >> 7) * 0x0101010101010101U >> 56);
    return packed[size - 1] < 0x80;
}

/* Steps into a field of under 16 KiB that ends the message. False for anything else. */
static inline bool enter_last(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *field = *at;
    if (end - field < 3)
        return false;
    size_t wide = field[1] >> 7;
    size_t size = (field[1] & 0x7fU) | ((size_t)field[2] << 7 & -wide);
    *at = field + 2 + wide;
    return (size == (size_t)(end - *at)) & !(field[1] & field[2] & 0x80);
}

/* Where all three lengths take one byte they follow from the end, so none waits for another. */
static inline bool is_short_value(const uint8_t *value, const uint8_t *end)
{
    uint64_t size = (uint64_t)(end - value) - 2;
    uint64_t expected = SECOND_FIELD | size << 8 | (size - 2) << 24 | (uint64_t)FIRST_FIELD << 32 |
                        (size - 4) << 40;
    /* The entry has two bytes before `value`, and the tag of the list may be any. */
    return size > 4 && size < 0x80 && (rec_load64(value - 2) >> 16 & 0xffffff00ffff) == expected;
}

/*
 * What every writer makes of a short feature: a key, then one run of numbers or one string. This
 * reads it in a straight line, and leaves all else, faults too, to read_entry.
 */
static inline bool read_usual_entry(rec_view entry, rec_feature *feature)
{
    const uint8_t *at = entry.data, *end = at + entry.size;
    if (entry.size < 2 || at[0] != FIRST_FIELD || at[1] >= 0x80 || at[1] + 2U >= entry.size)
        return false;
    rec_view key = rec_view_of(at + 2, at[1]);
    const uint8_t *value = key.data + key.size, *list, *run;
    if (is_short_value(value, end)) {
        list = value + 2;
        run = value + 4;
        at = value + 6;
    } else {
        at = value;
        if (!enter_last(&at, end))
            return false;
        list = at;
        if (!enter_last(&at, end))
            return false;
        run = at;
        if (!enter_last(&at, end) || *value != SECOND_FIELD || *run != FIRST_FIELD)
            return false;
    }
    if (!is_followed_key(key))
        return false;
    size_t count = 1, size = (size_t)(end - at);
    if (*list == REC_WIRE_TAG(REC_KIND_BYTES, REC_WIRE_DELIMITED))
        at = run;
    else if (*list == REC_WIRE_TAG(REC_KIND_FLOAT, REC_WIRE_DELIMITED) && size % 4 == 0)
        count = size / 4;
    else if (*list != REC_WIRE_TAG(REC_KIND_INT64, REC_WIRE_DELIMITED) ||
             !count_varints(at, size, &count))
        return false;
    feature->key = key;
    feature->values = rec_view_of(at, (size_t)(end - at));
    feature->count = (uint32_t)count;
    feature->kind = (rec_kind)(*list >> 3);
    return true;
}

#endif
