/* Copies datasets and other files between any two stores, byte for byte, in one transaction. */
#ifndef REC_TOOLS_COPY_COPY_H
#define REC_TOOLS_COPY_COPY_H

#include "read/transfer.h"

/* A job's notes store these numbers. */
typedef enum {
    REC_COPY_STREAMED,
    REC_COPY_ON_SERVER,
    REC_COPY_SKIPPED, /* the destination was identical already */
} rec_copy_action;

typedef struct {
    const char *from, *to;
    rec_copy_action action;
    rec_transfer_result result;
    uint64_t unchecked_records; /* those that a manifest lists, if they were not checked */
} rec_copied_file;

typedef struct {
    const char *const *sources;
    size_t source_count;
    const char *destination;
    bool recursive;
    bool no_verify;
    bool manifest, no_manifest; /* by default a dataset gets one if it has one */
    /* After the commit, for each file but the manifests. */
    void (*copied)(void *context, const rec_copied_file *file);
    void *context;
} rec_copy_options;

typedef struct {
    bool committed;
    uint64_t warnings;
    rec_estimate estimate; /* of a dry run */
} rec_copy_report;

const char *rec_copy_action_name(rec_copy_action action);
REC_MUST rec_status rec_copy_run(const rec_context *context, const rec_copy_options *options,
                                 rec_copy_report *report, rec_error *err);

#endif
