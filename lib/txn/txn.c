/* One writer's way through a transaction: it takes the area, stages files, and commits them. */
#include "txn/txn.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "dataset/side_files.h"
#include "json/json.h"
#include "store/headers.h"
#include "store/path.h"
#include "txn/commit.h"
#include "txn/guard.h"
#include "txn/modes.h"
#include "txn/recover.h"
#include "txn/uploads.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define STAGE_ASIDE "stage_aside"
#define LOCK_RETRY_MS 200
/* Of an area that is only ever locked. */
#define TURN_KEY "%shared"
#define TURN_RETRY_MS 10
/*
 * A file held in memory takes one request in place of three, but a commit that dies with it can
 * only be undone. That pays only for many shards.
 */
#define SHARDS_WORTH_HOLDING 64

struct rec_txn {
    rec_txn_options options; /* without its strings */
    char *new_directory;
    rec_area area;
    rec_area turn;
    rec_manifest expected, shared; /* their side files */
    char *scratch;
    bool keep_staging;
    rec_source_modes modes;

    pthread_mutex_t mutex;
    rec_claims *claims;
    rec_journal journal;
    bool shielded; /* the local staging directory has been made fit for the claims */
    bool announced;
    bool stage_aside;  /* on a store, files become finished objects, since old ones are at stake */
    bool staging_used; /* on a store, where finding out would take requests */
    size_t hold_left;
    rec_upload_notes *upload_notes;
    rec_strings lost;
};

void rec_txn_place(const char *stem, char **root, char **key)
{
    const char *mark = strstr(stem, "{split}");
    char *fixed = mark ? rec_strndup(stem, (size_t)(mark - stem)) : rec_strdup(stem);
    *root = rec_path_directory(fixed);
    *key = rec_strdup(stem + (rec_path_base(fixed) - fixed));
    for (char *slash = *key; (slash = strchr(slash, '/'));)
        *slash = '%';
    free(fixed);
}

static rec_status lock_area(rec_txn *txn, rec_error *err)
{
    for (bool first = true;; first = false) {
        rec_error failure = {0};
        if (rec_area_lock(&txn->area, txn->options.shared, &failure) != REC_EXISTS ||
            !txn->options.wait)
            return rec_error_copy(err, &failure);
        if (first)
            rec_log(txn->options.observer, REC_LOG_NOTE, "waiting: %s", failure.message);
        REC_TRY(rec_sleep_ms(LOCK_RETRY_MS, err));
    }
}

/* Fails if the area holds a job's progress, unless this writer is that job. */
static rec_status refuse_to_pass_job(const rec_txn *txn, rec_error *err)
{
    bool has_job = false;
    if (!txn->options.durable)
        REC_TRY(rec_area_has_job(&txn->area, &has_job, err));
    if (!has_job)
        return REC_OK;
    rec_error_set(
        err, REC_EXISTS,
        "an unfinished job is writing to this destination, and keeps its progress in \"%s\"",
        txn->area.path);
    return rec_hint_job_command(err, "go on with it (--resume, or rec-job), or discard it", "abort",
                                txn->area.path);
}

static void name_writer(rec_txn *txn)
{
    rec_journal *journal = &txn->journal;
    const rec_lock *lock = txn->area.lock;
    rec_short_text id = lock ? rec_writer_id(rec_lock_get_scope(lock)) : rec_random_id();
    snprintf(journal->id, sizeof journal->id, "%s", id.text);
    journal->staging =
        rec_path_join(txn->area.path, txn->options.durable ? REC_JOB_STAGING : journal->id);
    txn->upload_notes = rec_upload_notes_new(&txn->area, journal->staging);
    journal->uploads = rec_upload_notes_log(txn->upload_notes);
}

/* Shows this writer at once to those whom its lock does not reach. */
static rec_status make_staging(rec_txn *txn, rec_error *err)
{
    txn->keep_staging = false;
    REC_TRY(rec_directory_make(txn->journal.staging, err));
    if (rec_lock_get_scope(txn->area.lock).all_machines)
        return REC_OK;
    json_object *writer = rec_describe_process();
    rec_status status =
        rec_area_write_note(&txn->area, txn->journal.staging, REC_WRITER_FILE, writer, true, err);
    json_object_put(writer);
    return status;
}

