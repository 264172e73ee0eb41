/*
 * The names that a transaction will write, and what stands in their way. Names are relative to the
 * area's root. One thread at a time.
 */
#ifndef REC_TXN_CLAIMS_H
#define REC_TXN_CLAIMS_H

#include "dataset/shard_name.h"
#include "txn/journal.h"

typedef struct rec_claims rec_claims;

rec_claims *rec_claims_new(const rec_area *area, bool overwrite, rec_observer *observer);
/* Each records the claim, and fails with REC_EXISTS if something is in the way. */
REC_MUST rec_status rec_claims_add_set(rec_claims *claims, const rec_set_name *set, rec_error *err);
REC_MUST rec_status rec_claims_add_file(rec_claims *claims, const char *name, rec_error *err);
/* As rec_txn_name_manifest. */
REC_MUST rec_status rec_claims_name_manifest(rec_claims *claims, const rec_set_name *set,
                                             char **name, rec_error *err);

/* See rec_txn_bind, rec_txn_spare and rec_txn_retire. */
typedef enum {
    REC_CLAIM_BOUND,
    REC_CLAIM_SPARED,
    REC_CLAIM_RETIRED,
} rec_claim_mark;

void rec_claims_mark(rec_claims *claims, const char *name, rec_claim_mark mark);

typedef struct {
    size_t files;
    uint64_t shards;        /* of all the sets whose count is known */
    const char *first_stem; /* NULL if no set is claimed */
    bool needs_guards;
    bool retires, replaces; /* old files must go first; claimed files exist */
} rec_claims_summary;

rec_claims_summary rec_claims_summarize(const rec_claims *claims);
/* For a writer's note: the names of files and manifests, and the keys of sets. */
json_object *rec_claims_to_json(const rec_claims *claims);
/* The old shards and manifests that the last look found; with `replaced`, claimed files too. */
void rec_claims_list_old(const rec_claims *claims, bool replaced, rec_strings *names);
/* Every directory on the way to a claimed name. */
void rec_claims_list_directories(const rec_claims *claims, rec_strings *names);

/* Claims the rest of the journal's files, and fills in its guards and what it retires. */
REC_MUST rec_status rec_claims_plan(rec_claims *claims, rec_journal *journal, rec_error *err);
/* Under the journal's guards: looks at everything afresh, and corrects what it retires. */
REC_MUST rec_status rec_claims_settle(rec_claims *claims, rec_journal *journal, bool *unchanged,
                                      rec_error *err);
void rec_claims_free(rec_claims *claims);

#endif
