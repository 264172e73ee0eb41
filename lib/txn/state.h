/* What the parts of a transaction share: txn.c stages, announce.c announces, drive.c commits. */
#ifndef REC_TXN_STATE_H
#define REC_TXN_STATE_H

#include "txn/claims.h"
#include "txn/journal.h"
#include "txn/modes.h"
#include "txn/txn.h"
#include "txn/uploads.h"

#include <pthread.h>

struct rec_txn {
    rec_txn_options options; /* without its strings */
    char *new_directory;
    rec_area area;
    char *scratch;
    bool keep_staging;
    rec_txn_modes modes;

    pthread_mutex_t mutex;
    rec_claims claims;
    rec_journal journal;
    bool announced;
    bool stage_aside;  /* on a store, files become finished objects, since old ones are at stake */
    bool staging_used; /* on a store, where finding out would take requests */
    size_t hold_left;
    rec_upload_notes *upload_notes;
    rec_strings lost;
};

/* Fails if the area holds a job's progress, unless this writer is that job. */
REC_MUST rec_status rec_txn_refuse_to_pass_job(const rec_txn *txn, rec_error *err);
/*
 * On a store, once the guard stands. rec-job abort removes the writer's note and then looks for the
 * guard, so at least one of the two sees the other.
 */
REC_MUST rec_status rec_txn_confirm_not_aborted(const rec_txn *txn, rec_error *err);

#endif
