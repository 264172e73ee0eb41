/* The fast path: checks a chain of whole frames in memory, several at a time where the CPU can. */
#ifndef REC_RECORD_CHAIN_H
#define REC_RECORD_CHAIN_H

#include "record/tally.h"

/* Adds the intact frames that `bytes` starts with to `tally`, and returns their size. */
size_t rec_chain_check(rec_view bytes, rec_tally *tally);
/* The same with no special instruction. */
size_t rec_chain_check_portable(rec_view bytes, rec_tally *tally);

#endif
