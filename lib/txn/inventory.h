/* What is still there of the files that a commit's journal names. It changes nothing. */
#ifndef REC_TXN_INVENTORY_H
#define REC_TXN_INVENTORY_H

#include "txn/journal.h"

typedef struct {
    bool old_is_whole; /* so that the commit can still be undone */
    enum {
        REC_NEW_SAFE,       /* each is published, or staged as it was written */
        REC_NEW_IN_UPLOADS, /* only completing them shows whether they are there */
        REC_NEW_LOST,
    } new_files;
} rec_inventory;

REC_MUST rec_status rec_inventory_take(const rec_journal *journal, rec_inventory *inventory,
                                       rec_error *err);
/*
 * Each fails if a new file cannot be published, and then adds the names of all such files to
 * `lost`, which may be NULL. The first looks the files up, and the second reads them through.
 */
REC_MUST rec_status rec_inventory_confirm(const rec_journal *journal, rec_strings *lost,
                                          rec_error *err);
REC_MUST rec_status rec_inventory_read_back(const rec_journal *journal, rec_strings *lost,
                                            rec_error *err);

#endif
