/* Which split an input is, by its argument or its path. */
#ifndef REC_STREAM_SPLIT_NAMES_H
#define REC_STREAM_SPLIT_NAMES_H

#include "job/context.h"

/*
 * The split in `SPLIT=INPUT`, which the caller frees, or NULL. A path such as `year=2024/` that
 * exists is no such form.
 */
char *rec_split_named_by(const rec_context *context, const char *argument);
/* A usual name of a split, such as "test", in the base name or as its folder; else NULL. */
const char *rec_split_of_path(const char *path);
/* The split's index in `splits`, to which it is added if it is new. */
REC_MUST rec_status rec_split_number(rec_strings *splits, const char *name, uint8_t *index,
                                     rec_error *err);

#endif
