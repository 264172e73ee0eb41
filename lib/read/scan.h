/*
 * Reads one file to its end, past any damage: decompresses it, yields its intact records, and
 * reports each damaged extent with its cause.
 *
 *   rec_scan_open -> rec_scan_next... -> rec_scan_get_result
 *
 * Before it reports damage it asks whether the file or the machine is at fault. Where the machine
 * returned wrong bytes it reports that, and goes on with the true ones. One thread at a time.
 */
#ifndef REC_READ_SCAN_H
#define REC_READ_SCAN_H

#include "container/tfrecord/damage.h"
#include "read/stored_reader.h"

typedef struct rec_scan rec_scan;

typedef struct {
    /* Start at this header, which has this index. Only plain files that are no streams. */
    uint64_t offset, record;
    /* Records up to this size, and up to 256 KiB anyway, come whole: intact or as damage's head. */
    uint64_t whole_bytes;
    bool never_join;     /* except those over 16 KiB that straddle two reads, to save a copy */
    size_t memory_bytes; /* for reading ahead */
    bool direct;         /* read only from the medium */
    bool count_progress;
    bool want_crc32c, want_crc64; /* of the stored bytes; a manifest asks for the first by itself */
    /* The caller stops at the first finding: a bad sector is an error, and searches are short. */
    bool first_damage_only;

    /* Unless 0, scan only the records that start before here. Only plain files, no streams. */
    uint64_t range_end;
    bool guess; /* `offset` is no header: start at the first that looks like one */
} rec_scan_options;

/*
 * A batch, a finding, or `batch.end`. A finding voids the fragments of an unfinished
 * record. Findings without `damage` spoil no bytes of records: unstable-read, or a fault of the
 * compressed stream or the medium between two records.
 */
typedef struct {
    rec_batch batch;
    const rec_finding *finding;
    const rec_damage *damage;
    bool loss_unknown; /* stored data is cut off or cannot be decoded, so records may be missing */
} rec_scan_event;

typedef struct {
    rec_compression compression;
    rec_tally tally;      /* of the intact records */
    uint64_t start;       /* the first record's offset, which `guess` chose */
    uint64_t offset;      /* where the next record would start, uncompressed */
    uint64_t record;      /* and its index */
    rec_sums sums;        /* of the stored bytes read, as far as they were asked for */
    bool sums_are_true;   /* no read was unstable or failed */
    uint64_t tf_stops_at; /* where TensorFlow silently stops in this stream, or REC_UNKNOWN */
} rec_scan_result;

/* `file` must outlive the scan. Consumes `*stored`, if given, and reads that in its place. */
REC_MUST rec_status rec_scan_open(const rec_context *context, const rec_input *file,
                                  const rec_scan_options *options, rec_source **stored,
                                  rec_scan **scan, rec_error *err);
/* The event is valid until the next call. A file that changes meanwhile gives REC_CHANGED. */
REC_MUST rec_status rec_scan_next(rec_scan *scan, rec_scan_event *event, rec_error *err);
/* So far; valid until the next call. */
const rec_scan_result *rec_scan_get_result(rec_scan *scan);
/* Goes on with another range of a plain file, at this header and index. Sums and progress stop. */
void rec_scan_move(rec_scan *scan, uint64_t offset, uint64_t record, uint64_t end);
/* Reads what the sums still lack of a plain file or range. */
REC_MUST rec_status rec_scan_finish_sums(rec_scan *scan, rec_error *err);
void rec_scan_free(rec_scan *scan);

#endif
