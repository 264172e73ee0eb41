/* The manifest: what each shard of a dataset must be. reckit(5) specifies the format. */
#ifndef REC_DATASET_MANIFEST_H
#define REC_DATASET_MANIFEST_H

#include "base/error.h"
#include "codec/codec.h"
#include "record/tally.h"

#define REC_MANIFEST_FORMAT "reckit-manifest"
#define REC_MANIFEST_VERSION 1
#define REC_MANIFEST_MAX_BYTES ((size_t)256 << 20)

typedef struct {
    char *name; /* relative to the dataset's directory, and inside it */
    rec_compression compression;
    uint64_t size; /* this and the checksums are of the stored bytes */
    uint32_t crc32c;
    uint64_t crc64;
    rec_tally tally;
} rec_shard_entry;

/* Starts zeroed; add shards with REC_APPEND. */
typedef struct {
    rec_shard_entry *shards;
    size_t count;
    char job[40]; /* fingerprint of the inputs and options that made it, or "" */
} rec_manifest;

rec_tally rec_manifest_total(const rec_manifest *manifest);
json_object *rec_shard_entry_to_json(const rec_shard_entry *entry);
bool rec_shard_entry_from_json(json_object *json, rec_shard_entry *entry);
/* Appends the text to store; the same manifest always gives the same bytes. */
void rec_manifest_format(const rec_manifest *manifest, rec_buf *text);
/* REC_BAD_DATA if it is malformed, REC_UNSUPPORTED if a later release wrote it. */
REC_MUST rec_status rec_manifest_parse(rec_view text, const char *path, rec_manifest *manifest,
                                       rec_error *err);
void rec_manifest_free(rec_manifest *manifest);

#endif
