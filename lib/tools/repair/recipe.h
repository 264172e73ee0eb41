/*
 * How to put one shard together again: a row of segments, each a range of some copy of it. recipe.c
 * draws it up from the source, borrow.c fills its gaps from other copies, plan.c decides on the
 * mends, and assemble.c follows it.
 */
#ifndef REC_TOOLS_REPAIR_RECIPE_H
#define REC_TOOLS_REPAIR_RECIPE_H

#include "base/alloc.h"
#include "container/tfrecord/damage.h"
#include "dataset/dataset.h"
#include "example/example.h"
#include "job/context.h"

/* Any record whose flip could be mended on its odds alone is smaller, and so comes whole. */
#define REC_MEND_WHOLE_BYTES REC_MIB

/* Tells one record from another; frame_bytes is 0 for none. */
typedef struct {
    uint64_t frame_bytes;
    uint32_t masked_crc;
} rec_record_signature;

typedef enum {
    REC_MEND_NONE,
    REC_MEND_HEADER,
    REC_MEND_FLIP,
    REC_MEND_CHECKSUMS,
} rec_mend;

/* A run of intact records, or a gap. Offsets are those of the uncompressed stream. */
typedef struct {
    bool intact;
    size_t copy; /* 0 is the source */
    uint64_t offset, length;
    uint64_t at;     /* where it belongs in the source */
    rec_tally tally; /* of a gap, only `records`: how many a mend would give */
    rec_record_signature first, last;

    rec_cause cause;
    bool one_record;
    bool open_ended;  /* records may be missing beyond its length */
    bool speculative; /* nothing is known to be missing here */
    uint64_t doubtful_frames;
    rec_mend mend; /* what could be done */
    bool mended;
    rec_flip flip; /* from `offset` */
    double coincidence;
    bool parsed_before, parses_after; /* as an Example, before and after the flip is undone */
    const char *objection;            /* to that mend, or NULL */
} rec_repair_segment;

/* Starts zeroed. */
typedef struct {
    rec_repair_segment *segments;
    size_t count;
} rec_recipe;

static inline bool rec_record_signature_equal(rec_record_signature a, rec_record_signature b)
{
    return a.frame_bytes == b.frame_bytes && a.masked_crc == b.masked_crc;
}

/* Takes the next record that ends in a batch off its front; false if there is none. */
bool rec_batch_take_signature(rec_batch *batch, uint64_t *offset, rec_record_signature *signature);
void rec_recipe_add_record(rec_recipe *recipe, size_t copy, uint64_t offset,
                           rec_record_signature signature);
void rec_recipe_add_damage(rec_recipe *recipe, size_t copy, const rec_damage *damage);
rec_repair_segment *rec_recipe_add_gap(rec_recipe *recipe, uint64_t at, uint64_t length,
                                       rec_cause cause);
/* Grows `charge` to cover the recipe for `source`, or gives REC_LIMIT. */
REC_MUST rec_status rec_recipe_charge(const rec_recipe *recipe, const rec_input *source,
                                      rec_charge *charge, rec_error *err);
void rec_recipe_free(rec_recipe *recipe);

typedef struct {
    rec_charge charge; /* for the notes on the damage; the caller frees it */
    rec_compression compression;
    bool stream_is_bad; /* the compression or the medium has a fault, even if no record does */
    bool holds_examples;
    uint64_t stored_unread; /* compressed bytes after the last fault that ended the records */
} rec_survey;

/* Reads the source once, and notes its runs of intact records and the gaps between them. */
REC_MUST rec_status rec_survey_source(const rec_context *context, const rec_input *source,
                                      size_t memory_bytes, rec_recipe *recipe, rec_survey *survey,
                                      rec_error *err);

/*
 * Fills what it can of the gaps from `copies[copy]`, unless that proves to be another version.
 * `plain_size` is what the shard should measure, or REC_UNKNOWN if it is compressed.
 */
REC_MUST rec_status rec_borrow(const rec_context *context, const rec_input *copies, size_t copy,
                               uint64_t plain_size, rec_recipe *recipe, rec_error *err);

/* For a copy whose second reading differs from its first. `offset` may be REC_UNKNOWN. */
rec_status rec_fail_second_reading(const rec_input *copy, uint64_t offset, rec_error *err);

/* Writes the intact and mended segments, checking each record again, and finishes `stored`. */
REC_MUST rec_status rec_assemble(const rec_context *context, const rec_input *copies,
                                 size_t copy_count, const rec_recipe *recipe, rec_codec codec,
                                 rec_sink *stored, rec_shard_entry *entry, rec_error *err);

#endif
