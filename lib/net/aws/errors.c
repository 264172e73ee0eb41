#include "net/aws/errors.h"

#include "base/alloc.h"

#include <stdlib.h>

#define SKEW_SECONDS (4L * 60)

static const char permission_hint[] =
    "check that these are the credentials you meant, and that their policy and the bucket's allow "
    "this; if it demands encryption or an ACL, pass --header; see reckit-stores(7)";
static const char upload_hint[] =
    "if the bucket encrypts with a KMS key, an upload in parts needs kms:GenerateDataKey and "
    "kms:Decrypt on that key; reckit-stores(7) lists the other permissions needed";
static const char keys_hint[] = "check the access key, its secret and the endpoint; --profile "
                                "picks other keys, and --no-sign-request none";
static const char expired_hint[] =
    "renew the credentials, or unset a stale AWS_SESSION_TOKEN; for a long job use a role or a "
    "credential_process, which are renewed as it runs";
static const char bucket_hint[] = "check the bucket's name and the endpoint; buckets are not made";
static const char stranger_hint[] =
    "check the endpoint's scheme, port and path, and the https_proxy and no_proxy variables";
static const char region_hint[] = "give the bucket's region with --region, and check the endpoint";
static const char damage_hint[] = "the bytes changed on their way to the server: suspect a proxy, "
                                  "the network or this machine's memory";
static const char dialect_hint[] = "if this server lacks CRC-32C checksums, set "
                                   "AWS_REQUEST_CHECKSUM_CALCULATION=when_required to use MD5";
static const char throttle_hint[] =
    "the server is throttling: run fewer jobs against it at once, or raise --retries";

typedef struct {
    const char *code;
    rec_action action;
    rec_status status;
    const char *hint;
    rec_aws_mend mend;
} rule;

#define PASSING(code)                                                                              \
    {                                                                                              \
        code, REC_RETRY, REC_IO, NULL, REC_MEND_NOTHING                                            \
    }
#define THROTTLED(code)                                                                            \
    {                                                                                              \
        code, REC_RETRY_SLOWLY, REC_IO, throttle_hint, REC_MEND_NOTHING                            \
    }
#define DAMAGED(code)                                                                              \
    {                                                                                              \
        code, REC_RETRY_TWICE, REC_IO, damage_hint, REC_MEND_NOTHING                               \
    }
#define EXPIRED(code)                                                                              \
    {                                                                                              \
        code, REC_GIVE_UP, REC_IO, expired_hint, REC_MEND_CREDENTIALS                              \
    }
#define ELSEWHERE(code)                                                                            \
    {                                                                                              \
        code, REC_GIVE_UP, REC_IO, region_hint, REC_MEND_REGION                                    \
    }
#define FINAL(code, status, hint)                                                                  \
    {                                                                                              \
        code, REC_GIVE_UP, status, hint, REC_MEND_NOTHING                                          \
    }

/* Only a refusal of this very operation is REC_DENIED: callers go on after that one. */
static const rule rules[] = {
    PASSING("RequestTimeout"),
    PASSING("InternalError"),
    PASSING("InternalFailure"),
    PASSING("InternalServerError"),
    PASSING("ServiceUnavailable"),
    PASSING("ServiceUnavailableError"),
    PASSING("RequestExpired"),
    PASSING("IncompleteBody"),
    PASSING("OperationAborted"),
    PASSING("ConditionalRequestConflict"),
    PASSING("IDPCommunicationError"),
    THROTTLED("SlowDown"),
    THROTTLED("Throttling"),
    THROTTLED("Throttled"),
    THROTTLED("RequestThrottled"),
    THROTTLED("TooManyRequests"),
    THROTTLED("RequestLimitExceeded"),
    THROTTLED("LimitExceeded"),
    THROTTLED("BandwidthLimitExceeded"),
    THROTTLED("PriorRequestNotComplete"),
    DAMAGED("BadDigest"),
    DAMAGED("InvalidDigest"),
    DAMAGED("XAmzContentChecksumMismatch"),
    DAMAGED("XAmzContentSHA256Mismatch"),
    {"RequestTimeTooSkewed", REC_RETRY_TWICE, REC_IO, "set this machine's clock", REC_MEND_NOTHING},
    EXPIRED("ExpiredToken"),
    EXPIRED("InvalidToken"),
    EXPIRED("InvalidTokenId"),
    EXPIRED("TokenRefreshRequired"),
    ELSEWHERE("PermanentRedirect"),
    ELSEWHERE("AuthorizationHeaderMalformed"),
    ELSEWHERE("IllegalLocationConstraint"),
    FINAL("AccessDenied", REC_DENIED, permission_hint),
    FINAL("SignatureDoesNotMatch", REC_IO, keys_hint),
    FINAL("InvalidAccessKeyId", REC_IO, keys_hint),
    FINAL("NoSuchBucket", REC_IO, bucket_hint),
    FINAL("InvalidBucketName", REC_IO, bucket_hint),
    FINAL("NoSuchKey", REC_NOT_FOUND, NULL),
    FINAL("NoSuchUpload", REC_NOT_FOUND,
          "rec-job abort, or a lifecycle rule, has removed the upload; write the file again"),
    FINAL("PreconditionFailed", REC_CHANGED, NULL),
    FINAL("InvalidObjectState", REC_IO, "restore the object from its archive storage class first"),
    FINAL("InvalidPart", REC_IO,
          "a server that needs parts of one size, such as R2, needs --part-size"),
    FINAL("InvalidRequest", REC_IO, dialect_hint),
    FINAL("NotImplemented", REC_IO, dialect_hint),
};

