/*
 * The split hashes of stored records, for one cursor of rec-shard's feed. With no key, a record
 * that holds no files goes by its payload as its own dataset stores it, so a merge that gives its
 * class another number leaves it in its split. Its tag is then the hash of its row, by which the
 * splitter finds equal records that were stored differently. With --stratify the row's is its hash,
 * and its tag is that of its class.
 */
#ifndef REC_STREAM_RECORD_HASHES_H
#define REC_STREAM_RECORD_HASHES_H

#include "base/split.h"
#include "stream/feed.h"

typedef struct rec_record_hashes rec_record_hashes;

/* Borrows the first two. */
rec_record_hashes *rec_record_hashes_new(rec_feed *feed, const rec_split_options *options,
                                         const rec_feed_request *request);
/* Gives a batch of whole records its hashes and any tags, which last until the next call. */
REC_MUST rec_status rec_record_hashes_add(rec_record_hashes *self, rec_feed_batch *batch,
                                          rec_error *err);
void rec_record_hashes_free(rec_record_hashes *self);

#endif
