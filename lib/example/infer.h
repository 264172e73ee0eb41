/*
 * Infers the schema that some Examples obey. Each thread or process fills a rec_inference of its
 * own; merging them in any order gives the same schema.
 */
#ifndef REC_EXAMPLE_INFER_H
#define REC_EXAMPLE_INFER_H

#include "example/example.h"
#include "example/pixels.h"
#include "json/json.h"

typedef struct rec_inference rec_inference;

rec_inference *rec_inference_new(void);
/* The same, but it also tallies each key's images, for which it decodes those with alpha. */
rec_inference *rec_inference_new_for_tfds(void);
/* The split, below 64, of the records that are added or merged from JSON next; 0 at first. */
void rec_inference_set_split(rec_inference *inference, uint8_t split);
/* `example` was just parsed. REC_LIMIT past REC_MAX_KEYS or the budget, here and in merging. */
REC_MUST rec_status rec_inference_add(rec_inference *inference, rec_example *example,
                                      rec_error *err);
REC_MUST rec_status rec_inference_merge(rec_inference *into, const rec_inference *from,
                                        rec_error *err);
const rec_names *rec_inference_keys(const rec_inference *inference);
/* NULL if the key has none, or they are not tallied. */
const rec_image_tally *rec_inference_images(const rec_inference *inference, rec_view key);
/* Whether some value of the key does not start like an image, or is a GIF. */
bool rec_inference_has_other_bytes(const rec_inference *inference, rec_view key);
/* Whether only some records of a split have the key, and all with the same count of values. */
bool rec_inference_has_gaps(const rec_inference *inference, rec_view key);
/* What a key takes in the tree below, and in its text. */
#define REC_INFERENCE_JSON_KEY_BYTES 1500
json_object *rec_inference_to_json(const rec_inference *inference);
/* Merges in what rec_inference_to_json gave. The JSON is untrusted. */
REC_MUST rec_status rec_inference_merge_json(rec_inference *into, json_object *json,
                                             rec_error *err);
/*
 * Fills a zeroed schema, keys in byte order. Every feature has a shape: [] if it always has one
 * value, [N] if always N, else [-1]. Bytes are `image` if all start like one (with `channels` if
 * all agree), else `text` if all are UTF-8 without NUL. A key with no kind, or with several, has
 * type `any`; so test for that before writing TFDS features. A feature with no kind counts as
 * absent.
 */
void rec_inference_schema(const rec_inference *inference, rec_schema *schema);
/* The first key in byte order that had several kinds, or was a feature and a list; else NULL. */
const char *rec_inference_conflict(const rec_inference *inference);
void rec_inference_free(rec_inference *inference);

#endif
