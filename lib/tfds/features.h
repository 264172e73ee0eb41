/* A schema as the files that tell TFDS how to decode it: features.json and the label files. */
#ifndef REC_TFDS_FEATURES_H
#define REC_TFDS_FEATURES_H

#include "example/infer.h"
#include "json/json.h"

/* Fills a zeroed schema that TFDS can read all the Examples by; REC_BAD_DATA if there is none. */
REC_MUST rec_status rec_tfds_infer_schema(const rec_inference *inference, rec_schema *schema,
                                          rec_error *err);

/*
 * Every feature needs a shape; several variable lengths mean a ragged list. Features of type `any`
 * are left out. REC_BAD_DATA for what TFDS cannot describe.
 */
REC_MUST rec_status rec_tfds_features(const rec_schema *schema, json_object **features,
                                      rec_error *err);
/* The memory that those features and their text take, for a feed to charge before the work. */
size_t rec_tfds_features_bytes(const rec_names *keys);
/* Beside plain shards `a/b` gives `a-b.labels.txt`, which the caller frees. See also names.h. */
char *rec_labels_file_name(rec_view key);
void rec_labels_format(const rec_strings *labels, rec_buf *text);

#endif