static const rule *find_rule(const char *code)
{
    size_t size = strlen(code) - (rec_ends_with(code, "Exception") ? strlen("Exception") : 0);
    for (size_t i = 0; i < REC_COUNT(rules); i++)
        if (rec_view_equal(rec_view_text(rules[i].code), rec_view_of(code, size)))
            return &rules[i];
    return NULL;
}

static rule rule_for_status(long status, bool is_head)
{
    if (status == 429 || status == 509)
        return (rule)THROTTLED("");
    if (status == 408 || status == 419 || status == 440 || (status >= 500 && status != 501))
        return (rule)PASSING("");
    if (status == 301 || status == 302 || status == 307 || (status == 400 && is_head))
        return (rule)ELSEWHERE("");
    rec_retry_decision plain;
    rec_retry_decision_for_status(&plain, status);
    return (rule)FINAL("", plain.status, plain.status == REC_DENIED ? permission_hint : NULL);
}

bool rec_aws_names_upload(const rec_call *call)
{
    for (size_t i = 0; i < call->query.count; i++)
        if (rec_starts_with(call->query.items[i], "uploadId="))
            return true;
    return false;
}

/* A part, or the request that joins the parts. */
static bool adds_to_upload(const rec_call *call)
{
    bool writes = strcmp(call->method, "PUT") == 0 || strcmp(call->method, "POST") == 0;
    return writes && rec_aws_names_upload(call);
}

rec_aws_mend rec_aws_judge(rec_call *call)
{
    const rec_reply *reply = &call->reply;
    rec_retry_decision *decision = &call->decision;
    call->xml = rec_xml_parse(rec_buf_view(&reply->body));
    const rec_xml *error =
        rec_xml_is(call->xml, "ErrorResponse") ? rec_xml_child(call->xml, "Error") : call->xml;
    if (!rec_xml_is(error, "Error"))
        error = NULL;
    rec_verdict_quote(decision, rec_xml_text(error, "Code"), rec_xml_text(error, "Message"),
                      rec_either(rec_reply_header(reply, "x-amz-request-id"),
                                 rec_xml_text(call->xml, "RequestId")));
    bool claims_success = reply->status / 100 == 2;
    if (claims_success && !error) {
        if (call->expects ? !rec_xml_is(call->xml, call->expects) : reply->body.size > 0)
            rec_call_reject(call, "the reply is cut short or is not the service's");
        return REC_MEND_NOTHING;
    }
    bool is_stranger = !error && reply->body.size > 0;
    if (is_stranger)
        rec_call_reject(call, "the reply is not the service's; it may be a proxy's");

    const rule *known = find_rule(decision->code);
    bool is_head = strcmp(call->method, "HEAD") == 0;
    rule found = known ? *known : rule_for_status(claims_success ? 500 : reply->status, is_head);
    decision->action = found.action;
    decision->status = found.status;
    decision->hint =
        is_stranger && found.action == REC_GIVE_UP && !found.mend ? stranger_hint : found.hint;
    if (decision->hint == permission_hint && adds_to_upload(call))
        decision->hint = upload_hint;
    /* No second Complete can mend its parts, nor win a race that it has lost. */
    if (strcmp(call->method, "POST") == 0 &&
        (found.hint == damage_hint || strcmp(found.code, "ConditionalRequestConflict") == 0)) {
        decision->action = REC_GIVE_UP;
        decision->hint =
            rec_either(found.hint, "another writer was at this key; run the job again");
    }
    return found.mend;
}

bool rec_aws_mend_clock(const rec_call *call, atomic_long *clock_offset)
{
    time_t server_time;
    long status = call->reply.status;
    if ((status != 400 && status != 403) || !rec_reply_date(&call->reply, &server_time))
        return false;
    long offset = (long)(server_time - time(NULL));
    if (labs(offset - call->clock_offset) < SKEW_SECONDS)
        return false;
    if (labs(atomic_exchange(clock_offset, offset) - offset) >= SKEW_SECONDS)
        rec_log(call->service->retry.observer, REC_LOG_WARNING,
                "this machine's clock is %ld s %s the server's; signing with the server's time",
                labs(offset), offset > 0 ? "behind" : "ahead of");
    return true;
}
