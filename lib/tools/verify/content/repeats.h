/* Finds duplicates, leaks or both, by one key or by whole records. */
#ifndef REC_TOOLS_VERIFY_CONTENT_REPEATS_H
#define REC_TOOLS_VERIFY_CONTENT_REPEATS_H

#include "example/example.h"
#include "record/batch.h"
#include "tools/verify/content/sides.h"
#include "tools/verify/inspector.h"

typedef struct {
    const char *key; /* as typed: "a", "a,b" for one key made of two, "" for whole records */
    bool unique;
    const rec_sides *sides;   /* to find leaks between; or NULL */
    uint64_t wanted_findings; /* raises how many of each kind are listed */
    const char *temp;         /* as in rec_sorter_options */
} rec_repeats_options;

typedef struct rec_repeats rec_repeats;

/* REC_USAGE for a malformed key. Free the result in any case. */
REC_MUST rec_status rec_repeats_new(rec_store *store, const rec_datasets *datasets,
                                    const rec_repeats_options *options, unsigned workers,
                                    rec_repeats **repeats, rec_error *err);
/* Notes a record, as rec_identify takes it. `*lacked` is the key that it lacks, or NULL. */
REC_MUST rec_status rec_repeats_add(rec_repeats *self, unsigned worker, size_t file,
                                    const rec_record *record, rec_example *example,
                                    const char **lacked, rec_error *err);
/* Emits the duplicates and then the leaks, each in the order of their places. */
REC_MUST rec_status rec_repeats_finish(rec_repeats *self, rec_file_emit_fn *emit, void *context,
                                       rec_error *err);
void rec_repeats_free(rec_repeats *self);

#endif
