/* Where inputs record no types, their first records show what they would have recorded. */
#ifndef REC_STREAM_FIRST_RECORDS_H
#define REC_STREAM_FIRST_RECORDS_H

#include "dataset/dataset.h"
#include "stream/feed.h"

/*
 * REC_BAD_DATA, with the key and both versions, if two datasets start with records that keep a key
 * in different kinds of list. `feed` is of their files. Streams are left alone, and so is a file
 * that cannot be read, since the proper read has more to say of that.
 */
REC_MUST rec_status rec_first_records_agree(rec_feed *feed, const rec_datasets *datasets,
                                            rec_error *err);

#endif