/* Or a commit would fail at that, after the old data is gone, however often it is tried. */
static rec_status refuse_unreadable_class(const rec_txn *txn, rec_error *err)
{
    const rec_strings *headers = &rec_store_get_options(txn->area.store)->headers;
    if (!txn->options.read_back || txn->area.traits.has_directories ||
        !rec_headers_any(headers, rec_header_archives))
        return REC_OK;
    return rec_fail(err, REC_USAGE, "--read-back cannot read objects of an archive storage class");
}

/* A writer that was killed in its turn has left the lock, which goes with its last holder. */
static void clear_turn(const rec_txn *txn)
{
    rec_area turn;
    rec_error ignored = {0};
    bool exists = false;
    if (rec_area_open(txn->area.store, txn->area.root, TURN_KEY, &turn, &ignored) == REC_OK &&
        rec_store_exists(turn.store, turn.path, &exists, &ignored) == REC_OK && exists &&
        rec_area_lock(&turn, false, &ignored) != REC_OK)
        rec_error_clear(&ignored);
    rec_area_close(&turn);
}

static rec_status take_area(rec_txn *txn, rec_error *err)
{
    REC_TRY(refuse_unreadable_class(txn, err));
    if (!txn->options.dry_run)
        REC_TRY(lock_area(txn, err));
    name_writer(txn);
    REC_TRY(rec_area_refuse_foreign(&txn->area, txn->journal.staging, err));
    if (!txn->area.lock || txn->options.shared)
        return REC_OK;
    clear_turn(txn);
    REC_TRY(rec_recover_area(&txn->area, txn->options.observer, err));
    /* Only the steps of rec-job wait, and it takes the user's word that a writer is dead. */
    if (txn->options.durable)
        return txn->options.wait ? REC_OK : rec_refuse_job_in_commit(&txn->area, err);
    REC_TRY(refuse_to_pass_job(txn, err));
    return make_staging(txn, err);
}

rec_status rec_txn_begin(rec_store *store, const rec_txn_options *options, rec_txn **txn,
                         rec_error *err)
{
    rec_txn *self = rec_alloc(1, sizeof *self);
    pthread_mutex_init(&self->mutex, NULL);
    self->options = *options;
    self->options.root = self->options.key = self->options.new_directory = NULL;
    self->new_directory = options->new_directory ? rec_strdup(options->new_directory) : NULL;
    self->hold_left = options->durable ? 0 : options->hold_bytes;
    self->keep_staging = true; /* until the area is ours */
    self->claims = rec_claims_new(&self->area, options->overwrite, options->observer);
    self->journal = (rec_journal){.area = &self->area, .read_back = options->read_back};

    rec_status status = rec_area_open(store, options->root, options->key, &self->area, err);
    self->area.root_mode = options->root_mode;
    if (status == REC_OK)
        status = take_area(self, err);
    *txn = status == REC_OK ? self : NULL;
    if (status == REC_OK)
        self->keep_staging = options->durable || options->dry_run;
    else
        rec_txn_free(self);
    return status;
}

rec_status rec_txn_claim_set(rec_txn *txn, const rec_set_name *set, rec_error *err)
{
    if (!set->is_set)
        return rec_txn_claim_file(txn, set->stem, err);
    REC_TRY(rec_journal_check_name(&txn->area, set->stem, err));
    return txn->options.shared ? REC_OK : rec_claims_add_set(txn->claims, set, err);
}

rec_status rec_txn_claim_file(rec_txn *txn, const char *name, rec_error *err)
{
    if (txn->options.durable || rec_claims_summarize(txn->claims).needs_guards)
        REC_TRY(rec_journal_check_name(&txn->area, name, err));
    return txn->options.shared ? REC_OK : rec_claims_add_file(txn->claims, name, err);
}

rec_status rec_txn_name_manifest(rec_txn *txn, const rec_set_name *set, char **name, rec_error *err)
{
    return rec_claims_name_manifest(txn->claims, set, name, err);
}

void rec_txn_bind(rec_txn *txn, const char *name)
{
    rec_claims_mark(txn->claims, name, REC_CLAIM_BOUND);
}

void rec_txn_spare(rec_txn *txn, const char *name)
{
    rec_claims_mark(txn->claims, name, REC_CLAIM_SPARED);
}

void rec_txn_retire(rec_txn *txn, const char *name)
{
    rec_claims_mark(txn->claims, name, REC_CLAIM_RETIRED);
}

void rec_txn_expect(rec_txn *txn, const char *name, const rec_side_entry *entry)
{
    rec_manifest_cover(&txn->expected, name, entry);
}

