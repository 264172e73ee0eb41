/*
 * A job is a list of phases, each made of numbered units that give the same result whoever runs
 * them. A plain run keeps the results in memory. --resume and --plan keep them in the staging
 * area, where any process can pick them up. An operation is written once for all modes:
 *
 *   rec_job_open -> find the inputs, rec_job_add_input... -> claim outputs in rec_job_txn
 *                -> rec_job_run -> if `ready`: add metadata, rec_job_commit
 */
#ifndef REC_JOB_JOB_H
#define REC_JOB_JOB_H

#include "dataset/dataset.h"
#include "job/context.h"
#include "txn/txn.h"

typedef struct rec_job rec_job;

/* Where the share `part` of `parts` equal ones starts: floor(total * part / parts). */
static inline uint64_t rec_share_of(uint64_t total, uint64_t part, uint64_t parts)
{
    return (uint64_t)((unsigned __int128)total * part / parts);
}

/* What a phase is about to do, given the phases before it. */
typedef struct {
    size_t units;         /* may be 0 */
    unsigned workers;     /* calls of `run` at once */
    bool contiguous;      /* each worker gets one run of neighbouring units, not one unit a call */
    uint64_t total_bytes; /* for progress; may be REC_UNKNOWN */
} rec_phase_size;

typedef struct {
    const char *name;
    rec_status (*prepare)(void *self, rec_phase_size *size, rec_error *err);
    /* Does the units, which ascend, and calls rec_job_finish_unit for each. */
    rec_status (*run)(void *self, const size_t *units, size_t count, rec_error *err);
    /*
     * Gets every unit's result, in order, before the next phase is prepared. It is borrowed, and
     * untrusted: it may come from a file. Calls come one at a time, perhaps while others run.
     */
    rec_status (*absorb)(void *self, size_t unit, json_object *result, rec_error *err);
} rec_phase;

/*
 * Takes root, key, new_directory and hold_bytes from `place`, and the rest from the context.
 * `place` is NULL for a job that writes no files. Sets *job to NULL if an interrupted commit of
 * this very job was all that was left, and is now done.
 */
REC_MUST rec_status rec_job_open(const rec_context *context, const rec_txn_options *place,
                                 rec_job **job, rec_error *err);
/* For a job that writes no files, but may leave a report of a failure: vets the plan first. */
REC_MUST rec_status rec_job_check_plan(const rec_context *context, rec_error *err);
rec_txn *rec_job_txn(rec_job *job);
/* Whether results outlive this process. */
bool rec_job_is_durable(const rec_job *job);
/* A job refuses to go on once any of its inputs differs. `info` may be NULL for a mere fact. */
void rec_job_add_input(rec_job *job, const char *path, const rec_file_info *info);
/* The same for a shard, with what its manifest and TFDS's info say of it. */
void rec_job_add_shard(rec_job *job, const rec_input *file);
/* The same for what else shapes the result: a file's name and info, or a mere fact. */
void rec_job_add_side_input(rec_job *job, const char *text, const rec_file_info *info);
/*
 * Names a rule that shapes this job's units, and that some earlier release lacked. Units that were
 * done under other rules are never used. --resume and --plan then begin anew. The tasks of a plan
 * keep their units under other names, and the commit does those that are missing.
 */
void rec_job_add_rule(rec_job *job, const char *text);
/* After the rules: whether this is a task or the commit of a plan that had other rules. */
bool rec_job_is_redone(const rec_job *job);
/*
 * Says that rows name further files. Finding those takes a pass over the rows, which a plain run
 * and a task are spared. If this returns true, make that pass and set the hash of their versions.
 */
bool rec_job_expect_named_files(rec_job *job);
void rec_job_set_named_files(rec_job *job, uint64_t hash);
/* Of the inputs and options; equal for two runs that would write the same. "" if unknown. */
rec_short_text rec_job_fingerprint(const rec_job *job);
/* After the rules: whether an earlier process left this job unfinished, and it goes on. */
bool rec_job_was_begun(const rec_job *job);
/* Whether that process gave it this phase. A job must keep the phases that it began with. */
bool rec_job_has_phase(const rec_job *job, const char *name);

/* Has rec_job_run call this with its `self` once staging is ready, even when it only plans. */
void rec_job_before_phases(rec_job *job, rec_status (*hook)(void *self, rec_error *err));
/* `ready` says that every result was absorbed, so that the caller should finish the job. */
REC_MUST rec_status rec_job_run(rec_job *job, const rec_phase *phases, size_t count, void *self,
                                bool *ready, rec_error *err);
/* From any worker. Consumes `result`, and any `*staged`: a file to commit as `name`. */
REC_MUST rec_status rec_job_finish_unit(rec_job *job, size_t unit, json_object *result,
                                        const char *name, rec_staged **staged, rec_error *err);
/* Fails because what an earlier process kept, such as "index", cannot be right. */
rec_status rec_job_fail_damaged(const rec_job *job, const char *what, rec_error *err);
/* Publishes, and clears the job's state. One that writes no files keeps it, to report again. */
REC_MUST rec_status rec_job_commit(rec_job *job, rec_error *err);
void rec_job_free(rec_job *job);

#endif
