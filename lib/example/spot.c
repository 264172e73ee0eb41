#include "example/spot.h"

void rec_spots_merge(rec_spots *into, const rec_spots *from)
{
    rec_spots merged = {.count = into->count + from->count};
    for (size_t i = 0, j = 0; i + j < rec_spots_kept(&merged);) {
        bool ours =
            j == rec_spots_kept(from) ||
            (i < rec_spots_kept(into) && rec_spot_compare(&into->first[i], &from->first[j]) < 0);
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
        bool ours =
            j == from->count ||
            (i < into->count && rec_spot_compare(&into->first[i].place, &from->first[j].place) < 0);
        const rec_variants *side = ours ? into : from;
        size_t next = ours ? i++ : j++;
        rec_variants_add(&merged, side->first[next].value, &side->first[next].place);
    }
    *into = merged;
}

rec_spots rec_variants_other_than(const rec_variants *variants, int64_t usual, uint64_t count)
{
    rec_spots places = {0};
    for (size_t i = 0; i < variants->count; i++) {
        if (variants->first[i].value != usual)
            rec_spots_add(&places, &variants->first[i].place);
    }
    places.count = count;
    return places;
}
