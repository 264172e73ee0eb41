/*
 * Which datasets must agree on what their keys mean. A search of a directory may find many that
 * have nothing to do with each other, so it groups them:
 *
 *   d/train/a.tfrecord, d/test/b.tfrecord, d/c.tfrecord    one group: the folders name splits
 *   d/birds/a.tfrecord                                     another
 *   tfds/mnist/3.0.1, tfds/mnist/3.0.2                     one for each version directory
 *
 * What the arguments name themselves, or have right in their own folders, is all one group.
 */
#ifndef REC_TOOLS_VERIFY_TOGETHER_H
#define REC_TOOLS_VERIFY_TOGETHER_H

#include "dataset/dataset.h"

/* A text that is equal for the datasets of a group, and "" for the arguments' own. Free it. */
char *rec_group_of_dataset(const rec_dataset *dataset);

#endif
