/*
 * The hook through which content checks see the intact records of a verification:
 *
 *   begin -> inspect... (many threads, in any order, even within one file) -> finish
 *
 * Findings join the report in the order of files and records, whatever the number of threads.
 */
#ifndef REC_TOOLS_VERIFY_INSPECTOR_H
#define REC_TOOLS_VERIFY_INSPECTOR_H

#include "base/names.h"
#include "example/schema.h"
#include "tools/verify/findings.h"

typedef struct {
    const rec_dataset *dataset;
    const rec_input *file;
    size_t dataset_index;
    size_t file_index; /* over the files of all datasets, in order */
} rec_place;

#define REC_NO_FILE SIZE_MAX

/* Takes a finding that counts against the file of this index, unless that is REC_NO_FILE. */
typedef void rec_file_emit_fn(void *context, size_t file_index, const rec_finding *finding);

/* An implementation embeds this as its first member. */
typedef struct rec_inspector rec_inspector;
struct rec_inspector {
    /* Sees the datasets before any is read, and sets the members below. They outlive finish. */
    rec_status (*begin)(rec_inspector *self, const rec_datasets *datasets, unsigned workers,
                        rec_error *err);
    /* Gets each intact record once. A failure ends the whole verification. */
    rec_status (*inspect)(rec_inspector *self, const rec_place *place, const rec_chunk *chunk,
                          rec_findings *findings, rec_error *err);
    /* After the last file, for findings that span files. */
    rec_status (*finish)(rec_inspector *self, rec_file_emit_fn *emit, void *context,
                         rec_error *err);

    bool idle;           /* it wants no records, so they are verified at full speed */
    bool blames_late;    /* finish may count a finding against a file, so none is good before */
    uint64_t rules_hash; /* of the schemas that it was given, to which a plan is held */
    const rec_names *schema_paths;
    const rec_schema *schemas; /* for each of those */
    /* Where it keeps groups of files apart: their names, and each file's. Otherwise NULL. */
    const rec_names *sides;
    const uint32_t *side_of_file;
};

#endif
