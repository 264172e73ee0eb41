/*
 * --stratify: gives each class the shares. A record has a place, which is its salted hash, and
 * records with one place are a group, which is never parted.
 *
 * Say that the shares are 80/20, and the class "cat" has ten records, three of which are equal. Its
 * quotas are 8 and 2. Groups of several records are placed first, the larger before the smaller,
 * each in the split that has room for it and is the least full. So the three go to the first. The
 * other seven then fill the quotas in the order of their places: five go to the first split, and
 * the place of the sixth is the class's cut. What is kept is the cuts of each class, and the split
 * of each group that was placed first. Neither depends on the order of the records.
 */
#ifndef REC_OUTPUT_SPLIT_STRATA_H
#define REC_OUTPUT_SPLIT_STRATA_H

#include "base/split.h"
#include "output/split/table.h"
#include "sort/sorter.h"

/* One record, as the sorter holds it. */
typedef struct {
    uint64_t place, class_hash;
} rec_stratum_item;

/*
 * Reads all `records`, and spills as `spill` says. A row of `groups` is a place and its split. A
 * row of `cuts` is a class's hash, and then the lowest place of each split but the first.
 */
REC_MUST rec_status rec_strata_decide(const rec_splits *splits, rec_sorter *records,
                                      const rec_sorter_options *spill, rec_split_table *groups,
                                      rec_split_table *cuts, rec_error *err);

#endif
