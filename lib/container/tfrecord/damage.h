/* A damaged extent of a stream of records: where it lies, what was seen, and the likely cause. */
#ifndef REC_CONTAINER_TFRECORD_DAMAGE_H
#define REC_CONTAINER_TFRECORD_DAMAGE_H

#include "record/syndrome.h"

/* The check that the extent's first record failed. */
typedef enum {
    REC_FAILED_HEADER,
    REC_FAILED_PAYLOAD,
    REC_FAILED_END, /* the stream ends inside it */
} rec_failed_check;

/* Released names keep their meaning; reckit-diagnose(7) explains them. */
#define REC_CAUSES(X)                                                                              \
    X(OVERWRITTEN, "overwritten")                                                                  \
    X(BIT_FLIP, "bit-flip")                                                                        \
    X(HEADER_ONLY, "header-only")                                                                  \
    X(ZEROS, "zeros")                                                                              \
    X(CUT, "cut")                                                                                  \
    X(INSERTED, "inserted")                                                                        \
    X(DROPPED, "dropped")                                                                          \
    X(TWO_WRITERS, "two-writers")                                                                  \
    X(FALSE_LENGTH, "false-length")                                                                \
    X(CRLF, "crlf")                                                                                \
    X(UTF8, "utf8-replacement")                                                                    \
    X(CONSTANT_CRC, "constant-crc")                                                                \
    X(FOREIGN, "foreign")                                                                          \
    X(MISCOMPUTED, "cpu")

#define REC_CAUSE_ENUM(name, text) REC_CAUSE_##name,
typedef enum {
    REC_CAUSES(REC_CAUSE_ENUM)
} rec_cause;
#undef REC_CAUSE_ENUM

/* A kind of file that is mistaken for a TFRecord. */
typedef struct {
    const char *what; /* "a Git LFS pointer" */
    const char *remedy;
    bool is_container; /* frames found in it would be those of other files */
    bool is_text;
} rec_foreign;

/* Offsets count from the start of the uncompressed stream. */
typedef struct rec_damage {
    rec_failed_check failed;
    rec_cause cause;
    /* An extent takes one index, so indexes are true only until one that is not `one_record`. */
    uint64_t record;
    uint64_t offset, length;
    bool reaches_end;

    /* The extent is exactly one record, of length - REC_FRAMING_BYTES payload bytes. */
    bool one_record;
    bool payload_intact;    /* and only its header is bad: its payload's CRC proves the length */
    uint64_t payload_bytes; /* by the first header, if that is valid or mendable; or REC_UNKNOWN */
    uint32_t stored_crc, computed_crc; /* masked; of the check that failed */

    rec_flip flip;      /* BIT_FLIP: the byte counts from `offset` */
    double coincidence; /* BIT_FLIP: the chance that other damage only looks like it */
    /* CUT: bytes missing, or REC_UNKNOWN. INSERTED, DROPPED: how many. */
    uint64_t shift_bytes;
    uint64_t inserted_at;
    uint64_t zeros_at, zeros_bytes; /* the longest run of zeros, whatever the cause */
    uint64_t doubtful_frames;       /* intact, but perhaps part of a payload, and so lost */
    const rec_foreign *foreign;     /* FOREIGN */

    /* The extent's first bytes: all of them if `one_record` and it is within whole_bytes. */
    rec_view head;
    /* The read that failed the check: its size from `offset`, and the CRC-32C of those bytes. */
    uint64_t seen_bytes;
    uint32_t seen_crc;
} rec_damage;

/* The offset in TensorFlow's message for it, or REC_UNKNOWN if there is none. */
static inline uint64_t rec_damage_tf_offset(const rec_damage *damage)
{
    if (damage->failed == REC_FAILED_PAYLOAD)
        return damage->offset + REC_HEADER_BYTES;
    /* TensorFlow takes a cut inside a header for the end of the file. */
    bool silent = damage->failed == REC_FAILED_END && damage->payload_bytes == REC_UNKNOWN;
    return silent ? REC_UNKNOWN : damage->offset;
}

#endif
