/*
 * rec-verify's checks of what the keys mean. They read side files and manifests, but no records:
 *
 *   - The side files that a manifest covers are there, and unchanged.
 *   - A manifest or a schema that names classes agrees with the data's own names.
 *   - Datasets that belong together agree on each key; together.h says which do.
 */
#ifndef REC_TOOLS_VERIFY_MEANINGS_H
#define REC_TOOLS_VERIFY_MEANINGS_H

#include "tools/verify/results.h"

/* Takes the files that a manifest covers off the list of those that are passed over. */
void rec_count_side_files_as_checked(rec_datasets *datasets);
/* Adds the findings to the results, whose files must all be finished. */
REC_MUST rec_status rec_verify_meanings(const rec_context *context, const rec_datasets *datasets,
                                        const char *const *arguments, size_t count,
                                        const rec_verify_options *options,
                                        rec_verify_results *results, rec_error *err);

#endif
