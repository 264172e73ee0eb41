/* The sharder's dealings with its destination, apart from the shards themselves. */
#ifndef REC_OUTPUT_SHARD_DESTINATION_H
#define REC_OUTPUT_SHARD_DESTINATION_H

#include "output/shard/sharder.h"

REC_MUST rec_status rec_destination_claim(rec_sharder *sharder, rec_error *err);
/* Holds the shards to the input's digest, and stages manifests and TFDS metadata. */
REC_MUST rec_status rec_destination_describe(rec_sharder *sharder, rec_error *err);

#endif
