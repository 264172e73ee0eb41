/*
 * A feed is where records come from, be they read from shards or made from rows: an ordered list of
 * pieces, each of which any process can read, as often as it likes, to get the same records.
 * A shuffle keys each record by its piece and its index there, so how inputs map to pieces must
 * never depend on threads, memory or the release. Many cursors may be open at once.
 *
 * A feed that guesses types may fail any read with REC_AGAIN. All output is then discarded, every
 * piece is surveyed, and the job starts again. A durable job and standard output survey first.
 */
#ifndef REC_STREAM_FEED_H
#define REC_STREAM_FEED_H

#include "dataset/meaning.h"
#include "job/job.h"
#include "record/tally.h"
#include "stream/model.h"

typedef struct {
    const char *path;              /* for messages */
    uint64_t stored_bytes;         /* REC_UNKNOWN for a stream */
    uint8_t split;                 /* of records whose batch names none */
    const rec_shard_entry *listed; /* what a manifest says of its records, or NULL */
    /* A file that holds the very frames, perhaps compressed. Its marks are their offsets. */
    const rec_input *frames;
} rec_piece;

/* A place in a piece from which reading can start. The two numbers are the feed's own. */
typedef struct {
    uint64_t offset, line;
} rec_mark;

typedef enum {
    REC_READ_COUNT,   /* only counts, hashes and marks matter, so batches may have no bytes */
    REC_READ_MEASURE, /* the true bytes, but checks that drop no record may wait for the write */
    REC_READ_WRITE,
} rec_read_purpose;

typedef struct {
    rec_tally tally;
    rec_compression compression;
} rec_piece_summary;

typedef struct {
    size_t piece;
    const rec_mark *from; /* NULL for the start */
    uint64_t record;      /* the index in the piece of the record at `from` */
    rec_read_purpose purpose;
    unsigned threads;
    size_t memory_bytes;
    bool count_progress; /* add the stored bytes read to the context's progress */
    bool wants_tags;     /* see rec_feed_batch */
    /* The rest is only for a feed of files of records. */
    bool whole;                 /* no fragments: a record too large for an Example is REC_LIMIT */
    rec_piece_summary *summary; /* filled at the end of the piece; or NULL */
    rec_charge *result_room;    /* for a survey's result; the caller frees it once that is stored */
} rec_feed_request;

typedef struct {
    rec_batch batch; /* only a feed of files of records gives places */
    bool has_mark;   /* reading from `mark` would start with this batch's first record */
    rec_mark mark;
    bool end;           /* there was no more */
    rec_batch unstaged; /* the same records before stages rewrote them; or none */
    /*
     * With `splits_by_record`, these have one for each record, or for a fragment. A tag is the hash
     * of the class for --stratify, and otherwise is equal for equal records. The splitter turns
     * them into `splits`.
     */
    const uint64_t *hashes, *tags;
    const uint8_t *splits;
} rec_feed_batch;

typedef struct rec_feed rec_feed;
typedef struct rec_feed_cursor rec_feed_cursor;

typedef struct {
    rec_status (*open)(rec_feed *feed, const rec_feed_request *request, rec_feed_cursor **cursor,
                       rec_error *err);
    /* The batch is valid until the next call. */
    rec_status (*next)(rec_feed_cursor *cursor, rec_feed_batch *batch, rec_error *err);
    void (*close)(rec_feed_cursor *cursor);
    /* Names, through rec_job_add_input, every file on which the output depends. */
    rec_status (*add_inputs)(rec_feed *feed, rec_job *job, rec_error *err);
    void (*free)(rec_feed *feed);
    /* The rest is optional. Learns types and labels from request->piece, in any process. */
    rec_status (*survey)(rec_feed *feed, const rec_feed_request *request, json_object **result,
                         rec_error *err);
    /* Gets each piece's untrusted result, in order. After the last, nothing is guessed. */
    rec_status (*absorb)(rec_feed *feed, size_t piece, json_object *result, rec_error *err);
    /* Once all `records` are staged, in the process that commits: completes the meaning. */
    rec_status (*describe)(rec_feed *feed, uint64_t records, rec_error *err);
    /* Just before the commit: for what is no part of the dataset, such as rejects. */
    rec_status (*finish)(rec_feed *feed, rec_error *err);
    /* If it `follows`, before any read: takes over what the destination has, and zeroes it. */
    rec_status (*follow)(rec_feed *feed, rec_model *model, rec_error *err);
} rec_feed_ops;

/* The first member of an implementation's cursor. */
struct rec_feed_cursor {
    rec_feed *feed;
};

/* The first member of an implementation. */
struct rec_feed {
    const rec_feed_ops *ops;
    const rec_piece *pieces;
    size_t piece_count;
    rec_strings splits;    /* their names; none if the records are not split */
    bool one_pass;         /* some piece is a stream: each is read once, in order, with no survey */
    bool needs_survey;     /* guessing will not do: labels to discover, rejects to count... */
    bool guesses;          /* may give REC_AGAIN until it is surveyed */
    bool converts;         /* reading is bound by CPU, and one cursor can use many threads */
    bool splits_by_record; /* --split: batches have hashes, and pieces have no split */
    bool hashes_payloads;  /* unless a record holds files, its hash is that of its stored bytes */
    bool renumbers;        /* equal records may be stored with different class numbers */
    bool wants_shuffle;    /* its order follows the classes, and the output is read in slices */
    bool follows;          /* it chooses types and class numbers, and was given no model for them */
    rec_names open_labels; /* the keys whose classes it is then to discover */
    rec_lineage lineage;   /* of the records as they are read */
    const rec_lineage *split_lineages; /* of each split, if its pieces decide that; or NULL */
    rec_meaning meaning;               /* its TFDS directory is known from the start */
};

/* Opens a piece and reads its first whole records, if any. On success, close the cursor. */
REC_MUST rec_status rec_feed_peek(rec_feed *feed, size_t piece, rec_feed_cursor **cursor,
                                  rec_feed_batch *batch, rec_error *err);

/* Called once the destination is locked and recovered, since it may be an input too. */
typedef rec_status rec_feed_maker(const rec_context *context, const void *argument, rec_feed **feed,
                                  rec_error *err);

#endif
