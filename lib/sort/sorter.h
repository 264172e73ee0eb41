/*
 * Sorts any number of fixed-size items within the memory budget, and spills what does not fit:
 *
 *   rec_sorter_new -> add... (any thread) -> next... (one thread) -> free
 *
 * An item is a struct of uint64_t members, and is ordered by its first member, then its second, and
 * so on. So the result does not depend on the order of adding, or on memory. After a failure, every
 * later call fails in the same way.
 */
#ifndef REC_SORT_SORTER_H
#define REC_SORT_SORTER_H

#include "store/store.h"

/* All is borrowed. */
typedef struct {
    size_t item_bytes;
    size_t least_bytes; /* the memory to start with; it takes more while the budget has plenty */
    /*
     * Where to spill: --temp. With NULL it is the first of $TMPDIR, /var/tmp, /tmp and the working
     * directory that can be written and is not in memory. Nothing is touched until memory is full.
     */
    const char *temp;
    rec_store *store;
} rec_sorter_options;

typedef struct rec_sorter rec_sorter;

rec_sorter *rec_sorter_new(const rec_sorter_options *options);
/* Takes a lock, so pass many items at a time. */
REC_MUST rec_status rec_sorter_add(rec_sorter *self, const void *items, size_t count,
                                   rec_error *err);
/* Lends the next item in order until the next call; NULL at the end. */
REC_MUST rec_status rec_sorter_next(rec_sorter *self, const void **item, rec_error *err);
void rec_sorter_free(rec_sorter *self);

#endif
