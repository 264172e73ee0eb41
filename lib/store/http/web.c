#include "store/http/web.h"

#include "base/alloc.h"
#include "net/web.h"
#include "store/http/range.h"
#include "store/path.h"
#include "store/secret_url.h"

#include <stdlib.h>

/* Any web server is a guest's burden, not a store built for many connections. */
#define STREAMS 8

typedef struct {
    rec_remote remote;
    rec_service service;
} web_backend;

static bool describe(const rec_reply *reply, rec_file_info *info)
{
    rec_file_info_set_version(info, rec_either(rec_reply_header(reply, "etag"),
                                               rec_reply_header(reply, "last-modified")));
    return true;
}

/* The version is compared in each reply, since a weak ETag or a date cannot be an If-Match. */
static rec_status aim_read(const char *path, const char *version, rec_call *call, char **target,
                           rec_error *err)
{
    (void)version, (void)err;
    rec_header_add(&call->headers, "accept-encoding", "identity");
    *target = rec_url_reveal(path);
    return REC_OK;
}

/* Asks for one byte, not with HEAD: a signed URL allows only GET, and this tests ranges too. */
static rec_status stat_file(rec_remote *remote, const char *path, rec_object *object,
                            rec_error *err)
{
    char *name = rec_path_printable(path), *url = rec_url_reveal(path);
    rec_call call = {.service = remote->service,
                     .operation = "look up",
                     .name = name,
                     .target = url,
                     .method = "GET",
                     .streams = true};
    rec_header_add(&call.headers, "accept-encoding", "identity");
    rec_header_add(&call.headers, "range", "bytes=0-0");
    rec_error failure = {0};
    rec_status status = rec_call_run(&call, &failure);
    rec_file_info *info = &object->info;
    rec_content_range sent;
    describe(&call.reply, info);
    if (call.reply.status == 416) {
        status = REC_OK; /* it is empty */
    } else if (call.reply.status == 206 && *info->version &&
               rec_parse_content_range(rec_reply_header(&call.reply, "content-range"), &sent) &&
               sent.total != REC_UNKNOWN) {
        info->size = sent.total;
    } else {
        info->kind = REC_STREAM;
        info->size = REC_UNKNOWN;
    }
    rec_call_free(&call);
    free(url);
    free(name);
    return status == REC_OK ? REC_OK : rec_error_copy(err, &failure);
}

static void free_backend(rec_backend *backend)
{
    rec_service_destroy(&((web_backend *)backend)->service);
    free(backend);
}

rec_status rec_web_backend_new(const rec_store_options *options, rec_backend **backend,
                               rec_error *err)
{
    (void)err;
    static const rec_backend_ops ops = {
        .free = free_backend, .stat = rec_remote_stat, .open = rec_remote_open};
    static const rec_protocol protocol = {
        .stat = stat_file, .aim_read = aim_read, .describe = describe};
    web_backend *web = rec_alloc(1, sizeof *web);
    rec_service_init(&web->service, &rec_web_ops, rec_remote_retry_options(options), NULL);
    rec_remote_init(&web->remote, &ops, &protocol, options, &web->service);
    web->remote.backend.traits.streams = STREAMS;
    web->remote.spare_connections = STREAMS;
    *backend = &web->remote.backend;
    return REC_OK;
}
