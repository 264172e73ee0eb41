#include "store/gcs/gcs.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "net/bucket.h"
#include "net/google/gcs_service.h"
#include "store/headers.h"
#include "store/http/parts.h"
#include "store/md5.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* What a request that creates an object says of it. */
#define META_PREFIX "x-goog-meta-"

/* The JSON API has members and parameters where the XML API, which users know, has headers. */
static const struct {
    const char *header;
    const char *member;        /* of the object's resource */
    const char *parameters[2]; /* for an upload, and for a rewrite */
} translations[] = {
    {.header = "cache-control", .member = "cacheControl"},
    {.header = "content-disposition", .member = "contentDisposition"},
    {.header = "content-language", .member = "contentLanguage"},
    {.header = "content-type", .member = "contentType"},
    {.header = "if-none-match"},
    {.header = "x-goog-acl", .parameters = {"predefinedAcl", "destinationPredefinedAcl"}},
    {.header = "x-goog-encryption-kms-key-name",
     .parameters = {"kmsKeyName", "destinationKmsKeyName"}},
    {.header = "x-goog-storage-class", .member = "storageClass"},
};

/* As from bucket-owner-read to bucketOwnerRead. */
static void to_camel_case(char *text)
{
    char *out = text;
    for (const char *next = text; *next; next++)
        *out++ = (char)(*next == '-' && next[1] ? toupper((unsigned char)*++next) : *next);
    *out = 0;
}

static rec_status translate(const char *name, char *value, bool is_rewrite, json_object *resource,
                            rec_call *call, rec_error *err)
{
    if (rec_starts_with(name, META_PREFIX)) {
        rec_json_set_text(rec_json_get(resource, "metadata", json_type_object),
                          name + strlen(META_PREFIX), value);
        return REC_OK;
    }
    size_t i = 0;
    while (i < REC_COUNT(translations) && strcmp(translations[i].header, name) != 0)
        i++;
    if (i == REC_COUNT(translations)) {
        rec_error_set(err, REC_USAGE, "--header cannot send %s to GCS, which would ignore it",
                      name);
        return rec_hint(err, "reckit-stores(7) lists the headers for GCS");
    }
    if (strcmp(name, "x-goog-acl") == 0)
        to_camel_case(value);
    if (translations[i].member)
        rec_json_set_text(resource, translations[i].member, value);
    if (translations[i].parameters[is_rewrite])
        rec_query_add(&call->query, translations[i].parameters[is_rewrite], value);
    return REC_OK;
}

/* Gives the call its parameters, and a body that lies in `resource`. */
static rec_status describe_object(const rec_object_write *write, bool is_rewrite,
                                  json_object *resource, rec_call *call, rec_error *err)
{
    const rec_strings *headers = &write->remote->options->headers;
    rec_json_set_text(rec_json_set(resource, "metadata", rec_json_object()), "write-id",
                      write->write_id.text);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < headers->count; i++) {
        if (write->is_transient && rec_header_is_for_data_alone(headers->items[i]))
            continue;
        char *name = rec_strdup(headers->items[i]), *colon = strchr(name, ':');
        *colon = 0;
        status = translate(name, colon + strlen(": "), is_rewrite, resource, call, err);
        free(name);
    }
    /* The body of a rewrite takes the place of all that its source has. */
    if (!is_rewrite || rec_headers_set_metadata(headers)) {
        call->body = rec_view_text(rec_json_line(resource));
        rec_header_add(&call->headers, "content-type", "application/json");
    }
    if (!write->replace)
        rec_query_add(&call->query, "ifGenerationMatch", "0");
    return status;
}

#define STEP_BYTES (256 * REC_KIB)
#define MIN_PART_BYTES (2 * REC_MIB)

/* Appends /b/BUCKET/o/NAME. */
static rec_status add_object(rec_buf *target, const char *path, rec_error *err)
{
    rec_bucket bucket;
    REC_TRY(rec_remote_need_key(path, REC_NOT_FOUND, err));
    REC_TRY(rec_bucket_parse(path, &bucket, err));
    rec_buf_printf(target, "/b/%s/o/", bucket.name);
    rec_buf_add_url_encoded(target, bucket.key, false);
    return REC_OK;
}

/* The caller frees *target, after a failure too. */
static rec_status object_target(const char *path, char **target, rec_error *err)
{
    rec_buf text = {0};
    rec_buf_add_text(&text, REC_GCS_API);
    rec_status status = add_object(&text, path, err);
    *target = rec_buf_take_text(&text);
    return status;
}

static bool is_gzip(const char *encoding)
{
    return encoding && strcasecmp(encoding, "gzip") == 0;
}

/* Reads an object resource; false if it is none. */
static bool parse_object(json_object *resource, rec_object *object)
{
    rec_file_info *info = &object->info;
    json_object *metadata = rec_json_get(resource, "metadata", json_type_object);
    snprintf(object->write_id.text, sizeof object->write_id.text, "%s",
             rec_either(rec_json_text(metadata, "write-id"), ""));
    rec_file_info_set_version(info, rec_json_text(resource, "generation"));
    info->has_crc32c = rec_parse_crc32c(rec_json_text(resource, "crc32c"), &info->crc32c);
    info->is_gzip_encoded = is_gzip(rec_json_text(resource, "contentEncoding"));
    rec_md5_from_base64(rec_json_text(resource, "md5Hash"), &info->md5);
    return rec_json_count(resource, "size", &info->size) && info->size != REC_UNKNOWN;
}

