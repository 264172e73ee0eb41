/* A store has no locks, so there a writer proves its permissions, and leaves a note of itself. */
#include "base/alloc.h"
#include "base/json.h"
#include "dataset/txn/state.h"
#include "store/path.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static json_object *describe_writer(const rec_claims *claims)
{
    char host[256] = "", started[32];
    struct tm now;
    gethostname(host, sizeof host - 1);
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &now));
    json_object *writer = rec_json_object();
    rec_json_set_text(writer, "host", host);
    rec_json_set_count(writer, "pid", (uint64_t)getpid());
    rec_json_set_text(writer, "started", started);
    json_object *names = rec_json_set(writer, "claims", rec_json_new_paths(&claims->files));
    for (size_t i = 0; i < claims->set_count; i++) {
        char *key = rec_set_key(&claims->sets[i]);
        char *manifest = rec_manifest_path(claims->sets[i].stem);
        rec_json_push(names, rec_json_new_path(key));
        rec_json_push(names, rec_json_new_path(manifest));
        free(manifest);
        free(key);
    }
    return writer;
}

static rec_status look_at_other_writers(rec_txn *txn, rec_error *err)
{
    rec_strings writers = {0};
    rec_status status = rec_area_list(&txn->area, &writers, err);
    bool job = rec_strings_contain(&writers, REC_JOB_STAGING);
    if (status == REC_OK && job)
        status = rec_txn_refuse_to_pass_job(txn, err);
    if (status == REC_OK && writers.count > (size_t)job)
        rec_log(txn->options.observer, REC_LOG_NOTE,
                "another write to this destination is under way or was interrupted; `rec-job list` "
                "on \"%s\" shows it",
                txn->area.path);
    rec_strings_free(&writers);
    return status;
}

static rec_status prove_permissions(rec_txn *txn, rec_error *err)
{
    const rec_area *area = &txn->area;
    const char *staging = txn->journal.staging;
    /* Deleting what does not exist is checked like any other deletion, and does no harm. */
    char *nothing = rec_format(
        "%s.%s", txn->claims.set_count > 0 ? txn->claims.sets[0].stem : area->key, txn->journal.id);
    char *probe = rec_path_join(area->root, nothing);
    json_object *written = describe_writer(&txn->claims), *read = NULL;
    rec_status status = look_at_other_writers(txn, err);
    if (status == REC_OK)
        status = rec_store_remove(area->store, probe, err);
    txn->staging_used = txn->staging_used || status == REC_OK;
    if (status == REC_OK)
        status = rec_area_write_note(area, staging, REC_WRITER_FILE, written, true, err);
    if (status == REC_OK)
        status = rec_area_read_note(area, staging, REC_WRITER_FILE, &read, err);
    if (status == REC_DENIED)
        rec_error_prefix(
            err, "a set of shards, or a job, needs permission to list, read, write and delete");
    json_object_put(read);
    json_object_put(written);
    free(probe);
    free(nothing);
    return status;
}

rec_status rec_txn_announce(rec_txn *txn, rec_error *err)
{
    const rec_txn_options *options = &txn->options;
    if (txn->area.traits.has_directories || options->shared || options->dry_run)
        return REC_OK;
    pthread_mutex_lock(&txn->mutex);
    rec_status status = REC_OK;
    if (!txn->announced && (rec_claims_need_guards(&txn->claims) || options->durable)) {
        status = prove_permissions(txn, err);
        txn->announced = status == REC_OK;
    }
    pthread_mutex_unlock(&txn->mutex);
    return status;
}

/* A job may last longer than a bucket's lifecycle rule lets an upload stay open. */
static rec_status confirm_uploads(const rec_journal *journal, rec_error *err)
{
    char *prefix = rec_path_join(journal->area->root, "");
    rec_uploads uploads = {0};
    rec_names open = {0};
    rec_error failure = {0};
    rec_status status = rec_store_list_uploads(journal->area->store, prefix, &uploads, &failure);
    for (size_t i = 0; i < uploads.count; i++)
        rec_names_add(&open, rec_view_text(uploads.items[i].path));
    for (size_t i = 0; status == REC_OK && i < journal->count; i++) {
        char *path = rec_path_join(journal->area->root, journal->files[i].name);
        json_object *token = rec_staged_save(journal->files[i].staged);
        if (rec_json_text(token, "upload") &&
            rec_names_find(&open, rec_view_text(path)) == REC_NAME_ABSENT) {
            status = rec_fail(
                &failure, REC_NOT_FOUND,
                "will not delete the old data: the upload of \"%s\" was aborted, or has expired",
                path);
            rec_hint_job_command(&failure, "run the job afresh, after", "abort",
                                 journal->area->path);
        }
        json_object_put(token);
        free(path);
    }
    rec_names_free(&open);
    rec_uploads_free(&uploads);
    free(prefix);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

rec_status rec_txn_confirm_staged(const rec_txn *txn, rec_error *err)
{
    if (!txn->announced)
        return REC_OK;
    char *note = rec_path_join(txn->journal.staging, REC_WRITER_FILE);
    bool exists;
    rec_status status = rec_store_exists(txn->area.store, note, &exists, err);
    free(note);
    REC_TRY(status);
    if (exists)
        return txn->options.durable ? confirm_uploads(&txn->journal, err) : REC_OK;
    rec_error_set(err, REC_NOT_FOUND,
                  "will not delete the old data: rec-job abort has discarded what this write "
                  "staged in \"%s\"",
                  txn->area.path);
    return rec_hint(err, "run the command again");
}
