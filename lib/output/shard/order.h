/*
 * An order puts each split's records in their output order. It reads the input once, to measure
 * it, and can then deliver any stretch of the output to any worker, in any process.
 *
 *   start -> open_scratch -> measure, absorb... -> settle -> deliver... -> free
 *
 * Many calls of `measure` may run at once, beside one of `absorb`. So may many of `deliver`.
 */
#ifndef REC_OUTPUT_SHARD_ORDER_H
#define REC_OUTPUT_SHARD_ORDER_H

#include "base/alloc.h"
#include "base/split.h"
#include "json/numbers.h"
#include "output/shard/arithmetic.h"
#include "output/shard/shard.h"
#include "output/split/splitter.h"

/* What an order is told about its job. It changes none of this. */
typedef struct {
    const rec_context *context;
    const rec_shard_options *options;
    rec_feed *feed;
    rec_splitter *splitter; /* NULL without --split */
    rec_job *job;
    size_t splits;
    const rec_tally *totals; /* for each split, of the units that were absorbed so far */
    uint64_t stored_bytes;   /* of all pieces; may be REC_UNKNOWN */
    rec_store_traits input_traits, output_traits;
    size_t memory_bytes; /* what the budget had left when the job began */
    size_t writer_bytes; /* the least for an open shard, apart from its sink */
} rec_shard_setup;

/* What each worker of a phase may use to read. */
typedef struct {
    unsigned workers, threads;
    size_t memory_bytes;
} rec_worker_share;

/* One unit of the measuring phase. */
typedef struct {
    size_t first, end; /* its pieces */
    rec_read_purpose purpose;
    rec_worker_share share;
    rec_tally *tallies;    /* to fill, for each split; with REC_READ_COUNT, only their records */
    json_object *result;   /* gets what else the order learns */
    rec_hash_sample *seen; /* to add the records' split hashes to, or NULL */
} rec_piece_group;

/* What delivering takes. A worker can do with the least, but is not worth adding for under good. */
typedef struct {
    size_t most_workers, least_bytes, good_bytes;
} rec_delivery_needs;

/* Where an order delivers records. */
typedef struct rec_record_sink rec_record_sink;
struct rec_record_sink {
    /* For each split, the next record wanted, or a byte of it; REC_UNKNOWN for none. Only grows. */
    uint64_t want[REC_MAX_SPLITS];
    bool by_bytes;
    /* Gets neighbouring records of one split, the first at `at`, and passes over the unwanted. */
    rec_status (*take)(rec_record_sink *sink, size_t split, rec_position at, const rec_batch *batch,
                       rec_error *err);
};

typedef struct {
    const char *phase;   /* the name of its measuring phase */
    size_t worker_bytes; /* what makes another worker in that phase worth having */
    void *(*start)(const rec_shard_setup *setup);
    /* Optional. Called once the staging area is ready, even in a run that only plans. */
    rec_status (*open_scratch)(void *state, rec_error *err);
    rec_status (*measure)(void *state, const rec_piece_group *group, rec_error *err);
    /* Takes in a group's result, before its tallies join the totals. False if it is malformed. */
    bool (*absorb)(void *state, size_t first, size_t end, json_object *result);
    rec_status (*settle)(void *state, rec_delivery_needs *needs, rec_error *err);
    /* Goes on until the sink wants nothing. */
    rec_status (*deliver)(void *state, rec_worker_share share, rec_record_sink *sink,
                          rec_error *err);
    void (*free)(void *state);
} rec_order;

extern const rec_order rec_input_order, rec_index_order, rec_spill_order;

/* In place of its measuring phase: adds the next piece, which the totals do not have yet. */
void rec_input_order_add_piece(void *state, size_t piece);
/* The most that the index order needs for each record, while it is built and sorted. */
#define REC_INDEX_BYTES_PER_RECORD 128
/* What a spill adds to each record and to each split in a run, and the least to read a run with. */
#define REC_SPILL_KEY_BYTES 8
#define REC_SPILL_FENCES_BYTES (16 * REC_KIB)
#define REC_LEAST_RUN_BUFFER_BYTES (4 * REC_KIB)

/* The rest is what the orders, and the sharder, have in common. */

static inline uint64_t rec_position_on(const rec_record_sink *sink, rec_position position)
{
    return sink->by_bytes ? position.bytes : position.records;
}

/* Takes the first record that ends in `batch` off it, and gives its framed size. 0 if none does. */
static inline uint64_t rec_take_record_size(rec_batch *batch)
{
    rec_record record;
    if (!batch->fragment)
        return rec_batch_next(batch, &record) ? record.frame.size : 0;
    uint64_t size = batch->count * batch->frame_bytes;
    batch->count = 0;
    return size;
}

/* The least for a worker that reads pieces: a source, and a decoder or a batch. */
static inline size_t rec_least_reading_bytes(const rec_shard_setup *setup)
{
    return setup->input_traits.min_source_bytes + REC_MIB;
}

typedef struct rec_split_reader rec_split_reader;
struct rec_split_reader {
    /* Optional. Sees each batch of the feed before its records are taken. */
    rec_status (*look)(rec_split_reader *reader, const rec_feed_batch *batch, rec_error *err);
    /* Optional. Gets neighbours in one split. `record` is the first one's index in the piece. */
    rec_status (*take)(rec_split_reader *reader, size_t split, const rec_batch *batch,
                       rec_error *err);
    /* Optional. Is asked after each batch. */
    bool (*has_enough)(rec_split_reader *reader);
    size_t piece; /* the one that is being read */
};

/* Reads the group's pieces, and adds their records to any tallies. A NULL `from` is the start. */
REC_MUST rec_status rec_read_by_split(const rec_shard_setup *setup, const rec_piece_group *group,
                                      const rec_mark *from, uint64_t record,
                                      rec_split_reader *reader, rec_error *err);

#define REC_RELAY_BYTES (256 * REC_KIB)

/* Passes one frame of a known size to a sink, through a small buffer, and checks it meanwhile. */
typedef struct {
    /* Copies exactly `size` more bytes of the frame. */
    rec_status (*read)(void *context, uint8_t *into, size_t size, rec_error *err);
    void *context;
    uint8_t *buffer; /* of REC_RELAY_BYTES */
    rec_record_sink *sink;
    rec_observer *observer;
} rec_relay;

/* The end of a frame that is not `intact` is withheld. */
REC_MUST rec_status rec_relay_frame(const rec_relay *relay, size_t split, rec_position at,
                                    uint64_t frame_bytes, bool *intact, rec_error *err);

#endif
