/*
 * One copy of a shard as an uncompressed stream. A plain copy is read by ranges, and only as far
 * as the reader says it needs; a compressed one from its start, past any damage.
 */
#ifndef REC_TOOLS_REPAIR_RANGES_H
#define REC_TOOLS_REPAIR_RANGES_H

#include "read/members.h"

/* Zero it, then call rec_ranges_open. It must outlive its sources. */
typedef struct {
    bool is_plain;
    uint64_t needed_until; /* set by the reader: each request ends here, unless it starts beyond */
    rec_stored_reader medium;
    rec_members members;
} rec_ranges;

REC_MUST rec_status rec_ranges_open(rec_ranges *ranges, const rec_context *context,
                                    const rec_input *file, rec_error *err);
/* A rec_reopen_fn; `offset` is 0 unless the copy is plain. Free the former source first. */
REC_MUST rec_status rec_ranges_read(void *ranges, uint64_t offset, rec_source **source,
                                    rec_error *err);
void rec_ranges_close(rec_ranges *ranges);

#endif
