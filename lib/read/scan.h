/*
 * Reads one file of any container to its end, past any damage: yields its intact records, and
 * reports each damaged extent with its cause.
 *
 *   rec_scan_open -> rec_scan_next... -> rec_scan_get_result
 *
 * Before it reports damage it asks whether the file or the machine is at fault. Where the machine
 * returned wrong bytes it reports that, and goes on with the true ones. One thread at a time.
 *
 * Most tools want all the records or a failure, and call rec_scan_next_intact instead.
 */
#ifndef REC_READ_SCAN_H
#define REC_READ_SCAN_H

#include "read/stored_reader.h"

typedef struct rec_scan rec_scan;

typedef struct {
    /* Where to start: zeros, or a restart point. */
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

    /* Unless 0, only the records that start before here. Only if rec_input_stores_frames. */
    uint64_t range_end;
    bool guess; /* `offset` is no header: start at the first that looks like one */
} rec_scan_options;

/*
 * As the container gave it, with the verdict in its finding. Findings without `damage` spoil no
 * bytes of a TFRecord's records: unstable-read, or a fault between two records.
 */
typedef rec_container_event rec_scan_event;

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
/*
 * The same, with `first_damage_only`, but it fails in place of a finding: with REC_BAD_DATA or
 * REC_UNSTABLE. A file read from start to end is held to its manifest and shardLengths. Unless
 * `whole_bytes` is 0, a larger record gives REC_LIMIT.
 */
REC_MUST rec_status rec_scan_next_intact(rec_scan *scan, rec_scan_event *event, rec_error *err);
/* So far; valid until the next call. */
const rec_scan_result *rec_scan_get_result(rec_scan *scan);
/* Goes on with another range, at this restart point. Sums and progress stop. */
REC_MUST rec_status rec_scan_move(rec_scan *scan, rec_record_place from, uint64_t end,
                                  rec_error *err);
/* Reads what the sums still lack of a file or range. */
REC_MUST rec_status rec_scan_finish_sums(rec_scan *scan, rec_error *err);
void rec_scan_free(rec_scan *scan);

/* Whether an offset that a user gave is a restart point. It looks there, in two small reads. */
REC_MUST rec_status rec_scan_can_start_at(const rec_context *context, const rec_input *file,
                                          uint64_t offset, bool *can, rec_error *err);

/* The rest holds a file that was scanned whole to its manifest and to TFDS's shardLengths. */

/*
 * Wrong bytes need not spoil a record: they may lie in a gzip timestamp, or be other records. So
 * where only the manifest objects, this reads the file again. If it is stored as listed, that sets
 * `*misread` and `finding`, and makes `result` that of the true bytes.
 */
REC_MUST rec_status rec_scan_find_misread(const rec_context *context, const rec_input *file,
                                          bool was_direct, rec_scan_result *result, bool *misread,
                                          rec_finding *finding, rec_error *err);
/* False, with a finding, unless the file is as its metadata says. */
bool rec_scan_is_as_listed(const rec_input *file, const rec_scan_result *result,
                           rec_finding *finding);

#endif
