/* Holds the Example made of a row to a schema's rules, as rec-verify would. */
#ifndef REC_INGEST_ROW_RULES_H
#define REC_INGEST_ROW_RULES_H

#include "ingest/row.h"

typedef struct rec_row_rules rec_row_rules;

/* Borrows `schema`. One thread uses the result at a time. */
rec_row_rules *rec_row_rules_new(const rec_schema *schema);
/* Fails with the first rule that is broken, and blames its key. */
REC_MUST rec_status rec_row_rules_check(rec_row_rules *rules, rec_row *row, rec_view payload,
                                        rec_error *err);
/* The same, with no message. */
bool rec_row_rules_hold(rec_row_rules *rules, rec_view payload);
void rec_row_rules_free(rec_row_rules *rules);

#endif
