/* A job's plan: the command, and how its work is shared out. reckit-jobs(7) has the format. */
#ifndef REC_JOB_PLAN_H
#define REC_JOB_PLAN_H

#include "store/store.h"

#define REC_PLAN_VERSION 2
#define REC_MAX_TASKS 1000000

typedef struct {
    char *id;
    char *tool;
    rec_strings arguments;
    char *directory;                 /* in which the command was given */
    char *root, *key;                /* of the staging area, which holds the plan's master copy */
    char *recipe, *fingerprint;      /* hashes of the options, and of those with the inputs */
    char *side_inputs, *named_files; /* further hashes, which a plan may lack: see job.h */
    char *rules;                     /* a hash of those by which it began; NULL in version 1 */
    uint64_t tasks;
    rec_strings phases;
} rec_plan;

json_object *rec_plan_to_json(const rec_plan *plan);
bool rec_json_is_plan(json_object *json);
/* Free the plan even after a failure. */
REC_MUST rec_status rec_plan_from_json(json_object *json, const char *path, rec_plan *plan,
                                       rec_error *err);
REC_MUST rec_status rec_plan_read(rec_store *store, const char *path, rec_plan *plan,
                                  rec_error *err);
/* Whether they are one job, with one command. */
bool rec_plan_same(const rec_plan *a, const rec_plan *b);
void rec_plan_free(rec_plan *plan);

/* A receipt beside the plan at `path` outlives the staging area, and says that the job is done. */
REC_MUST rec_status rec_plan_write_receipt(rec_store *store, const char *path, const rec_plan *plan,
                                           rec_error *err);
REC_MUST rec_status rec_plan_has_receipt(rec_store *store, const char *path, const rec_plan *plan,
                                         bool *has, rec_error *err);

/* The names in staging start thus: a unit's result, and the mark of a task that is done. */
char *rec_plan_unit_prefix(const char *phase);
char *rec_plan_task_prefix(const rec_plan *plan, const char *phase);
/* Sets done[N] for each file in `staging` named `prefix` and a number N below `count`. */
REC_MUST rec_status rec_plan_find_done(rec_store *store, const char *staging, const char *prefix,
                                       bool *done, size_t count, rec_error *err);
/* Appends the numbers for which `done` is false, as in `0-3,7`. */
void rec_plan_list_missing(const bool *done, size_t count, rec_buf *text);

#endif
