/*
 * A look at the first records of a feed, before any is given a split. Which records those are
 * follows from the pieces alone, so every process of a job sees the same.
 */
#ifndef REC_OUTPUT_SPLIT_HEAD_H
#define REC_OUTPUT_SPLIT_HEAD_H

#include "output/split/hash_sample.h"
#include "stream/feed.h"

/* Set `sample.most`, and the limits, before the first batch. */
typedef struct {
    uint64_t records_left, bytes_left;
    rec_hash_sample sample;
    /* These are noted only of a feed that hashes payloads. */
    bool has_files;       /* some record's hash is of the files in it */
    bool has_two_orders;  /* two records have the same keys in different orders */
    rec_names key_sets;   /* hashes that do not depend on the order */
    uint64_t *key_orders; /* for each of those, one that does */
} rec_feed_head;

/* Looks at as much of a batch as the limits allow. Returns whether they allow more. */
bool rec_feed_head_add(rec_feed_head *self, const rec_feed *feed, const rec_feed_batch *batch);
/* Looks at pieces from all over the feed, which is no stream, and at more of the larger ones. */
REC_MUST rec_status rec_feed_head_read(rec_feed_head *self, const rec_context *context,
                                       rec_feed *feed, rec_error *err);
/*
 * Whether a later batch of such a feed has a record whose keys the head saw in another order. It
 * looks only at some, chosen by their hashes. Any thread may ask.
 */
bool rec_feed_head_has_other_order(const rec_feed_head *self, const rec_feed_batch *batch);
void rec_feed_head_free(rec_feed_head *self);

#endif
