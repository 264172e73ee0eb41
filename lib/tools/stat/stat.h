/* rec-stat: reads datasets whole, checking them, and describes their shards and features. */
#ifndef REC_TOOLS_STAT_STAT_H
#define REC_TOOLS_STAT_STAT_H

#include "dataset/dataset.h"
#include "example/stats/stats.h"
#include "tools/stat/recorded.h"

typedef enum {
    REC_STAT_COUNTS, /* parses no payload */
    REC_STAT_FEATURES,
    REC_STAT_SCHEMA,
} rec_stat_depth;

typedef struct {
    rec_stat_depth depth;
    const char *index_directory; /* or NULL */
} rec_stat_options;

typedef struct {
    const rec_input *input;
    rec_compression compression;
    rec_tally tally;
    uint64_t largest_bytes; /* of a payload */
    rec_location largest;
    char *index_path;
} rec_file_stat;

/* Starts zeroed. Places number the files of all datasets in a row. */
typedef struct {
    const rec_datasets *datasets;
    rec_file_stat *files;
    size_t file_count;
    rec_tally total;
    rec_stats stats;
    rec_locations not_examples, ambiguous; /* the latter as tf.io.parse_example reads them */
    rec_recorded recorded;
    rec_schema schema; /* only with REC_STAT_SCHEMA */
} rec_stat_report;

/* Index files appear only if all the data is good. Free the report in any case. */
REC_MUST rec_status rec_stat(const rec_context *context, const rec_datasets *datasets,
                             const rec_stat_options *options, rec_stat_report *report,
                             rec_error *err);
void rec_stat_report_free(rec_stat_report *report);

#endif
