/*
 * A stage checks or changes records between a feed and its reader. It is a pure function of a
 * record and its place, since the sharder reads a piece more than once, and in any process.
 *
 * A piece that a stage rewrites loses `listed` and `frames`. So the sharder counts its records and
 * sums their digest itself, and never fetches them from the file by an index. The feed below still
 * holds the file to its manifest.
 *
 * No stage drops records yet. A request's `record` would then count only those kept, so the index
 * in the file would have to travel in rec_mark.line, which files of records leave unused.
 */
#ifndef REC_STREAM_STAGE_H
#define REC_STREAM_STAGE_H

#include "stream/feed.h"

/* What a stage does with the records of one piece. */
typedef enum {
    REC_STAGE_SKIPS,
    REC_STAGE_CHECKS,   /* may fail, but changes nothing */
    REC_STAGE_REWRITES, /* a manifest no longer predicts sizes and digests */
} rec_stage_effect;

typedef struct {
    size_t piece;
    rec_view payload;
    rec_record_place place;
    rec_buf *out;   /* a stage that rewrites appends the new payload here, */
    bool rewritten; /* and says so. Otherwise the record keeps its bytes and its CRC */
} rec_stage_item;

typedef struct rec_stage rec_stage;
typedef struct {
    rec_stage_effect (*effect)(const rec_stage *stage, size_t piece);
    /* Any thread, any order, any number of times. The feed adds the place to a failure. */
    rec_status (*apply)(const rec_stage *stage, void *worker, rec_stage_item *item, rec_error *err);
    void (*free)(rec_stage *stage);
    /* The rest is optional. Names every file and fact on which the records depend. */
    void (*add_inputs)(const rec_stage *stage, rec_job *job);
    /* What one cursor keeps from one record to the next, to spare allocations. */
    void *(*worker_new)(const rec_stage *stage);
    void (*worker_free)(void *worker);
} rec_stage_ops;

/* The first member of an implementation. */
struct rec_stage {
    const rec_stage_ops *ops;
};

/*
 * Consumes the feed and the stages, which apply in this order, and enter a job's fingerprint in it
 * too. With no stages it returns the feed itself, so plain runs pay nothing.
 */
rec_feed *rec_feed_with_stages(rec_feed **feed, rec_stage **stages, size_t count);

#endif
