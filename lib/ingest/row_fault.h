/* Says which row is at fault: in an error, or as a line of the rejects file. */
#ifndef REC_INGEST_ROW_FAULT_H
#define REC_INGEST_ROW_FAULT_H

#include "ingest/row.h"

/* How every line of a rejects file starts. */
#define REC_REJECT_PREFIX "{\"type\":\"reject\","

/* `INPUT: line N`, or `INPUT: MEMBER`; the caller frees it. */
char *rec_row_place(const rec_row *row, const char *input, uint64_t line);
/* Puts the place and the key before the message. */
void rec_row_blame(const rec_row *row, const char *input, uint64_t line, rec_error *fault);
void rec_row_add_reject(const rec_row *row, const char *input, uint64_t line,
                        const rec_error *fault, rec_buf *rejects);

#endif
