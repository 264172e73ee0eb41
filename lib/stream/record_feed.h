/* The feed of files of records, which are checked as they are read. Each file is a piece. */
#ifndef REC_STREAM_RECORD_FEED_H
#define REC_STREAM_RECORD_FEED_H

#include "stream/feed.h"

typedef struct {
    const char *const *datasets; /* each perhaps as SPLIT=DATASET */
    size_t count;
    const char *split, *split_key;
    bool tfds;
    bool keep_apart; /* the destination has a place for each split */
} rec_record_feed_options;

/* Takes a rec_record_feed_options, which must outlive the feed. */
rec_feed_maker rec_record_feed_new;
/* For datasets that are found already, and must outlive the feed. It has no splits or meaning. */
rec_feed *rec_feed_of_datasets(const rec_context *context, const rec_datasets *datasets);

#endif
