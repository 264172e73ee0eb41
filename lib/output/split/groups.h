/*
 * The pass over all records that some splits need before any record can be placed:
 *
 *   - with --stratify, to count the classes (strata.h);
 *   - where equal records are stored in several ways, because inputs number their classes
 *     differently or order their keys differently. Each record would go by the hash of its payload,
 *     so equal ones are found, and follow the one that lies in the first piece.
 */
#ifndef REC_OUTPUT_SPLIT_GROUPS_H
#define REC_OUTPUT_SPLIT_GROUPS_H

#include "base/split.h"
#include "output/split/table.h"
#include "stream/feed.h"

/* Starts zeroed, but for the first four. */
typedef struct {
    const rec_splits *splits;
    bool stratifies;
    uint64_t salt;
    const char *temp; /* as in rec_sorter_options */
    rec_split_table groups, cuts;
} rec_split_groups;

/* Reads the feed with `workers` cursors, each as `request` says, and adds to a phase's result. */
REC_MUST rec_status rec_split_groups_find(const rec_split_groups *self, const rec_context *context,
                                          rec_feed *feed, const rec_feed_request *request,
                                          unsigned workers, json_object *result, rec_error *err);
/* Takes that result in, in any process. `*sound` is false if it is malformed. */
REC_MUST rec_status rec_split_groups_load(rec_split_groups *self, json_object *result, bool *sound,
                                          rec_error *err);
/* Whether rec_split_groups_pick needs the records' tags. */
bool rec_split_groups_need_tags(const rec_split_groups *self);
/* False for a record that the pass cannot have seen. */
bool rec_split_groups_pick(const rec_split_groups *self, uint64_t hash, uint64_t tag,
                           uint8_t *split);
/* Drops what was loaded. */
void rec_split_groups_free(rec_split_groups *self);

#endif
