/* The stages by which the records of merged datasets come to have the one meaning. */
#ifndef REC_STREAM_MERGE_STAGES_H
#define REC_STREAM_MERGE_STAGES_H

#include "dataset/merge.h"
#include "stream/stage.h"

#define REC_MAX_MERGE_STAGES 2

/*
 * Fills `stages` with those that are needed, mostly none, and returns their count. They are for a
 * feed whose pieces are the datasets' files, and borrow `merge`.
 */
size_t rec_merge_stages(const rec_merge *merge, rec_stage **stages);

#endif
