/* rec-verify's checks of what records hold: a schema, TFDS's features, duplicates and leaks. */
#ifndef REC_OPS_CONTENT_CONTENT_H
#define REC_OPS_CONTENT_CONTENT_H

#include "ops/context.h"
#include "ops/verify/inspector.h"

/* Strings are borrowed, and NULL where the check is not wanted. */
typedef struct {
    const char *schema;            /* a path */
    const char *unique, *disjoint; /* a key, or "" for whole records */
    const char *temp;              /* where those two may keep what does not fit in memory */
    bool skip_tfds;
} rec_content_options;

/* Reads the schema. The checks take their share out of the context's memory. */
REC_MUST rec_status rec_content_new(rec_context *context, const rec_content_options *options,
                                    rec_inspector **inspector, rec_error *err);
void rec_content_free(rec_inspector *inspector);

#endif
