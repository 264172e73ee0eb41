/* The names that a transaction will write, and what stands in their way. One thread at a time. */
#ifndef REC_TXN_CLAIMS_H
#define REC_TXN_CLAIMS_H

#include "base/names.h"
#include "dataset/shard_name.h"
#include "txn/area.h"

/* Set the first three members; the rest starts zeroed. Names are relative to the area's root. */
typedef struct {
    const rec_area *area;
    bool overwrite;
    rec_observer *observer;

    rec_set_name *sets;
    size_t set_count;
    rec_strings files, to_retire;
    rec_strings bound; /* single files that need guards */
    rec_names spared;
    rec_names manifests;           /* the names that were chosen for them */
    rec_set_name *manifest_owners; /* in the same order */

    /* What the last look found. */
    rec_names old;      /* shards and manifests, which must go first */
    rec_names replaced; /* claimed files that exist */
    size_t looks;
    rec_names directories;
    rec_listing *listings; /* of those directories */
} rec_claims;

/* Each records the claim, and fails with REC_EXISTS if something is in the way. */
REC_MUST rec_status rec_claims_add_set(rec_claims *claims, const rec_set_name *set, rec_error *err);
REC_MUST rec_status rec_claims_add_file(rec_claims *claims, const char *name, rec_error *err);
/* As rec_txn_name_manifest. */
REC_MUST rec_status rec_claims_name_manifest(rec_claims *claims, const rec_set_name *set,
                                             char **name, rec_error *err);
/* Looks at everything afresh. `guarded` says that the guards found are our own. */
REC_MUST rec_status rec_claims_look_again(rec_claims *claims, bool guarded, rec_error *err);
bool rec_claims_need_guards(const rec_claims *claims);
void rec_claims_list_guards(const rec_claims *claims, rec_strings *guards);
/* What the commit must retire. With `all`, replaced files too. */
void rec_claims_list_retired(const rec_claims *claims, bool all, rec_strings *retired);
void rec_claims_free(rec_claims *claims);

#endif
