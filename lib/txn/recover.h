/* Deals with what a dead writer left in one staging directory. The caller holds the area's lock. */
#ifndef REC_TXN_RECOVER_H
#define REC_TXN_RECOVER_H

#include "txn/journal.h"

/* Removes a staging directory and its scratch files; with `uploads`, its writer's uploads too. */
REC_MUST rec_status rec_area_sweep(const rec_area *area, const char *staging, bool uploads,
                                   rec_error *err);
/*
 * After a failure that leaves a commit unfinished: gives it up, so that rec-job abort may undo it
 * if the old data is whole, and sets the hint to the command that now leads to a whole dataset.
 * An upload can fail for good, so once rec-job commit has tried it again, that command is abort.
 */
void rec_recover_give_up(rec_journal *journal, bool is_retry, rec_error *err);
/* Undoes its commit if that is open, and clears the directory. */
REC_MUST rec_status rec_recover_abort(const rec_area *area, const char *staging, rec_error *err);
/* Finishes its commit, if it had begun one. The directory is left to sweep. */
REC_MUST rec_status rec_recover_commit(const rec_area *area, const char *staging, bool read_back,
                                       bool *finished, rec_error *err);
/* In a locked local area, aborts the work of each writer that is proven dead; never a job's. */
REC_MUST rec_status rec_recover_area(const rec_area *area, rec_observer *observer, rec_error *err);
/* In a locked local area, fails if the job there has begun a commit that may still be running. */
REC_MUST rec_status rec_refuse_job_in_commit(const rec_area *area, rec_error *err);
REC_MUST rec_status rec_area_has_job(const rec_area *area, bool *has_job, rec_error *err);

#endif
