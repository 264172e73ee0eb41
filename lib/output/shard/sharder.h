/*
 * What the parts of the sharder share. A job has up to four phases:
 *
 *   survey                    the feed learns its types
 *   count, index or spill     an *order* learns how many records there are, and how to get at any
 *   cut                       with --balance bytes, finds where each shard starts
 *   write                     each unit has the order deliver one shard's records
 *
 * A pipe, and a single output file, need no count: stream.c writes them in one pass.
 */
#ifndef REC_OUTPUT_SHARD_SHARDER_H
#define REC_OUTPUT_SHARD_SHARDER_H

#include "base/split.h"
#include "output/shard/layout.h"
#include "stream/walk.h"

/* A place in one split's output order: the records, and their framed bytes, that come before. */
typedef struct {
    uint64_t records, bytes;
} rec_position;

/* Where an order delivers records. */
typedef struct rec_record_sink rec_record_sink;
struct rec_record_sink {
    /* For each split, the next record wanted, or a byte of it; REC_UNKNOWN for none. Only grows. */
    uint64_t want[REC_MAX_SPLITS];
    bool by_bytes;
    /* Gets neighbouring records of one split, the first at `at`, and passes over the unwanted. */
    rec_status (*take)(rec_record_sink *outlet, size_t split, rec_position at,
                       const rec_batch *batch, rec_error *err);
};

/* What one worker may use. */
typedef struct {
    unsigned threads;
    size_t memory_bytes;
} rec_worker_share;

typedef struct rec_sharder rec_sharder;

typedef struct {
    const char *phase;
    /* Reads the pieces [first, end), and adds what it learnt to `result`. */
    rec_status (*measure)(rec_sharder *sharder, size_t first, size_t end, rec_tally *tallies,
                          json_object *result, rec_error *err);
    /* Takes in such a result, before its tallies are added to the totals. False if it is malformed.
     */
    bool (*absorb)(rec_sharder *sharder, size_t first, size_t end, json_object *result);
    /* After the last: says how many workers can be of use, and the least memory for each. */
    rec_status (*settle)(rec_sharder *sharder, size_t *most_workers, size_t *worker_bytes,
                         rec_error *err);
    /* Delivers until the outlet wants nothing. */
    rec_status (*deliver)(rec_sharder *sharder, rec_record_sink *outlet, rec_error *err);
    void (*start)(rec_sharder *sharder);
    void (*free)(rec_sharder *sharder);
} rec_order;

extern const rec_order rec_input_order, rec_index_order, rec_spill_order;
/* The most that the index order needs for each record, while it is built and sorted. */
#define REC_INDEX_BYTES_PER_RECORD 128

/* The records [first, end) of a split. */
typedef struct {
    size_t split;
    uint64_t index, first, end;
} rec_shard_range;

struct rec_sharder {
    const rec_context *context;
    const rec_shard_options *options;
    rec_layout layout;
    rec_feed *feed;
    rec_job *job;
    rec_txn *txn; /* NULL for standard output */
    rec_store_traits input_traits, output_traits;
    uint64_t stored_bytes; /* of all pieces; may be REC_UNKNOWN */
    bool surveyed;

    size_t *groups; /* group G, a unit of work, is the pieces [groups[G], groups[G + 1]) */
    size_t group_count;
    const rec_order *order; /* NULL for one pass */
    void *order_state;
    size_t order_bytes; /* memory that the order keeps between phases */
    const char *scratch;
    rec_read_purpose purpose; /* with REC_READ_COUNT, the totals hold only records */
    rec_tally totals[REC_MAX_SPLITS];

    bool settled;
    size_t most_workers, order_worker_bytes;
    rec_shard_range *shards; /* in the order of their units */
    size_t shard_count;

    rec_worker_share worker; /* in the phase that is running */
    unsigned workers;
    size_t sink_bytes; /* these two are for each open shard */
    unsigned encoder_threads;
};

/* The key that orders a shuffle. It never changes between releases. */
static inline uint64_t rec_shuffle_key(uint64_t seed, uint64_t piece, uint64_t record)
{
    const uint64_t step = 0x9e3779b97f4a7c15U;
    uint64_t stream = rec_mix64(rec_mix64(seed + step) + (piece + 1) * step);
    return rec_mix64(rec_mix64(stream + (record + 1) * step) ^ stream);
}

static inline uint64_t rec_position_on(const rec_record_sink *outlet, rec_position position)
{
    return outlet->by_bytes ? position.bytes : position.records;
}

/* Gets a batch, or a part of it whose records all go to `split`. */
typedef rec_status rec_run_fn(void *context, size_t split, const rec_batch *run, rec_error *err);

/* Cuts a batch wherever the split changes. */
REC_MUST rec_status rec_sharder_each_run(const rec_sharder *sharder, size_t piece,
                                         const rec_feed_batch *batch, rec_run_fn *visit,
                                         void *context, rec_error *err);
rec_feed_request rec_sharder_request(size_t piece, rec_read_purpose purpose,
                                     rec_worker_share worker);

/* Rows of numbers, in a unit's result. */
void rec_rows_add(rec_buf *rows, uint64_t value);
void rec_rows_save(const rec_buf *rows, json_object *result, const char *key);
bool rec_rows_load(json_object *result, const char *key, size_t columns, rec_buf *rows);

/* The phases, and the work before and after them. */
extern const rec_phase rec_survey_phase, rec_cut_phase, rec_write_phase;
rec_phase rec_measure_phase(const rec_order *order);
void rec_sharder_group_pieces(rec_sharder *sharder);
/* Takes the totals from the inputs' manifests, in place of a count. */
void rec_input_order_from_manifests(rec_sharder *sharder);
/* Fixes the number of shards, and gives them equal counts. */
REC_MUST rec_status rec_sharder_settle(rec_sharder *sharder, rec_error *err);
REC_MUST rec_status rec_sharder_stream(rec_sharder *sharder, rec_error *err);
REC_MUST rec_status rec_sharder_check_count(const rec_sharder *sharder, rec_error *err);

#endif
