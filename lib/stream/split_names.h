/* Finds rec-shard's inputs, and the split that each belongs to if the destination keeps them apart.
 */
#ifndef REC_STREAM_SPLIT_NAMES_H
#define REC_STREAM_SPLIT_NAMES_H

#include "stream/record_feed.h"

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

/* Adds to `splits`. The caller frees `*split_of`, which has an index into them for each dataset. */
REC_MUST rec_status rec_find_split_datasets(const rec_context *context,
                                            const rec_record_feed_options *options,
                                            rec_datasets *datasets, rec_strings *splits,
                                            uint8_t **split_of, rec_error *err);

#endif
