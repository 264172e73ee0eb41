/*
 * The stage that readies palette masks for TFDS; see example/png_indexes.h. Which keys hold masks
 * is known only after a survey. A stream has none, so there a key's first image decides.
 */
#ifndef REC_STREAM_MASKS_H
#define REC_STREAM_MASKS_H

#include "stream/stage.h"

/*
 * Whether a feed needs the stage, which costs it the use of its manifests and indexes. A key of
 * masks starts with one, so the first records tell.
 */
REC_MUST rec_status rec_feed_may_hold_masks(rec_feed *feed, const rec_schema *schema, bool *may,
                                            rec_error *err);
/* Starts with the keys that the schema declares as masks. It borrows the schema. */
rec_stage *rec_mask_stage_new(const rec_schema *schema, bool is_stream);
/* Adds those of a schema that a survey has completed. No cursor may be open. */
void rec_mask_stage_add_keys(rec_stage *stage, const rec_schema *schema);
/* Fails unless the stage, which may be NULL, rewrote just the keys that turned out to be masks. */
REC_MUST rec_status rec_mask_stage_confirm(const rec_stage *stage, const rec_schema *schema,
                                           rec_error *err);

#endif
