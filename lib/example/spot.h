/* Where a record lies, and the first few of many, whichever thread met them. */
#ifndef REC_EXAMPLE_SPOT_H
#define REC_EXAMPLE_SPOT_H

#include "base/bytes.h"

#define REC_FIRST_SPOTS 3

typedef struct {
    uint64_t file; /* its number among all the files that are read */
    uint64_t record, offset;
} rec_spot;

static inline int rec_spot_compare(const rec_spot *a, const rec_spot *b)
{
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Counts records and keeps the first of them. Starts zeroed. */
typedef struct {
    uint64_t count;
    rec_spot first[REC_FIRST_SPOTS];
} rec_spots;

static inline size_t rec_spots_kept(const rec_spots *places)
{
    return places->count < REC_FIRST_SPOTS ? (size_t)places->count : REC_FIRST_SPOTS;
}

/* `place` must come after those added before. */
static inline void rec_spots_add(rec_spots *places, const rec_spot *place)
{
    if (places->count < REC_FIRST_SPOTS)
        places->first[places->count] = *place;
    places->count++;
}

void rec_spots_merge(rec_spots *into, const rec_spots *from);

/*
 * Each record has a value. Whichever value proves the most common, this knows the first records
 * with another: it keeps twice as many places as that needs, at most half of them for one value.
 */
typedef struct {
    size_t count;
    struct {
        int64_t value;
        rec_spot place;
    } first[2 * REC_FIRST_SPOTS];
} rec_variants;

/* `place` must not come before those added before. */
static inline void rec_variants_add(rec_variants *variants, int64_t value, const rec_spot *place)
{
    size_t same = 0;
    for (size_t i = 0; i < variants->count; i++)
        same += variants->first[i].value == value;
    if (same < REC_FIRST_SPOTS && variants->count < (size_t)2 * REC_FIRST_SPOTS) {
        variants->first[variants->count].value = value;
        variants->first[variants->count++].place = *place;
    }
}

void rec_variants_merge(rec_variants *into, const rec_variants *from);
/* The first of the `count` places whose value is not `usual`. */
rec_spots rec_variants_other_than(const rec_variants *variants, int64_t usual, uint64_t count);

#endif
