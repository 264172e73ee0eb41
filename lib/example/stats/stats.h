/*
 * Statistics for each key of many Examples. Each thread adds records to a rec_stats of its own. The
 * merged result depends neither on which thread had which, nor on their order.
 */
#ifndef REC_EXAMPLE_STATS_STATS_H
#define REC_EXAMPLE_STATS_STATS_H

#include "base/budget.h"
#include "example/example.h"
#include "example/key_index.h"
#include "example/stats/classes.h"
#include "example/stats/locations.h"
#include "example/stats/spread.h"

/* The finite ones among a key's packed numbers. The bounds are as rec_dtype_load gives them. */
typedef struct {
    rec_dtype dtype; /* the default, if its bytes are no such numbers */
    uint64_t count, min, max;
} rec_packed_range;

/* In a feature list, each step counts towards the kinds and the lengths. */
typedef struct {
    uint64_t present; /* records; a feature with no kind is absent */
    uint64_t last_example;
    rec_locations absent; /* counted only until its places are known; see rec_stats_absent */
    rec_locations empty, with_nan, with_infinity;
    uint64_t nans, infinities;
    uint64_t kinds[REC_KIND_INT64 + 1];
    rec_variants kind_variants, length_variants;
    rec_int_spread lengths, steps, integers, sizes;
    struct {
        rec_kind kind;
        uint32_t values;
        uint64_t count;
    } run; /* the latest features, all alike, which are not yet among the kinds and lengths */
    rec_float_spread floats;
    rec_packed_range packed;
    rec_classes length_classes, integer_classes, text_classes;
    size_t class_bytes; /* the memory of those three */
} rec_key_stats;

typedef struct {
    rec_names keys;
    rec_key_stats **items;
    rec_key_hints hints;
} rec_stats_table;

/* Starts zeroed. */
typedef struct {
    const rec_schema *packed; /* the keys that hold packed numbers, borrowed; or NULL */
    rec_locations examples;
    rec_stats_table features, lists;
    rec_key_stats **watched; /* keys whose first absences may still come */
    size_t watched_count;
    rec_location latest;
    size_t memory_bytes;
    rec_charge charge;
} rec_stats;

/* `example` was just parsed. A refusal names the --memory for `threads` such statistics. */
REC_MUST rec_status rec_stats_add(rec_stats *stats, rec_example *example, const rec_location *place,
                                  unsigned threads, rec_error *err);
/* Only what was merged into can be read, and it must have no records of its own.
 * It takes over the keys of `from`, whose charge stands for them until it is freed. */
void rec_stats_merge(rec_stats *into, rec_stats *from);
rec_locations rec_stats_absent(const rec_stats *stats, const rec_key_stats *key);
void rec_stats_free(rec_stats *stats);

#endif
