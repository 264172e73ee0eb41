/* Finds the name that someone probably meant. Offer each candidate, then read `best`. */
#ifndef REC_EXAMPLE_NEAR_MISS_H
#define REC_EXAMPLE_NEAR_MISS_H

#include "base/bytes.h"

/* Starts zeroed but for `wanted`. */
typedef struct {
    rec_view wanted;
    bool found;
    rec_view best;
    size_t distance;
} rec_near_miss;

void rec_near_miss_offer(rec_near_miss *search, rec_view candidate);

#endif
