/* Makes what is known of some records fit for TFDS, by what an inference saw in them. */
#ifndef REC_TFDS_FIT_H
#define REC_TFDS_FIT_H

#include "example/infer.h"

/* False if the schema says all that TFDS needs, so that the records need not be looked at. */
bool rec_tfds_needs_survey(const rec_schema *known);
/*
 * Chooses what the images of each key load as, where the schema does not say, and holds them to it
 * where it does. REC_BAD_DATA if no choice keeps their values.
 */
REC_MUST rec_status rec_tfds_fit_images(const rec_inference *inference, rec_schema *schema,
                                        rec_observer *observer, rec_error *err);
/*
 * TFDS has no missing values: it would give a list for such a key, and fail to batch that. A key
 * that is `known` to be a list of any length may be absent.
 */
REC_MUST rec_status rec_tfds_refuse_gaps(const rec_inference *inference, const rec_schema *known,
                                         rec_error *err);

#endif
