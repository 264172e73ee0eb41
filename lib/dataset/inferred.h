/* The meaning of records that have none recorded, from what they hold and from label files. */
#ifndef REC_DATASET_INFERRED_H
#define REC_DATASET_INFERRED_H

#include "dataset/meaning.h"

/* Takes over the schema, and leaves it zeroed. Integers whose classes were known become labels. */
void rec_meaning_adopt(rec_meaning *meaning, rec_schema *inferred);

#endif
