/* Names what happened to an extent that no single bit, cut or bad header explains. */
#ifndef REC_CONTAINER_TFRECORD_CAUSE_H
#define REC_CONTAINER_TFRECORD_CAUSE_H

#include "container/tfrecord/resync.h"

/* Sets the cause and its details from the extent's place, its head and its runs of zeros. */
void rec_damage_name_cause(rec_damage *damage, const rec_zero_runs *zeros);
const char *rec_cause_name(rec_cause cause);

#endif