static rec_status stat_object(rec_remote *remote, const char *path, rec_object *object,
                              rec_error *err)
{
    char *target;
    rec_status status = object_target(path, &target, err);
    rec_call call = {.service = remote->service,
                     .operation = "look up",
                     .name = path,
                     .target = target,
                     .method = "GET",
                     .expects = "size"};
    if (status == REC_OK)
        status = rec_call_run(&call, err);
    if (status == REC_OK && !parse_object(call.json, object))
        status = rec_fail(err, REC_IO, "the server's description of \"%s\" is malformed", path);
    rec_call_free(&call);
    free(target);
    return status;
}

static rec_status aim_read(const char *path, const char *version, rec_call *call, char **target,
                           rec_error *err)
{
    rec_query_add(&call->query, "alt", "media");
    if (*version)
        rec_query_add(&call->query, "ifGenerationMatch", version);
    /* Or an object stored with that encoding is inflated, and its size and checksum are lost. */
    rec_header_add(&call->headers, "accept-encoding", "gzip");
    return object_target(path, target, err);
}

static bool describe(const rec_reply *reply, rec_file_info *info)
{
    rec_file_info_set_version(info, rec_reply_header(reply, "x-goog-generation"));
    info->is_gzip_encoded = is_gzip(rec_reply_header(reply, "content-encoding"));
    for (size_t i = 0; i < reply->headers.count && !info->has_crc32c; i++) {
        const char *header = reply->headers.items[i], *hash = strstr(header, "crc32c=");
        if (!hash || !rec_starts_with(header, "x-goog-hash:"))
            continue;
        hash += strlen("crc32c=");
        char *text = rec_strndup(hash, strcspn(hash, ", "));
        info->has_crc32c = rec_parse_crc32c(text, &info->crc32c);
        free(text);
    }
    /* Emulators leave out some of these, but a proxy's page has none. */
    return *info->version || info->has_crc32c || reply->status == 206;
}

static rec_status remove_object(rec_remote *remote, const char *path, bool tidies, rec_error *err)
{
    char *target;
    rec_status status = object_target(path, &target, err);
    rec_call call = {.service = remote->service,
                     .operation = "remove",
                     .name = path,
                     .target = target,
                     .method = "DELETE",
                     .tidies = tidies};
    if (status == REC_OK)
        status = rec_call_run_removal(&call, err);
    free(target);
    return status;
}

bool rec_gcs_take_page(json_object *page, rec_pager *pager)
{
    json_object *items = rec_json_get(page, "items", json_type_array);
    for (size_t i = 0; i < rec_json_length(items); i++) {
        json_object *item = json_object_array_get_idx(items, i);
        const char *key = rec_json_text(item, "name");
        rec_object object = {0};
        if (!key || !parse_object(item, &object))
            return false;
        rec_pager_add(pager, key, &object.info);
    }
    json_object *prefixes = rec_json_get(page, "prefixes", json_type_array);
    for (size_t i = 0; i < rec_json_length(prefixes); i++) {
        const char *key = rec_json_as_text(json_object_array_get_idx(prefixes, i));
        if (!key)
            return false;
        rec_pager_add(pager, key, &(rec_file_info){.kind = REC_DIRECTORY});
    }
    const char *token = rec_json_text(page, "nextPageToken");
    return rec_pager_turn_page(pager, token && *token ? token : NULL);
}

static rec_status list_objects(rec_backend *backend, const char *directory, const char *prefix,
                               bool recursive, rec_listing *listing, rec_error *err)
{
    rec_bucket bucket;
    REC_TRY(rec_bucket_parse(directory, &bucket, err));
    char *target = rec_format(REC_GCS_API "/b/%s/o", bucket.name);
    rec_pager pager;
    rec_pager_init(&pager, bucket.key, prefix, listing);
    rec_status status;
    do {
        rec_call call = {.service = ((rec_remote *)backend)->service,
                         .operation = "list",
                         .name = directory,
                         .target = target,
                         .method = "GET",
                         .expects = "kind"};
        rec_query_add(&call.query, "prefix", pager.prefix);
        rec_query_add(&call.query, "fields",
                      "kind,nextPageToken,prefixes,items(name,size,generation,crc32c,md5Hash,"
                      "contentEncoding)");
        if (!recursive)
            rec_query_add(&call.query, "delimiter", "/");
        if (pager.token)
            rec_query_add(&call.query, "pageToken", pager.token);
        status = rec_call_run(&call, err);
        if (status == REC_OK && !rec_gcs_take_page(call.json, &pager))
            status =
                rec_fail(err, REC_IO, "the server's listing of \"%s\" is malformed", directory);
        rec_call_free(&call);
    } while (status == REC_OK && pager.token);
    rec_pager_free(&pager);
    free(target);
    if (status == REC_NOT_FOUND)
        return rec_hint(err, "check the bucket's name; buckets are not made");
    return status;
}

