#include "dataset/txn/recover.h"

#include "base/alloc.h"
#include "dataset/txn/commit.h"
#include "store/path.h"

#include <stdlib.h>

static rec_status undo_if_open(rec_journal *journal, rec_error *err)
{
    bool open;
    REC_TRY(rec_commit_is_open(journal, &open, err));
    if (!open)
        return rec_commit_unguard(journal, err);
    if (rec_commit_can_undo(journal))
        return rec_commit_undo(journal, err);
    rec_error_set(err, REC_UNSUPPORTED,
                  "cannot undo the commit in \"%s\": it may have deleted old shards already",
                  journal->staging);
    return rec_hint_job_command(err, "finish it with", "commit", journal->area->path);
}

rec_status rec_recover_abort(const rec_area *area, const char *staging, rec_error *err)
{
    rec_journal journal;
    bool found;
    rec_status status = rec_journal_load(area, staging, &journal, &found, err);
    if (status == REC_OK && found)
        status = undo_if_open(&journal, err);
    rec_journal_free(&journal);
    return status == REC_OK ? rec_area_sweep(area, staging, true, err) : status;
}

rec_status rec_recover_commit(const rec_area *area, const char *staging, bool *finished,
                              rec_error *err)
{
    rec_journal journal;
    bool found;
    *finished = false;
    rec_status status = rec_journal_load(area, staging, &journal, &found, err);
    if (status == REC_OK && found)
        status = rec_commit_finish(&journal, finished, err);
    rec_journal_free(&journal);
    return status;
}

rec_status rec_area_has_job(const rec_area *area, bool *has_job, rec_error *err)
{
    char *plan = rec_path_join(area->path, REC_JOB_STAGING "/" REC_PLAN_FILE);
    rec_status status = rec_store_exists(area->store, plan, has_job, err);
    free(plan);
    return status;
}

rec_status rec_recover_area(const rec_area *area, rec_observer *observer, rec_error *err)
{
    rec_strings writers = {0};
    bool has_job = false;
    rec_status status = rec_area_list(area, &writers, err);
    if (status == REC_OK && writers.count > 0)
        status = rec_area_has_job(area, &has_job, err);
    for (size_t i = 0; status == REC_OK && i < writers.count; i++) {
        if (has_job && strcmp(writers.items[i], REC_JOB_STAGING) == 0)
            continue;
        char *staging = rec_path_join(area->path, writers.items[i]);
        rec_log(observer, REC_LOG_NOTE, "clearing what an interrupted write left in \"%s\"",
                area->path);
        status = rec_recover_abort(area, staging, err);
        free(staging);
    }
    rec_strings_free(&writers);
    return status;
}
