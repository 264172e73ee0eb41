/* The records that --at, --skip and -n choose, read from one file after another. */
#ifndef REC_TOOLS_CAT_SELECTION_H
#define REC_TOOLS_CAT_SELECTION_H

#include "read/reader.h"
#include "tools/cat/cat.h"

typedef struct {
    const rec_input *file;
    rec_reader *reader;
    uint64_t at, skip, limit; /* what is left of each */
    bool jumped;              /* into the file, so that record indexes are not known */
} rec_selection;

rec_selection rec_selection_start(const rec_cat_options *options);
/* Moves on to `file`. Unless `whole`, large records come in fragments. */
REC_MUST rec_status rec_selection_open(rec_selection *selection, const rec_context *context,
                                       const rec_input *file, bool whole, rec_error *err);
/* As rec_reader_next. It reads nothing past the last record chosen. */
REC_MUST rec_status rec_selection_next(rec_selection *selection, rec_batch *batch, rec_error *err);
void rec_selection_close(rec_selection *selection);

#endif
