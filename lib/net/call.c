#include "net/call.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/checksum.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_RETRIES 9
/* A server that has never answered is more likely misnamed than busy. */
#define FIRST_CONTACT_RETRIES 3
#define TIDYING_RETRIES 5
#define MAX_MENDS 4
#define DEFAULT_STALL_SECONDS 30
#define TIDYING_STALL_SECONDS 5
#define SERVER_BYTES_PER_SECOND (4 * REC_MIB)
#define MAX_SERVER_SECONDS 3600
#define BACKOFF_MS 50
#define THROTTLED_BACKOFF_MS 500
#define MAX_BACKOFF_MS 20000

void rec_service_init(rec_service *service, const rec_service_ops *ops, rec_retry_options retry,
                      const char *ca_file)
{
    if (retry.stall_seconds == 0)
        retry.stall_seconds = DEFAULT_STALL_SECONDS;
    retry.stall_seconds = REC_MIN(retry.stall_seconds, UINT32_MAX);
    ca_file = rec_either(ca_file, rec_setting("CURL_CA_BUNDLE"));
    ca_file = rec_either(ca_file, rec_setting("SSL_CERT_FILE"));
    *service = (rec_service){.ops = ops, .retry = retry, .http = rec_http_new(ca_file)};
}

void rec_service_destroy(rec_service *service)
{
    rec_http_free(service->http);
}

void rec_retry_decision_for_status(rec_retry_decision *decision, long status)
{
    decision->action = REC_GIVE_UP;
    if (status == 401 || status == 403)
        decision->status = REC_DENIED;
    else if (status == 404 || status == 410)
        decision->status = REC_NOT_FOUND;
    else
        decision->status = status == 412 ? REC_CHANGED : REC_IO;
}

void rec_verdict_quote(rec_retry_decision *decision, const char *code, const char *message,
                       const char *request_id)
{
    snprintf(decision->code, sizeof decision->code, "%s", rec_either(code, ""));
    snprintf(decision->message, sizeof decision->message, "%s", rec_either(message, ""));
    snprintf(decision->request_id, sizeof decision->request_id, "%s", rec_either(request_id, ""));
}

void rec_call_add_secret(rec_call *call, const char *secret)
{
    if (secret)
        rec_strings_add(&call->secrets, secret);
}

void rec_call_parse_json(rec_call *call)
{
    rec_error ignored = {0};
    if (call->reply.body.size == 0 ||
        rec_json_parse(rec_buf_view(&call->reply.body), "", &call->json, &ignored) != REC_OK)
        call->json = NULL;
}

void rec_call_reject(rec_call *call, const char *why)
{
    rec_fault fault = call->reply.fault;
    rec_retry_decision *decision = &call->decision;
    bool lasting = fault == REC_FAULT_CERTIFICATE || fault == REC_FAULT_PERMANENT;
    decision->action = lasting ? REC_GIVE_UP : REC_RETRY;
    decision->status = REC_IO;
    snprintf(decision->message, sizeof decision->message, "%s",
             fault ? call->reply.fault_text : why);
    if (fault == REC_FAULT_CERTIFICATE)
        decision->hint = "if the server has a private authority, name its certificate in "
                         "AWS_CA_BUNDLE (for s3://) or CURL_CA_BUNDLE";
    else if (fault == REC_FAULT_UNREACHABLE || fault == REC_FAULT_PERMANENT)
        decision->hint = "check the address and its scheme, the network, and the https_proxy and "
                         "no_proxy variables";
}

static void forget_reply(rec_call *call)
{
    rec_reply_free(&call->reply);
    rec_xml_free(call->xml);
    json_object_put(call->json);
    call->xml = NULL;
    call->json = NULL;
    call->decision = (rec_retry_decision){0};
}

static uint64_t stall_seconds(const rec_call *call)
{
    uint64_t seconds = call->service->retry.stall_seconds;
    if (call->tidies)
        return REC_MIN(seconds, TIDYING_STALL_SECONDS);
    return seconds + REC_MIN(call->server_bytes / SERVER_BYTES_PER_SECOND, MAX_SERVER_SECONDS);
}

/* Goes by a secret's beginning, since the text may have been cut inside it. */
static void blank_out(char *text, const char *secret)
{
    const size_t telling_bytes = 8;
    if (strlen(secret) < telling_bytes)
        return;
    while ((text = memmem(text, strlen(text), secret, telling_bytes)))
        for (const char *next = secret; *next && *text == *next; next++)
            *text++ = '*';
}

static void exchange(rec_call *call, const rec_request *request)
{
    rec_service *service = call->service;
    rec_reply *reply = &call->reply;
    rec_http_start(service->http, request, reply);
    if (!call->streams || reply->status / 100 != 2)
        rec_reply_read_all(reply);
    if (reply->status != 0)
        service->has_answered = true;
    /* The bytes of an object that came before a fault are good; its reader meets the fault. */
    bool is_readable = call->streams && reply->status / 100 == 2;
    if (reply->fault && !is_readable)
        rec_call_reject(call, "");
    else
        service->ops->judge(call);
    if (call->decision.action == REC_ACCEPT)
        service->is_down = false;
    for (size_t i = 0; i < call->secrets.count; i++) {
        blank_out(call->decision.code, call->secrets.items[i]);
        blank_out(call->decision.message, call->secrets.items[i]);
    }
}

