#include "txn/recover.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "dataset/shard_name.h"
#include "json/json.h"
#include "store/path.h"
#include "txn/commit.h"
#include "txn/uploads.h"

#include <stdio.h>
#include <stdlib.h>

/* A user who may write a set, but not list uploads, must still get rid of its temporary objects. */
static rec_status sweep_uploads(const rec_area *area, const char *directory, const char *staging,
                                rec_error *err)
{
    rec_error failure = {0};
    rec_status status = rec_uploads_abort_own(area, directory, staging, &failure);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status sweep_scratch(const rec_area *area, const char *staging, bool uploads,
                                rec_error *err)
{
    json_object *note;
    REC_TRY(rec_area_read_note(area, staging, REC_SCRATCH_FILE, &note, err));
    const char *directory = rec_json_text(note, "directory");
    rec_status status = REC_OK;
    if (directory && rec_is_scratch_directory(directory)) {
        status = rec_store_remove_tree(area->store, directory, err);
        if (status == REC_OK && uploads)
            status = sweep_uploads(area, directory, directory, err);
    }
    json_object_put(note);
    return status;
}

rec_status rec_area_sweep(const rec_area *area, const char *staging, bool uploads, rec_error *err)
{
    /* These two go first: neither may outlive the files it speaks of. */
    REC_TRY(rec_area_remove_note(area, staging, REC_PLAN_FILE, err));
    REC_TRY(rec_area_remove_note(area, staging, REC_JOURNAL_FILE, err));
    REC_TRY(sweep_scratch(area, staging, uploads, err));
    if (uploads && !area->traits.has_directories)
        REC_TRY(sweep_uploads(area, area->root, staging, err));
    return rec_store_remove_tree(area->store, staging, err);
}

/* What is left when new files have vanished after old ones were deleted. */
static rec_status hint_by_hand(const rec_journal *journal, const char *advice, rec_error *err)
{
    char *text = rec_format("%s, save what you need, remove each file that has " REC_GUARD_INFIX
                            " in its name, and write it again with --overwrite, after",
                            advice);
    rec_status status = rec_hint_job_command(err, text, "abort", journal->area->path);
    free(text);
    return status;
}

static void advise(const rec_journal *journal, rec_inventory state, bool may_undo, bool is_retry,
                   rec_error *err)
{
    const char *area = journal->area->path;
    if (state.old_is_whole && may_undo && state.new_files == REC_NEW_LOST)
        rec_hint_job_command(err, "the commit cannot be finished; undo it, and then write again",
                             "abort", area);
    else if (state.old_is_whole && may_undo && state.new_files == REC_NEW_IN_UPLOADS && is_retry)
        rec_hint_job_command(err,
                             "the commit is unfinished, and readers get an error; unless you can "
                             "mend the cause for rec-job commit, undo it and write again",
                             "abort", area);
    else if (state.old_is_whole && may_undo)
        rec_hint_job_command(err,
                             "the commit is unfinished, and readers get an error; undo it with "
                             "rec-job abort, or mend the cause and finish it",
                             "commit", area);
    else if (state.new_files == REC_NEW_LOST && !state.old_is_whole)
        hint_by_hand(journal, "neither the old dataset nor the new is whole", err);
    else if (state.new_files == REC_NEW_IN_UPLOADS && !state.old_is_whole)
        hint_by_hand(journal, "if rec-job commit fails like this again", err);
    else
        rec_hint_job_command(err,
                             "the commit is unfinished, and readers get an error; the new data is "
                             "safe, so mend the cause and finish it",
                             "commit", area);
}

void rec_recover_give_up(rec_journal *journal, bool is_retry, rec_error *err)
{
    rec_error ignored = {0};
    rec_inventory state;
    bool may_undo =
        rec_commit_can_undo(journal) ||
        rec_area_remove_note(journal->area, journal->staging, REC_WRITER_FILE, &ignored) == REC_OK;
    if (rec_commit_inventory(journal, &state, &ignored) != REC_OK)
        state = (rec_inventory){.old_is_whole = rec_commit_can_undo(journal)};
    /* What to do about the cause must not give way to what to do about the commit. */
    size_t used = strlen(err->message);
    if (*err->hint)
        snprintf(err->message + used, sizeof err->message - used, "; %s", err->hint);
    *err->hint = 0;
    advise(journal, state, may_undo || state.new_files == REC_NEW_LOST, is_retry, err);
}

/* On a store, a commit that replaces data. Its writer may be alive, and about to delete. */
static rec_status refuse_unless_undoable(rec_journal *journal, bool had_writer, rec_error *err)
{
    rec_inventory state;
    REC_TRY(rec_commit_inventory(journal, &state, err));
    if (state.old_is_whole && (!had_writer || state.new_files == REC_NEW_LOST))
        return REC_OK;
    rec_error_set(err, REC_UNSUPPORTED, "cannot undo the commit in \"%s\": %s", journal->staging,
                  state.old_is_whole ? "its writer may be deleting the old files right now"
                                     : "it has deleted old files");
    if (state.new_files == REC_NEW_LOST)
        return hint_by_hand(journal, "some of the new files are gone too", err);
    if (state.new_files == REC_NEW_IN_UPLOADS && !had_writer)
        return hint_by_hand(journal, "if rec-job commit cannot complete its uploads", err);
    return rec_hint_job_command(err, "finish it with", "commit", journal->area->path);
}

typedef enum {
    NO_WRITER,
    WRITER_MAY_RUN,
    WRITER_WARNED, /* its note is gone, so it can only go on with a commit that is open already */
} writer_state;

static rec_status undo_if_open(const rec_area *area, const char *staging, writer_state writer,
                               rec_error *err)
{
    json_object *json;
    REC_TRY(rec_area_read_note(area, staging, REC_JOURNAL_FILE, &json, err));
    if (!json)
        return REC_OK;
    rec_journal journal = {.area = area, .staging = rec_strdup(staging)};
    bool open = false;
    rec_status status = rec_journal_from_json(&journal, json, err);
    json_object_put(json);
    if (status == REC_OK)
        status = rec_commit_is_open(&journal, &open, err);
    if (status == REC_OK && open && !rec_commit_can_undo(&journal))
        status = refuse_unless_undoable(&journal, writer != NO_WRITER, err);
    if (status == REC_OK && open)
        status = rec_commit_undo(&journal, err);
    else if (status == REC_OK && writer != WRITER_MAY_RUN)
        status = rec_commit_unguard(&journal, err);
    /* Its tokens name its uploads, whatever became of the other notes. */
    rec_journal_keep_files(&journal, status != REC_OK || !open || area->traits.has_directories);
    rec_journal_free(&journal);
    return status;
}

/* Tells rec-job abort that someone may be about to delete. */
static rec_status restore_writer_note(const rec_area *area, const char *staging, rec_error *err)
{
    bool has_writer;
    REC_TRY(rec_area_has_note(area, staging, REC_WRITER_FILE, &has_writer, err));
    if (has_writer)
        return REC_OK;
    json_object *writer = rec_describe_process();
    rec_json_set_bool(writer, REC_WRITER_NOTES_UPLOADS, true);
    rec_status status = rec_area_write_note(area, staging, REC_WRITER_FILE, writer, true, err);
    json_object_put(writer);
    return status;
}

/* See confirm_not_aborted in txn.c. A commit that has just begun needs none of the uploads. */
static rec_status stop_writer(const rec_area *area, const char *staging, rec_error *err)
{
    bool has_writer;
    REC_TRY(rec_area_has_note(area, staging, REC_WRITER_FILE, &has_writer, err));
    REC_TRY(undo_if_open(area, staging, has_writer ? WRITER_MAY_RUN : NO_WRITER, err));
    REC_TRY(rec_uploads_abort_own(area, area->root, staging, err));
    if (!has_writer)
        return REC_OK;
    REC_TRY(rec_area_remove_note(area, staging, REC_WRITER_FILE, err));
    if (undo_if_open(area, staging, WRITER_WARNED, err) == REC_OK)
        return REC_OK;
    rec_error failure = {0};
    if (restore_writer_note(area, staging, &failure) != REC_OK)
        rec_error_prefix(err, "%s", failure.message);
    return err->status;
}

rec_status rec_recover_abort(const rec_area *area, const char *staging, rec_error *err)
{
    REC_TRY(area->traits.has_directories ? undo_if_open(area, staging, NO_WRITER, err)
                                         : stop_writer(area, staging, err));
    return rec_area_sweep(area, staging, true, err);
}

static rec_status finish(const rec_area *area, const char *staging, json_object *json,
                         bool read_back, bool *finished, rec_error *err)
{
    rec_upload_notes *notes = rec_upload_notes_new(area, staging);
    rec_journal journal = {
        .area = area, .staging = rec_strdup(staging), .uploads = rec_upload_notes_log(notes)};
    rec_status status = rec_journal_from_json(&journal, json, err);
    journal.read_back |= read_back;
    if (status == REC_OK && !area->traits.has_directories && !rec_commit_can_undo(&journal))
        status = restore_writer_note(area, staging, err);
    if (status == REC_OK && (status = rec_commit_finish(&journal, finished, err)) != REC_OK) {
        rec_cleanup_begin();
        rec_recover_give_up(&journal, true, err);
        rec_cleanup_end();
    }
    rec_journal_free(&journal);
    rec_upload_notes_free(notes);
    return status;
}

rec_status rec_recover_commit(const rec_area *area, const char *staging, bool read_back,
                              bool *finished, rec_error *err)
{
    json_object *json;
    *finished = false;
    REC_TRY(rec_area_read_note(area, staging, REC_JOURNAL_FILE, &json, err));
    if (!json)
        return REC_OK;
    /* The rest of the files get the encryption and the ACL that their writer asked for. */
    rec_store_options options = *rec_store_get_options(area->store);
    rec_strings headers = {0};
    rec_area as_written = *area;
    rec_status status = REC_OK;
    if (options.headers.count == 0)
        status = rec_journal_read_headers(json, staging, &headers, err);
    options.headers = headers;
    if (headers.count > 0)
        as_written.store = rec_store_new(&options);
    if (status == REC_OK)
        status = finish(&as_written, staging, json, read_back, finished, err);
    if (headers.count > 0)
        rec_store_free(as_written.store);
    rec_strings_free(&headers);
    json_object_put(json);
    return status;
}

rec_status rec_area_has_job(const rec_area *area, bool *has_job, rec_error *err)
{
    return rec_area_has_note(area, area->path, REC_JOB_STAGING "/" REC_PLAN_FILE, has_job, err);
}

rec_status rec_refuse_job_in_commit(const rec_area *area, rec_error *err)
{
    char *staging = rec_path_join(area->path, REC_JOB_STAGING);
    json_object *journal;
    rec_status status = rec_area_read_note(area, staging, REC_JOURNAL_FILE, &journal, err);
    const char *id = rec_json_text(journal, "id");
    if (id && !rec_writer_is_dead(id, staging, rec_lock_get_scope(area->lock))) {
        rec_error_set(err, REC_EXISTS,
                      "another process is committing the job in \"%s\", or died while it did",
                      area->path);
        status = rec_hint_job_command(err, "if it is dead, finish its work", "commit", area->path);
    }
    json_object_put(journal);
    free(staging);
    return status;
}

static rec_status abort_if_dead(const rec_area *area, const char *writer, rec_observer *observer,
                                rec_error *err)
{
    char *staging = rec_path_join(area->path, writer);
    rec_error failure = {0};
    rec_status status = rec_area_refuse_foreign(area, staging, &failure);
    if (status == REC_OK && rec_writer_is_dead(writer, staging, rec_lock_get_scope(area->lock))) {
        rec_log(observer, REC_LOG_NOTE, "clearing what an interrupted write left in \"%s\"",
                area->path);
        status = rec_recover_abort(area, staging, &failure);
    } else if (status == REC_OK && strcmp(writer, REC_JOB_STAGING) != 0) {
        rec_log(observer, REC_LOG_NOTE,
                "no lock tells whether the writer of \"%s\" is dead; if it is, rec-job abort "
                "clears its files",
                staging);
    }
    /* If it is in the middle of a commit, its guard keeps us out. */
    if (status == REC_DENIED)
        rec_log(observer, REC_LOG_NOTE, "leaving what another write left: %s", failure.message);
    free(staging);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

rec_status rec_recover_area(const rec_area *area, rec_observer *observer, rec_error *err)
{
    rec_strings writers = {0};
    bool has_job = false;
    rec_status status = rec_area_list(area, &writers, err);
    if (status == REC_OK && writers.count > 0)
        status = rec_area_has_job(area, &has_job, err);
    for (size_t i = 0; status == REC_OK && i < writers.count; i++)
        if (!has_job || strcmp(writers.items[i], REC_JOB_STAGING) != 0)
            status = abort_if_dead(area, writers.items[i], observer, err);
    rec_strings_free(&writers);
    return status;
}
