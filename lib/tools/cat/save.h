/* Saves the values of one bytes feature as files below a directory. */
#ifndef REC_TOOLS_CAT_SAVE_H
#define REC_TOOLS_CAT_SAVE_H

#include "example/example.h"
#include "tools/cat/cat.h"

/* For the Example that lies at `offset` in `file`. Appends a line to `list` for each file saved. */
REC_MUST rec_status rec_save_feature(const rec_context *context, const rec_cat_options *options,
                                     const rec_features *features, const char *file,
                                     uint64_t offset, rec_buf *list, rec_error *err);

#endif
