/* Where a record lies, and the first few of many, in whatever order they are met. */
#ifndef REC_EXAMPLE_STATS_LOCATIONS_H
#define REC_EXAMPLE_STATS_LOCATIONS_H

#include "base/alloc.h"
#include "base/bytes.h"

#define REC_FIRST_LOCATIONS 3

typedef struct {
    uint64_t file; /* its number among all the files that are read */
    uint64_t record, offset;
} rec_location;

static inline int rec_location_compare(const rec_location *a, const rec_location *b)
{
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Counts records and keeps the first of them. Starts zeroed. */
typedef struct {
    uint64_t count;
    rec_location first[REC_FIRST_LOCATIONS];
} rec_locations;

static inline size_t rec_locations_kept(const rec_locations *places)
{
    return places->count < REC_FIRST_LOCATIONS ? (size_t)places->count : REC_FIRST_LOCATIONS;
}

void rec_locations_merge(rec_locations *into, const rec_locations *from);

/* Whether a record there, or after it, could be among the first. */
static inline bool rec_locations_would_keep(const rec_locations *places, const rec_location *place)
{
    return places->count < REC_FIRST_LOCATIONS ||
           rec_location_compare(place, &places->first[REC_FIRST_LOCATIONS - 1]) < 0;
}

static inline void rec_locations_add(rec_locations *places, const rec_location *place)
{
    if (rec_locations_would_keep(places, place))
        rec_locations_merge(places, &(rec_locations){1, {*place}});
    else
        places->count++;
}

/*
 * Each record has a value. Whichever value proves the most common, this knows the first records
 * with another: it keeps twice as many places as that needs, at most half of them for one value.
 */
typedef struct {
    size_t count;
    struct {
        int64_t value;
        rec_location place;
    } first[2 * REC_FIRST_LOCATIONS];
} rec_variants;

void rec_variants_merge(rec_variants *into, const rec_variants *from);

static inline void rec_variants_add(rec_variants *variants, int64_t value,
                                    const rec_location *place)
{
    size_t count = variants->count, same = 0;
    if (count > 0 && rec_location_compare(place, &variants->first[count - 1].place) < 0) {
        rec_variants_merge(variants, &(rec_variants){1, {{value, *place}}});
        return;
    }
    if (count == REC_COUNT(variants->first))
        return;
    for (size_t i = 0; i < count; i++)
        same += variants->first[i].value == value;
    if (same < REC_FIRST_LOCATIONS) {
        variants->first[count].value = value;
        variants->first[variants->count++].place = *place;
    }
}

/* The first of the `count` places whose value is not `usual`. */
rec_locations rec_variants_other_than(const rec_variants *variants, int64_t usual, uint64_t count);

#endif
