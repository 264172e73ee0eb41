/* rec-cat: prints records as text, passes them on as they are, or saves one feature as files. */
#ifndef REC_TOOLS_CAT_CAT_H
#define REC_TOOLS_CAT_CAT_H

#include "base/names.h"
#include "dataset/dataset.h"
#include "job/context.h"

typedef enum {
    REC_CAT_JSONL,
    REC_CAT_CSV,
    REC_CAT_LINES,
    REC_CAT_BASE64,
    REC_CAT_TFRECORD,
    REC_CAT_FILES, /* saves `save_key`, and prints the names of the files */
} rec_cat_form;

typedef struct {
    rec_cat_form form;
    uint64_t at; /* the offset of the first record in the one file, or REC_UNKNOWN */
    uint64_t skip;
    uint64_t limit; /* REC_UNKNOWN for all */
    rec_names keys; /* none for all */
    bool scalars;
    bool terminal; /* escape control characters that the form would let through */
    const char *save_key, *save_directory, *name_key;
} rec_cat_options;

/* Writes all that precedes a failure to `out`, which it does not finish. */
REC_MUST rec_status rec_cat(const rec_context *context, const rec_datasets *datasets,
                            const rec_cat_options *options, rec_sink *out, rec_error *err);

#endif
