/* Opens and closes a transaction, and stages its files. */
#include "base/alloc.h"
#include "base/cancel.h"
#include "store/headers.h"
#include "store/path.h"
#include "txn/recover.h"
#include "txn/state.h"
#include "json/json.h"

#include <stdio.h>
#include <stdlib.h>

#define LOCK_RETRY_MS 200
/*
 * A file held in memory takes one request in place of three, but a commit that dies with it can
 * only be undone. That pays only for many shards.
 */
#define SHARDS_WORTH_HOLDING 64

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

rec_status rec_txn_refuse_to_pass_job(const rec_txn *txn, rec_error *err)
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

static rec_status take_area(rec_txn *txn, rec_error *err)
{
    REC_TRY(refuse_unreadable_class(txn, err));
    if (!txn->options.dry_run)
        REC_TRY(lock_area(txn, err));
    name_writer(txn);
    REC_TRY(rec_area_refuse_foreign(&txn->area, txn->journal.staging, err));
    if (!txn->area.lock || txn->options.shared)
        return REC_OK;
    REC_TRY(rec_recover_area(&txn->area, txn->options.observer, err));
    /* Only the steps of rec-job wait, and it takes the user's word that a writer is dead. */
    if (txn->options.durable)
        return txn->options.wait ? REC_OK : rec_refuse_job_in_commit(&txn->area, err);
    REC_TRY(rec_txn_refuse_to_pass_job(txn, err));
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
    self->claims = (rec_claims){
        .area = &self->area, .overwrite = options->overwrite, .observer = options->observer};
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
    return txn->options.shared ? REC_OK : rec_claims_add_set(&txn->claims, set, err);
}

rec_status rec_txn_claim_file(rec_txn *txn, const char *name, rec_error *err)
{
    if (txn->options.durable || rec_claims_need_guards(&txn->claims))
        REC_TRY(rec_journal_check_name(&txn->area, name, err));
    return txn->options.shared ? REC_OK : rec_claims_add_file(&txn->claims, name, err);
}

rec_status rec_txn_name_manifest(rec_txn *txn, const rec_set_name *set, char **name, rec_error *err)
{
    return rec_claims_name_manifest(&txn->claims, set, name, err);
}

void rec_txn_bind(rec_txn *txn, const char *name)
{
    rec_strings_add(&txn->claims.bound, name);
}

void rec_txn_spare(rec_txn *txn, const char *name)
{
    rec_names_add(&txn->claims.spared, rec_view_text(name));
}

void rec_txn_retire(rec_txn *txn, const char *name)
{
    rec_strings_add(&txn->claims.to_retire, name);
}

static size_t reserve_hold(rec_txn *txn, uint64_t expected_bytes)
{
    const rec_claims *claims = &txn->claims;
    /* A file on its own stays in the buffer of its first part, if it ends there. */
    if (!txn->announced && claims->files.count == 1)
        return SIZE_MAX;
    uint64_t shards = 0;
    for (size_t i = 0; i < claims->set_count && shards <= SHARDS_WORTH_HOLDING; i++)
        shards += claims->sets[i].count;
    if (expected_bytes >= txn->hold_left ||
        (claims->set_count > 0 && shards <= SHARDS_WORTH_HOLDING))
        return 0;
    txn->hold_left -= expected_bytes + 1;
    return expected_bytes + 1;
}

/* A job claims some names only at its commit, and side files may never have been claimed. */
static rec_status is_taken_unseen(const rec_txn *txn, const char *name, const char *path,
                                  bool is_side_file, bool *taken, rec_error *err)
{
    const rec_txn_options *options = &txn->options;
    bool may_be = options->durable ? options->overwrite || rec_find_bookkeeping(name)
                                   : options->overwrite && is_side_file;
    rec_error failure = {0};
    *taken = false;
    if (!may_be || txn->area.traits.has_directories ||
        rec_store_exists(txn->area.store, path, taken, &failure) == REC_DENIED)
        return REC_OK;
    return rec_error_copy(err, &failure);
}

static rec_status create(rec_txn *txn, const char *name, rec_write_options options,
                         bool is_side_file, rec_staged **staged, rec_error *err)
{
    REC_TRY(rec_txn_announce(txn, err));
    pthread_mutex_lock(&txn->mutex);
    bool aside = txn->stage_aside;
    pthread_mutex_unlock(&txn->mutex);
    if (name && !aside)
        REC_TRY(is_taken_unseen(txn, name, options.path, is_side_file, &aside, err));
    options.provisional |= aside;
    pthread_mutex_lock(&txn->mutex);
    options.hold_bytes = aside ? 0 : reserve_hold(txn, options.expected_bytes);
    pthread_mutex_unlock(&txn->mutex);
    return rec_staged_create(txn->area.store, &options, staged, err);
}

static rec_status create_sized(rec_txn *txn, const char *name, uint64_t expected_bytes,
                               size_t memory_bytes, bool is_side_file, rec_staged **staged,
                               rec_error *err)
{
    rec_write_options options = rec_journal_write_options(&txn->journal, name);
    options.mode = rec_txn_mode_of(txn, name);
    options.expected_bytes = expected_bytes;
    options.memory_bytes = memory_bytes;
    *staged = NULL;
    rec_status status = create(txn, name, options, is_side_file, staged, err);
    free((char *)options.path);
    return status;
}

rec_status rec_txn_create(rec_txn *txn, const char *name, uint64_t expected_bytes,
                          size_t memory_bytes, rec_staged **staged, rec_error *err)
{
    return create_sized(txn, name, expected_bytes, memory_bytes, false, staged, err);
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
    REC_TRY(create_sized(txn, name, content.size, 0, true, &staged, err));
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

rec_status rec_txn_scratch(rec_txn *txn, const char *temp, const char **directory, rec_error *err)
{
    const char *staging = txn->journal.staging;
    json_object *note = NULL;
    rec_status status = REC_OK;
    txn->staging_used = true;
    if (temp && !txn->scratch) {
        json_object *ours = rec_json_object();
        char *fresh = rec_scratch_directory(temp);
        rec_json_set(ours, "directory", rec_json_new_path(fresh));
        rec_error failure = {0};
        if (rec_area_write_note(&txn->area, staging, REC_SCRATCH_FILE, ours, false, &failure) !=
            REC_EXISTS)
            status = rec_error_copy(err, &failure);
        free(fresh);
        json_object_put(ours);
    }
    if (status == REC_OK && !txn->scratch)
        status = rec_area_read_note(&txn->area, staging, REC_SCRATCH_FILE, &note, err);
    if (status == REC_OK && !txn->scratch) {
        const char *elsewhere = rec_json_text(note, "directory");
        txn->scratch =
            rec_strdup(elsewhere && rec_is_scratch_directory(elsewhere) ? elsewhere : staging);
        if (strcmp(txn->scratch, staging) != 0 && !rec_path_is_url(txn->scratch))
            status = rec_txn_make_scratch(txn, txn->scratch, err);
    }
    json_object_put(note);
    *directory = txn->scratch;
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
    rec_claims_free(&txn->claims);
    rec_area_close(&txn->area);
    pthread_mutex_destroy(&txn->mutex);
    rec_txn_modes_free(&txn->modes);
    free(txn->scratch);
    free(txn->new_directory);
    free(txn);
}
