/* The parts of rec-write's feed. Each input file, archive or folder is one piece. */
#ifndef REC_TOOLS_WRITE_SOURCE_FEED_H
#define REC_TOOLS_WRITE_SOURCE_FEED_H

#include "tools/write/converter.h"
#include "tools/write/write.h"

#include <stdatomic.h>

/* Rows that name files are far more work than their text shows. */
#define REC_EMBEDDING_CHUNK_ROWS 32

typedef enum {
    REC_FROM_JSONL,
    REC_FROM_CSV,
    REC_FROM_TSV,
    REC_FROM_LINES,
    REC_FROM_RAW,
    REC_FROM_FILES,
    REC_FROM_WEBDATASET,
    REC_FROM_UNKNOWN
} rec_from;

typedef struct {
    char *path;
    rec_file_info info; /* of a folder: its files' total size, and hashes of their times */
    rec_from format;
    uint8_t split;
    bool may_hide_splits;  /* the destination keeps splits apart, and nothing names this one's */
    rec_strings members;   /* of a folder */
    atomic_bool announced; /* notes on its layout were given */
    atomic_bool clean;     /* this process read all of it, and rejected nothing */
} rec_source_input;

typedef struct rec_rejects rec_rejects;

typedef struct {
    rec_feed feed;
    const rec_context *context;
    const rec_source_options *options;
    rec_source_input *inputs;
    size_t input_count;
    rec_strings names; /* of the inputs, fit to print */
    rec_piece *pieces;

    rec_schema schema;       /* the types that were declared */
    size_t schema_key_count; /* of those, the first came from --schema */
    rec_schema rules;        /* what --schema holds each record to */
    rec_buf schema_text;
    rec_splits splits;
    rec_rows_options rows; /* what all inputs share */
    size_t max_values;     /* in a row */
    bool embeds;           /* rows name files */
    bool implied_label;
    rec_typing typing;
    rec_rejects *rejects;

    pthread_mutex_t lock; /* guards the rest */
    rec_strings warnings;
} rec_source_feed;

/* settings.c: all that the options alone decide. */
REC_MUST rec_status rec_source_feed_configure(rec_source_feed *self, rec_error *err);

/* formats.c */
const char *rec_format_name(rec_from format);
/* NULL gives REC_FROM_UNKNOWN. */
REC_MUST rec_status rec_format_parse(const char *name, rec_from *format, rec_error *err);
rec_from rec_format_of_name(const char *name);
bool rec_is_compressed_name(const char *name);
rec_status rec_fail_unknown_format(const char *name, rec_error *err);

/* inputs.c */
REC_MUST rec_status rec_source_feed_find_inputs(rec_source_feed *self, rec_error *err);
/* Folders named `train` and `test` must not become one split unasked. */
REC_MUST rec_status rec_refuse_hidden_split(const char *member, rec_error *err);

/* overlap.c */
REC_MUST rec_status rec_source_feed_refuse_overlap(const rec_source_feed *self, rec_error *err);

/* named_files.c: holds the job to the files that rows name. */
REC_MUST rec_status rec_source_feed_add_named_files(rec_source_feed *self, rec_job *job,
                                                    rec_error *err);

/* advice.c: for when all rows were seen. */
REC_MUST rec_status rec_source_feed_check(const rec_source_feed *self, rec_error *err);
void rec_source_feed_advise(const rec_source_feed *self, const rec_schema *written);

/* open_rows.c: one input that is being read. */
typedef struct {
    rec_source_feed *feed;
    rec_source_input *input;
    rec_feed_request request;
    rec_rows *rows;
    bool has_marks;
    char *base;
    atomic_bool store_failed; /* so its message names the input already */
} rec_open_input;

/* Set `feed`, `input` and `request` first. Close it whatever the result. */
REC_MUST rec_status rec_open_input_start(rec_open_input *open, bool needs_content, rec_error *err);
/* The stored bytes from `offset` on, with progress counted and a torn stream refused. */
REC_MUST rec_status rec_open_input_source(rec_open_input *open, uint64_t offset,
                                          rec_source **source, rec_error *err);
/* Names the input in an error of its reader. */
rec_status rec_open_input_blame(const rec_open_input *open, rec_error *err);
/* Where the file lies that a row names. The caller frees the path. */
REC_MUST rec_status rec_open_input_resolve(const rec_open_input *open, const char *name,
                                           char **path, rec_error *err);
/* Makes the absence of such a file the fault of its row. */
rec_status rec_open_input_blame_absence(const rec_open_input *open, rec_error *err);
/* A rec_loader's function. */
rec_status rec_open_input_load(const void *context, const char *name, size_t max_bytes,
                               rec_buf *content, rec_error *err);
void rec_open_input_close(rec_open_input *open);

/* reading.c: converts one input's chunks on many threads, and yields them in order. */
typedef struct rec_reading rec_reading;

/* A survey adds to `profile`, which is NULL otherwise. Free *reading on failure too. */
REC_MUST rec_status rec_reading_start(rec_source_feed *feed, const rec_feed_request *request,
                                      rec_profile *profile, rec_reading **reading, rec_error *err);
/* *converted is NULL at the end. It lasts until the next call. Fills only the mark of `batch`. */
REC_MUST rec_status rec_reading_next(rec_reading *self, const rec_converted **converted,
                                     rec_feed_batch *batch, rec_error *err);
void rec_reading_free(rec_reading *self);

/* raw.c: one file as one record, in fragments if it is large. */
typedef struct rec_raw_reading rec_raw_reading;

rec_raw_reading *rec_raw_reading_new(rec_source_feed *self, const rec_feed_request *request);
REC_MUST rec_status rec_raw_reading_next(rec_raw_reading *raw, rec_feed_batch *batch,
                                         rec_error *err);
void rec_raw_reading_free(rec_raw_reading *raw);

/* rejects.c */

/* Refuses to replace a file that is not one of rejects. A `max_loss` of NULL allows any. */
REC_MUST rec_status rec_rejects_new(const rec_context *context, const char *path,
                                    const char *max_loss, rec_rejects **rejects, rec_error *err);
REC_MUST rec_status rec_rejects_add(rec_rejects *self, const rec_converted *converted,
                                    rec_error *err);
/* Once all are added: fails if they are too many beside the `kept` rows. */
REC_MUST rec_status rec_rejects_judge(const rec_rejects *self, uint64_t kept, rec_error *err);
/* Publishes the file, empty or not, and warns if it is not. */
REC_MUST rec_status rec_rejects_finish(rec_rejects *self, rec_error *err);
void rec_rejects_free(rec_rejects *self);

#endif
