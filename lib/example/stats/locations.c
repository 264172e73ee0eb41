#include "example/stats/locations.h"

void rec_locations_merge(rec_locations *into, const rec_locations *from)
{
    rec_locations merged = {.count = into->count + from->count};
    for (size_t i = 0, j = 0; i + j < rec_locations_kept(&merged);) {
        bool ours = j == rec_locations_kept(from) ||
                    (i < rec_locations_kept(into) &&
                     rec_location_compare(&into->first[i], &from->first[j]) < 0);
        merged.first[i + j] = ours ? into->first[i] : from->first[j];
        i += ours;
        j += !ours;
    }
    *into = merged;
}

void rec_variants_merge(rec_variants *into, const rec_variants *from)
{
    rec_variants merged = {0};
    for (size_t i = 0, j = 0; i < into->count || j < from->count;) {
        bool ours = j == from->count ||
                    (i < into->count &&
                     rec_location_compare(&into->first[i].place, &from->first[j].place) <= 0);
        const rec_variants *side = ours ? into : from;
        size_t next = ours ? i++ : j++;
        rec_variants_add(&merged, side->first[next].value, &side->first[next].place);
    }
    *into = merged;
}

rec_locations rec_variants_other_than(const rec_variants *variants, int64_t usual, uint64_t count)
{
    rec_locations places = {0};
    for (size_t i = 0; i < variants->count; i++) {
        if (variants->first[i].value != usual)
            rec_locations_add(&places, &variants->first[i].place);
    }
    places.count = count;
    return places;
}
