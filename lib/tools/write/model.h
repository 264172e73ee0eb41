/* Holds rec-write to a model: its keys become declared types, and rules for each record. */
#ifndef REC_TOOLS_WRITE_MODEL_H
#define REC_TOOLS_WRITE_MODEL_H

#include "ingest/profile.h"
#include "tools/write/settings.h"

/* Once, before any row is read. REC_USAGE if --type or --schema contradicts the model. */
REC_MUST rec_status rec_write_follow_model(rec_write_settings *settings, rec_error *err);
/* `meaning` describes the rows that were `seen`. Gives it the model's form, with any new classes.
 */
REC_MUST rec_status rec_write_describe_by_model(const rec_write_settings *settings,
                                                const rec_profile *seen, rec_meaning *meaning,
                                                rec_error *err);

#endif