void rec_txn_share(rec_txn *txn, const char *name, const rec_side_entry *entry)
{
    rec_manifest_cover(&txn->shared, name, entry);
    txn->journal.shared = &txn->shared;
}

rec_status rec_txn_take_turn(rec_txn *txn, rec_error *err)
{
    if (!txn->area.lock || txn->turn.path || strcmp(txn->area.key, TURN_KEY) == 0)
        return REC_OK;
    REC_TRY(rec_area_open(txn->area.store, txn->area.root, TURN_KEY, &txn->turn, err));
    for (;;) {
        rec_error failure = {0};
        rec_status status = rec_area_lock(&txn->turn, false, &failure);
        /* Another user's lock may be closed to us. What is expected is checked all the same. */
        if (status != REC_EXISTS)
            return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
        REC_TRY(rec_sleep_ms(TURN_RETRY_MS, err));
    }
}

void rec_txn_end_turn(rec_txn *txn)
{
    rec_area_close(&txn->turn);
}

void rec_txn_set_mode(rec_txn *txn, const char *name, mode_t mode)
{
    rec_modes_set(&txn->modes, name, mode);
}

static rec_status look_at_other_writers(rec_txn *txn, rec_error *err)
{
    rec_strings writers = {0};
    rec_status status = rec_area_list(&txn->area, &writers, err);
    bool job = rec_strings_contain(&writers, REC_JOB_STAGING);
    if (status == REC_OK && job)
        status = refuse_to_pass_job(txn, err);
    if (status == REC_OK && writers.count > (size_t)job)
        rec_log(txn->options.observer, REC_LOG_NOTE,
                "another write to this destination is under way or was interrupted; `rec-job list` "
                "on \"%s\" shows it",
                txn->area.path);
    rec_strings_free(&writers);
    return status;
}

/* A task has no claims of its own, and goes by what the job's planner found. */
static rec_status follow_note(rec_txn *txn, rec_error *err)
{
    json_object *writer;
    REC_TRY(rec_area_read_note(&txn->area, txn->journal.staging, REC_WRITER_FILE, &writer, err));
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
        REC_TRY(
            rec_area_read_note(&txn->area, txn->journal.staging, REC_WRITER_FILE, &earlier, err));
    json_object *writer = rec_describe_process();
    rec_json_set_bool(writer, STAGE_ASIDE, txn->stage_aside);
    rec_json_set_bool(writer, REC_WRITER_NOTES_UPLOADS,
                      !earlier || rec_json_bool(earlier, REC_WRITER_NOTES_UPLOADS));
    rec_json_set(writer, REC_WRITER_CLAIMS, rec_claims_to_json(txn->claims));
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
    const char *stem = rec_claims_summarize(txn->claims).first_stem;
    char *nothing = rec_format("%s.%s", stem ? stem : area->key, txn->journal.id);
    rec_status status = rec_area_remove_note(area, area->root, nothing, err);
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
    rec_claims_summary claims = rec_claims_summarize(txn->claims);
    bool one_step = !claims.needs_guards && claims.files == 1 && !txn->options.read_back;
    return claims.retires || (claims.replaces && !one_step);
}

/* To begin, complete and look up an upload; or for the steps in commit.h. */
unsigned rec_txn_requests_per_file(const rec_txn *txn)
{
    return endangers_old_data(txn) ? 8 : 3;
}

/* A store has no locks, so there a writer proves its permissions, and leaves a note of itself. */
static rec_status announce_on_store(rec_txn *txn, rec_error *err)
{
    txn->stage_aside |= endangers_old_data(txn);
    if (txn->announced)
        return REC_OK;
    if (rec_claims_summarize(txn->claims).needs_guards || txn->options.durable ||
        txn->stage_aside) {
        REC_TRY(txn->options.shared ? follow_note(txn, err) : introduce(txn, err));
        rec_upload_notes_allow(txn->upload_notes);
        txn->announced = true;
    } else if (!rec_upload_notes_have_claims(txn->upload_notes)) {
        json_object *claims = rec_claims_to_json(txn->claims);
        rec_upload_notes_set_claims(txn->upload_notes, claims);
        json_object_put(claims);
    }
    return REC_OK;
}

