#include "store/s3/s3.h"

#include "base/alloc.h"
#include "net/aws/s3_service.h"
#include "store/http/parts.h"
#include "store/http/range.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_SINGLE_COPY_BYTES 5000000000U
#define MAX_UNEXPLAINED_HEADS 9
#define MIN_PART_BYTES (5 * REC_MIB)
/* Cloudflare's R2 has no CRC-32C of a whole object, and needs parts of one size. */
#define R2_DOMAIN ".r2.cloudflarestorage.com"

static bool describe(const rec_reply *reply, rec_file_info *info)
{
    const char *etag = rec_reply_header(reply, "etag");
    if (!etag)
        return false;
    rec_s3_set_version(info, etag);
    /* Garage marks a checksum of checksums in no way, but the ETag shows that there are parts. */
    const char *type = rec_reply_header(reply, "x-amz-checksum-type");
    bool is_whole = type ? strcmp(type, "FULL_OBJECT") == 0 : !strchr(etag, '-');
    info->has_crc32c =
        is_whole && reply->status == 200 &&
        rec_parse_crc32c(rec_reply_header(reply, "x-amz-checksum-crc32c"), &info->crc32c);
    return true;
}

static rec_status aim_read(const char *path, const char *version, rec_call *call, char **target,
                           rec_error *err)
{
    REC_TRY(rec_remote_need_key(path, REC_NOT_FOUND, err));
    rec_header_add(&call->headers, "x-amz-checksum-mode", "ENABLED");
    if (*version == '"')
        rec_header_add(&call->headers, "if-match", "%s", version);
    *target = rec_strdup(path);
    return REC_OK;
}

static rec_status send_head(rec_call *call, rec_object *object, rec_error *err)
{
    for (;;) {
        REC_TRY(rec_call_run(call, err));
        object->info.size = rec_reply_length(&call->reply);
        if (describe(&call->reply, &object->info) && object->info.size != REC_UNKNOWN)
            break;
        rec_call_reject(call, "the reply lacks the object's ETag or length");
        REC_TRY(rec_call_recover(call, err));
    }
    snprintf(object->write_id.text, sizeof object->write_id.text, "%s",
             rec_either(rec_reply_header(&call->reply, "x-amz-meta-write-id"), ""));
    return REC_OK;
}

