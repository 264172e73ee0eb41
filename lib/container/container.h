/*
 * The table of containers: the file formats that hold records. A container turns stored bytes into
 * batches and back, and names the damage that it meets. It opens no path, and never asks why bytes
 * are wrong: lib/read and output/shard_writer.h add what is the same for all.
 *
 *   open -> next, or restart after damage... -> close
 *   create -> add... -> finish -> free
 *
 * One thread at a time uses a reader or writer. After a failure it can only be closed or freed.
 * tests/unit/test_container.c holds every entry to what is said here.
 */
#ifndef REC_CONTAINER_CONTAINER_H
#define REC_CONTAINER_CONTAINER_H

#include "codec/codec.h"
#include "record/tally.h"

enum {
    /* The uncompressed file is the frames and nothing else, so any record can be read by itself. */
    REC_STORES_FRAMES = 1 << 0,
};

typedef struct {
    rec_record_place from; /* zeros, or a restart point */
    /* Records up to this size, and up to 256 KiB anyway, come whole. Others may be fragments. */
    uint64_t whole_bytes;
    bool never_join;        /* so may any over 16 KiB, if that saves a copy */
    bool first_damage_only; /* the caller stops there, so its end need not be sought for long */
    /* With REC_STORES_FRAMES, unless 0: start at what looks like a record, from `from` to here. */
    uint64_t guess_until;
} rec_container_options;

/* Stored bytes on which a finding rests, so that they can be read again and compared. */
typedef struct {
    uint64_t offset, length;
    /* What the first read gave from `offset` on; the bytes too, unless they are empty. */
    uint64_t seen_bytes;
    uint32_t seen_crc;
    rec_view seen;
    bool test_cpu; /* no second opinion on its CRC was taken yet */
} rec_suspect;

/* A batch, a finding, or `batch.end`. All of it is valid until the next call on the reader. */
typedef struct {
    rec_batch batch;
    bool can_restart; /* at the batch's place, in a file that is no stream */

    /*
     * Damage, after which reading goes on. It voids the fragments of an unfinished record. It has
     * the index of the first record that it may have cost, and an offset and length in the
     * uncompressed file. The caller may change it.
     */
    rec_finding *finding;
    bool loss_unknown; /* stored data is cut off or cannot be decoded, so records may be missing */
    bool of_compression; /* the fault lies in the compression round the whole file */
    bool miscomputed;    /* a second computation found the record intact, and it comes next */
    /* In a file that is compressed as a whole: all that was read since the last finding. */
    const rec_suspect *suspects;
    size_t suspect_count;
    /* With REC_STORES_FRAMES, if bytes of records are spoilt: what it takes to mend them. */
    const struct rec_damage *damage;
} rec_container_event;

/*
 * How far a reader has got. An implementation embeds this as its first member, and keeps it true.
 */
typedef struct {
    rec_tally tally;       /* of the intact records */
    rec_record_place next; /* of the first record that is not yet read to its end */
    /* Round the whole file. The two after it matter only if there is some. */
    rec_compression compression;
    uint64_t stored_offset; /* how far decoding has got */
    uint64_t tf_stops_at;   /* as in rec_decoder_state */
} rec_container_reader;

typedef struct rec_container_writer rec_container_writer;

/* A bidder sees at least this much of a file's start, unless there is less. */
#define REC_BID_BYTES 12

typedef struct {
    const char *extensions; /* without dots, parted by spaces */
    unsigned traits;
    /* How many bits of the start of an uncompressed file speak for this container; 0 if none. */
    unsigned (*bid)(rec_view head);

    /* `file` must outlive the reader, which is set even on failure. A stream may be unsupported. */
    rec_status (*open)(rec_file *file, const rec_container_options *options,
                       rec_container_reader **reader, rec_error *err);
    /*
     * Ends at the first restart point at or after the offset `until`, which a later call may raise.
     */
    rec_status (*next)(rec_container_reader *reader, uint64_t until, rec_container_event *event,
                       rec_error *err);
    /*
     * Forgets all bytes that it holds, opens the file anew, and goes on at the place of the finding
     * just given, or at a restart point. With `distrust_cpu`, it avoids special instructions.
     */
    rec_status (*restart)(rec_container_reader *reader, rec_record_place place, bool distrust_cpu,
                          rec_error *err);
    void (*close)(rec_container_reader *reader);

    /* `stored` is borrowed, and empty. The writer is set even on failure. */
    rec_status (*create)(rec_sink *stored, rec_codec codec, unsigned threads,
                         rec_container_writer **writer, rec_error *err);
    /* The bytes that are stored do not depend on how the records are cut into batches. */
    rec_status (*add)(rec_container_writer *writer, const rec_batch *batch, rec_error *err);
    /*
     * Writes any index or footer. Neither this nor `free`, which writes nothing, finishes `stored`.
     */
    rec_status (*finish)(rec_container_writer *writer, rec_error *err);
    void (*free)(rec_container_writer *writer);
} rec_container;

/* Ends with NULL. */
extern const rec_container *const rec_containers[];

/* NULL, for a file whose name does not tell, stands for TFRecord. */
static inline const rec_container *rec_container_or_default(const rec_container *container)
{
    return container ? container : rec_containers[0];
}

/* Whether a record's place is where its very frame is stored. `container` may be NULL. */
static inline bool rec_stores_frames(const rec_container *container, rec_compression compression)
{
    return (rec_container_or_default(container)->traits & REC_STORES_FRAMES) &&
           compression == REC_PLAIN;
}

/* The highest bidder for a file, compressed or not, or NULL. `stored` is not advanced. */
REC_MUST rec_status rec_container_detect(rec_source *stored, const rec_container **container,
                                         rec_error *err);

/* Enough of a file's start to decode what a bidder needs, whatever its compression. */
#define REC_DETECT_BYTES ((size_t)256 << 10)
/* Up to `size` bytes of what a compressed start decodes to, if they come before any damage. */
rec_view rec_decode_start(rec_view stored, uint8_t *into, size_t size);

#endif
