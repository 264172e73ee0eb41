/* Decides how one shard is repaired, and then writes it so. */
#ifndef REC_TOOLS_REPAIR_PLAN_H
#define REC_TOOLS_REPAIR_PLAN_H

#include "tools/repair/recipe.h"
#include "tools/repair/repair.h"

typedef struct {
    /* Set by the caller. The first copy is the source; all paths are borrowed. */
    rec_input *copies;
    size_t copy_count;
    bool is_missing;
    const rec_manifest *siblings; /* or NULL */
    bool has_codec;               /* else the source's is kept */
    rec_codec codec;

    rec_survey survey;
    rec_recipe recipe;
    bool is_whole;        /* the manifest shows that no record is missing */
    bool flips_proven;    /* and its independent checksum, that every bit is right */
    bool copies_stored;   /* the stored bytes are copied, in place of following the recipe */
    uint64_t stored_flip; /* in bits from their start, or REC_UNKNOWN */
    uint64_t kept;
} rec_shard_plan;

REC_MUST rec_status rec_shard_plan_make(const rec_context *context, bool rewrite_crcs,
                                        size_t memory_bytes, rec_shard_plan *plan, rec_error *err);
/* Finishes `stored`. */
REC_MUST rec_status rec_shard_plan_write(const rec_context *context, const rec_shard_plan *plan,
                                         size_t memory_bytes, rec_sink *stored,
                                         rec_shard_entry *entry, rec_error *err);
/* From the manifest or shardLengths, or REC_UNKNOWN. */
uint64_t rec_shard_plan_listed_records(const rec_shard_plan *plan);
/* `typical_records` is the guess for a shard of which nothing is known. */
void rec_shard_plan_describe(const rec_shard_plan *plan, uint64_t typical_records,
                             rec_repaired_shard *shard);
void rec_shard_plan_free(rec_shard_plan *plan);

#endif
