/* Signs that the user meant something else than what the inputs were taken for. */
#ifndef REC_TOOLS_WRITE_ADVICE_H
#define REC_TOOLS_WRITE_ADVICE_H

#include "ingest/profile.h"
#include "tools/write/settings.h"

/* Both are for when all rows were seen. */
REC_MUST rec_status rec_refuse_mistakes(const rec_write_settings *self, const rec_profile *seen,
                                        rec_error *err);
void rec_warn_of_mistakes(const rec_write_settings *self, const rec_profile *seen,
                          const rec_schema *written);

#endif
