/* Lays a feed's records out as shards, in order or shuffled, and commits them. */
#ifndef REC_OUTPUT_SHARD_SHARD_H
#define REC_OUTPUT_SHARD_SHARD_H

#include "base/split.h"
#include "output/publish.h"
#include "stream/feed.h"

typedef struct {
    const char *destination;
    const char *compress; /* NULL: by the extension */
    uint64_t shard_bytes; /* 0 for the default */
    uint64_t shard_count; /* for each split of a TFDS directory; 0 for TFDS's own rule */
    bool balance_bytes;
    bool shuffle, no_shuffle; /* with neither, the feed decides */
    bool has_seed;
    uint64_t seed;
    const char *temp;
    rec_split_options split;
    bool manifest, no_manifest;
    bool tfds;
    const char *supervised;  /* X,Y; or NULL */
    uint64_t expect_records; /* REC_UNKNOWN if not given */
} rec_shard_options;

typedef struct {
    bool committed;
    rec_output *outputs; /* once committed, with whole paths; for rec_outputs_free */
    size_t count;
    rec_estimate estimate; /* of a dry run */
} rec_shard_report;

REC_MUST rec_status rec_shard_run(const rec_context *context, const rec_shard_options *options,
                                  rec_feed_maker *make_feed, const void *argument,
                                  rec_shard_report *report, rec_error *err);

#endif
