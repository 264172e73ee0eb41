/* Finds rec-shard's inputs, and the split that each belongs to if the destination keeps them apart.
 */
#ifndef REC_OPS_SHARD_SPLIT_NAMES_H
#define REC_OPS_SHARD_SPLIT_NAMES_H

#include "ops/shard/record_feed.h"

/* Adds to `splits`. The caller frees `*split_of`, which has an index into them for each dataset. */
REC_MUST rec_status rec_find_split_datasets(const rec_context *context,
                                            const rec_record_feed_options *options,
                                            rec_datasets *datasets, rec_strings *splits,
                                            uint8_t **split_of, rec_error *err);

#endif
