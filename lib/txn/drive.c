/* Takes a writer through the steps of commit.h, and backs out if one fails. */
#include "base/alloc.h"
#include "base/cancel.h"
#include "store/path.h"
#include "txn/commit.h"
#include "txn/inventory.h"
#include "txn/recover.h"
#include "txn/state.h"

#include <stdlib.h>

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

static rec_status look_under_guards(rec_txn *txn, bool *unchanged, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    REC_TRY(rec_commit_guard(journal, err));
    REC_TRY(rec_claims_look_again(&txn->claims, true, err));
    rec_strings before = journal->retired;
    journal->retired = (rec_strings){0};
    rec_claims_list_retired(&txn->claims, true, &journal->retired);
    *unchanged = same_strings(&before, &journal->retired);
    rec_strings_free(&before);
    return REC_OK;
}

/* Only under the guards is it certain what the old generation is. */
static rec_status guard_and_settle(rec_txn *txn, rec_error *err)
{
    for (;;) {
        bool unchanged;
        REC_TRY(look_under_guards(txn, &unchanged, err));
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
        rec_claims_list_guards(claims, &journal->guards);
        journal->replace = txn->options.overwrite && journal->guards.count == 0;
        rec_claims_list_retired(claims, !journal->replace, &journal->retired);
    }
    REC_TRY(rec_txn_settle_modes(txn, err));
    return is_journalled(txn) ? rec_journal_store(journal, err) : REC_OK;
}

typedef enum {
    PREPARING,
    PUBLISHING,
    UNGUARDING,
} commit_stage;

static rec_status take_steps(rec_txn *txn, commit_stage *stage, rec_error *err)
{
    rec_journal *journal = &txn->journal;
    *stage = PREPARING;
    REC_TRY(write_journal(txn, err));
    if (journal->guards.count > 0)
        REC_TRY(guard_and_settle(txn, err));
    if (!rec_commit_can_undo(journal))
        REC_TRY(rec_txn_confirm_not_aborted(txn, err));
    REC_TRY(rec_inventory_confirm(journal, &txn->lost, err));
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
           rec_inventory_take(journal, &inventory, &ignored) == REC_OK && inventory.old_is_whole;
}

static bool restore_old_state(rec_txn *txn, commit_stage stage, rec_status failure)
{
    rec_journal *journal = &txn->journal;
    rec_error ignored = {0};
    if (stage == PREPARING)
        return rec_commit_unguard(journal, &ignored) == REC_OK &&
               (!is_journalled(txn) || rec_journal_erase(journal, &ignored) == REC_OK);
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
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_txn_announce(txn, err));
    rec_progress_phase(txn->options.observer, "commit", REC_UNKNOWN);
    /* A job's files may have waited for days, and some were staged by runs that did not look. */
    if (txn->options.read_back && txn->options.durable &&
        rec_inventory_read_back(&txn->journal, &txn->lost, err) != REC_OK) {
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
