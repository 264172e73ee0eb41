/* rec-write: source data as a feed of records for the sharder. */
#ifndef REC_TOOLS_WRITE_WRITE_H
#define REC_TOOLS_WRITE_WRITE_H

#include "base/split.h"
#include "ingest/rows.h"
#include "stream/feed.h"
#include "stream/model.h"

/* As on the command line, and borrowed. NULL means the default. */
typedef struct {
    const char *const *inputs; /* each perhaps as SPLIT=INPUT */
    size_t input_count;
    const char *destination;
    bool keep_apart; /* the destination has a place for each split */
    const char *from;
    rec_strings types; /* KEY=TYPE */
    rec_strings fills; /* KEY=VALUE */
    const char *schema;
    rec_model_options model;
    const char *supervised;         /* X,Y; or NULL */
    const rec_split_options *split; /* or NULL */
    bool tfds;
    const char *rejects, *max_loss;
    const char *base; /* the folder of files that rows name */
    const char *delimiter, *decimal, *escape;
    const char *label_level;
    const char *temp;
    rec_rows_options rows; /* the options that need no parsing, such as --encoding and --null */
} rec_source_options;

/* A rec_feed_maker, whose argument is a rec_source_options. */
REC_MUST rec_status rec_source_feed_new(const rec_context *context, const void *argument,
                                        rec_feed **feed, rec_error *err);

#endif
