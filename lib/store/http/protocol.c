#include "store/http/protocol.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "net/bucket.h"
#include "store/http/range.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* At 30 ms a request, this many small files at once keep a server busy. */
#define STREAMS 64
#define SPARE_CONNECTIONS 48
#define HUGE_BUFFER_BYTES (4 * REC_MIB)

rec_retry_options rec_remote_retry_options(const rec_store_options *options)
{
    return (rec_retry_options){options->retries, options->stall_seconds, options->observer};
}

void rec_remote_init(rec_remote *remote, const rec_backend_ops *ops, const rec_protocol *protocol,
                     const rec_store_options *options, rec_service *service)
{
    size_t part_bytes = REC_MAX(protocol->min_part_bytes, options->part_bytes);
    remote->backend.ops = ops;
    remote->backend.traits =
        (rec_store_traits){.can_list = ops->list != NULL,
                           .creates_only = rec_header_get(&options->headers, "if-none-match"),
                           .streams = STREAMS,
                           .min_source_bytes = REC_RANGE_STEP_BYTES + REC_HTTP_OVERHEAD_BYTES,
                           .min_sink_bytes = part_bytes + REC_HTTP_OVERHEAD_BYTES,
                           .max_parts = protocol->max_parts};
    remote->protocol = protocol;
    remote->options = options;
    remote->max_single_copy_bytes = UINT64_MAX;
    remote->service = service;
    remote->spare_connections = SPARE_CONNECTIONS;
}

unsigned rec_remote_borrow(rec_remote *remote, unsigned wanted)
{
    int spare = remote->spare_connections, taken;
    do
        taken = REC_MIN(spare, (int)wanted);
    while (!atomic_compare_exchange_weak(&remote->spare_connections, &spare, spare - taken));
    return (unsigned)taken;
}

void rec_remote_give_back(rec_remote *remote, unsigned count)
{
    remote->spare_connections += (int)count;
}

rec_status rec_remote_stat(rec_backend *backend, const char *path, rec_file_info *info,
                           rec_error *err)
{
    rec_remote *remote = (rec_remote *)backend;
    rec_object object = {0};
    REC_TRY(remote->protocol->stat(remote, path, &object, err));
    *info = object.info;
    return REC_OK;
}

rec_status rec_remote_remove(rec_backend *backend, const char *path, rec_error *err)
{
    rec_remote *remote = (rec_remote *)backend;
    /* With no key, this would be the request that deletes the bucket. */
    REC_TRY(rec_remote_need_key(path, REC_USAGE, err));
    return remote->protocol->remove(remote, path, false, err);
}

void *rec_transfer_buffer(void *old, size_t bytes)
{
    uint8_t *buffer = rec_realloc(old, bytes, 1);
    size_t into_page = (uintptr_t)buffer % (size_t)getpagesize();
    if (bytes >= HUGE_BUFFER_BYTES)
        madvise(buffer - into_page, into_page + bytes, MADV_HUGEPAGE);
    return buffer;
}

void rec_file_info_set_version(rec_file_info *info, const char *text)
{
    text = rec_either(text, "");
    rec_short_text hash = rec_hex64_text(rec_hash64(rec_view_text(text), 0));
    snprintf(info->version, sizeof info->version, "%s",
             strlen(text) < sizeof info->version ? text : hash.text);
}

rec_status rec_call_run_removal(rec_call *call, rec_error *err)
{
    rec_error failure = {0};
    rec_status status = rec_call_run(call, &failure);
    rec_call_free(call);
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
}

rec_status rec_remote_need_key(const char *path, rec_status otherwise, rec_error *err)
{
    rec_bucket bucket;
    REC_TRY(rec_bucket_parse(path, &bucket, err));
    if (*bucket.key && !rec_ends_with(bucket.key, "/"))
        return REC_OK;
    return rec_fail(err, otherwise, "\"%s\" names a bucket or a prefix, not an object", path);
}

rec_status rec_remote_explain_refusal(rec_remote *remote, const char *path, rec_error *failure)
{
    if (failure->status != REC_DENIED || !remote->protocol->is_absent ||
        !remote->protocol->is_absent(remote, path))
        return failure->status;
    rec_error_clear(failure);
    return rec_fail(failure, REC_NOT_FOUND, "could not find \"%s\"", path);
}

void rec_object_write_reset(rec_object_write *write)
{
    for (size_t i = 0; i < write->part_count; i++)
        free(write->receipts[i].etag);
    free(write->receipts);
    free(write->handle);
    write->receipts = NULL;
    write->handle = NULL;
    write->part_count = 0;
}
