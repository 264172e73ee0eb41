#include "store/http/range.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

/* A transfer that gets this far is working, and earns its retries back. */
#define PROGRESS_BYTES (64 * REC_KIB)

uint64_t rec_reply_length(const rec_reply *reply)
{
    const char *text = rec_reply_header(reply, "content-length");
    uint64_t length;
    return text && rec_parse_count(text, &length) ? length : REC_UNKNOWN;
}

static rec_status fail_changed(const rec_http_range *range, rec_error *err)
{
    rec_error_set(err, REC_CHANGED, "\"%s\" was replaced while it was being read", range->name);
    return rec_hint(err, "run the job again once its writer has finished");
}

static rec_status aim(rec_http_range *range, rec_error *err)
{
    rec_call *call = &range->call;
    unsigned failures = call->failures, mends = call->mends;
    rec_http_range_close(range);
    *call = (rec_call){.service = range->remote->service,
                       .operation = "read",
                       .name = range->name,
                       .method = "GET",
                       .streams = true,
                       .failures = failures,
                       .mends = mends};
    REC_TRY(range->remote->protocol->aim_read(range->path, range->info.version, call,
                                              &range->target, err));
    call->target = range->target;
    /* Only a request without a range is answered with the object's checksum. */
    if (range->end < range->info.size)
        rec_header_add(&call->headers, "range", "bytes=%" PRIu64 "-%" PRIu64, range->offset,
                       range->end - 1);
    else if (range->offset > 0)
        rec_header_add(&call->headers, "range", "bytes=%" PRIu64 "-", range->offset);
    range->resumed_at = range->offset;
    return REC_OK;
}

static bool is_same_object(const rec_file_info *known, const rec_file_info *seen)
{
    bool have_sizes = known->size != REC_UNKNOWN && seen->size != REC_UNKNOWN;
    bool have_versions = *known->version && *seen->version;
    return (!have_sizes || known->size == seen->size) &&
           (!have_versions || strcmp(known->version, seen->version) == 0);
}

/* Checks that a reply which the service accepted holds our bytes, and rejects it if not. */
static rec_status inspect(rec_http_range *range, rec_error *err)
{
    const rec_reply *reply = &range->call.reply;
    rec_file_info seen = {.size = rec_reply_length(reply)};
    rec_content_range sent = {0};
    bool is_ours = range->remote->protocol->describe(reply, &seen);
    if (reply->status == 206) {
        is_ours &= rec_parse_content_range(rec_reply_header(reply, "content-range"), &sent) &&
                   sent.first == range->offset;
        seen.size = sent.total;
    }
    /* With no length and no chunks, a cut would look like the end. No store answers so. */
    if (range->remote->backend.traits.can_list && seen.size == REC_UNKNOWN)
        is_ours &= rec_reply_header(reply, "transfer-encoding") != NULL;
    /* With no version and no size to compare, it could be a proxy's page. */
    if (range->is_pinned && *range->info.version && !*seen.version)
        is_ours &= seen.size != REC_UNKNOWN && range->info.size != REC_UNKNOWN;
    if (!is_ours || (reply->status != 200 && reply->status != 206)) {
        rec_call_reject(&range->call, "the reply is not the part of the object that was asked for");
        return REC_OK;
    }
    if (!range->is_pinned)
        range->info = seen;
    else if (!is_same_object(&range->info, &seen))
        return fail_changed(range, err);
    if (seen.has_crc32c && !range->info.has_crc32c) {
        range->info.has_crc32c = true;
        range->info.crc32c = seen.crc32c;
    }
    range->is_pinned = true;
    range->info.size = REC_MIN(range->info.size, seen.size);
    range->end = REC_MIN(range->end, range->info.size);
    range->unwanted = range->offset - sent.first;
    return REC_OK;
}

static rec_status request_rest(rec_http_range *range, rec_error *err)
{
    rec_call *call = &range->call;
    REC_TRY(aim(range, err));
    for (;;) {
        REC_TRY(rec_call_attempt(call, err));
        if (call->decision.action == REC_ACCEPT)
            REC_TRY(inspect(range, err));
        if (call->decision.action == REC_ACCEPT)
            return REC_OK;
        bool is_past_end = call->reply.status == 416;
        if (is_past_end && range->info.size == REC_UNKNOWN) {
            range->end = range->offset;
            return REC_OK;
        }
        if (is_past_end || call->decision.status == REC_CHANGED)
            return fail_changed(range, err);
        REC_TRY(rec_call_recover(call, err));
    }
}

rec_status rec_http_range_open(rec_http_range *range, rec_error *err)
{
    /* A store always has ranges. A web server has shown them if stat called this a file. */
    range->has_ranges = range->remote->backend.traits.can_list ||
                        (range->is_pinned && range->info.kind == REC_FILE);
    if (!range->is_pinned)
        range->info = (rec_file_info){.size = REC_UNKNOWN};
    range->end = REC_MIN(range->end, range->info.size);
    return range->offset < range->end ? request_rest(range, err) : REC_OK;
}

static rec_status resume(rec_http_range *range, rec_error *err)
{
    rec_call *call = &range->call;
    if (range->offset - range->resumed_at >= PROGRESS_BYTES)
        call->failures = call->mends = 0;
    rec_call_reject(call, "the reply ended early");
    if (!*range->info.version && range->offset > range->resumed_at) {
        call->decision.action = REC_GIVE_UP;
        call->decision.hint = "the server gives no ETag or date by which to resume; try again";
    }
    REC_TRY(rec_call_recover(call, err));
    return request_rest(range, err);
}

static void end_at_close(rec_http_range *range)
{
    range->end = range->offset;
    if (!rec_reply_header(&range->call.reply, "transfer-encoding"))
        rec_log(range->remote->options->observer, REC_LOG_WARNING,
                "the server gave no length for \"%s\", so a cut would look like its end",
                range->name);
}

rec_status rec_http_range_read(rec_http_range *range, uint8_t *into, size_t size, size_t *got,
                               rec_error *err)
{
    rec_reply *reply = &range->call.reply;
    for (*got = 0; *got < size && range->offset < range->end;) {
        uint64_t left = range->unwanted ? range->unwanted : range->end - range->offset;
        size_t wanted = REC_MIN(size - *got, left);
        size_t arrived = rec_reply_read(reply, into + *got, wanted);
        if (range->unwanted) {
            range->unwanted -= arrived;
        } else {
            range->offset += arrived;
            *got += arrived;
        }
        if (arrived == wanted)
            continue;
        if (!reply->fault && reply->status == 200 && range->info.size == REC_UNKNOWN)
            end_at_close(range);
        else
            REC_TRY(resume(range, err));
    }
    return REC_OK;
}

void rec_http_range_close(rec_http_range *range)
{
    rec_call_free(&range->call);
    range->call = (rec_call){0};
    free(range->target);
    range->target = NULL;
}