rec_status rec_call_attempt(rec_call *call, rec_error *err)
{
    forget_reply(call);
    REC_TRY(rec_cancel_check(err));
    if (call->tidies && call->service->is_down)
        return rec_fail(err, REC_IO, "could not %s \"%s\": the server does not answer",
                        call->operation, call->name);
    if (!call->target)
        call->target = call->name;
    rec_request request = {.method = call->method,
                           .body = call->body,
                           .stall_seconds = stall_seconds(call),
                           .asks_first = call->failures > 0 && call->body.size >= REC_MIB,
                           .lingers = call->lingers};
    rec_headers_extend(&request.headers, &call->headers);
    rec_status status = call->service->ops->prepare(call, &request, err);
    if (status == REC_OK)
        exchange(call, &request);
    else if (status != REC_CANCELLED)
        rec_error_prefix(err, "could not %s \"%s\"", call->operation, call->name);
    rec_strings_free(&request.headers);
    free(request.url);
    return status;
}

/* The operation, the cause and the attempts, up to a bracket that the caller closes. */
static void describe_failure(const rec_call *call, rec_buf *text)
{
    const rec_retry_decision *decision = &call->decision;
    rec_buf_printf(text, "could not %s \"%s\"", call->operation, call->name);
    if (*decision->code)
        rec_buf_printf(text, ": %s", decision->code);
    if (*decision->message)
        rec_buf_printf(text, ": %s", decision->message);
    if (!*decision->code && !*decision->message)
        rec_buf_add_text(text, decision->status == REC_NOT_FOUND ? ": not found"
                                                                 : ": the server gave no reason");
    rec_buf_add_text(text, " (");
    if (call->reply.status >= 200)
        rec_buf_printf(text, "HTTP %ld, ", call->reply.status);
    unsigned attempts = call->failures + call->mends;
    rec_buf_printf(text, "%u attempt%s", attempts, rec_plural(attempts));
    if (*decision->request_id)
        rec_buf_printf(text, ", request %s", decision->request_id);
}

static rec_status give_up(rec_call *call, rec_error *err)
{
    const rec_retry_decision *decision = &call->decision;
    rec_buf text = {0};
    describe_failure(call, &text);
    if (call->service->ops->describe)
        call->service->ops->describe(call, &text);
    rec_error_set(err, decision->status, "%s)", rec_buf_text(&text));
    rec_buf_free(&text);
    if (decision->hint)
        rec_hint(err, "%s", decision->hint);
    if (decision->action == REC_GIVE_UP)
        return decision->status;
    if (call->tidies && call->reply.fault)
        call->service->is_down = true;
    rec_hint(err, "this kind of fault usually passes: try again, or raise --retries or "
                  "--stall-timeout");
    return decision->status;
}

static uint64_t retries_allowed(const rec_call *call)
{
    const rec_service *service = call->service;
    uint64_t retries = service->retry.retries;
    if (retries == REC_UNKNOWN) {
        bool is_stranger = call->reply.fault == REC_FAULT_UNREACHABLE && !service->has_answered;
        retries = is_stranger ? FIRST_CONTACT_RETRIES : DEFAULT_RETRIES;
    }
    if (call->decision.action == REC_RETRY_TWICE)
        return REC_MIN(retries, 2);
    return call->tidies ? REC_MIN(retries, TIDYING_RETRIES) : retries;
}

static uint64_t backoff_ms(const rec_call *call)
{
    bool slowly = call->decision.action == REC_RETRY_SLOWLY;
    uint64_t base_ms = slowly ? THROTTLED_BACKOFF_MS : BACKOFF_MS;
    uint64_t limit_ms = REC_MIN(base_ms << REC_MIN(call->failures - 1, 16), MAX_BACKOFF_MS);
    rec_short_text random = rec_random_id();
    uint64_t delay_ms = rec_hash64(rec_view_text(random.text), 0) % (limit_ms + 1), asked;

    const char *seconds = rec_reply_header(&call->reply, "retry-after");
    const char *milliseconds = rec_reply_header(&call->reply, "x-amz-retry-after");
    if (milliseconds && rec_parse_count(milliseconds, &asked))
        return REC_MAX(delay_ms, REC_MIN(asked, MAX_BACKOFF_MS));
    if (seconds && rec_parse_count(seconds, &asked))
        return REC_MAX(delay_ms, REC_MIN(asked, MAX_BACKOFF_MS / 1000) * 1000);
    return delay_ms;
}

rec_status rec_call_recover(rec_call *call, rec_error *err)
{
    REC_TRY(rec_cancel_check(err));
    rec_action action = call->decision.action;
    uint64_t delay_ms = 0;
    if (action == REC_RETRY_NOW && call->mends < MAX_MENDS) {
        call->mends++;
    } else {
        call->failures++;
        if (action == REC_GIVE_UP || action == REC_RETRY_NOW ||
            call->failures > retries_allowed(call))
            return give_up(call, err);
        delay_ms = backoff_ms(call);
    }
    rec_buf text = {0};
    describe_failure(call, &text);
    rec_log(call->service->retry.observer, REC_LOG_DETAIL, "%s); retrying in %u ms",
            rec_buf_text(&text), (unsigned)delay_ms);
    rec_buf_free(&text);
    return rec_sleep_ms(delay_ms, err);
}

rec_status rec_call_run(rec_call *call, rec_error *err)
{
    for (;;) {
        REC_TRY(rec_call_attempt(call, err));
        if (call->decision.action == REC_ACCEPT)
            return REC_OK;
        REC_TRY(rec_call_recover(call, err));
    }
}

void rec_call_free(rec_call *call)
{
    forget_reply(call);
    rec_strings_free(&call->query);
    rec_strings_free(&call->headers);
    rec_strings_free(&call->secrets);
}
