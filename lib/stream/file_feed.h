/* The feed of files of records, which are checked as they are read. Each file is a piece. */
#ifndef REC_STREAM_FILE_FEED_H
#define REC_STREAM_FILE_FEED_H

#include "stream/feed.h"

/*
 * The datasets must outlive the feed, whose pieces are their files in order. It has no meaning, and
 * no names of splits. `split_of` has the split of each dataset, or is NULL.
 */
rec_feed *rec_feed_of_datasets(const rec_context *context, const rec_datasets *datasets,
                               const uint8_t *split_of);

#endif
