/*
 * The range, mean and histogram of many numbers. All is kept in integers, so the result is exact
 * and does not depend on the order in which numbers are added or parts merged. All start zeroed.
 */
#ifndef REC_EXAMPLE_STATS_SPREAD_H
#define REC_EXAMPLE_STATS_SPREAD_H

#include "base/alloc.h"
#include "base/bytes.h"

#define REC_BINS 32

/* Bin N holds the numbers from N * 2^shift up to the next; the shift grows until all fit. */
typedef struct {
    uint64_t total;
    int shift;
    int64_t first, last;
    uint64_t counts[REC_BINS]; /* a ring */
} rec_histogram;

static inline uint64_t rec_histogram_count(const rec_histogram *histogram, int64_t bin)
{
    return histogram->counts[(uint64_t)bin % REC_BINS];
}

/* Counts `count` numbers that are about value * 2^shift. */
void rec_histogram_add(rec_histogram *histogram, int64_t value, int shift, uint64_t count);

typedef struct {
    int64_t min, max;
    __int128 sum;
    rec_histogram histogram;
} rec_int_spread;

void rec_int_spread_add_many(rec_int_spread *spread, int64_t value, uint64_t count);
/* `count` is not 0. */
void rec_int_spread_add_all(rec_int_spread *spread, const int64_t *values, size_t count);

static inline void rec_int_spread_add(rec_int_spread *spread, int64_t value)
{
    rec_histogram *histogram = &spread->histogram;
    int64_t bin = value >> histogram->shift;
    if (histogram->total == 0 || bin < histogram->first || bin > histogram->last) {
        rec_int_spread_add_many(spread, value, 1);
        return;
    }
    spread->min = REC_MIN(spread->min, value);
    spread->max = REC_MAX(spread->max, value);
    spread->sum += value;
    histogram->counts[(uint64_t)bin % REC_BINS]++;
    histogram->total++;
}

void rec_int_spread_merge(rec_int_spread *into, const rec_int_spread *from);
double rec_int_spread_mean(const rec_int_spread *spread);

/* Of finite numbers. */
typedef struct {
    float min, max;
    __int128 sums[32]; /* one for each eight binary exponents */
    rec_histogram histogram;
} rec_float_spread;

void rec_float_spread_add(rec_float_spread *spread, float value);
void rec_float_spread_merge(rec_float_spread *into, const rec_float_spread *from);
double rec_float_spread_mean(const rec_float_spread *spread);

#endif
