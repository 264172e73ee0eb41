#include "ops/context.h"

#include "base/alloc.h"

#include <sys/resource.h>

/* An input, an output and a connection or two. */
#define DESCRIPTORS_PER_LANE 4
#define SPARE_DESCRIPTORS 32
/* Code, libraries and stacks; a sixteenth of --memory is also left for bookkeeping. */
#define PROCESS_BYTES (16 * REC_MIB)
#define LEAST_BUFFER_BYTES (4 * REC_MIB)

size_t rec_memory_for_buffers(uint64_t limit)
{
    uint64_t reserved = PROCESS_BYTES + limit / 16;
    return REC_MAX(limit, reserved + LEAST_BUFFER_BYTES) - reserved;
}

uint64_t rec_memory_limit_for(uint64_t buffer_bytes)
{
    return (buffer_bytes + PROCESS_BYTES) * 16 / 15;
}

uint64_t rec_descriptor_budget(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return REC_UNKNOWN;
    return REC_MAX(limit.rlim_cur, SPARE_DESCRIPTORS + 1) - SPARE_DESCRIPTORS;
}

unsigned rec_context_lanes(const rec_context *context, unsigned streams, size_t lane_bytes)
{
    uint64_t lanes = REC_MAX(context->jobs, streams);
    lanes = REC_MIN(lanes, context->memory_bytes / REC_MAX(lane_bytes, 1));
    lanes = REC_MIN(lanes, rec_descriptor_budget() / DESCRIPTORS_PER_LANE);
    return (unsigned)REC_MAX(lanes, 1);
}
