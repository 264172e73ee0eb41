/* Recognises the files that people mistake for TFRecords. */
#ifndef REC_CONTAINER_TFRECORD_FOREIGN_H
#define REC_CONTAINER_TFRECORD_FOREIGN_H

#include "container/tfrecord/damage.h"

/* `head` is the start of a file whose first header is bad, and `is_all` says that no more follows.
 * NULL if it looks like nothing known. */
const rec_foreign *rec_foreign_identify(rec_view head, bool is_all);

#endif