rec_status rec_txn_announce(rec_txn *txn, rec_error *err)
{
    bool on_store = !txn->area.traits.has_directories;
    rec_status status = REC_OK;
    pthread_mutex_lock(&txn->mutex);
    if (txn->area.lock && !txn->shielded) {
        status = rec_modes_shield(&txn->modes, txn->claims, &txn->journal, err);
        txn->shielded = status == REC_OK;
    } else if (on_store && !txn->options.dry_run) {
        status = announce_on_store(txn, err);
    }
    pthread_mutex_unlock(&txn->mutex);
    if (on_store && status == REC_DENIED)
        rec_error_prefix(err, "a set of shards, a job, or replacing several files needs permission "
                              "to list, read, write and delete");
    return status;
}

static size_t reserve_hold(rec_txn *txn, uint64_t expected_bytes)
{
    rec_claims_summary claims = rec_claims_summarize(txn->claims);
    /* A file on its own stays in the buffer of its first part, if it ends there. */
    if (!txn->announced && claims.files == 1)
        return SIZE_MAX;
    if (expected_bytes >= txn->hold_left ||
        (claims.first_stem && claims.shards <= SHARDS_WORTH_HOLDING))
        return 0;
    txn->hold_left -= expected_bytes + 1;
    return expected_bytes + 1;
}

/* A job claims some names only at its commit, and side files may never have been claimed. */
static rec_status is_taken_unseen(const rec_txn *txn, const char *name, bool is_side_file,
                                  bool *taken, rec_error *err)
{
    const rec_txn_options *options = &txn->options;
    bool may_be = options->durable ? options->overwrite || rec_find_bookkeeping(name)
                                   : options->overwrite && is_side_file;
    rec_error failure = {0};
    *taken = false;
    if (!may_be || txn->area.traits.has_directories ||
        rec_area_has_note(&txn->area, txn->area.root, name, taken, &failure) == REC_DENIED)
        return REC_OK;
    return rec_error_copy(err, &failure);
}

static rec_status create(rec_txn *txn, const char *name, uint64_t expected_bytes,
                         size_t memory_bytes, bool is_side_file, rec_staged **staged,
                         rec_error *err)
{
    *staged = NULL;
    REC_TRY(rec_txn_announce(txn, err));
    pthread_mutex_lock(&txn->mutex);
    bool aside = txn->stage_aside;
    pthread_mutex_unlock(&txn->mutex);
    if (name && !aside)
        REC_TRY(is_taken_unseen(txn, name, is_side_file, &aside, err));
    rec_write_options options = rec_journal_write_options(&txn->journal, name);
    options.mode = rec_modes_get(&txn->modes, name);
    options.expected_bytes = expected_bytes;
    options.memory_bytes = memory_bytes;
    options.provisional |= aside;
    pthread_mutex_lock(&txn->mutex);
    options.hold_bytes = aside ? 0 : reserve_hold(txn, expected_bytes);
    pthread_mutex_unlock(&txn->mutex);
    rec_status status = rec_staged_create(txn->area.store, &options, staged, err);
    free((char *)options.path);
    return status;
}

rec_status rec_txn_create(rec_txn *txn, const char *name, uint64_t expected_bytes,
                          size_t memory_bytes, rec_staged **staged, rec_error *err)
{
    return create(txn, name, expected_bytes, memory_bytes, false, staged, err);
}

rec_status rec_txn_copy(rec_txn *txn, const char *name, rec_store *from_store, const char *from,
                        const rec_file_info *from_info, uint32_t crc32c, rec_staged **staged,
                        rec_error *err)
{
    *staged = NULL;
    REC_TRY(rec_txn_announce(txn, err));
    rec_write_options options = rec_journal_write_options(&txn->journal, name);
    options.expected_bytes = from_info->size;
    rec_status status = rec_staged_copy(txn->area.store, &options, from_store, from, from_info,
                                        crc32c, staged, err);
    free((char *)options.path);
    return status;
}

rec_status rec_txn_load(rec_txn *txn, json_object *saved, rec_error *err)
{
    const char *name;
    rec_staged *staged = NULL;
    REC_TRY(rec_journal_load_file(&txn->journal, saved, &name, &staged, err));
    return rec_txn_add(txn, name, &staged, err);
}

rec_status rec_txn_read_back(rec_txn *txn, rec_staged *staged, rec_error *err)
{
    if (!txn->options.read_back || !rec_staged_is_readable(staged))
        return REC_OK;
    return rec_staged_read_back(staged, NULL, err);
}