/* Resumable uploads, at every size: only they check a whole object before it appears. */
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

static rec_status begin_upload(rec_object_write *write, rec_error *err)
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
    rec_status status = describe_object(write, false, resource, &call, err);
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
        if (self->is_last && parse_object(call->json, &self->made))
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

static rec_status send_part(const rec_object_write *write, rec_part *part, rec_error *err)
{
    stretch self = {.write = write, .offset = part->offset, .bytes = part->bytes};
    rec_status status = send_stretch(&self, err);
    rec_call_free(&self.call);
    return status;
}

static rec_status complete_upload(rec_object_write *write, rec_view tail, rec_error *err)
{
    stretch self = {
        .write = write, .offset = write->size - tail.size, .bytes = tail, .is_last = true};
    rec_status status = send_stretch(&self, err);
    rec_call_free(&self.call);
    write->has_stored_crc32c = self.made.info.has_crc32c;
    write->stored_crc32c = self.made.info.crc32c;
    return status;
}

static rec_status abort_upload(const rec_object_write *write, rec_error *err)
{
    rec_call call = call_for(write, "abort the upload of", "DELETE", write->handle);
    call.tidies = true;
    rec_header_add(&call.headers, "content-length", "0");
    return rec_call_run_removal(&call, err);
}

static rec_status put_object(rec_object_write *write, rec_view bytes, rec_error *err)
{
    REC_TRY(begin_upload(write, err));
    rec_status status = complete_upload(write, bytes, err);
    if (status != REC_OK && status != REC_CHANGED) {
        rec_cleanup_begin();
        abort_upload(write, err);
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
    rec_status status = describe_object(write, true, resource, &call, err);
    if (status == REC_OK)
        status = rec_call_run(&call, err);
    const char *next = rec_json_text(call.json, "rewriteToken");
    rec_object made = {0};
    if (status == REC_OK && !rec_json_bool(call.json, "done") && next)
        *token = rec_strdup(next);
    else if (status == REC_OK &&
             !parse_object(rec_json_get(call.json, "resource", json_type_object), &made))
        status = rec_fail(err, REC_IO, "the reply to the copy to \"%s\" is malformed", write->name);
    write->has_stored_crc32c = made.info.has_crc32c;
    write->stored_crc32c = made.info.crc32c;
    rec_call_free(&call);
    json_object_put(resource);
    return status;
}

/* Gives the call its parameters, and a body that lies in `resource`. */
static rec_status copy_object(rec_object_write *write, const char *from, const char *version,
                              rec_error *err)
{
    rec_buf target = {0};
    rec_buf_add_text(&target, REC_GCS_API);
    rec_status status = add_object(&target, from, err);
    rec_buf_add_text(&target, "/rewriteTo");
    if (status == REC_OK)
        status = add_object(&target, write->path, err);
    char *token = NULL;
    for (bool more = true; more && status == REC_OK; more = token != NULL)
        status = rewrite_some(write, rec_buf_text(&target), version, &token, err);
    rec_buf_free(&target);
    return status;
}

static void free_backend(rec_backend *backend)
{
    rec_gcs_service_free(((rec_remote *)backend)->service);
    free(backend);
}

static const rec_protocol protocol = {.stat = stat_object,
                                      .aim_read = aim_read,
                                      .describe = describe,
                                      .put = put_object,
                                      .begin = begin_upload,
                                      .send_part = send_part,
                                      .complete = complete_upload,
                                      .abort = abort_upload,
                                      .copy = copy_object,
                                      .remove = remove_object,
                                      .min_part_bytes = MIN_PART_BYTES,
                                      .max_parts = SIZE_MAX,
                                      .parts_at_once = 1,
                                      .session_step_bytes = STEP_BYTES};

static const rec_backend_ops ops = {.free = free_backend,
                                    .stat = rec_remote_stat,
                                    .open = rec_remote_open,
                                    .list = list_objects,
                                    .remove = rec_remote_remove,
                                    .create = rec_remote_create,
                                    .load = rec_remote_load,
                                    .copy = rec_remote_copy};

rec_status rec_gcs_backend_new(const rec_store_options *options, rec_backend **backend,
                               rec_error *err)
{
    if (options->part_bytes % STEP_BYTES != 0 || options->part_bytes > REC_MAX_PART_BYTES)
        return rec_fail(err, REC_USAGE, "on GCS, --part-size must be a multiple of 256K, up to 5G");
    rec_service *service;
    REC_TRY(rec_gcs_service_new(options->no_sign_request, rec_remote_retry_options(options),
                                &service, err));
    rec_remote *remote = rec_alloc(1, sizeof *remote);
    rec_remote_init(remote, &ops, &protocol, options, service);
    remote->endpoint = rec_gcs_service_endpoint(service);
    remote->is_original = strcmp(remote->endpoint, REC_GCS_ENDPOINT) == 0;
    *backend = &remote->backend;
    return REC_OK;
}
