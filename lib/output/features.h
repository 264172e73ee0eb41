/* Adds to a destination the files that say what its features are. */
#ifndef REC_OUTPUT_FEATURES_H
#define REC_OUTPUT_FEATURES_H

#include "example/schema.h"
#include "stream/feed.h"

/* The names of classes, and for TFDS also features.json. Every feature must have a shape. */
REC_MUST rec_status rec_features_write(const rec_context *context, const rec_schema *schema,
                                       const rec_feed_outputs *outputs, rec_error *err);

#endif
