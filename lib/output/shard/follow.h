/*
 * Lets a feed that has yet to choose its types and class numbers follow what the destination has:
 * the splits of a TFDS directory that stay, or a neighbour's classes.
 *
 * The destination changes as other writers commit, and all tasks of a job must write alike. So a
 * durable job keeps what it found at its start, in the form of a manifest with no shards. That is
 * no part of its fingerprint, since a job that is finished stays so when a neighbour arrives.
 * Whether the result fits the destination in the end is for the publisher to say.
 */
#ifndef REC_OUTPUT_SHARD_FOLLOW_H
#define REC_OUTPUT_SHARD_FOLLOW_H

#include "output/publication.h"
#include "stream/feed.h"

/* Before the feed is read. `note` gets what a new durable job must keep, if anything. */
REC_MUST rec_status rec_follow_destination(const rec_context *context, rec_job *job,
                                           const rec_publication *dataset, rec_feed *feed,
                                           rec_buf *note, rec_error *err);
/* Once the job's staging is ready. Frees the note. */
REC_MUST rec_status rec_follow_keep(rec_job *job, rec_buf *note, rec_error *err);

#endif
