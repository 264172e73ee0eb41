#include "job/context.h"

#include "base/alloc.h"

#include <sys/resource.h>

/* An input, an output and a connection or two. */
#define DESCRIPTORS_PER_WORKER 4
#define SPARE_DESCRIPTORS 32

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
    workers = REC_MIN(workers, rec_budget_left() / REC_MAX(worker_bytes, 1));
    workers = REC_MIN(workers, rec_descriptor_budget() / DESCRIPTORS_PER_WORKER);
    return (unsigned)REC_MAX(workers, 1);
}
