/*
 * What a parsed row needs before its keys are typed, whatever its format: --fill, labels that it
 * lacks, and numbers that came packed into bytes. A completer serves one rec_row.
 */
#ifndef REC_INGEST_COMPLETE_H
#define REC_INGEST_COMPLETE_H

#include "ingest/row.h"

typedef struct {
    rec_row *row;
    bool is_table, has_packed;
    REC_VECTOR(rec_view) labels; /* the keys that may be unlabelled */
    /* Those that the row lacks. Their fields are empty, and are not among the row's own. */
    REC_VECTOR(rec_field *) lacking;
} rec_completer;

/* The row has its schema. Tells the row of the fills, which may be NULL, and are borrowed. */
rec_completer rec_completer_of(rec_row *row, const rec_fills *fills, bool is_table);
REC_MUST rec_status rec_complete_row(rec_completer *self, rec_error *err);
void rec_completer_free(rec_completer *self);

#endif
