/* What can be done for a copied dataset only once all its shards have passed. */
#ifndef REC_TOOLS_COPY_FINISH_H
#define REC_TOOLS_COPY_FINISH_H

#include "tools/copy/layout.h"
#include "txn/txn.h"

/* Refuses one with no records, and stages the manifests that are made rather than copied. */
REC_MUST rec_status rec_copy_finish_datasets(const rec_context *context,
                                             const rec_copy_layout *layout, rec_txn *txn,
                                             rec_error *err);
/* Before the claims: moves aside each copied manifest whose name another dataset has there. */
REC_MUST rec_status rec_copy_name_manifests(rec_copy_layout *layout, rec_txn *txn, rec_error *err);

#endif
