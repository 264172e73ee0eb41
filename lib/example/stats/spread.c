#include "example/stats/spread.h"

#include "base/alloc.h"

#include <math.h>

/* A float is its 24-bit mantissa times 2^(exponent - FLOAT_BIAS). */
#define FLOAT_BIAS 150

static inline int64_t coarser(int64_t bin, int by)
{
    return bin >> REC_MIN(by, 63);
}

static void coarsen(rec_histogram *histogram, int by)
{
    rec_histogram old = *histogram;
    *histogram = (rec_histogram){
        old.total, old.shift + by, coarser(old.first, by), coarser(old.last, by), {0}};
    for (int64_t i = 0; i <= old.last - old.first; i++)
        histogram->counts[(uint64_t)coarser(old.first + i, by) % REC_BINS] +=
            rec_histogram_count(&old, old.first + i);
}

void rec_histogram_add(rec_histogram *histogram, int64_t value, int shift, uint64_t count)
{
    if (histogram->total == 0)
        *histogram = (rec_histogram){.shift = shift, .first = value, .last = value};
    if (shift > histogram->shift)
        coarsen(histogram, shift - histogram->shift);
    int64_t bin = coarser(value, histogram->shift - shift);
    while ((uint64_t)REC_MAX(bin, histogram->last) - (uint64_t)REC_MIN(bin, histogram->first) >=
           REC_BINS) {
        coarsen(histogram, 1);
        bin >>= 1;
    }
    histogram->first = REC_MIN(histogram->first, bin);
    histogram->last = REC_MAX(histogram->last, bin);
    histogram->counts[(uint64_t)bin % REC_BINS] += count;
    histogram->total += count;
}

static void merge_histograms(rec_histogram *into, const rec_histogram *from)
{
    for (int64_t i = 0; i <= from->last - from->first; i++)
        rec_histogram_add(into, from->first + i, from->shift,
                          rec_histogram_count(from, from->first + i));
}

static void widen_ints(rec_int_spread *spread, int64_t min, int64_t max)
{
    bool empty = spread->histogram.total == 0;
    spread->min = empty ? min : REC_MIN(spread->min, min);
    spread->max = empty ? max : REC_MAX(spread->max, max);
}

void rec_int_spread_add_many(rec_int_spread *spread, int64_t value, uint64_t count)
{
    widen_ints(spread, value, value);
    spread->sum += (__int128)value * count;
    rec_histogram_add(&spread->histogram, value, 0, count);
}

void rec_int_spread_add_all(rec_int_spread *spread, const int64_t *values, size_t count)
{
    rec_histogram *histogram = &spread->histogram;
    if (histogram->total == 0) {
        rec_int_spread_add(spread, *values++);
        count--;
    }
    int64_t min = spread->min, max = spread->max;
    __int128 sum = spread->sum;
    for (size_t i = 0; i < count; i++) {
        min = REC_MIN(min, values[i]);
        max = REC_MAX(max, values[i]);
        sum += values[i];
    }
    spread->min = min;
    spread->max = max;
    spread->sum = sum;
    if (min >> histogram->shift < histogram->first)
        rec_histogram_add(histogram, min, 0, 0);
    if (max >> histogram->shift > histogram->last)
        rec_histogram_add(histogram, max, 0, 0);
    int shift = histogram->shift;
    for (size_t i = 0; i < count; i++)
        histogram->counts[(uint64_t)(values[i] >> shift) % REC_BINS]++;
    histogram->total += count;
}

void rec_int_spread_merge(rec_int_spread *into, const rec_int_spread *from)
{
    if (from->histogram.total == 0)
        return;
    widen_ints(into, from->min, from->max);
    into->sum += from->sum;
    merge_histograms(&into->histogram, &from->histogram);
}

double rec_int_spread_mean(const rec_int_spread *spread)
{
    return (double)((long double)spread->sum / spread->histogram.total);
}

static inline void widen_floats(rec_float_spread *spread, float min, float max)
{
    if (spread->histogram.total == 0 || min < spread->min)
        spread->min = min;
    if (spread->histogram.total == 0 || max > spread->max)
        spread->max = max;
}

void rec_float_spread_add(rec_float_spread *spread, float value)
{
    value += 0.0F; /* turns -0 into 0, or which of them is least would depend on the order */
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    unsigned stored = bits >> 23 & 0xff, exponent = REC_MAX(stored, 1);
    int64_t mantissa = (bits & 0x7fffff) | (stored > 0 ? 0x800000 : 0);
    mantissa *= 1 - 2 * (int64_t)(bits >> 31);
    widen_floats(spread, value, value);
    spread->sums[exponent / 8] += (__int128)(mantissa * (1 << exponent % 8));
    rec_histogram_add(&spread->histogram, mantissa, (int)exponent - FLOAT_BIAS, 1);
}

void rec_float_spread_merge(rec_float_spread *into, const rec_float_spread *from)
{
    if (from->histogram.total == 0)
        return;
    widen_floats(into, from->min, from->max);
    for (size_t i = 0; i < REC_COUNT(into->sums); i++)
        into->sums[i] += from->sums[i];
    merge_histograms(&into->histogram, &from->histogram);
}

double rec_float_spread_mean(const rec_float_spread *spread)
{
    long double sum = 0;
    for (int i = (int)REC_COUNT(spread->sums) - 1; i >= 0; i--)
        sum += ldexpl((long double)spread->sums[i], 8 * i - FLOAT_BIAS);
    return (double)(sum / spread->histogram.total);
}
