/*
 * A guard is a text file that stands among a set's shards while they change. It locks other
 * writers out, makes a reader's glob fail, and says where the commit's journal lies.
 */
#ifndef REC_TXN_GUARD_H
#define REC_TXN_GUARD_H

#include "txn/area.h"

typedef struct {
    bool exists;
    char *root, *key; /* of its area; these and the id are NULL if the text does not say */
    char *id;
} rec_guard;

/* `name` is relative to the area's root. Succeeds if the guard with this id is there already. */
REC_MUST rec_status rec_guard_place(const rec_area *area, const char *staging, const char *name,
                                    const char *id, rec_error *err);
REC_MUST rec_status rec_guard_read(rec_store *store, const char *path, rec_guard *guard,
                                   rec_error *err);
REC_MUST rec_status rec_guard_has_id(const rec_area *area, const char *name, const char *id,
                                     bool *has, rec_error *err);
/*
 * Opens the area that the guard names; close it in any case. The guard's word counts only if it
 * `belongs`: if a journal there has its id.
 */
REC_MUST rec_status rec_guard_open_area(rec_store *store, const rec_guard *guard, rec_area *area,
                                        bool *belongs, rec_error *err);
/* Fails with REC_EXISTS, and says how to get past the guard at `path`. */
rec_status rec_guard_refuse(const char *path, rec_error *err);
void rec_guard_free(rec_guard *guard);

#endif
