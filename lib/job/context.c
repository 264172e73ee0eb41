#include "job/context.h"

#include "base/alloc.h"

#include <sys/resource.h>

/* An input, an output and a connection or two. */
#define DESCRIPTORS_PER_WORKER 4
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

unsigned rec_context_workers(const rec_context *context, unsigned streams, size_t worker_bytes)
{
    uint64_t workers = REC_MAX(context->jobs, streams);
    workers = REC_MIN(workers, context->memory_bytes / REC_MAX(worker_bytes, 1));
    workers = REC_MIN(workers, rec_descriptor_budget() / DESCRIPTORS_PER_WORKER);
    return (unsigned)REC_MAX(workers, 1);
}
