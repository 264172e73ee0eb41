/* Puts what a scan found into words: each function fills a whole finding, with cause and remedy. */
#ifndef REC_READ_EXPLAIN_H
#define REC_READ_EXPLAIN_H

#include "container/tfrecord/damage.h"
#include "read/members.h"
#include "read/recheck.h"

/* `verdict` does not blame the machine. */
void rec_explain_damage(const char *file, const rec_damage *damage, const rec_verdict *verdict,
                        rec_finding *finding);
/* `damage` is the extent that the fault lies in, or else empty and at the fault's place. */
void rec_explain_stream_fault(const char *file, rec_compression compression,
                              const rec_stream_fault *fault, const rec_damage *damage,
                              const rec_verdict *verdict, rec_finding *finding);
/* `damage` is what the wrong bytes looked like. Offsets in the verdict are stored ones. */
void rec_explain_machine(const char *file, bool compressed, const rec_damage *damage,
                         const rec_verdict *verdict, rec_finding *finding);
/* `damage` is the records that the hole spoils, or NULL. */
void rec_explain_hole(const char *file, const rec_range *hole, const rec_damage *damage,
                      rec_finding *finding);

#endif
