/* Holds a file that was scanned whole to its manifest entry and to TFDS's shardLengths. */
#ifndef REC_READ_LISTED_H
#define REC_READ_LISTED_H

#include "read/scan.h"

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