rec_status rec_txn_add(rec_txn *txn, const char *name, rec_staged **staged, rec_error *err)
{
    rec_journal_file file = {rec_strdup(name), *staged};
    *staged = NULL;
    rec_status status = txn->options.durable ? REC_OK : rec_txn_read_back(txn, file.staged, err);
    if (status != REC_OK)
        rec_error_prefix(err, "%s", name);
    pthread_mutex_lock(&txn->mutex);
    *REC_APPEND(txn->journal.files, txn->journal.count) = file;
    pthread_mutex_unlock(&txn->mutex);
    return status;
}

rec_status rec_txn_put(rec_txn *txn, const char *name, rec_view content, rec_error *err)
{
    rec_staged *staged;
    REC_TRY(create(txn, name, content.size, 0, true, &staged, err));
    rec_status status = rec_sink_write(rec_staged_sink(staged), content, err);
    if (status == REC_OK)
        status = rec_sink_finish(rec_staged_sink(staged), err);
    if (status == REC_OK)
        status = rec_txn_add(txn, name, &staged, err);
    rec_staged_free(staged);
    return status;
}

void rec_txn_reset(rec_txn *txn)
{
    rec_journal_drop_files(&txn->journal);
    txn->hold_left = txn->options.durable ? 0 : txn->options.hold_bytes;
}

void rec_txn_release(rec_txn *txn)
{
    txn->keep_staging = txn->options.dry_run;
    txn->staging_used = true;
}

const char *rec_txn_staging(rec_txn *txn)
{
    return txn->journal.staging;
}

rec_upload_log *rec_txn_upload_log(rec_txn *txn)
{
    return txn->journal.uploads;
}

const rec_area *rec_txn_area(const rec_txn *txn)
{
    return &txn->area;
}

/* Makes a local directory for scratch files that is as closed as the staging directory. */
static rec_status make_scratch(const rec_txn *txn, const char *path, rec_error *err)
{
    bool made;
    REC_TRY(rec_directory_make_as(path, S_IRWXU, &made, err));
    bool has_model = made && txn->area.traits.has_directories;
    rec_access *staging = has_model ? rec_access_read(txn->journal.staging) : NULL;
    rec_status status = staging ? rec_access_give_to(staging, path, err) : REC_OK;
    rec_access_free(staging);
    return status;
}

/* The first note stays, so every process of a job uses one directory. */
static rec_status propose_scratch(const rec_txn *txn, const char *temp, rec_error *err)
{
    json_object *note = rec_json_object();
    char *fresh = rec_scratch_directory(temp);
    rec_json_set(note, "directory", rec_json_new_path(fresh));
    rec_error failure = {0};
    rec_status status = rec_area_write_note(&txn->area, txn->journal.staging, REC_SCRATCH_FILE,
                                            note, false, &failure);
    free(fresh);
    json_object_put(note);
    return status == REC_EXISTS ? REC_OK : rec_error_copy(err, &failure);
}

rec_status rec_txn_scratch(rec_txn *txn, const char *temp, const char **directory, rec_error *err)
{
    json_object *note;
    txn->staging_used = true;
    *directory = txn->scratch;
    if (txn->scratch)
        return REC_OK;
    if (temp)
        REC_TRY(propose_scratch(txn, temp, err));
    REC_TRY(rec_area_read_note(&txn->area, txn->journal.staging, REC_SCRATCH_FILE, &note, err));
    const char *noted = rec_json_text(note, "directory");
    bool elsewhere = noted && rec_is_scratch_directory(noted);
    *directory = txn->scratch = rec_strdup(elsewhere ? noted : txn->journal.staging);
    json_object_put(note);
    return elsewhere && !rec_path_is_url(*directory) ? make_scratch(txn, *directory, err) : REC_OK;
}

/* Only under the guards is it certain what the old generation is. */
static rec_status guard_and_settle(rec_txn *txn, rec_error *err)
{
    for (;;) {
        bool unchanged;
        REC_TRY(rec_commit_guard(&txn->journal, err));
        REC_TRY(rec_claims_settle(txn->claims, &txn->journal, &unchanged, err));
        if (unchanged)
            return REC_OK;
        if (txn->area.traits.has_directories)
            return rec_journal_store(&txn->journal, err);
        /* In some buckets the journal must be deleted first, and no guard may stand without it. */
        REC_TRY(rec_commit_unguard(&txn->journal, err));
        REC_TRY(rec_journal_store(&txn->journal, err));
    }
}

