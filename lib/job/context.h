/* What every operation gets from its command: the stores, the limits and the common options. */
#ifndef REC_JOB_CONTEXT_H
#define REC_JOB_CONTEXT_H

#include "base/budget.h"
#include "store/store.h"

typedef enum {
    REC_JOB_ONCE,   /* the whole job, now, keeping nothing */
    REC_JOB_RESUME, /* the whole job, keeping each finished unit */
    REC_JOB_PLAN,   /* only write the plan */
    REC_JOB_TASK,   /* one task's share of one phase */
    REC_JOB_COMMIT, /* only gather the units and finish */
} rec_job_mode;

/* How rec-job has a tool do one step of its plan: the value is `commit` or `TASK:PHASE`. */
#define REC_JOB_STEP_OPTION "step-of-job"

typedef struct {
    rec_job_mode mode;
    const char *plan;
    uint64_t tasks, task;
    const char *phase;
    const char *tool;
    rec_strings arguments; /* what a task needs to run the same command */
    rec_strings recipe;    /* those options that shape the result */
    rec_strings reports;   /* those that name a file to write beside it, as --NAME=PATH */
    rec_strings texts;     /* those whose value is no path, and so holds no credential */
} rec_job_options;

typedef struct {
    rec_store *input, *output;
    rec_observer *observer;
    unsigned jobs;
    bool overwrite, dry_run, read_back;
    bool allow_empty; /* an input without records is no fault */
    rec_job_options job;
} rec_context;

/* How many files to work on at once: by CPUs, by a store's latency, and by what memory allows. */
unsigned rec_context_workers(const rec_context *context, unsigned streams, size_t worker_bytes);

/* The usual soft limit of 1024 is for programs that call select(), which none of ours does. */
void rec_raise_descriptor_limit(void);
/* How many files may be open at once, leaving some for the process itself. */
uint64_t rec_descriptor_budget(void);

/* What --dry-run prints. Figures are REC_UNKNOWN where the input does not tell. */
typedef struct {
    uint64_t shards, records, bytes, memory_bytes, scratch_bytes, requests;
    bool approximate;
} rec_estimate;

#endif
