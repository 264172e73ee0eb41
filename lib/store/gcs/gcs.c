#include "store/gcs/gcs.h"

#include "base/alloc.h"
#include "net/bucket.h"
#include "net/google/gcs_service.h"
#include "store/http/parts.h"
#include "store/md5.h"

#include <stdio.h>
#include <stdlib.h>

#define STEP_BYTES (256 * REC_KIB)
#define MIN_PART_BYTES (2 * REC_MIB)

rec_status rec_gcs_add_object(rec_buf *target, const char *path, rec_error *err)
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
    rec_status status = rec_gcs_add_object(&text, path, err);
    *target = rec_buf_take_text(&text);
    return status;
}

static bool is_gzip(const char *encoding)
{
    return encoding && strcasecmp(encoding, "gzip") == 0;
}

bool rec_gcs_parse_object(json_object *resource, rec_object *object)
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
    if (status == REC_OK && !rec_gcs_parse_object(call.json, object))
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
        if (!key || !rec_gcs_parse_object(item, &object))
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

static void free_backend(rec_backend *backend)
{
    rec_gcs_service_free(((rec_remote *)backend)->service);
    free(backend);
}

static const rec_protocol protocol = {.stat = stat_object,
                                      .aim_read = aim_read,
                                      .describe = describe,
                                      .put = rec_gcs_put,
                                      .begin = rec_gcs_begin,
                                      .send_part = rec_gcs_send_part,
                                      .complete = rec_gcs_complete,
                                      .abort = rec_gcs_abort,
                                      .copy = rec_gcs_copy,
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
