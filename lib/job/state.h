/* What the parts of a job share: job.c opens and closes it, and phase.c runs it. */
#ifndef REC_JOB_STATE_H
#define REC_JOB_STATE_H

#include "job/job.h"
#include "job/plan.h"

#include <pthread.h>
#include <stdatomic.h>

struct rec_job {
    const rec_context *context;
    rec_txn *txn; /* NULL if it writes no files and keeps no results */
    bool writes, durable;
    rec_plan plan; /* its id is NULL until the job has one in staging */
    bool plan_is_new;
    uint64_t recipe;      /* a hash of the options */
    uint64_t fingerprint; /* and of the inputs too */
    uint64_t side_inputs;
    bool names_files;
    rec_short_text named_files; /* their hash; "" unless this process looked at them */
    bool reads_stream;
    atomic_bool made_progress;

    const rec_phase *phase;
    void *self;
    rec_status (*before_phases)(void *self, rec_error *err);
    pthread_mutex_t mutex;
    char **waiting; /* results that came before their turn, as text, which is smaller */
    size_t units, absorbed;
    rec_error absorb_error;
    rec_strings files; /* of a durable job's latest phase: what each unit staged, or "" */
};

/* Reads the master plan, if there is one, and holds a task's or a commit's own plan to it. */
REC_MUST rec_status rec_master_plan_take_up(rec_job *job, bool *finished, rec_error *err);
/* Once the inputs are known: refuses a job that changed, and stores the plan of a new one. */
REC_MUST rec_status rec_master_plan_settle(rec_job *job, const rec_phase *phases, size_t count,
                                           rec_error *err);

/* Runs what is missing of a phase, or of one task's share, if `execute`. Then absorbs, if asked. */
REC_MUST rec_status rec_phase_run(rec_job *job, const rec_phase *phase, bool execute,
                                  bool absorb_all, rec_error *err);
/* After a failed commit: forgets the units whose files were lost, and says how to redo them. */
void rec_phase_forget_lost(const rec_job *job, rec_error *err);

#endif
