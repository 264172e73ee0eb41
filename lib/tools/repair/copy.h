/*
 * One copy of a shard as an uncompressed file. A plain copy is read by ranges, and only as far as
 * the reader says it needs. A compressed one is a stream that goes on past any damage, and can be
 * opened again at its start once the former source is freed.
 */
#ifndef REC_TOOLS_REPAIR_COPY_H
#define REC_TOOLS_REPAIR_COPY_H

#include "dataset/dataset.h"
#include "job/context.h"

typedef struct {
    rec_file file;
    bool is_plain;
    uint64_t needed_until; /* set by the reader: each request ends here, unless it starts beyond */
} rec_repair_copy;

/* It must outlive its sources. Those of a compressed copy come from rec_members_new. */
REC_MUST rec_status rec_repair_copy_open(const rec_context *context, const rec_input *file,
                                         rec_repair_copy **opened, rec_error *err);
void rec_repair_copy_close(rec_repair_copy *opened);

#endif
