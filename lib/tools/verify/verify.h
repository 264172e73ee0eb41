/* Checks datasets: names and sizes, every checksum, the metadata and, through a hook, content. */
#ifndef REC_TOOLS_VERIFY_VERIFY_H
#define REC_TOOLS_VERIFY_VERIFY_H

#include "job/context.h"
#include "tools/verify/inspector.h"

/* What became of one file. */
typedef struct {
    rec_compression compression;
    rec_tally tally;
    uint64_t stream_bytes;        /* uncompressed, damage included */
    uint64_t errors, warnings;    /* listed or not; final only for the listener's `verdict` */
    const char *side;             /* of the inspector's, or NULL */
    bool scanned;                 /* false with `quick`, or after a failure */
    char *failure, *failure_hint; /* why it could not be checked to its end, or NULL */
    uint64_t stored_bytes;        /* this and the sums only with `save_manifest` */
    uint32_t crc32c;
    uint64_t crc64;
    /* With `repeat`: how many passes found fault, and whether they all found the same. */
    uint64_t faulty_passes;
    bool passes_agree;
    /* With `evict`, for a file that had a bad cached page. */
    bool evicted, cured;
} rec_file_outcome;

typedef struct {
    uint64_t files;
    rec_tally tally;
    uint64_t errors, warnings;
    bool damaged;           /* some finding says that stored data is bad */
    bool unstable;          /* this machine returned wrong bytes */
    bool unfinished;        /* a file could not be read, in part or at all */
    bool complete;          /* every byte of every file was checked */
    const rec_names *sides; /* the inspector's, or NULL */
    /* What lies below the arguments and was passed over. The list lasts as long as the places. */
    const rec_unchecked_file *unchecked;
    uint64_t unchecked_files, unchecked_bytes;
} rec_verify_summary;

/* Adds a finding to the counts, and notes whom it blames. */
void rec_verify_count(rec_verify_summary *summary, const rec_finding *finding);
/* What the run as a whole came to. With `strict`, a warning is bad data. */
rec_status rec_verify_verdict(const rec_verify_summary *summary, bool strict);

/*
 * Gets the report, one call at a time and in a fixed order: for each dataset, its own findings,
 * then each file's findings and that file; then those on what the datasets' keys mean, and at
 * last those that span files. `place` is NULL for the last, and has no file for a dataset's. A
 * file's verdict follows the last finding that could count against it. An implementation embeds
 * this first.
 */
typedef struct rec_verify_listener rec_verify_listener;
struct rec_verify_listener {
    void (*finding)(rec_verify_listener *self, const rec_place *place, const rec_finding *finding);
    void (*file)(rec_verify_listener *self, const rec_place *place,
                 const rec_file_outcome *outcome);
    void (*verdict)(rec_verify_listener *self, const rec_place *place,
                    const rec_file_outcome *outcome);
    /* The last call, while places are still valid. */
    rec_status (*end)(rec_verify_listener *self, const rec_verify_summary *summary, rec_error *err);
};

typedef struct {
    bool quick;        /* names and sizes only */
    bool direct;       /* read only from the medium */
    bool evict;        /* drop a file's cached pages once one is proven bad, and read it again */
    bool allow_empty;  /* a dataset without records is no fault */
    bool no_features;  /* a TFDS directory need have no features.json */
    bool accept_edits; /* first has the manifests cover their side files as those are now */
    uint64_t repeat;   /* passes over each file; 0 means 1 */
    /*
     * Where findings come in floods, the listener gets at least this many one by one, and then one
     * with a `count` for the rest.
     */
    uint64_t max_findings;
    const char *against;
    const char *save_manifest;
    rec_inspector *inspector; /* or NULL */
    rec_verify_listener *listener;
} rec_verify_options;

/*
 * Bad data is no failure: the summary tells of it, and of files that could not be read. A run that
 * only plans, or does a task, reports nothing.
 */
REC_MUST rec_status rec_verify(const rec_context *context, const char *const *arguments,
                               size_t count, const rec_verify_options *options,
                               rec_verify_summary *summary, rec_error *err);

#endif
