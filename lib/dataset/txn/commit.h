/*
 * The steps of a commit: guard, publish, unguard. Each may be repeated after a crash, and so may
 * the undo. The first guard is placed first; its removal is the commit point.
 *
 * On a file system old files are retired by a rename into staging, so a commit can be undone until
 * that point. On a store they are deleted, and from then on it can only be finished.
 */
#ifndef REC_DATASET_TXN_COMMIT_H
#define REC_DATASET_TXN_COMMIT_H

#include "dataset/txn/journal.h"

REC_MUST rec_status rec_commit_guard(const rec_journal *journal, rec_error *err);
REC_MUST rec_status rec_commit_publish(rec_journal *journal, rec_error *err);
REC_MUST rec_status rec_commit_unguard(const rec_journal *journal, rec_error *err);

/* Whether the first guard is in place. */
REC_MUST rec_status rec_commit_is_open(const rec_journal *journal, bool *open, rec_error *err);
bool rec_commit_can_undo(const rec_journal *journal);
/* Takes the new files back, restores the old, and removes the guards. */
REC_MUST rec_status rec_commit_undo(rec_journal *journal, rec_error *err);
/* Goes on from wherever another process stopped, unless that was before its first guard. */
REC_MUST rec_status rec_commit_finish(rec_journal *journal, bool *finished, rec_error *err);

#endif
