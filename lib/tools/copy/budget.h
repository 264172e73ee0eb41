/* How a copy shares out its memory and workers, and what it will cost. */
#ifndef REC_TOOLS_COPY_BUDGET_H
#define REC_TOOLS_COPY_BUDGET_H

#include "tools/copy/layout.h"

typedef struct {
    rec_store_traits from, to;
    uint64_t total_bytes;
    unsigned workers;
    size_t source_bytes, sink_bytes; /* for each worker */
    size_t hold_bytes;               /* for all the small files that wait in memory */
} rec_copy_budget;

REC_MUST rec_status rec_copy_budget_make(const rec_context *context, const rec_copy_layout *layout,
                                         rec_copy_budget *budget, rec_error *err);
/* Once the items' states are known. */
rec_estimate rec_copy_estimate(const rec_copy_budget *budget, const rec_context *context,
                               const rec_copy_layout *layout, unsigned requests_per_file,
                               bool no_verify);

#endif
