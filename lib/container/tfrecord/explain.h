/* Puts damage into words: each function fills a whole finding, with cause and remedy. */
#ifndef REC_CONTAINER_TFRECORD_EXPLAIN_H
#define REC_CONTAINER_TFRECORD_EXPLAIN_H

#include "container/tfrecord/damage.h"
#include "container/tfrecord/members.h"

const char *rec_cause_name(rec_cause cause);
void rec_explain_damage(const char *file, const rec_damage *damage, rec_finding *finding);
/* `damage` is the extent that the fault lies in, or else empty and at the fault's place. */
void rec_explain_stream_fault(const char *file, rec_compression compression,
                              const rec_stream_fault *fault, const rec_damage *damage,
                              rec_finding *finding);

#endif
