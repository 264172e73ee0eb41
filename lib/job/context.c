#include "job/context.h"

#include "base/alloc.h"

#include <sys/resource.h>

/* An input, an output and a connection or two. */
#define DESCRIPTORS_PER_WORKER 4
#define AMPLE_DESCRIPTORS ((rlim_t)1 << 17)
#define SPARE_DESCRIPTORS 32

void rec_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= AMPLE_DESCRIPTORS)
        return;
    limit.rlim_cur = REC_MIN(limit.rlim_max, AMPLE_DESCRIPTORS);
    /* If it fails, the budget follows the limit as it was. */
    (void)setrlimit(RLIMIT_NOFILE, &limit);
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
    workers = REC_MIN(workers, rec_budget_left() / REC_MAX(worker_bytes, 1));
    workers = REC_MIN(workers, rec_descriptor_budget() / DESCRIPTORS_PER_WORKER);
    return (unsigned)REC_MAX(workers, 1);
}
