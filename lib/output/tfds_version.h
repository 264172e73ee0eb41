/*
 * The files of a TFDS version directory beside its shards: the info, the features, label files,
 * and what comes along from a source directory. Splits that are there and are not written are
 * kept. The new records must then load with the features that those have, and only classes may be
 * added. Otherwise the directory is described anew.
 */
#ifndef REC_OUTPUT_TFDS_VERSION_H
#define REC_OUTPUT_TFDS_VERSION_H

#include "output/publication.h"

/* Claims the files, and retires the old shards of the splits that are written. */
REC_MUST rec_status rec_tfds_version_claim(const rec_context *context,
                                           const rec_publication *dataset, rec_error *err);
/*
 * Stages the files and the kept splits' manifests. Has the outputs' manifests cover the files, and
 * appends the text of their meaning.
 */
REC_MUST rec_status rec_tfds_version_stage(const rec_context *context,
                                           const rec_publication *dataset, rec_buf *meaning,
                                           rec_error *err);

#endif
