/* For rec-shard --tfds on plain shards: infers features.json from the Examples themselves. */
#ifndef REC_STREAM_FEATURE_SURVEY_H
#define REC_STREAM_FEATURE_SURVEY_H

#include "example/infer.h"
#include "stream/feed.h"

/* `batch` holds whole records of `file`; `example` is scratch. */
REC_MUST rec_status rec_features_observe(rec_inference *inference, rec_example *example,
                                         const rec_input *file, const rec_batch *batch,
                                         rec_error *err);
/* Reads one file. The result is for rec_inference_merge_json. */
REC_MUST rec_status rec_features_survey(const rec_context *context, const rec_input *file,
                                        const rec_feed_request *request, json_object **result,
                                        rec_error *err);
REC_MUST rec_status rec_features_write_inferred(const rec_context *context,
                                                const rec_inference *inference,
                                                const rec_feed_outputs *outputs, rec_error *err);

#endif
