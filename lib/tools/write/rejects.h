/* The file of --rejects. It appears whole, just before the dataset does. */
#ifndef REC_TOOLS_WRITE_REJECTS_H
#define REC_TOOLS_WRITE_REJECTS_H

#include "job/context.h"

typedef struct rec_rejects rec_rejects;

/* Refuses to replace a file that is not one of rejects. A `max_loss` of NULL allows any. */
REC_MUST rec_status rec_rejects_new(const rec_context *context, const char *path,
                                    const char *max_loss, rec_rejects **rejects, rec_error *err);
REC_MUST rec_status rec_rejects_add(rec_rejects *self, rec_view lines, size_t count,
                                    rec_error *err);
/* Once all are added: fails if they are too many beside the `kept` rows. */
REC_MUST rec_status rec_rejects_judge(const rec_rejects *self, uint64_t kept, rec_error *err);
/* Publishes the file, empty or not, and warns if it is not. */
REC_MUST rec_status rec_rejects_finish(rec_rejects *self, rec_error *err);
void rec_rejects_free(rec_rejects *self);

#endif
