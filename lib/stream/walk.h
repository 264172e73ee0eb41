/*
 * The walk over the records of many files, on one set of threads.
 *
 *   rec_walk_new -> rec_walk_run... -> rec_walk_free
 *
 * Each thread takes the next piece and reads it, through the `read` step, which hands the records
 * to rec_walk_add. The walk cuts them into chunks, has `work` done on each, and has the results
 * gathered in order. A thread that has no piece to read works on the chunks of those that do.
 *
 * Say that four threads walk a huge file and then six small ones. One reads the huge file, and
 * works on each chunk where it lies, since the other three are busy with the small files. When
 * those run out, the three are idle. The reader then copies its chunks into slots for them, and
 * works on one itself only when it is far enough ahead.
 *
 * The results, and the error, are those of one thread: the first failure in the order of pieces
 * and records is returned, and all that precedes it is gathered.
 */
#ifndef REC_STREAM_WALK_H
#define REC_STREAM_WALK_H

#include "example/example.h"
#include "stream/feed.h"

/* Gets each batch but the one that ends the piece. It may set `end`, to stop there. */
typedef rec_status rec_feed_batch_fn(void *context, size_t piece, rec_feed_batch *batch,
                                     rec_error *err);
/* Reads one piece on the calling thread, and numbers its records. */
REC_MUST rec_status rec_feed_read(rec_feed *feed, const rec_feed_request *request,
                                  rec_feed_batch_fn *visit, void *context, rec_error *err);

typedef struct rec_walk rec_walk;
/* One thread of a walk. */
typedef struct rec_walker rec_walker;

typedef struct {
    bool parses;             /* there will be chunks; otherwise `read` does all the work */
    unsigned result_ratio;   /* bytes of results to plan for, for each byte of records */
    bool in_order;           /* a piece is gathered after those before it, not beside them */
    bool one_at_a_time;      /* with that: nor is it opened before they are done */
    size_t read_ahead_bytes; /* the most, for all pieces together */
} rec_walk_options;

/* What memory, -j and the stores allow. */
typedef struct {
    unsigned workers;
    size_t slots;
    size_t read_ahead_bytes; /* for each piece */
} rec_walk_plan;

typedef struct {
    rec_batch batch; /* whole records; `gather` may not look at their bytes */
    size_t piece;
    size_t slot;          /* below the plan's `slots`: where to leave a result for `gather` */
    size_t result_bytes;  /* a larger result must not wait there: see rec_walk_await */
    unsigned worker;      /* below the plan's `workers`; it gets chunks in no fixed order */
    rec_example *example; /* that worker's, to parse into */
} rec_chunk;

typedef rec_status rec_walk_read_fn(void *context, rec_walker *walker, size_t piece,
                                    rec_error *err);

typedef struct {
    rec_walk_read_fn *read; /* pieces are started in order */
    /* These two get the `state` that came with the records. Many calls at once. */
    rec_status (*work)(void *state, const rec_chunk *chunk, rec_error *err);
    /* In order, on any thread, even for the chunk on which `work` failed. Optional. */
    rec_status (*gather)(void *state, const rec_chunk *chunk, rec_error *err);
    void *context;
} rec_walk_steps;

/* Plans for the files of `datasets`, and charges its buffers. `plan` is the caller's to keep. */
REC_MUST rec_status rec_walk_new(const rec_context *context, const rec_datasets *datasets,
                                 const rec_walk_options *options, rec_walk_plan *plan,
                                 rec_walk **walk, rec_error *err);
REC_MUST rec_status rec_walk_run(rec_walk *walk, size_t pieces, const rec_walk_steps *steps,
                                 rec_error *err);
void rec_walk_free(rec_walk *walk);

/* For `read`. The batch, of whole records, may go at once; `state` must last until a flush. */
REC_MUST rec_status rec_walk_add(rec_walker *walker, const rec_batch *batch, void *state,
                                 rec_error *err);
/*
 * For `read`: waits until all that precedes is gathered, as the walk itself does after `read`.
 * Returns the status of `err`, in which a chunk's failure replaces the later one of the reading.
 */
REC_MUST rec_status rec_walk_flush(rec_walker *walker, rec_error *err);
/*
 * For `work`, with no loan: waits until all before the chunk is gathered, to do as `gather` does.
 */
REC_MUST rec_status rec_walk_await(const rec_chunk *chunk, rec_error *err);

#endif
