/* Finds duplicates, leaks or both, by one key or by whole records. */
#ifndef REC_OPS_CONTENT_REPEATS_H
#define REC_OPS_CONTENT_REPEATS_H

#include "ops/content/sightings.h"
#include "ops/context.h"
#include "ops/verify/inspector.h"

typedef struct {
    const char *key; /* "" for whole records */
    bool unique, disjoint;
    size_t memory_bytes;
    const char *temp; /* or NULL */
} rec_repeats_options;

typedef struct rec_repeats rec_repeats;

/* REC_USAGE if `disjoint` has only one side to compare. */
REC_MUST rec_status rec_repeats_new(const rec_context *context, const rec_datasets *datasets,
                                    const rec_repeats_options *options, unsigned workers,
                                    rec_repeats **repeats, rec_error *err);
/* Notes a record, as rec_identify takes it. `*has_key` is false if it could not be compared. */
REC_MUST rec_status rec_repeats_add(rec_repeats *self, unsigned worker, size_t file,
                                    const rec_batch *record, rec_example *example, bool *has_key,
                                    rec_error *err);
/* Reads the files again if need be, and emits the findings in the order of their places. */
REC_MUST rec_status rec_repeats_finish(rec_repeats *self, rec_emit_fn *emit, void *context,
                                       rec_error *err);
void rec_repeats_free(rec_repeats *self);

#endif
