#include "dataset/txn.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/json.h"
#include "dataset/txn/claims.h"
#include "dataset/txn/commit.h"
#include "dataset/txn/recover.h"
#include "store/path.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define LOCK_RETRY_MS 200
/*
 * A file held in memory takes one request in place of three, but a commit that dies with it can
 * only be undone. That pays only for many shards.
 */
#define SHARDS_WORTH_HOLDING 64

struct rec_txn {
    rec_txn_options options; /* without its strings */
    char *new_directory;
    rec_area area;
    char *scratch;
    bool keep_staging;

    pthread_mutex_t mutex;
    rec_claims claims;
    rec_journal journal;
    bool announced;
    bool staging_used; /* on a store, where finding out would take requests */
    size_t hold_left;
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

static rec_status refuse_to_pass_job(const rec_txn *txn, rec_error *err)
{
    bool has_job = false;
    if (!txn->options.durable)
        REC_TRY(rec_area_has_job(&txn->area, &has_job, err));
    if (!has_job)
        return REC_OK;
    rec_buf word = {0};
    rec_buf_add_shell_word(&word, txn->area.path);
    rec_error_set(
        err, REC_EXISTS,
        "an unfinished job is writing to this destination, and keeps its progress in \"%s\"",
        txn->area.path);
    rec_hint(err, "go on with it (--resume, or rec-job), or discard it: rec-job abort %s",
             rec_buf_text(&word));
    rec_buf_free(&word);
    return REC_EXISTS;
}

static rec_status take_area(rec_txn *txn, rec_error *err)
{
    REC_TRY(lock_area(txn, err));
    if (!txn->area.lock || txn->options.shared)
        return REC_OK;
    REC_TRY(rec_recover_area(&txn->area, txn->options.observer, err));
    return refuse_to_pass_job(txn, err);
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
    self->keep_staging = true;
    self->claims = (rec_claims){
        .area = &self->area, .overwrite = options->overwrite, .observer = options->observer};
    self->journal = (rec_journal){.area = &self->area, .read_back = options->read_back};
    snprintf(self->journal.id, sizeof self->journal.id, "%s", rec_random_id().text);

    rec_status status = rec_area_open(store, options->root, options->key, &self->area, err);
    self->journal.staging =
        rec_path_join(self->area.path, options->durable ? REC_JOB_STAGING : self->journal.id);
    if (status == REC_OK && !options->dry_run)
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
    return txn->options.shared ? REC_OK : rec_claims_add_set(&txn->claims, set, err);
}

rec_status rec_txn_claim_file(rec_txn *txn, const char *name, rec_error *err)
{
    return txn->options.shared ? REC_OK : rec_claims_add_file(&txn->claims, name, err);
}

void rec_txn_spare(rec_txn *txn, const char *name)
{
    rec_names_add(&txn->claims.spared, rec_view_text(name));
}

void rec_txn_retire(rec_txn *txn, const char *name)
{
    rec_strings_add(&txn->claims.to_retire, name);
}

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
        status = refuse_to_pass_job(txn, err);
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
    if (!txn->announced && (txn->claims.set_count > 0 || options->durable)) {
        status = prove_permissions(txn, err);
        txn->announced = status == REC_OK;
    }
    pthread_mutex_unlock(&txn->mutex);
    return status;
}

static size_t reserve_hold(rec_txn *txn, uint64_t expected_bytes)
{
    const rec_claims *claims = &txn->claims;
    uint64_t shards = 0;
    for (size_t i = 0; i < claims->set_count && shards <= SHARDS_WORTH_HOLDING; i++)
        shards += claims->sets[i].count;
    bool replacing = claims->old.count + claims->replaced.count + claims->to_retire.count > 0;
    if (expected_bytes >= txn->hold_left ||
        (claims->set_count > 0 && (replacing || shards <= SHARDS_WORTH_HOLDING)))
        return 0;
    txn->hold_left -= expected_bytes + 1;
    return expected_bytes + 1;
}

