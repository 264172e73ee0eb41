/* Resumable uploads, at every size: only they check a whole object before it appears. */
#include "store/gcs/gcs.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "net/bucket.h"
#include "net/google/gcs_service.h"

#include <inttypes.h>
#include <stdlib.h>

static rec_call call_for(const rec_object_write *write, const char *operation, const char *method,
                         const char *target)
{
    return (rec_call){.service = write->remote->service,
                      .operation = operation,
                      .name = write->name,
                      .method = method,
                      .target = target};
}

static rec_status open_session(rec_object_write *write, rec_call *call, rec_error *err)
{
    for (;;) {
        REC_TRY(rec_call_run(call, err));
        const char *session = rec_reply_header(&call->reply, "location");
        bool must_be_secure = rec_starts_with(write->remote->endpoint, "https:");
        if (session && rec_starts_with(session, must_be_secure ? "https://" : "http")) {
            write->handle = rec_strdup(session);
            return REC_OK;
        }
        rec_call_reject(call, "the reply names no upload session, or an insecure one");
        REC_TRY(rec_call_recover(call, err));
    }
}

rec_status rec_gcs_begin(rec_object_write *write, rec_error *err)
{
    rec_bucket bucket;
    REC_TRY(rec_bucket_parse(write->path, &bucket, err));
    if (!rec_is_utf8(rec_view_text(bucket.key)))
        return rec_fail(err, REC_USAGE, "cannot write \"%s\": a name on GCS must be UTF-8",
                        write->path);
    json_object *resource = rec_json_object();
    rec_json_set_text(resource, "name", bucket.key);
    char *target = rec_format("/upload" REC_GCS_API "/b/%s/o", bucket.name);
    rec_call call = call_for(write, "start the upload of", "POST", target);
    rec_query_add(&call.query, "uploadType", "resumable");
    rec_status status = rec_gcs_describe_object(write, false, resource, &call, err);
    if (status == REC_OK)
        status = open_session(write, &call, err);
    rec_call_free(&call);
    free(target);
    json_object_put(resource);
    return status;
}

/* A stretch of the object on its way into the session. */
typedef struct {
    const rec_object_write *write;
    uint64_t offset;
    rec_view bytes;
    bool is_last;
    uint64_t kept; /* how much of the whole object the server has */
    rec_call call;
    rec_object made;
} stretch;

/* With `only_asks`, the request sends nothing and learns what the server kept. */
static void aim(stretch *self, bool only_asks)
{
    rec_call *call = &self->call;
    size_t done = self->kept - self->offset, size = only_asks ? 0 : self->bytes.size - done;
    bool commits = self->is_last && !only_asks;
    rec_buf range = {0};
    if (size > 0)
        rec_buf_printf(&range, "%" PRIu64 "-%" PRIu64 "/", self->kept, self->kept + size - 1);
    else
        rec_buf_add_text(&range, "*/");
    if (commits)
        rec_buf_printf(&range, "%" PRIu64, self->write->size);
    else
        rec_buf_add_text(&range, "*");
    call->body = rec_view_of(size > 0 ? self->bytes.data + done : NULL, size);
    call->lingers = commits;
    rec_strings_free(&call->headers);
    rec_header_add(&call->headers, "content-range", "bytes %s", rec_buf_text(&range));
    rec_header_add(&call->headers, "content-type", "application/octet-stream");
    if (commits)
        rec_header_add(&call->headers, "x-goog-hash", "crc32c=%s",
                       rec_crc32c_text(self->write->crc32c).text);
    rec_buf_free(&range);
}

/* Judges an accepted reply. Returns whether the whole stretch is now stored. */
static bool take_reply(stretch *self, bool only_asked)
{
    rec_call *call = &self->call;
    if (call->reply.status != REC_GCS_RESUME_INCOMPLETE) {
        if (self->is_last && rec_gcs_parse_object(call->json, &self->made))
            return true;
        rec_call_reject(call, "the reply is cut short or is not the service's");
        return false;
    }
    const char *range = rec_reply_header(&call->reply, "range");
    uint64_t last = 0, end = self->offset + self->bytes.size;
    bool has_some = range && rec_starts_with(range, "bytes=0-") &&
                    rec_parse_count(range + strlen("bytes=0-"), &last);
    uint64_t kept = has_some ? last + 1 : 0;
    if (kept < self->offset || kept > end) {
        rec_call_reject(call, "the server's count of the bytes that it has is impossible");
        return false;
    }
    if (kept > self->kept)
        call->failures = 0;
    else if (!only_asked)
        rec_call_reject(call, "the server kept none of the bytes");
    self->kept = kept;
    return kept == end && !self->is_last;
}