static bool is_journalled(const rec_txn *txn)
{
    return txn->journal.guards.count > 0 || txn->options.durable;
}

static rec_status write_journal(rec_txn *txn, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    bool exists = true;
    if (txn->new_directory && txn->area.traits.has_directories)
        REC_TRY(rec_area_has_note(&txn->area, txn->area.root, txn->new_directory, &exists, err));
    if (exists)
        REC_TRY(rec_claims_plan(txn->claims, journal, err));
    else
        journal->new_directory = rec_strdup(txn->new_directory);
    /* With nothing of its own to replace, it must not replace what another has just shared. */
    if (journal->shared && !rec_claims_summarize(txn->claims).replaces &&
        journal->retired.count == 0)
        journal->replace = false;
    /* A file that takes another's place in one step leaves nothing to undo under a guard. */
    assert(!journal->replace || journal->guards.count == 0);
    REC_TRY(rec_modes_settle(&txn->modes, txn->claims, journal, err));
    return is_journalled(txn) ? rec_journal_store(journal, err) : REC_OK;
}

/*
 * On a store, once the guard stands. rec-job abort removes the writer's note and then looks for the
 * guard, so at least one of the two sees the other.
 */
static rec_status confirm_not_aborted(const rec_txn *txn, rec_error *err)
{
    bool exists = true;
    if (txn->announced)
        REC_TRY(rec_area_has_note(&txn->area, txn->journal.staging, REC_WRITER_FILE, &exists, err));
    if (exists)
        return REC_OK;
    rec_error_set(err, REC_NOT_FOUND,
                  "will not delete the old data: rec-job abort has discarded what this write "
                  "staged in \"%s\"",
                  txn->area.path);
    return rec_hint(err, "run the command again");
}

static rec_status refuse_foreign_guard(const rec_txn *txn, const char *file, rec_error *err)
{
    char *path = rec_format("%s" REC_GUARD_INFIX, file);
    rec_guard guard;
    rec_error failure = {0};
    rec_status status = rec_guard_read(txn->area.store, path, &guard, &failure);
    if (guard.exists && (!guard.id || strcmp(guard.id, txn->journal.id) != 0))
        status = rec_guard_refuse(path, &failure);
    rec_guard_free(&guard);
    free(path);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status confirm_file(const rec_txn *txn, const rec_side_entry *expected, const char *path,
                               rec_error *err)
{
    if (!rec_find_bookkeeping(expected->name))
        REC_TRY(refuse_foreign_guard(txn, path, err));
    rec_side_entry found = {0};
    rec_error failure = {0};
    rec_status status = rec_side_file_measure(txn->area.store, path, &found, &failure);
    if (status != REC_OK && status != REC_NOT_FOUND)
        return rec_error_copy(err, &failure);
    const rec_side_entry *twin = rec_manifest_side_file(&txn->shared, expected->name);
    if (twin && txn->journal.guards.count == 0 && status == REC_OK)
        expected = twin;
    if (status == REC_OK ? rec_side_entries_match(&found, expected) : expected->size == REC_UNKNOWN)
        return REC_OK;
    rec_error_set(err, REC_CHANGED, "another writer has just changed \"%s\"", path);
    return rec_hint(err, "nothing was published; run the command again");
}

static rec_status confirm_expected(const rec_txn *txn, rec_error *err)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < txn->expected.side_count; i++) {
        char *path = rec_path_join(txn->area.root, txn->expected.side_files[i].name);
        status = confirm_file(txn, &txn->expected.side_files[i], path, err);
        free(path);
    }
    return status;
}

typedef enum {
    PREPARING,
    PUBLISHING,
    UNGUARDING,
} commit_stage;

/* Steps 1 to 6 of commit.h. */
static rec_status take_steps(rec_txn *txn, commit_stage *stage, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    *stage = PREPARING;
    REC_TRY(write_journal(txn, err));
    if (journal->guards.count > 0)
        REC_TRY(guard_and_settle(txn, err));
    REC_TRY(confirm_expected(txn, err));
    if (!rec_commit_can_undo(journal))
        REC_TRY(confirm_not_aborted(txn, err));
    REC_TRY(rec_commit_confirm(journal, false, &txn->lost, err));
    *stage = PUBLISHING;
    REC_TRY(rec_commit_publish(journal, err));
    *stage = UNGUARDING;
    return rec_commit_unguard(journal, err);
}

