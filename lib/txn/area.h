/*
 * Where unfinished writes lie. ROOT/_rec/KEY.staging is an area: it holds the lock, and one staging
 * directory for each writer. Whatever is found there is untrusted.
 */
#ifndef REC_TXN_AREA_H
#define REC_TXN_AREA_H

#include "store/bookkeeping.h"
#include "store/directory.h"
#include "store/lock.h"
#include "store/staged.h"

#define REC_JOB_STAGING "job"           /* a durable writer's directory; others have random names */
#define REC_PLAN_FILE "plan.json"       /* while it exists, only rec-job clears the directory */
#define REC_JOURNAL_FILE "commit.json"  /* what the commit will do */
#define REC_WRITER_FILE "writer.json"   /* who is writing, where no lock may tell */
#define REC_SCRATCH_FILE "scratch.json" /* where scratch files lie, if elsewhere */

typedef struct {
    rec_store *store;
    rec_store_traits traits;
    char *root, *key, *path;
    rec_lock *lock;
    mode_t root_mode; /* for a root that locking makes; 0 for the default */
    char *first_made; /* the highest directory that locking had to make */
} rec_area;

REC_MUST rec_status rec_area_open(rec_store *store, const char *root, const char *key,
                                  rec_area *area, rec_error *err);
/* REC_EXISTS if a live writer holds it. Where there are no locks, as on a store, it succeeds. */
REC_MUST rec_status rec_area_lock(rec_area *area, bool shared, rec_error *err);
/* The start of a REC_WRITER_FILE: this process, its host, and the time. */
json_object *rec_describe_process(void);
/*
 * In a sticky directory nobody may touch another user's files, so another user's journal must not
 * make us move ours. Fails with REC_DENIED if `staging` is another user's there.
 */
REC_MUST rec_status rec_area_refuse_foreign(const rec_area *area, const char *staging,
                                            rec_error *err);
bool rec_is_local_link(const char *path);
/* The names of its staging directories. */
REC_MUST rec_status rec_area_list(const rec_area *area, rec_strings *writers, rec_error *err);
/* Reads one of a staging directory's notes; *json is NULL if there is none. */
REC_MUST rec_status rec_area_read_note(const rec_area *area, const char *staging, const char *name,
                                       json_object **json, rec_error *err);
REC_MUST rec_status rec_area_write_note(const rec_area *area, const char *staging, const char *name,
                                        json_object *json, bool replace, rec_error *err);
REC_MUST rec_status rec_area_remove_note(const rec_area *area, const char *staging,
                                         const char *name, rec_error *err);
REC_MUST rec_status rec_area_has_note(const rec_area *area, const char *staging, const char *name,
                                      bool *has, rec_error *err);
/* A new directory name for scratch files below `temp`, of a form that sweeping accepts. */
char *rec_scratch_directory(const char *temp);
bool rec_is_scratch_directory(const char *path);
/* Sets the hint `ADVICE: rec-job VERB TARGET`, quoted for a shell. Returns the error's status. */
rec_status rec_hint_job_command(rec_error *err, const char *advice, const char *verb,
                                const char *target);
/* Unlocks, and removes the directories that are left empty. */
void rec_area_close(rec_area *area);

#endif
