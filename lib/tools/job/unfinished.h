/* What rec-job does: finds unfinished writes, and describes, finishes or clears them. */
#ifndef REC_TOOLS_JOB_UNFINISHED_H
#define REC_TOOLS_JOB_UNFINISHED_H

#include "base/names.h"
#include "job/context.h"
#include "job/plan.h"

typedef enum {
    REC_WRITE_LIVE,       /* a local process holds its lock */
    REC_WRITE_STAGING,    /* no commit was begun; on a store its writer may be alive */
    REC_WRITE_COMMITTING, /* its commit can be finished */
    REC_WRITE_PLANNED,    /* a job, whose commit was not begun */
} rec_write_state;

typedef struct {
    char *root, *key, *staging;
    rec_write_state state;
    bool has_journal;
    rec_plan plan;       /* its id is NULL if it is no job */
    json_object *writer; /* host, pid and start, on a store; or NULL */
} rec_unfinished_write;

typedef struct {
    rec_unfinished_write *writes;
    size_t count;
    rec_uploads uploads; /* to the target's names */
    bool *own_uploads;   /* for each: whether one of the writes began it, or it goes to staging */
    rec_names seen;      /* the staging directories and commits that the search has met */
} rec_unfinished;

/* Sets plan->id to NULL if `target` is no plan. */
REC_MUST rec_status rec_target_read_plan(rec_store *store, const char *target, rec_plan *plan,
                                         rec_error *err);
/* `target` is a file, a set, a directory or a staging area. Free `found` even after a failure. */
REC_MUST rec_status rec_unfinished_find(rec_store *store, const char *target, bool with_uploads,
                                        rec_unfinished *found, rec_error *err);
/* Finds the one job, if it is still there. */
REC_MUST rec_status rec_unfinished_find_plan(rec_store *store, const rec_plan *plan,
                                             rec_unfinished *found, rec_error *err);
void rec_unfinished_free(rec_unfinished *found);

/* For a write that is no job; `finished` is false if it had not begun its commit. */
REC_MUST rec_status rec_unfinished_commit(rec_store *store, const rec_unfinished_write *write,
                                          bool *finished, rec_error *err);
/* Like that, it refuses a live local writer's work. */
REC_MUST rec_status rec_unfinished_abort(rec_store *store, const rec_unfinished_write *write,
                                         rec_error *err);

typedef struct {
    uint64_t tasks_done, units_done;
    rec_buf missing; /* the other tasks, as in 0-3,7 */
} rec_phase_progress;

REC_MUST rec_status rec_unfinished_progress(rec_store *store, const rec_unfinished_write *write,
                                            const char *phase, rec_phase_progress *progress,
                                            rec_error *err);

#endif
