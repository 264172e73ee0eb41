/*
 * Gives each record of a feed its split. The feed brings the record's hash (stream/split_hash.h).
 * That is salted with --split-seed and a round, and the shares cut the range of the result.
 *
 * Say that all.tfrecord is split 80/20. Nothing has split it before, so the round is 0, and each
 * output's manifest notes that one round is used. Splitting train 70/30 then takes round 1, whose
 * salt spreads its hashes over the whole range again. If train comes through a pipe, nothing tells
 * of round 0. But its first records have no hash in the top fifth of that round's range, so round 1
 * is taken all the same. Should only later records show such a thing, the run is refused.
 * The first records of train and test put together look the same, yet round 0 is right for those.
 * So of an input that can be read again, they only give cause to sample all its records.
 *
 *   new -> add_inputs -> [find_groups, absorb_groups] -> prepare -> read... -> check
 *
 * Many calls of `read` may run at once, unless the feed is a stream.
 */
#ifndef REC_OUTPUT_SPLIT_SPLITTER_H
#define REC_OUTPUT_SPLIT_SPLITTER_H

#include "base/split.h"
#include "output/split/hash_sample.h"
#include "stream/walk.h"

typedef struct rec_splitter rec_splitter;

/* Borrows all. `temp` is as in rec_sorter_options. Free the result in any case. */
REC_MUST rec_status rec_splitter_new(const rec_context *context, const rec_split_options *options,
                                     const char *temp, rec_feed *feed, rec_splitter **splitter,
                                     rec_error *err);
/* Holds the job to the rule, so that one which began under another is done again. */
REC_MUST rec_status rec_splitter_add_inputs(rec_splitter *self, rec_job *job, rec_error *err);

/* Whether the job needs a phase for the next two: for groups.h, or to sample all records. */
bool rec_splitter_needs_groups(const rec_splitter *self);
REC_MUST rec_status rec_splitter_find_groups(rec_splitter *self, const rec_feed_request *request,
                                             unsigned workers, json_object *result, rec_error *err);
REC_MUST rec_status rec_splitter_absorb_groups(rec_splitter *self, json_object *result, bool *sound,
                                               rec_error *err);

/* Settles the round, but for a stream's. Call it after any survey, and before each pass. */
REC_MUST rec_status rec_splitter_prepare(rec_splitter *self, rec_error *err);
/* As rec_feed_read, but the batches have their `splits`. Adds to `seen`, unless that is NULL. */
REC_MUST rec_status rec_splitter_read(rec_splitter *self, const rec_feed_request *request,
                                      rec_hash_sample *seen, rec_feed_batch_fn *visit,
                                      void *context, rec_error *err);
/* Refuses if a sample of all the records shows that the shares cannot have come out right. */
REC_MUST rec_status rec_splitter_check(const rec_splitter *self, const rec_hash_sample *seen,
                                       rec_error *err);
/* Makes a lineage say that its records are this split. */
void rec_splitter_describe(const rec_splitter *self, size_t split, rec_lineage *lineage);
/* For a job that starts again: drops what was learnt from guessed types, or from too few records.
 */
void rec_splitter_restart(rec_splitter *self);
void rec_splitter_free(rec_splitter *self);

#endif
