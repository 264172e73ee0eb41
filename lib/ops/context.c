#include "ops/context.h"

#include "base/alloc.h"

#include <sys/resource.h>

/* An input, an output and a connection or two. */
#define DESCRIPTORS_PER_LANE 4
#define SPARE_DESCRIPTORS 32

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