rec_status rec_txn_create(rec_txn *txn, const char *name, uint64_t expected_bytes,
                          size_t memory_bytes, rec_staged **staged, rec_error *err)
{
    *staged = NULL;
    REC_TRY(rec_txn_announce(txn, err));
    rec_write_options options = rec_journal_write_options(&txn->journal, name);
    options.expected_bytes = expected_bytes;
    options.memory_bytes = memory_bytes;
    pthread_mutex_lock(&txn->mutex);
    options.hold_bytes = reserve_hold(txn, expected_bytes);
    pthread_mutex_unlock(&txn->mutex);
    rec_status status = rec_staged_create(txn->area.store, &options, staged, err);
    free((char *)options.path);
    return status;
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
    REC_TRY(rec_txn_create(txn, name, content.size, 0, &staged, err));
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

/* Files that were added without a claim, such as label files, get theirs now. */
static void claim_the_rest(rec_txn *txn)
{
    rec_claims *claims = &txn->claims;
    rec_names known = {0};
    for (size_t i = 0; i < claims->files.count; i++)
        rec_names_add(&known, rec_view_text(claims->files.items[i]));
    for (size_t i = 0; i < txn->journal.count; i++) {
        const char *name = txn->journal.files[i].name;
        bool covered = rec_names_find(&known, rec_view_text(name)) != REC_NAME_ABSENT;
        for (size_t set = 0; !covered && set < claims->set_count; set++)
            covered = rec_set_owns(&claims->sets[set], name);
        if (!covered)
            rec_strings_add(&claims->files, name);
    }
    rec_names_free(&known);
}

static bool same_strings(const rec_strings *a, const rec_strings *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

/* Only under the guards is it certain what the old generation is. */
static rec_status guard_and_settle(rec_txn *txn, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    REC_TRY(rec_commit_guard(journal, err));
    REC_TRY(rec_claims_look_again(&txn->claims, true, err));
    rec_strings before = journal->retired;
    journal->retired = (rec_strings){0};
    rec_claims_list_retired(&txn->claims, true, &journal->retired);
    bool unchanged = same_strings(&before, &journal->retired);
    rec_strings_free(&before);
    return unchanged ? REC_OK : rec_journal_store(journal, err);
}

static rec_status write_journal(rec_txn *txn, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    rec_claims *claims = &txn->claims;
    bool exists = true;
    if (txn->new_directory && txn->area.traits.has_directories) {
        char *path = rec_path_join(txn->area.root, txn->new_directory);
        rec_status status = rec_store_exists(txn->area.store, path, &exists, err);
        free(path);
        REC_TRY(status);
    }
    if (!exists) {
        journal->new_directory = rec_strdup(txn->new_directory);
    } else {
        claim_the_rest(txn);
        if (claims->to_retire.count > 0)
            REC_TRY(rec_claims_look_again(claims, false, err));
        for (size_t i = 0; i < claims->set_count; i++)
            rec_strings_take(&journal->guards, rec_guard_path(&claims->sets[i]));
        /* In one order for all, so that of two writers of the same sets one gets through. */
        rec_strings_sort_unique(&journal->guards);
        journal->replace = txn->options.overwrite && journal->guards.count == 0;
        rec_claims_list_retired(claims, !journal->replace, &journal->retired);
    }
    return journal->guards.count > 0 || txn->options.durable ? rec_journal_store(journal, err)
                                                             : REC_OK;
}

/* After a failure: puts the old data back if it can, and else leaves all for rec-job. */
static void back_out(rec_txn *txn, bool publishing, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    bool journalled = journal->guards.count > 0 || txn->options.durable;
    bool can_undo = rec_commit_can_undo(journal) && !txn->options.durable;
    rec_error failure = {0};
    rec_cleanup_begin();
    bool clean = !publishing ? rec_commit_unguard(journal, &failure) == REC_OK &&
                                   (!journalled || rec_journal_erase(journal, &failure) == REC_OK)
                             : can_undo && rec_commit_undo(journal, &failure) == REC_OK;
    rec_cleanup_end();
    if (clean || !journalled)
        return;
    txn->keep_staging = true;
    rec_journal_keep_files(journal, true);
    rec_buf word = {0};
    rec_buf_add_shell_word(&word, txn->area.path);
    err->hint[0] = 0;
    rec_hint(
        err,
        "the commit is unfinished, and readers get an error; finish it with: rec-job commit %s",
        rec_buf_text(&word));
    rec_buf_free(&word);
}

rec_status rec_txn_commit(rec_txn *txn, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    if (txn->options.dry_run)
        return REC_OK;
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_txn_announce(txn, err));
    rec_progress_phase(txn->options.observer, "commit", REC_UNKNOWN);

    /* From here a signal gives the commit a few seconds to end, which it mostly does. */
    rec_cleanup_begin();
    rec_status status = write_journal(txn, err);
    if (status == REC_OK && journal->guards.count > 0)
        status = guard_and_settle(txn, err);
    bool publishing = status == REC_OK;
    if (status == REC_OK)
        status = rec_commit_publish(journal, err);
    bool published = status == REC_OK;
    if (status == REC_OK)
        status = rec_commit_unguard(journal, err);
    rec_cleanup_end();

    /* Past the commit point nothing may be taken back without a guard to hide it. */
    if (status != REC_OK && published)
        txn->options.durable = true;
    if (status != REC_OK)
        back_out(txn, publishing, err);
    return status;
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
    }
    json_object_put(note);
    *directory = txn->scratch;
    return status;
}

void rec_txn_free(rec_txn *txn)
{
    if (!txn)
        return;
    rec_journal_drop_files(&txn->journal);
    if (!txn->keep_staging && (txn->area.lock || txn->staging_used)) {
        rec_error failure = {0};
        rec_cleanup_begin();
        if (rec_area_sweep(&txn->area, txn->journal.staging, txn->options.durable, &failure) !=
            REC_OK)
            rec_log(txn->options.observer, REC_LOG_WARNING,
                    "left files in \"%s\", which rec-job abort clears: %s", txn->area.path,
                    failure.message);
        rec_cleanup_end();
    }
    rec_journal_free(&txn->journal);
    rec_claims_free(&txn->claims);
    rec_area_close(&txn->area);
    pthread_mutex_destroy(&txn->mutex);
    free(txn->scratch);
    free(txn->new_directory);
    free(txn);
}
