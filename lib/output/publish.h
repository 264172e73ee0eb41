/*
 * The one publisher of datasets. A tool stages its shards in a transaction and says what they are.
 * The publisher claims their names, and stages all that describes them: manifests, label files,
 * and TFDS's info, features and other files.
 *
 *   rec_publish_claim -> stage the shards, and fill in the outputs -> rec_publish_stage -> commit
 */
#ifndef REC_OUTPUT_PUBLISH_H
#define REC_OUTPUT_PUBLISH_H

#include "output/publication.h"

/*
 * Whether the destination holds what the job with this fingerprint wrote. If so, fills the outputs'
 * manifests. With --read-back every shard is read: a damaged one fails with REC_BAD_DATA, or with
 * --overwrite means that the job is not finished.
 */
REC_MUST rec_status rec_publish_find_finished(const rec_context *context,
                                              const rec_publication *dataset,
                                              const char *fingerprint, bool *finished,
                                              rec_error *err);
/*
 * Numbered parts are one dataset, but their names do not say how many there are. If part-00000 and
 * part-00001 replace two of four, the result is a mixture that verifies. So with --overwrite, this
 * fails with REC_EXISTS if the outputs are all the parts of a dataset, and the root has more.
 */
REC_MUST rec_status rec_publish_check_parts(const rec_context *context,
                                            const rec_publication *dataset, rec_error *err);
/* Claims each output that is neither claimed nor undecided, so that conflicts show early. */
REC_MUST rec_status rec_publish_claim(const rec_context *context, const rec_publication *dataset,
                                      rec_error *err);
/* Fails now if the meaning, as far as it is known, would be refused beside the neighbours. */
REC_MUST rec_status rec_publish_check_neighbours(const rec_context *context,
                                                 const rec_publication *dataset, rec_error *err);
REC_MUST rec_status rec_publish_stage(const rec_context *context, const rec_publication *dataset,
                                      rec_error *err);

#endif
