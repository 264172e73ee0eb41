/* Tells the shards in a directory from the other files that lie there. */
#ifndef REC_DATASET_LIKENESS_H
#define REC_DATASET_LIKENESS_H

#include "store/store.h"

typedef enum {
    REC_LIKE_SIDE_FILE,
    REC_LIKE_SHARD,
    REC_LIKE_ANYTHING, /* only its content can tell */
} rec_likeness;

rec_likeness rec_name_likeness(const char *path);

/* Enough of a file's start to decode its first header, whatever its compression. */
#define REC_LIKENESS_BYTES ((size_t)256 << 10)

/* Whether a file starts with a sound record header, compressed or not. `stored` is not advanced. */
REC_MUST rec_status rec_source_starts_like_records(rec_source *stored, bool *like, rec_error *err);
REC_MUST rec_status rec_file_starts_like_records(rec_store *store, const char *path,
                                                 const rec_file_info *info, bool *like,
                                                 rec_error *err);

#endif
