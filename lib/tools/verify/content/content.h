/* rec-verify's checks of what records hold: a schema, TFDS's features, duplicates and leaks. */
#ifndef REC_TOOLS_VERIFY_CONTENT_CONTENT_H
#define REC_TOOLS_VERIFY_CONTENT_CONTENT_H

#include "base/text.h"
#include "job/context.h"
#include "tools/verify/inspector.h"

/* All is borrowed. Each check runs, and one that is listed twice runs once. */
typedef struct {
    rec_strings schemas;          /* paths */
    rec_strings unique, disjoint; /* keys, as in rec_repeats_options */
    rec_strings side_names;       /* for each argument, the side that the user gave it, or NULL */
    const char *temp;             /* where those two may keep what does not fit in memory */
    uint64_t wanted_findings;     /* as in rec_repeats_options */
    bool skip_tfds;
} rec_content_options;

/* Reads the schemas. */
REC_MUST rec_status rec_content_new(const rec_context *context, const rec_content_options *options,
                                    rec_inspector **inspector, rec_error *err);
void rec_content_free(rec_inspector *inspector);

#endif
