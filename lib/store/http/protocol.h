/*
 * What the back ends that speak HTTP share. Each supplies its protocol's requests, and this folder
 * makes sources (download.c) and staged files (upload.c) out of them.
 */
#ifndef REC_STORE_HTTP_PROTOCOL_H
#define REC_STORE_HTTP_PROTOCOL_H

#include "net/call.h"
#include "store/backend.h"

typedef struct rec_remote rec_remote;

typedef struct {
    rec_file_info info;
    rec_short_text write_id; /* "" unless we wrote it */
} rec_object;

typedef struct {
    char *etag;
    uint32_t crc32c;
} rec_receipt;

/* One object being written. */
typedef struct {
    rec_remote *remote;
    const char *name; /* for messages */
    char *path;
    rec_short_text write_id;
    bool replace, is_note;
    bool is_transient;       /* no final object of data: we read it back, and mostly delete it */
    rec_upload_log *uploads; /* or NULL */
    char *handle;            /* the id or URL of its open upload, or NULL */
    rec_receipt *receipts;
    size_t part_count;
    bool declares_crc32c;
    /* Of the whole object, once that is known. */
    uint64_t size;
    uint32_t crc32c;
    /* What the server said of the object that it made. */
    bool has_stored_crc32c;
    uint32_t stored_crc32c;
} rec_object_write;

typedef struct {
    size_t number; /* from 1 */
    uint64_t offset;
    rec_view bytes;
    rec_receipt receipt; /* the protocol adds the ETag; in a session, the CRC-32C is not used */
} rec_part;

/* A write that is refused because the object exists fails with REC_CHANGED. */
typedef struct {
    rec_status (*stat)(rec_remote *remote, const char *path, rec_object *object, rec_error *err);
    /* Makes `call` read `version`, unless that is "". Gives its target, which the caller frees. */
    rec_status (*aim_read)(const char *path, const char *version, rec_call *call, char **target,
                           rec_error *err);
    /* Takes version and checksum from a read's headers; false if they cannot be this service's. */
    bool (*describe)(const rec_reply *reply, rec_file_info *info);

    /* Optional: whether a listing shows that an object which was refused is not there at all. */
    bool (*is_absent)(rec_remote *remote, const char *path);

    /* A whole object at once. */
    rec_status (*put)(rec_object_write *write, rec_view bytes, rec_error *err);
    rec_status (*begin)(rec_object_write *write, rec_error *err);
    /* Runs on a thread of its own. */
    rec_status (*send_part)(const rec_object_write *write, rec_part *part, rec_error *err);
    rec_status (*complete)(rec_object_write *write, rec_view tail, rec_error *err);
    rec_status (*abort)(const rec_object_write *write, rec_error *err);
    /* Copies on the server; the write id may be that of `from`. `version` may be "". */
    rec_status (*copy)(rec_object_write *write, const char *from, const char *version,
                       rec_error *err);
    rec_status (*remove)(rec_remote *remote, const char *path, bool tidies, rec_error *err);

    size_t min_part_bytes, max_parts, parts_at_once;
    /*
     * Not 0 where an upload is a secret session, which takes parts in multiples of this and must
     * be completed with the tail of the data. It cannot wait for another process.
     */
    size_t session_step_bytes;
    /* The reply to `complete` or `copy` can report success for an object that never appears. */
    bool may_drop_commits;
} rec_protocol;

/* The first member of a back end. */
struct rec_remote {
    rec_backend backend;
    const rec_protocol *protocol;
    rec_service *service;
    const rec_store_options *options;
    const char *endpoint;
    uint64_t max_single_copy_bytes; /* a larger object is copied in parts */
    /* AWS or Google itself, not a lookalike: it honours conditions, and checksums its copies. */
    bool is_original;
    /* Connections beyond each stream's first, which would otherwise exhaust the descriptors. */
    atomic_int spare_connections;
    atomic_uint relays; /* under way */
    atomic_bool has_tried_headers;
    /* What the server has shown of itself. */
    atomic_bool honours_put_conditions, cannot_prove_copies, refuses_copies, needs_equal_parts;
};

rec_retry_options rec_remote_retry_options(const rec_store_options *options);
void rec_remote_init(rec_remote *remote, const rec_backend_ops *ops, const rec_protocol *protocol,
                     const rec_store_options *options, rec_service *service);
/* Takes up to `wanted` spare connections, and returns how many. */
unsigned rec_remote_borrow(rec_remote *remote, unsigned wanted);
void rec_remote_give_back(rec_remote *remote, unsigned count);

/* Slots of rec_backend_ops. */
rec_status rec_remote_stat(rec_backend *backend, const char *path, rec_file_info *info,
                           rec_error *err);
rec_status rec_remote_remove(rec_backend *backend, const char *path, rec_error *err);
rec_status rec_remote_open(rec_backend *backend, const char *path, const rec_read_options *options,
                           rec_source **source, rec_error *err);
rec_status rec_remote_create(rec_backend *backend, const rec_write_options *options,
                             rec_staged **staged, rec_error *err);
rec_staged *rec_remote_load(rec_backend *backend, const rec_write_options *options,
                            json_object *token);
rec_status rec_remote_copy(rec_backend *backend, const rec_write_options *options,
                           rec_backend *from_backend, const char *from,
                           const rec_file_info *from_info, uint32_t crc32c, rec_staged **staged,
                           rec_error *err);

/* Like realloc. Large buffers get huge pages, since faults would cost as much as the transfer. */
void *rec_transfer_buffer(void *old, size_t bytes);
/* Sets the version, as a hash if it is too long. `text` may be NULL. */
void rec_file_info_set_version(rec_file_info *info, const char *text);
/* Runs a call for which "not found" means that it is done already. */
REC_MUST rec_status rec_call_run_removal(rec_call *call, rec_error *err);
/* Fails with REC_NOT_FOUND or REC_USAGE, as given, if `path` has no key or ends in a slash. */
REC_MUST rec_status rec_remote_need_key(const char *path, rec_status otherwise, rec_error *err);
/* Turns a refusal to read `path` into REC_NOT_FOUND if it is not there. Returns the status. */
rec_status rec_remote_explain_refusal(rec_remote *remote, const char *path, rec_error *failure);
/* Forgets the open upload and its parts. */
void rec_object_write_reset(rec_object_write *write);

#endif