static rec_status send_stretch(stretch *self, rec_error *err)
{
    rec_call *call = &self->call;
    self->kept = self->offset;
    *call = call_for(self->write, "upload", "PUT", self->write->handle);
    for (bool only_asks = false;;) {
        aim(self, only_asks);
        REC_TRY(rec_call_attempt(call, err));
        if (call->decision.action == REC_ACCEPT && take_reply(self, only_asks))
            return REC_OK;
        only_asks = call->decision.action != REC_ACCEPT;
        if (call->decision.status == REC_NOT_FOUND)
            call->decision.hint = "the server has lost the upload session; run the job again";
        if (only_asks)
            REC_TRY(rec_call_recover(call, err));
    }
}

rec_status rec_gcs_send_part(const rec_object_write *write, rec_part *part, rec_error *err)
{
    stretch self = {.write = write, .offset = part->offset, .bytes = part->bytes};
    rec_status status = send_stretch(&self, err);
    rec_call_free(&self.call);
    return status;
}

rec_status rec_gcs_complete(rec_object_write *write, rec_view tail, rec_error *err)
{
    stretch self = {
        .write = write, .offset = write->size - tail.size, .bytes = tail, .is_last = true};
    rec_status status = send_stretch(&self, err);
    rec_call_free(&self.call);
    write->has_stored_crc32c = self.made.info.has_crc32c;
    write->stored_crc32c = self.made.info.crc32c;
    return status;
}

rec_status rec_gcs_abort(const rec_object_write *write, rec_error *err)
{
    rec_call call = call_for(write, "abort the upload of", "DELETE", write->handle);
    call.tidies = true;
    rec_header_add(&call.headers, "content-length", "0");
    return rec_call_run_removal(&call, err);
}

rec_status rec_gcs_put(rec_object_write *write, rec_view bytes, rec_error *err)
{
    REC_TRY(rec_gcs_begin(write, err));
    rec_status status = rec_gcs_complete(write, bytes, err);
    if (status != REC_OK && status != REC_CHANGED) {
        rec_cleanup_begin();
        rec_gcs_abort(write, err);
        rec_cleanup_end();
    }
    rec_object_write_reset(write);
    return status;
}

/* One step of a rewrite. Leaves *token NULL once it is done. */
static rec_status rewrite_some(rec_object_write *write, const char *target, const char *version,
                               char **token, rec_error *err)
{
    rec_call call = call_for(write, "copy on the server to", "POST", target);
    call.expects = "done";
    call.lingers = true;
    call.server_bytes = REC_MIN(write->size, REC_GIB);
    if (*version)
        rec_query_add(&call.query, "ifSourceGenerationMatch", version);
    if (*token)
        rec_query_add(&call.query, "rewriteToken", *token);
    free(*token);
    *token = NULL;
    json_object *resource = rec_json_object();
    rec_status status = rec_gcs_describe_object(write, true, resource, &call, err);
    if (status == REC_OK)
        status = rec_call_run(&call, err);
    const char *next = rec_json_text(call.json, "rewriteToken");
    rec_object made = {0};
    if (status == REC_OK && !rec_json_bool(call.json, "done") && next)
        *token = rec_strdup(next);
    else if (status == REC_OK &&
             !rec_gcs_parse_object(rec_json_get(call.json, "resource", json_type_object), &made))
        status = rec_fail(err, REC_IO, "the reply to the copy to \"%s\" is malformed", write->name);
    write->has_stored_crc32c = made.info.has_crc32c;
    write->stored_crc32c = made.info.crc32c;
    rec_call_free(&call);
    json_object_put(resource);
    return status;
}

rec_status rec_gcs_copy(rec_object_write *write, const char *from, const char *version,
                        rec_error *err)
{
    rec_buf target = {0};
    rec_buf_add_text(&target, REC_GCS_API);
    rec_status status = rec_gcs_add_object(&target, from, err);
    rec_buf_add_text(&target, "/rewriteTo");
    if (status == REC_OK)
        status = rec_gcs_add_object(&target, write->path, err);
    char *token = NULL;
    for (bool more = true; more && status == REC_OK; more = token != NULL)
        status = rewrite_some(write, rec_buf_text(&target), version, &token, err);
    rec_buf_free(&target);
    return status;
}
