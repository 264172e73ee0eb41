/*
 * The sides of --disjoint: groups of files that must share no record. A dataset's side depends on
 * nothing but its own argument, so no other argument can hide a leak.
 *
 *   data/train.tfrecord@4, coco_train-07.record, train/part-0, Split-train/x.gz    train
 *   data/test_hard.tfrecord                                                        test_hard
 *   train/dev.tfrecord                                                             train/dev
 *   data/holdout.tfrecord                                              data/holdout.tfrecord
 */
#ifndef REC_TOOLS_VERIFY_CONTENT_SIDES_H
#define REC_TOOLS_VERIFY_CONTENT_SIDES_H

#include "base/names.h"
#include "dataset/dataset.h"

typedef struct {
    rec_names names;
    uint32_t *of_file; /* over the files of all datasets, in order */
} rec_sides;

/*
 * `given` has a side's name, or NULL, for each argument. REC_USAGE if there are fewer than two
 * sides. Free them in any case.
 */
REC_MUST rec_status rec_sides_choose(const rec_datasets *datasets, const rec_strings *given,
                                     rec_sides *sides, rec_error *err);
void rec_sides_free(rec_sides *sides);

#endif
