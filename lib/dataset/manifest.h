/* The manifest: what each shard of a dataset must be. reckit(5) specifies the format. */
#ifndef REC_DATASET_MANIFEST_H
#define REC_DATASET_MANIFEST_H

#include "base/budget.h"
#include "base/checksum.h"
#include "base/error.h"
#include "codec/codec.h"
#include "dataset/lineage.h"
#include "record/tally.h"
#include "store/store.h"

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

/* A file that says what the records mean. */
typedef struct {
    char *name; /* as a shard's */
    uint64_t size;
    rec_hash128 hash;
} rec_side_entry;

static inline rec_side_entry rec_side_entry_of(rec_view content)
{
    return (rec_side_entry){.size = content.size, .hash = rec_hash128_of(content)};
}

static inline bool rec_side_entries_match(const rec_side_entry *a, const rec_side_entry *b)
{
    return a->size == b->size && rec_hash128_equal(a->hash, b->hash);
}

/* The text of a manifest's "meaning". A search meets many, so a large one is left in its file. */
typedef struct {
    size_t offset, size; /* 0 if there is none */
    rec_hash128 hash;
    char *text; /* NULL unless it is small */
} rec_meaning_place;

/* Starts zeroed; add shards with REC_APPEND. */
typedef struct {
    rec_shard_entry *shards;
    size_t count;
    char job[40]; /* fingerprint of the inputs and options that made it, or "" */
    rec_lineage lineage;
    rec_side_entry *side_files; /* in the order of their names */
    size_t side_count;
    rec_meaning_place meaning; /* of one that was read */
} rec_manifest;

rec_tally rec_manifest_total(const rec_manifest *manifest);
json_object *rec_shard_entry_to_json(const rec_shard_entry *entry);
bool rec_shard_entry_from_json(json_object *json, rec_shard_entry *entry);
/* The entry of a side file, or NULL. */
const rec_side_entry *rec_manifest_side_file(const rec_manifest *manifest, const char *name);
/* Adds a side file under `name`, or replaces the entry that has that name. */
void rec_manifest_cover(rec_manifest *manifest, const char *name, const rec_side_entry *entry);
/*
 * Appends the text to store; the same manifest always gives the same bytes. `meaning` is from
 * rec_meaning_format, and may be empty.
 */
void rec_manifest_format(const rec_manifest *manifest, rec_view meaning, rec_buf *text);
/* Appends the meaning of the manifest that was read from `path`; REC_CHANGED if it has another. */
REC_MUST rec_status rec_manifest_fetch_meaning(rec_store *store, const char *path,
                                               const rec_manifest *manifest, rec_buf *text,
                                               rec_error *err);
/* REC_BAD_DATA if it is malformed, REC_UNSUPPORTED if a later release wrote it. */
REC_MUST rec_status rec_manifest_parse(rec_view text, const char *path, rec_manifest *manifest,
                                       rec_error *err);
/* Fills an empty buffer. A large text is charged, until the caller frees both. */
REC_MUST rec_status rec_manifest_read_text(rec_store *store, const char *path, rec_buf *text,
                                           rec_charge *charge, rec_error *err);
/* Reads and parses it. `stored`, unless NULL, gets the size and hash of the file. */
REC_MUST rec_status rec_manifest_read(rec_store *store, const char *path, rec_manifest *manifest,
                                      rec_side_entry *stored, rec_error *err);
/* Adds the names of its shards, as far as they can be made out, whatever else is wrong with it. */
REC_MUST rec_status rec_manifest_read_names(rec_store *store, const char *path, rec_strings *names,
                                            rec_error *err);
void rec_manifest_free(rec_manifest *manifest);

#endif
