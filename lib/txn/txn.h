/*
 * A transaction: files staged below one root directory, which appear together or not at all.
 *
 *   rec_txn_begin -> rec_txn_claim... -> rec_txn_create, write, finish, rec_txn_add... -> commit
 *
 * Freeing it before the commit discards everything, unless it is durable. All names are relative
 * to the root. create, load, add and put may be called from many threads. txn/commit.h shows the
 * steps of a commit, and what a crash at each leaves.
 */
#ifndef REC_TXN_TXN_H
#define REC_TXN_TXN_H

#include "dataset/manifest.h"
#include "dataset/shard_name.h"
#include "txn/area.h"

typedef struct rec_txn rec_txn;

typedef struct {
    const char *root;
    /* Writers with one key exclude each other; staging lies in ROOT/_rec/KEY.staging. */
    const char *key;
    /* A directory that takes every file, and appears by one rename where it can; or NULL. */
    const char *new_directory;
    mode_t root_mode; /* for a local root that has to be made; 0 for the default */
    bool overwrite;
    bool read_back;
    bool dry_run;      /* checks claims, and changes nothing */
    bool durable;      /* staging outlives the process, for a job that is resumed or shared */
    bool wait;         /* for the lock, in place of failing */
    bool shared;       /* one task among many: it never commits */
    size_t hold_bytes; /* memory in which small objects may wait for the commit */
    rec_observer *observer;
} rec_txn_options;

/* The root and key for a destination that may hold `{split}`. The caller frees both. */
void rec_txn_place(const char *stem, char **root, char **key);

/* Locks, and undoes what writers left that are proven dead. Call it before finding the inputs. */
REC_MUST rec_status rec_txn_begin(rec_store *store, const rec_txn_options *options, rec_txn **txn,
                                  rec_error *err);

/*
 * Claims say what the commit will write, and fail early with REC_EXISTS unless `overwrite`.
 * A set is guarded while it is published, and all its old shards and its manifest are retired,
 * but for those named in rec_txn_spare. A single file is replaced in one step.
 */
REC_MUST rec_status rec_txn_claim_set(rec_txn *txn, const rec_set_name *set, rec_error *err);
REC_MUST rec_status rec_txn_claim_file(rec_txn *txn, const char *name, rec_error *err);
/*
 * The name for the manifest of a set or single file: the usual one, unless another dataset of the
 * same stem has it. Asking again gives the same answer. The caller frees it, after a failure too.
 */
REC_MUST rec_status rec_txn_name_manifest(rec_txn *txn, const rec_set_name *set, char **name,
                                          rec_error *err);
/* Guards a single file like a set, so that it is not seen beside the others' old versions. */
void rec_txn_bind(rec_txn *txn, const char *name);
/* Before the claim: this existing file is already right, so it stays and is no conflict. */
void rec_txn_spare(rec_txn *txn, const char *name);
/* This file goes with the old generation, if it exists. */
void rec_txn_retire(rec_txn *txn, const char *name);
/*
 * The commit fails with REC_CHANGED unless the file still has this size and hash once the guards
 * stand. A size of REC_UNKNOWN says that it must be absent. Another writer's guard on the file
 * fails it with REC_EXISTS, since that commit may yet be undone.
 */
void rec_txn_expect(rec_txn *txn, const char *name, const rec_side_entry *entry);
/*
 * For a new file that other writers may be creating too. A commit of single files is content with
 * theirs if it has this size and hash; any other fails as above.
 */
void rec_txn_share(rec_txn *txn, const char *name, const rec_side_entry *entry);
/*
 * For a writer that is about to read files which it shares with writers of other keys. Where there
 * are locks, it waits for those who called this for the same root, and keeps them waiting until
 * rec_txn_end_turn, or until the transaction is freed.
 */
REC_MUST rec_status rec_txn_take_turn(rec_txn *txn, rec_error *err);
void rec_txn_end_turn(rec_txn *txn);
/*
 * Marks a file or directory as a copy, with its source's st_mode; 0 if that has none. Name a
 * directory before those below it, and before the claims. See txn/modes.h.
 */
void rec_txn_set_mode(rec_txn *txn, const char *name, mode_t mode);

/*
 * After the claims: proves the permissions that a set on a store needs, and leaves a note there.
 * Locally it closes the staging directory if the data is private.
 */
REC_MUST rec_status rec_txn_announce(rec_txn *txn, rec_error *err);

/* After the claims: about how many requests a file takes on a store, besides its parts. */
unsigned rec_txn_requests_per_file(const rec_txn *txn);

/* `name` is NULL if it will be known only at rec_txn_add. The sizes are rec_write_options's. */
REC_MUST rec_status rec_txn_create(rec_txn *txn, const char *name, uint64_t expected_bytes,
                                   size_t memory_bytes, rec_staged **staged, rec_error *err);
/* As rec_staged_copy. */
REC_MUST rec_status rec_txn_copy(rec_txn *txn, const char *name, rec_store *from_store,
                                 const char *from, const rec_file_info *from_info, uint32_t crc32c,
                                 rec_staged **staged, rec_error *err);
/* Adds a file that another process staged, from what rec_journal_save_file made of it. */
REC_MUST rec_status rec_txn_load(rec_txn *txn, json_object *saved, rec_error *err);
/* Consumes a finished file. Data is published first, then manifests, and features.json last. */
REC_MUST rec_status rec_txn_add(rec_txn *txn, const char *name, rec_staged **staged,
                                rec_error *err);
/* With read_back, checks a finished file. rec_txn_add, or a durable commit, does so too. */
REC_MUST rec_status rec_txn_read_back(rec_txn *txn, rec_staged *staged, rec_error *err);
/* Stages and adds a small file. */
REC_MUST rec_status rec_txn_put(rec_txn *txn, const char *name, rec_view content, rec_error *err);
/* Discards all that was added, so that the writing can start again. */
void rec_txn_reset(rec_txn *txn);

REC_MUST rec_status rec_txn_commit(rec_txn *txn, rec_error *err);
/* After a failed commit that changed nothing: the files that must be staged again. */
const rec_strings *rec_txn_lost(const rec_txn *txn);
/* Lets freeing clear even a durable transaction's staging. */
void rec_txn_release(rec_txn *txn);
void rec_txn_free(rec_txn *txn);

const rec_area *rec_txn_area(const rec_txn *txn);
/* For a file that is staged outside the transaction, so that rec-job knows its upload. */
rec_upload_log *rec_txn_upload_log(rec_txn *txn);
/* This writer's own directory, for scratch files; it is removed with the transaction. */
const char *rec_txn_staging(rec_txn *txn);
/* The same, but below `temp` unless that is NULL. The first answer holds for the whole job. */
REC_MUST rec_status rec_txn_scratch(rec_txn *txn, const char *temp, const char **directory,
                                    rec_error *err);

#endif