/* After any failure but a refusal, a deletion may be on its way that no look would show. */
static bool has_deleted_nothing(const rec_journal *journal, rec_status failure)
{
    rec_inventory inventory;
    rec_error ignored = {0};
    return failure == REC_DENIED && !journal->replace &&
           rec_commit_inventory(journal, &inventory, &ignored) == REC_OK && inventory.old_is_whole;
}

static bool restore_old_state(rec_txn *txn, commit_stage stage, rec_status failure)
{
    rec_journal *journal = &txn->journal;
    rec_error ignored = {0};
    if (stage == PREPARING)
        return rec_commit_unguard(journal, &ignored) == REC_OK &&
               (!is_journalled(txn) || rec_area_remove_note(&txn->area, journal->staging,
                                                            REC_JOURNAL_FILE, &ignored) == REC_OK);
    /* Past the commit point no guard would hide the undo; and a job must keep its files. */
    return stage == PUBLISHING && !txn->options.durable &&
           (rec_commit_can_undo(journal) || has_deleted_nothing(journal, failure)) &&
           rec_commit_undo(journal, &ignored) == REC_OK;
}

/* After a failure: puts the old data back if it can, and else leaves all for rec-job. */
static void back_out(rec_txn *txn, commit_stage stage, rec_error *err)
{
    rec_cleanup_begin();
    if (!restore_old_state(txn, stage, err->status) && is_journalled(txn)) {
        txn->keep_staging = true;
        rec_journal_keep_files(&txn->journal, true);
        rec_strings_free(&txn->lost);
        rec_recover_give_up(&txn->journal, false, err);
    } else if (txn->lost.count > 0 && !txn->options.durable) {
        rec_hint(err, "nothing was published; run the command again");
    }
    rec_cleanup_end();
}

const rec_strings *rec_txn_lost(const rec_txn *txn)
{
    return &txn->lost;
}

rec_status rec_txn_commit(rec_txn *txn, rec_error *err)
{
    if (txn->options.dry_run)
        return REC_OK;
    /* Only the one holder of the area may commit. On a store the guard decides who that is. */
    assert(!txn->options.shared && (txn->area.lock || !txn->area.traits.has_directories));
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_txn_announce(txn, err));
    rec_progress_phase(txn->options.observer, "commit", REC_UNKNOWN);
    /* A job's files may have waited for days, and some were staged by runs that did not look. */
    if (txn->options.read_back && txn->options.durable &&
        rec_commit_confirm(&txn->journal, true, &txn->lost, err) != REC_OK) {
        /* The journal of an earlier try would tell the tasks that nothing is left to do. */
        back_out(txn, PREPARING, err);
        return err->status;
    }

    /* From here a signal gives the commit a few seconds to end, which it mostly does. */
    commit_stage stage;
    rec_cleanup_begin();
    rec_status status = take_steps(txn, &stage, err);
    rec_cleanup_end();
    if (status != REC_OK)
        back_out(txn, stage, err);
    return status;
}

static rec_status clear_staging(rec_txn *txn, rec_error *err)
{
    bool durable = txn->options.durable;
    if (!durable && txn->journal.uploads->has_left_one)
        return REC_OK;
    if (txn->area.lock || txn->staging_used)
        return rec_area_sweep(&txn->area, txn->journal.staging, durable, err);
    return rec_upload_notes_erase(txn->upload_notes, err);
}

void rec_txn_free(rec_txn *txn)
{
    if (!txn)
        return;
    rec_journal_drop_files(&txn->journal);
    if (!txn->keep_staging) {
        rec_error failure = {0};
        rec_cleanup_begin();
        if (clear_staging(txn, &failure) != REC_OK)
            rec_log(txn->options.observer, REC_LOG_WARNING,
                    "left files in \"%s\", which rec-job abort clears: %s", txn->area.path,
                    failure.message);
        rec_cleanup_end();
    }
    rec_journal_free(&txn->journal);
    rec_upload_notes_free(txn->upload_notes);
    rec_strings_free(&txn->lost);
    rec_claims_free(txn->claims);
    rec_manifest_free(&txn->expected);
    rec_manifest_free(&txn->shared);
    rec_area_close(&txn->turn);
    rec_area_close(&txn->area);
    pthread_mutex_destroy(&txn->mutex);
    rec_modes_free(&txn->modes);
    free(txn->scratch);
    free(txn->new_directory);
    free(txn);
}
