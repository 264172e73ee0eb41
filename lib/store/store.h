/*
 * One door to local files, standard streams ("-"), s3://, gs:// and http(s)://. A rec_store holds
 * the settings and connections of one end of a job, and picks the back end for each path.
 * It may be used from many threads. Writing is in store/staged.h.
 */
#ifndef REC_STORE_STORE_H
#define REC_STORE_STORE_H

#include "base/observer.h"
#include "base/stream.h"
#include "base/text.h"
#include "json/json.h"

typedef struct rec_store rec_store;

/* Strings are borrowed. NULL and 0 mean the default, unless said otherwise. */
typedef struct {
    const char *endpoint_url;
    const char *region;
    const char *profile;
    bool no_sign_request;
    uint64_t retries; /* REC_UNKNOWN for the default */
    uint64_t part_bytes;
    uint64_t stall_seconds;
    rec_strings headers; /* for requests that create an object; from store/headers.h */
    rec_observer *observer;
} rec_store_options;

rec_store *rec_store_new(const rec_store_options *options);
const rec_store_options *rec_store_get_options(const rec_store *store);
void rec_store_free(rec_store *store);

typedef struct {
    bool has_directories; /* and so rename, sync and locks */
    bool can_list;
    bool creates_only; /* an object must be deleted before another can have its name */
    /* How many files to keep in flight so as to hide latency; 0 where CPUs are the limit. */
    unsigned streams;
    /* The least memory_bytes with which a source, and a sink, can work. */
    size_t min_source_bytes, min_sink_bytes;
    size_t max_parts; /* of one file, each of which a sink must hold; 0 for no limit */
} rec_store_traits;

/* The least memory_bytes for a sink that is to take a file of this size, which may be unknown. */
static inline size_t rec_least_sink_bytes(const rec_store_traits *traits, uint64_t file_bytes)
{
    bool limited = traits->max_parts > 0 && file_bytes != REC_UNKNOWN;
    return traits->min_sink_bytes + (limited ? file_bytes / traits->max_parts : 0);
}

REC_MUST rec_status rec_store_get_traits(rec_store *store, const char *path,
                                         rec_store_traits *traits, rec_error *err);

typedef enum {
    REC_FILE,
    REC_DIRECTORY,
    REC_STREAM, /* can be read once, from the start: a pipe, a device */
} rec_file_kind;

/* See store/md5.h. */
typedef struct {
    bool known;
    uint16_t parts; /* 0, or the sum is that of the sums of so many parts */
    uint8_t bytes[16];
} rec_md5;

typedef struct {
    rec_file_kind kind;
    uint64_t size;    /* REC_UNKNOWN for a stream */
    char version[96]; /* changes with the content: ETag, generation, or size and mtime */
    uint16_t mode;    /* a local regular file's permission bits; else 0 */
    bool has_crc32c;  /* the server vouches for a CRC-32C of the whole object */
    uint32_t crc32c;
    rec_md5 md5;
    /* Stored with Content-Encoding: gzip, on GCS. The size and sums are of the stored bytes. */
    bool is_gzip_encoded;
    /* A local file's ctime, which shows a change whose mtime was put back; 0 on a store. */
    uint64_t changed_ns;
} rec_file_info;

/* Whether readers expect other bytes than the stored ones. A name such as a.gz promises those. */
bool rec_needs_inflating(const char *path, const rec_file_info *info);

/* An object store has no directories: a prefix gives REC_NOT_FOUND, so list it. */
REC_MUST rec_status rec_store_stat(rec_store *store, const char *path, rec_file_info *info,
                                   rec_error *err);
REC_MUST rec_status rec_store_exists(rec_store *store, const char *path, bool *exists,
                                     rec_error *err);

typedef struct {
    char *name; /* relative to the directory listed, with no slash at its end */
    rec_file_info info;
} rec_entry;

typedef struct {
    rec_entry *entries;
    size_t count;
} rec_listing;

/*
 * Lists, in byte order, the entries whose names start with `prefix` (no slash; may be ""): every
 * file below them if `recursive`, else files and directories. A missing directory is empty.
 * store/directory.h says which links are followed.
 */
REC_MUST rec_status rec_store_list(rec_store *store, const char *directory, const char *prefix,
                                   bool recursive, rec_listing *listing, rec_error *err);
/* Takes over `name`. */
void rec_listing_add(rec_listing *listing, char *name, rec_file_info info);
void rec_listing_sort(rec_listing *listing);
/* These two need a sorted listing, and point into it. */
const rec_entry *rec_listing_find(const rec_listing *listing, const char *name);
rec_listing rec_listing_with_prefix(const rec_listing *listing, const char *prefix);
void rec_listing_free(rec_listing *listing);

typedef struct {
    uint64_t offset;
    uint64_t length; /* 0 reads to the end, and so does a range that passes it */
    /* From stat or list. Saves a request, and any other version fails with REC_CHANGED. */
    const rec_file_info *pinned;
    /* Read the medium, not a cache; REC_UNSUPPORTED where that cannot be done. */
    bool direct;
    /* Undoes a gzip encoding, as other clients do. Only for a whole file. */
    bool inflates;
    size_t memory_bytes; /* the most that may be read ahead; 0 for the least */
} rec_read_options;

/* `options` may be NULL. A failing sector gives REC_UNREADABLE after the bytes before it. */
REC_MUST rec_status rec_store_open(rec_store *store, const char *path,
                                   const rec_read_options *options, rec_source **source,
                                   rec_error *err);
/* Copies exactly options->length bytes, or fails with REC_CHANGED. */
REC_MUST rec_status rec_store_read_range(rec_store *store, const char *path,
                                         const rec_read_options *options, void *into,
                                         rec_error *err);
/* Appends a whole small file, inflated, to `content`; REC_LIMIT if it has more than `max_bytes`. */
REC_MUST rec_status rec_store_read_all(rec_store *store, const char *path, size_t max_bytes,
                                       rec_buf *content, rec_error *err);
/* Reads it through, for its size and CRC-32C. */
REC_MUST rec_status rec_store_checksum(rec_store *store, const char *path,
                                       const rec_read_options *options, uint64_t *size,
                                       uint32_t *crc32c, rec_error *err);
/* Reads and parses a JSON object of at most 64 MiB. */
REC_MUST rec_status rec_store_read_json(rec_store *store, const char *path, json_object **json,
                                        rec_error *err);

/* A missing file is no error. */
REC_MUST rec_status rec_store_remove(rec_store *store, const char *path, rec_error *err);
/* Removes everything below a directory, and the directory. Follows no link. */
REC_MUST rec_status rec_store_remove_tree(rec_store *store, const char *directory, rec_error *err);

/* An upload that was begun and neither completed nor aborted. Only S3 has such. */
typedef struct {
    char *path;
    char *id;
} rec_upload;

typedef struct {
    rec_upload *items;
    size_t count;
} rec_uploads;

/* Those whose path starts with `prefix`. */
REC_MUST rec_status rec_store_list_uploads(rec_store *store, const char *prefix,
                                           rec_uploads *uploads, rec_error *err);
REC_MUST rec_status rec_store_abort_upload(rec_store *store, const rec_upload *upload,
                                           rec_error *err);
void rec_uploads_free(rec_uploads *uploads);

#endif
