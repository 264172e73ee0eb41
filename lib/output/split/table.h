/*
 * What a pass over all records decided about their splits, where a hash alone cannot. It is stored
 * as the result of a job's phase. Once it is loaded, any thread may look records up.
 */
#ifndef REC_OUTPUT_SPLIT_TABLE_H
#define REC_OUTPUT_SPLIT_TABLE_H

#include "base/budget.h"
#include "json/json.h"

/* Rows of numbers, each found by its first. Starts zeroed, but for `columns` and `what`. */
typedef struct {
    size_t columns;
    const char *what; /* for a refusal */
    rec_buf rows;
    rec_charge charge;
} rec_split_table;

/* Takes `columns` numbers. REC_LIMIT if the table outgrows the budget. */
REC_MUST rec_status rec_split_table_add(rec_split_table *self, const uint64_t *row, rec_error *err);
/* Moves the rows into a member of `result`. Their charge stays until the table is freed. */
void rec_split_table_save(rec_split_table *self, json_object *result, const char *key);
/* `*sound` is false if the member, which is untrusted, is malformed. */
REC_MUST rec_status rec_split_table_load(rec_split_table *self, json_object *result,
                                         const char *key, bool *sound, rec_error *err);
/* Of a table that was loaded: the rest of the row that starts with `first`, or NULL. */
const uint64_t *rec_split_table_find(const rec_split_table *self, uint64_t first);
/* Leaves it empty, and fit for use. */
void rec_split_table_free(rec_split_table *self);

#endif