/* A GET is refused with a reason, and one that can be mended, such as an old token, then is. */
static rec_status learn_why(rec_remote *remote, const char *path, rec_error *err)
{
    rec_call call = rec_s3_call(remote, "look up", "GET", path);
    call.streams = true;
    rec_header_add(&call.headers, "range", "bytes=0-0");
    rec_error failure = {0};
    bool is_readable = rec_call_run(&call, &failure) == REC_OK || call.reply.status == 416;
    rec_call_free(&call);
    return is_readable ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status stat_object(rec_remote *remote, const char *path, rec_object *object,
                              rec_error *err)
{
    REC_TRY(rec_remote_need_key(path, REC_NOT_FOUND, err));
    rec_call call = rec_s3_call(remote, "look up", "HEAD", path);
    rec_header_add(&call.headers, "x-amz-checksum-mode", "ENABLED");
    rec_error failure = {0};
    rec_status status = send_head(&call, object, &failure);
    /* A refusal with no reason, of what a GET then reads, was a passing fault. */
    uint64_t retries = REC_MIN(remote->service->retry.retries, MAX_UNEXPLAINED_HEADS);
    for (uint64_t round = 0; status != REC_OK && round < REC_MAX(retries, 1); round++) {
        long answer = call.reply.status;
        if (answer < 300 || answer >= 500 || answer == 404)
            break;
        rec_error_clear(&failure);
        if (learn_why(remote, path, &failure) != REC_OK) {
            status = rec_remote_explain_refusal(remote, path, &failure);
            break;
        }
        /* Asking for the checksum of an object under a KMS key takes a permission of its own. */
        if (answer == 403)
            rec_strings_free(&call.headers);
        status = send_head(&call, object, &failure);
    }
    rec_call_free(&call);
    return status == REC_OK ? REC_OK : rec_error_copy(err, &failure);
}

static uint64_t part_bytes(rec_backend *backend, const char *path, uint64_t number)
{
    rec_call call = rec_s3_call((rec_remote *)backend, "look up", "HEAD", path);
    rec_strings_take(&call.query, rec_format("partNumber=%" PRIu64, number));
    rec_error ignored = {0};
    uint64_t bytes = rec_call_run(&call, &ignored) == REC_OK ? rec_reply_length(&call.reply) : 0;
    rec_call_free(&call);
    return bytes == REC_UNKNOWN ? 0 : bytes;
}

static rec_status remove_object(rec_remote *remote, const char *path, bool tidies, rec_error *err)
{
    rec_call call = rec_s3_call(remote, "remove", "DELETE", path);
    call.tidies = tidies;
    return rec_call_run_removal(&call, err);
}

static rec_status abort_upload(rec_backend *backend, const rec_upload *upload, rec_error *err)
{
    rec_object_write write = {
        .remote = (rec_remote *)backend, .path = upload->path, .handle = upload->id};
    return rec_s3_abort(&write, err);
}

static void free_backend(rec_backend *backend)
{
    rec_s3_service_free(((rec_remote *)backend)->service);
    free(backend);
}

static const rec_protocol protocol = {.stat = stat_object,
                                      .aim_read = aim_read,
                                      .describe = describe,
                                      .is_absent = rec_s3_is_absent,
                                      .put = rec_s3_put,
                                      .begin = rec_s3_begin,
                                      .send_part = rec_s3_send_part,
                                      .complete = rec_s3_complete,
                                      .abort = rec_s3_abort,
                                      .copy = rec_s3_copy,
                                      .remove = remove_object,
                                      .min_part_bytes = MIN_PART_BYTES,
                                      .max_parts = REC_S3_MAX_PARTS,
                                      .parts_at_once = REC_MAX_PARTS_AT_ONCE,
                                      .may_drop_commits = true};

static const rec_backend_ops ops = {.free = free_backend,
                                    .stat = rec_remote_stat,
                                    .open = rec_remote_open,
                                    .part_bytes = part_bytes,
                                    .list = rec_s3_list,
                                    .remove = rec_remote_remove,
                                    .create = rec_remote_create,
                                    .load = rec_remote_load,
                                    .copy = rec_remote_copy,
                                    .list_uploads = rec_s3_list_uploads,
                                    .abort_upload = abort_upload};

rec_status rec_s3_backend_new(const rec_store_options *options, rec_backend **backend,
                              rec_error *err)
{
    if (options->part_bytes &&
        (options->part_bytes < MIN_PART_BYTES || options->part_bytes > REC_MAX_PART_BYTES))
        return rec_fail(err, REC_USAGE, "on S3, --part-size must be from 5M to 5G");
    rec_aws_options wanted = {.endpoint_url = options->endpoint_url,
                              .region = options->region,
                              .profile = options->profile,
                              .anonymous = options->no_sign_request,
                              .retry = rec_remote_retry_options(options)};
    rec_service *service;
    REC_TRY(rec_s3_service_new(&wanted, &service, err));
    const rec_aws_config *config = rec_s3_service_config(service);
    rec_remote remote = {0};
    rec_remote_init(&remote, &ops, &protocol, options, service);
    remote.endpoint = rec_either(config->s3_endpoint.url, "");
    remote.max_single_copy_bytes = MAX_SINGLE_COPY_BYTES;
    remote.is_original = !config->s3_endpoint.url;
    remote.needs_equal_parts = rec_ends_with(rec_either(config->s3_endpoint.host, ""), R2_DOMAIN);
    *backend = rec_s3_add_write_state(&remote, config->sends_crc32c);
    return REC_OK;
}
