/* What the parts of a transaction share: txn.c stages, announce.c announces, drive.c commits. */
#ifndef REC_DATASET_TXN_STATE_H
#define REC_DATASET_TXN_STATE_H

#include "dataset/txn.h"
#include "dataset/txn/claims.h"
#include "dataset/txn/journal.h"

#include <pthread.h>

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
    bool stage_aside;  /* an upload to a final name would not outlive the old object's deletion */
    bool staging_used; /* on a store, where finding out would take requests */
    size_t hold_left;
};

/* Fails if the area holds a job's progress, unless this writer is that job. */
REC_MUST rec_status rec_txn_refuse_to_pass_job(const rec_txn *txn, rec_error *err);
/* On a store, before old files are deleted: fails if the new ones were discarded meanwhile. */
REC_MUST rec_status rec_txn_confirm_staged(const rec_txn *txn, rec_error *err);

#endif
