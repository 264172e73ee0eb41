/*
 * The steps of a commit. Each may be repeated after a crash, and so may the undo.
 *
 * Say that train@3 replaces train@2. The three new shards and their manifest lie finished in
 * _rec/train.staging/WRITER, where no reader looks. On a file system:
 *
 *   Step                                               What a crash after it leaves
 *   1. Store the journal, which names all the files.   train@2, whole.
 *   2. Place the guard, train--BUSY-of--BUSY.          A guard, which stops readers and writers.
 *   3. Confirm that the staged files are as written.   The same.
 *   4. Rename train@2 and its manifest into staging.   A guard, and some old shards or none.
 *   5. Rename the new shards out, then the manifest.   A guard, and some new shards or all.
 *   6. Remove the guard. This is the commit point.     train@3, whole.
 *   7. Remove the staging directory.                   The same.
 *
 * Directories are synced between these steps. While the guard stands both datasets are on the disk,
 * so rec-job can finish the commit or undo it. The next writer undoes it, if this one is dead.
 *
 * A store cannot rename, so the staged files are temporary objects. Step 4 deletes the old ones,
 * and in step 5 the server copies each new one to its name, which can be tried any number of times.
 * A crash before the first deletion leaves both ways open. After it the commit can only be
 * finished. That is why step 3 holds each new object to its size and checksum first.
 *
 * A first write to a store needs no copy: its uploads stay open on their final names, and step 5
 * completes them. Should old files turn up by then, the uploads are completed before step 4. An
 * upload to the name of an old file is refused: on AWS and Garage, deleting that file would destroy
 * it.
 *
 * Several sets have a guard each. The first is placed first and removed first, so it alone says
 * whether the commit is open. A new directory needs no guard: it is built in staging, and renamed.
 */
#ifndef REC_TXN_COMMIT_H
#define REC_TXN_COMMIT_H

#include "txn/journal.h"

REC_MUST rec_status rec_commit_guard(const rec_journal *journal, rec_error *err);
REC_MUST rec_status rec_commit_publish(const rec_journal *journal, rec_error *err);
REC_MUST rec_status rec_commit_unguard(const rec_journal *journal, rec_error *err);

typedef struct {
    bool old_is_whole; /* so that the commit can still be undone */
    enum {
        REC_NEW_SAFE,       /* each is published, or staged as it was written */
        REC_NEW_IN_UPLOADS, /* only completing them shows whether they are there */
        REC_NEW_LOST,
    } new_files;
} rec_inventory;

/* What is still there of the files that the journal names. It changes nothing. */
REC_MUST rec_status rec_commit_inventory(const rec_journal *journal, rec_inventory *inventory,
                                         rec_error *err);
/*
 * Looks the new files up, or with `read_back` reads them through. Fails if one cannot be published,
 * and then adds the names of all such files to `lost`, which may be NULL.
 */
REC_MUST rec_status rec_commit_confirm(const rec_journal *journal, bool read_back,
                                       rec_strings *lost, rec_error *err);

/* Whether the first guard is in place. */
REC_MUST rec_status rec_commit_is_open(const rec_journal *journal, bool *open, rec_error *err);
/* Whether it can be undone however far it got. */
bool rec_commit_can_undo(const rec_journal *journal);
/* Takes the new files back, restores the old, and removes the guards. */
REC_MUST rec_status rec_commit_undo(const rec_journal *journal, rec_error *err);
/* Goes on from wherever another process stopped, unless that was before its first guard. */
REC_MUST rec_status rec_commit_finish(const rec_journal *journal, bool *finished, rec_error *err);

#endif
