/* Amazon S3 and the servers that imitate it. */
#ifndef REC_STORE_S3_S3_H
#define REC_STORE_S3_S3_H

#include "store/http/pager.h"
#include "store/http/protocol.h"

rec_backend_new_fn rec_s3_backend_new;

/* The rest is private to this folder and its tests. */

#define REC_S3_MAX_PARTS 10000

static inline rec_call rec_s3_call(const rec_remote *remote, const char *operation,
                                   const char *method, const char *path)
{
    return (rec_call){
        .service = remote->service, .operation = operation, .method = method, .name = path};
}

/* An ETag is quoted in headers, but not in every server's listings. `etag` may be NULL. */
void rec_s3_set_version(rec_file_info *info, const char *etag);

rec_status rec_s3_list(rec_backend *backend, const char *directory, const char *prefix,
                       bool recursive, rec_listing *listing, rec_error *err);
bool rec_s3_is_absent(rec_remote *remote, const char *path);
rec_status rec_s3_list_uploads(rec_backend *backend, const char *prefix, rec_uploads *uploads,
                               rec_error *err);
bool rec_s3_is_truncated(const rec_xml *page);
/* Adds one page of a listing, and turns to the next; false if it is malformed. */
bool rec_s3_take_page(const rec_xml *page, rec_pager *pager);

/* Copies `remote` into a back end that also keeps what writes learn of the server. */
rec_backend *rec_s3_add_write_state(const rec_remote *remote, bool sends_crc32c);
rec_status rec_s3_put(rec_object_write *write, rec_view bytes, rec_error *err);
rec_status rec_s3_begin(rec_object_write *write, rec_error *err);
rec_status rec_s3_send_part(const rec_object_write *write, rec_part *part, rec_error *err);
rec_status rec_s3_complete(rec_object_write *write, rec_view tail, rec_error *err);
rec_status rec_s3_abort(const rec_object_write *write, rec_error *err);
rec_status rec_s3_copy(rec_object_write *write, const char *from, const char *version,
                       rec_error *err);

#endif
