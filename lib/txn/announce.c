/* A store has no locks, so there a writer proves its permissions, and leaves a note of itself. */
#include "base/alloc.h"
#include "store/path.h"
#include "txn/state.h"
#include "json/json.h"

#include <stdlib.h>

#define STAGE_ASIDE "stage_aside"

static json_object *list_claims(const rec_claims *claims)
{
    json_object *names = rec_json_new_paths(&claims->files);
    for (size_t i = 0; i < claims->set_count; i++) {
        const rec_set_name *set = &claims->sets[i];
        char *owned[] = {rec_set_key(set), rec_manifest_path(set->stem),
                         rec_second_manifest_path(set)};
        for (size_t j = 0; j < REC_COUNT(owned); j++) {
            rec_json_push(names, rec_json_new_path(owned[j]));
            free(owned[j]);
        }
    }
    return names;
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

static rec_status read_note(const rec_txn *txn, json_object **writer, rec_error *err)
{
    return rec_area_read_note(&txn->area, txn->journal.staging, REC_WRITER_FILE, writer, err);
}

/* A task has no claims of its own, and goes by what the job's planner found. */
static rec_status follow_note(rec_txn *txn, rec_error *err)
{
    json_object *writer;
    REC_TRY(read_note(txn, &writer, err));
    txn->stage_aside |= rec_json_bool(writer, STAGE_ASIDE);
    rec_upload_notes_set_claims(txn->upload_notes,
                                rec_json_get(writer, REC_WRITER_CLAIMS, json_type_array));
    json_object_put(writer);
    return REC_OK;
}

static rec_status write_note(rec_txn *txn, rec_error *err)
{
    json_object *earlier = NULL;
    if (txn->options.durable)
        REC_TRY(read_note(txn, &earlier, err));
    json_object *writer = rec_describe_process();
    rec_json_set_bool(writer, STAGE_ASIDE, txn->stage_aside);
    rec_json_set_bool(writer, REC_WRITER_NOTES_UPLOADS,
                      !earlier || rec_json_bool(earlier, REC_WRITER_NOTES_UPLOADS));
    rec_json_set(writer, REC_WRITER_CLAIMS, list_claims(&txn->claims));
    rec_status status =
        rec_area_write_note(&txn->area, txn->journal.staging, REC_WRITER_FILE, writer, true, err);
    json_object_put(writer);
    json_object_put(earlier);
    return status;
}

/* Deleting what does not exist is checked like any other deletion, and does no harm. */
static rec_status delete_nothing(const rec_txn *txn, rec_error *err)
{
    const rec_area *area = &txn->area;
    char *nothing = rec_format(
        "%s.%s", txn->claims.set_count > 0 ? txn->claims.sets[0].stem : area->key, txn->journal.id);
    char *path = rec_path_join(area->root, nothing);
    rec_status status = rec_store_remove(area->store, path, err);
    free(path);
    free(nothing);
    return status;
}

/* Reading the note back proves that what we write can be read, under a KMS key too. */
static rec_status introduce(rec_txn *txn, rec_error *err)
{
    REC_TRY(look_at_other_writers(txn, err));
    REC_TRY(delete_nothing(txn, err));
    txn->staging_used = true;
    REC_TRY(write_note(txn, err));
    return follow_note(txn, err);
}

/*
 * Whether the commit would cost old bytes before every new one is safe. One file that takes
 * another's place in one request does not, unless it is yet to be read back.
 */
static bool endangers_old_data(const rec_txn *txn)
{
    const rec_claims *claims = &txn->claims;
    bool one_step =
        !rec_claims_need_guards(claims) && claims->files.count == 1 && !txn->options.read_back;
    return claims->old.count + claims->to_retire.count > 0 ||
           (claims->replaced.count > 0 && !one_step);
}

/* To begin, complete and look up an upload; or for the steps in commit.h. */
unsigned rec_txn_requests_per_file(const rec_txn *txn)
{
    return endangers_old_data(txn) ? 8 : 3;
}

static rec_status announce(rec_txn *txn, rec_error *err)
{
    txn->stage_aside |= endangers_old_data(txn);
    if (txn->announced)
        return REC_OK;
    if (rec_claims_need_guards(&txn->claims) || txn->options.durable || txn->stage_aside) {
        REC_TRY(txn->options.shared ? follow_note(txn, err) : introduce(txn, err));
        rec_upload_notes_allow(txn->upload_notes);
        txn->announced = true;
    } else if (!rec_upload_notes_have_claims(txn->upload_notes)) {
        json_object *claims = list_claims(&txn->claims);
        rec_upload_notes_set_claims(txn->upload_notes, claims);
        json_object_put(claims);
    }
    return REC_OK;
}

rec_status rec_txn_announce(rec_txn *txn, rec_error *err)
{
    if (txn->area.lock)
        return rec_txn_shield(txn, err);
    if (txn->area.traits.has_directories || txn->options.dry_run)
        return REC_OK;
    pthread_mutex_lock(&txn->mutex);
    rec_status status = announce(txn, err);
    pthread_mutex_unlock(&txn->mutex);
    if (status == REC_DENIED)
        rec_error_prefix(err, "a set of shards, a job, or replacing several files needs permission "
                              "to list, read, write and delete");
    return status;
}

rec_status rec_txn_confirm_not_aborted(const rec_txn *txn, rec_error *err)
{
    bool exists = true;
    if (txn->announced)
        REC_TRY(rec_area_has_writer(&txn->area, txn->journal.staging, &exists, err));
    if (exists)
        return REC_OK;
    rec_error_set(err, REC_NOT_FOUND,
                  "will not delete the old data: rec-job abort has discarded what this write "
                  "staged in \"%s\"",
                  txn->area.path);
    return rec_hint(err, "run the command again");
}
