/* The keys that --supervised names, held against the rows before they are written. */
#ifndef REC_TOOLS_WRITE_PAIR_H
#define REC_TOOLS_WRITE_PAIR_H

#include "tools/write/settings.h"

/* After a survey, a slip need not cost the writing too. */
REC_MUST rec_status rec_refuse_unknown_pair(const rec_write_settings *settings,
                                            const rec_profile *seen, rec_error *err);

#endif
