/*
 * The steps of a commit: guard, publish, unguard. Each may be repeated after a crash, and so may
 * the undo. The first guard is placed first; its removal is the commit point.
 *
 * On a file system old files are retired by a rename into staging, so a commit can be undone until
 * that point. On a store they are deleted, and from then on it can only be finished. So there no
 * old file goes before every new one is a finished object, whose size and checksum were confirmed:
 *
 *   1. Each file is uploaded to a temporary object in staging.
 *   2. Under the guard, each of those is looked up, and held to what was written.
 *   3. The old files are deleted.
 *   4. The server copies each temporary object to its name. This can be tried any number of times.
 *
 * A first write needs no copy: its uploads stay open on their final names, and are completed.
 * Should old files turn up by then, the uploads are completed before step 3. An upload to the name
 * of an old file is refused: on AWS and Garage, deleting that file would destroy it.
 */
#ifndef REC_TXN_COMMIT_H
#define REC_TXN_COMMIT_H

#include "txn/journal.h"

REC_MUST rec_status rec_commit_guard(const rec_journal *journal, rec_error *err);
REC_MUST rec_status rec_commit_publish(rec_journal *journal, rec_error *err);
REC_MUST rec_status rec_commit_unguard(const rec_journal *journal, rec_error *err);

/* Whether the first guard is in place. */
REC_MUST rec_status rec_commit_is_open(const rec_journal *journal, bool *open, rec_error *err);
/* Whether it can be undone however far it got. */
bool rec_commit_can_undo(const rec_journal *journal);
/* Takes the new files back, restores the old, and removes the guards. */
REC_MUST rec_status rec_commit_undo(rec_journal *journal, rec_error *err);
/* Goes on from wherever another process stopped, unless that was before its first guard. */
REC_MUST rec_status rec_commit_finish(rec_journal *journal, bool *finished, rec_error *err);

#endif
