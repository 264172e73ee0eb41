/*
 * Is it the file or the machine? Reads a range that failed a check again, first through the cache
 * and then past it, and compares. It never evicts anything: the cache is the evidence.
 */
#ifndef REC_READ_RECHECK_H
#define REC_READ_RECHECK_H

#include "dataset/dataset.h"
#include "job/context.h"

typedef struct rec_recheck rec_recheck;

typedef enum {
    REC_VERDICT_STORED, /* the medium holds what was read */
    REC_VERDICT_OPEN,   /* reads agree, but none could bypass the cache */
    /* The machine: */
    REC_VERDICT_CACHE,
    REC_VERDICT_VARYING,
    REC_VERDICT_CPU,
} rec_verdict_kind;

#define REC_DIFFERENCE_SAMPLES 6

/* How a wrong read differs from the stored bytes. All zero where that could not be learned. */
typedef struct {
    uint64_t bytes, pages;
    uint64_t bits_set, bits_cleared;
    uint64_t last;
    struct {
        uint64_t offset;
        uint8_t stored, read;
    } first[REC_DIFFERENCE_SAMPLES];
} rec_read_difference;

typedef struct {
    rec_verdict_kind kind;
    bool bypassed;                  /* the second read came from the medium */
    uint32_t stored_crc;            /* of its first `seen_bytes` */
    rec_read_difference difference; /* with STORED: how the cache differs from the medium */
} rec_verdict;

/* Both must outlive it. */
rec_recheck *rec_recheck_new(const rec_context *context, const rec_input *file);
/* `was_direct` says that the first read bypassed the cache. */
REC_MUST rec_status rec_recheck_judge(rec_recheck *recheck, const rec_suspect *suspect,
                                      bool was_direct, rec_verdict *verdict, rec_error *err);
void rec_recheck_free(rec_recheck *recheck);

static inline bool rec_verdict_blames_machine(const rec_verdict *verdict)
{
    return verdict->kind >= REC_VERDICT_CACHE;
}

/* Ends a finding about stored damage with how sure it is that the machine is innocent. */
void rec_explain_stored(const rec_verdict *verdict, rec_finding *finding);
/* A whole finding that blames the machine, with no record's place. Its offsets are stored ones. */
void rec_explain_machine(const char *file, bool compressed, const rec_verdict *verdict,
                         rec_finding *finding);

#endif
