/* rec-shard's feed: finds the datasets, and gives their records a meaning and a split. */
#ifndef REC_STREAM_RECORD_FEED_H
#define REC_STREAM_RECORD_FEED_H

#include "base/split.h"
#include "stream/feed.h"
#include "stream/model.h"

typedef struct {
    const char *const *datasets; /* each perhaps as SPLIT=DATASET */
    size_t count;
    const rec_split_options *split; /* or NULL */
    rec_model_options model;
    bool tfds;
    bool keep_apart; /* the destination has a place for each split */
} rec_record_feed_options;

/* Takes a rec_record_feed_options, which must outlive the feed. */
rec_feed_maker rec_record_feed_new;

#endif
