/* A finding is one thing wrong with data, as a plain value. A released id keeps its meaning. */
#ifndef REC_BASE_FINDING_H
#define REC_BASE_FINDING_H

#include "base/bytes.h"

/* Those about content come last, from NOT_EXAMPLE on. */
#define REC_FINDING_IDS(X)                                                                         \
    X(LENGTH_CRC, "length-crc")                                                                    \
    X(PAYLOAD_CRC, "payload-crc")                                                                  \
    X(ZERO_FILL, "zero-fill")                                                                      \
    X(TRUNCATED, "truncated")                                                                      \
    X(BAD_COMPRESSION, "bad-compression")                                                          \
    X(NOT_TFRECORD, "not-tfrecord")                                                                \
    X(CONSTANT_CRC, "constant-crc")                                                                \
    X(EMPTY, "empty")                                                                              \
    X(MISSING_SHARD, "missing-shard")                                                              \
    X(MIXED_SHARDS, "mixed-shards")                                                                \
    X(MANIFEST_MISMATCH, "manifest-mismatch")                                                      \
    X(CHANGED, "changed")                                                                          \
    X(MISSING_FILE, "missing-file")                                                                \
    X(FEATURES_MISMATCH, "features-mismatch")                                                      \
    X(UNCOMMITTED, "uncommitted")                                                                  \
    X(UNCHECKED, "unchecked")                                                                      \
    X(UNSTABLE_READ, "unstable-read")                                                              \
    X(UNREADABLE, "unreadable")                                                                    \
    X(FILE_CHANGED, "file-changed")                                                                \
    X(TF_UNREADABLE, "tf-unreadable")                                                              \
    X(NOT_EXAMPLE, "not-example")                                                                  \
    X(SCHEMA, "schema")                                                                            \
    X(BAD_VALUE, "bad-value")                                                                      \
    X(BAD_IMAGE, "bad-image")                                                                      \
    X(DUPLICATE, "duplicate")                                                                      \
    X(LEAK, "leak")

#define REC_FINDING_ENUM(name, text) REC_FINDING_##name,
typedef enum {
    REC_FINDING_IDS(REC_FINDING_ENUM) REC_FINDING_ID_COUNT
} rec_finding_id;
#undef REC_FINDING_ENUM

/* Numbers that do not apply are REC_UNKNOWN, and texts empty. reckit(5) defines the fields. */
typedef struct {
    rec_finding_id id;
    bool warning;
    uint64_t record, offset, length, stored_offset, tf_offset, byte, bit;
    uint64_t records, missing_bytes, differing_bytes, differing_bits;
    uint64_t count;     /* how many findings that are not listed this one stands for */
    double coincidence; /* the chance that `byte` and `bit` mislead; 0 where they cannot */
    char cause[24];
    char verdict[16]; /* who is at fault: "stored", "machine" or "open" */
    char file[2048];
    char key[256];
    char message[1024];
    char hint[512];
} rec_finding;

static inline bool rec_finding_is_about_content(const rec_finding *finding)
{
    return finding->id >= REC_FINDING_NOT_EXAMPLE;
}

/* What it adds to the totals of errors or warnings. */
static inline uint64_t rec_finding_count(const rec_finding *finding)
{
    return finding->count == REC_UNKNOWN ? 1 : finding->count;
}

/* Resets every field; the severity is error. */
void rec_finding_init(rec_finding *finding, rec_finding_id id, const char *file, const char *format,
                      ...) __attribute__((format(printf, 4, 5)));
void rec_finding_hint(rec_finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* NULL leaves either as it is. */
void rec_finding_set_cause(rec_finding *finding, const char *cause, const char *verdict);
const char *rec_finding_name(rec_finding_id id);
/* Appends `FILE: ID: record R at byte B: MESSAGE`, not yet escaped for a terminal. */
void rec_finding_describe(const rec_finding *finding, rec_buf *text);

#endif
