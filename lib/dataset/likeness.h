/* What a file seems to be, by its name and by its first bytes. */
#ifndef REC_DATASET_LIKENESS_H
#define REC_DATASET_LIKENESS_H

#include "container/tfrecord/sniff.h"
#include "store/store.h"

typedef enum {
    REC_LIKE_SIDE_FILE, /* notes, indexes, checksums, code */
    REC_LIKE_SOURCE,    /* a table, an image, a clip */
    REC_LIKE_CONTAINER, /* records in another format: Parquet, ArrayRecord, tar */
    REC_LIKE_PACKED,    /* a shard or part, in a compression that its name does not let us read */
    REC_LIKE_SHARD,
    REC_LIKE_ANYTHING, /* only its content can tell */
} rec_likeness;

rec_likeness rec_name_likeness(const char *path);
/* The extension less numbers and compression, without its dot; or "". The caller frees it. */
char *rec_name_format(const char *path);
/* NULL if the name does not tell. */
const rec_container *rec_name_container(const char *path);
/*
 * The path with each number, UUID and name of a split blanked out, so that `Split-train/x_1` and
 * `Split-eval/x_22` have one shape. The caller frees it.
 */
char *rec_name_shape(const char *path);
/* If `name` is that of a download under way, the name it is to get; else NULL. Free the result. */
char *rec_name_of_finished(const char *name);
/* If `name` is like `x (1)`, `x copy.gz` or `x.1`, the name of the first copy; else NULL. */
char *rec_name_of_original(const char *name);
/* REC_USAGE if an output's name promises another format than TFRecord, or another compression. */
REC_MUST rec_status rec_check_output_name(const char *text, rec_compression compression,
                                          rec_error *err);

REC_MUST rec_status rec_read_file_start(rec_store *store, const char *path,
                                        const rec_file_info *info, rec_file_start *start,
                                        rec_error *err);

#endif
