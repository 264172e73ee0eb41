/* Finds the name that someone probably meant. Offer each candidate, then read `best`. */
#ifndef REC_EXAMPLE_NEAR_MISS_H
#define REC_EXAMPLE_NEAR_MISS_H

#include "base/error.h"

/* Starts zeroed but for `wanted`. */
typedef struct {
    rec_view wanted;
    bool found;
    rec_view best;
    size_t distance;
} rec_near_miss;

void rec_near_miss_offer(rec_near_miss *search, rec_view candidate);
/* Hints at `best`, if there is one; a later hint then has no effect. */
rec_status rec_near_miss_hint(const rec_near_miss *search, rec_error *err);

#endif
