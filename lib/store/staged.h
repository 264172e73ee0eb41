/*
 * A file on its way into a store:
 *
 *   rec_staged_create -> write -> finish -> publish
 *                                   |          ^
 *                                  save  ->  load (in another process)
 *
 * After finish it is stored, durable and checked, holds no buffer or descriptor, and cannot be
 * seen under its final name. Freeing discards it, unless it was published or is kept.
 */
#ifndef REC_STORE_STAGED_H
#define REC_STORE_STAGED_H

#include "store/access.h"
#include "store/store.h"

#include <stdatomic.h>

typedef struct rec_staged rec_staged;

/*
 * Nothing about an open upload says which program began it, so a writer keeps a log of its own.
 * `note` is called before an upload to a final name begins, with no id, and again with the id.
 */
typedef struct rec_upload_log rec_upload_log;
struct rec_upload_log {
    rec_status (*note)(rec_upload_log *log, const rec_upload *upload, bool is_small,
                       rec_error *err);
    atomic_bool has_left_one; /* that could not be aborted, so the log is still needed */
};

typedef struct {
    /*
     * The final path. With `provisional` it is only a name for messages, and publish gives the real
     * one. On a store such a file becomes a finished object in `staging`, unless it is held.
     */
    const char *path;
    bool provisional;
    /* Where a back end may put a temporary file or object; NULL for beside the final path. */
    const char *staging;
    /* Of a local file, before the umask; 0 for 0666. One that replaces a file has its access. */
    mode_t mode;
    uint64_t expected_bytes; /* a hint for part sizes; 0 if unknown */
    size_t memory_bytes;     /* the most that may be buffered; 0 for the least */
    /*
     * A file of at most this size may stay in memory after finish, so that one request publishes
     * it. It is then lost with the process: loading its token works only once it is published.
     */
    size_t hold_bytes;
    bool scratch;      /* need not survive a power failure, so it is not synced */
    bool is_note;      /* our own bookkeeping, which a back end may write twice to test a server */
    bool is_side_file; /* a guard, a plan, a report: no part of the data */
    rec_upload_log *uploads; /* or NULL */
} rec_write_options;

REC_MUST rec_status rec_staged_create(rec_store *store, const rec_write_options *options,
                                      rec_staged **staged, rec_error *err);
/* For write and finish. It belongs to `staged`: do not free it. */
rec_sink *rec_staged_sink(rec_staged *staged);
/* The other way; NULL for any other kind of sink. */
const rec_staged *rec_staged_of_sink(const rec_sink *sink);
/*
 * Stages a finished copy made by the server, whose CRC-32C is proven to be `crc32c`.
 * REC_UNSUPPORTED, with `err` untouched, tells the caller to stream the bytes itself.
 */
REC_MUST rec_status rec_staged_copy(rec_store *store, const rec_write_options *options,
                                    rec_store *from_store, const char *from,
                                    const rec_file_info *from_info, uint32_t crc32c,
                                    rec_staged **staged, rec_error *err);

/* Of the bytes written. */
uint32_t rec_staged_crc32c(const rec_staged *staged);
/* Only for a local file. One that has left staging stays as it is. */
REC_MUST rec_status rec_staged_give_access(const rec_staged *staged, const rec_access *access,
                                           rec_error *err);

/*
 * Makes it appear whole at `path`, or fails with REC_EXISTS unless `replace`. Publishing again,
 * from any process, succeeds. A local directory is not yet synced; see rec_directory_sync.
 */
REC_MUST rec_status rec_staged_publish(rec_staged *staged, const char *path, bool replace,
                                       rec_error *err);
/* The same for a file on its own, whose local directory is then synced. */
REC_MUST rec_status rec_staged_publish_durably(rec_staged *staged, const char *path, bool replace,
                                               rec_error *err);
/* Whether the file at `path` is this very write. */
REC_MUST rec_status rec_staged_is_published(rec_staged *staged, const char *path, bool *published,
                                            rec_error *err);
/* Takes it away from `path` if it is there. Only a local file can then be published again. */
REC_MUST rec_status rec_staged_withdraw(rec_staged *staged, const char *path, rec_error *err);
/*
 * Whether it can be read before it is published. An open upload cannot, and completing it can fail
 * for good, so it is no copy of the data.
 */
bool rec_staged_is_readable(const rec_staged *staged);
/* For one that is readable: REC_CHANGED if it is gone, or is not as it was written. */
REC_MUST rec_status rec_staged_confirm(rec_staged *staged, rec_error *err);
/* Adds advice to the failure of a direct read, and returns its status. */
rec_status rec_explain_read_back(rec_error *err);
/* Reads it from the medium and compares checksums. The path is NULL before it is published. */
REC_MUST rec_status rec_staged_read_back(rec_staged *staged, const char *published_path,
                                         rec_error *err);

/* A token for a finished file. It holds no credential and no directory name. */
json_object *rec_staged_save(const rec_staged *staged);
/* Takes path, provisional and staging from `options`. The token is untrusted. Starts out kept. */
REC_MUST rec_status rec_staged_load(rec_store *store, const rec_write_options *options,
                                    json_object *token, rec_staged **staged, rec_error *err);
void rec_staged_keep(rec_staged *staged, bool keep);
void rec_staged_free(rec_staged *staged);

/* Writes one small file atomically and durably. `staging` may be NULL. */
REC_MUST rec_status rec_store_put(rec_store *store, const char *path, const char *staging,
                                  rec_view content, bool replace, rec_error *err);
/* The same, for a note. */
REC_MUST rec_status rec_store_put_json(rec_store *store, const char *path, json_object *json,
                                       bool replace, rec_error *err);

#endif
