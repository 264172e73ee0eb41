#include "net/google/gcs_service.h"

#include "base/alloc.h"
#include "net/endpoint.h"
#include "net/google/tokens.h"
#include "net/web.h"

#include <stdlib.h>

#define RENEW_EARLY_SECONDS ((time_t)4 * 60)
#define SESSION_CANCELLED 499

typedef struct {
    rec_service service;
    rec_endpoint endpoint;
    rec_credentials *credentials; /* NULL for anonymous requests */
} gcs_service;

static bool is_session(const rec_call *call)
{
    return *call->target != '/';
}

static rec_status prepare(rec_call *call, rec_request *request, rec_error *err)
{
    gcs_service *gcs = (gcs_service *)call->service;
    char *query = rec_query_text(&call->query);
    request->url = rec_format("%s%s%s%s", is_session(call) ? "" : gcs->endpoint.url, call->target,
                              *query ? "?" : "", query);
    free(query);
    if (!gcs->credentials || is_session(call))
        return REC_OK;
    rec_keys keys;
    REC_TRY(rec_credentials_get(gcs->credentials, &keys, err));
    call->credentials_serial = keys.serial;
    rec_call_add_secret(call, keys.token);
    rec_header_add(&request->headers, "authorization", "Bearer %s", keys.token);
    const char *project = rec_either(rec_setting("GOOGLE_CLOUD_QUOTA_PROJECT"), keys.project);
    if (project)
        rec_header_add(&request->headers, "x-goog-user-project", "%s", project);
    rec_keys_free(&keys);
    return REC_OK;
}

static void quote_error(rec_call *call)
{
    json_object *error = rec_json_get(call->json, "error", json_type_object);
    json_object *details = rec_json_get(error, "errors", json_type_array);
    json_object *first = rec_json_length(details) ? json_object_array_get_idx(details, 0) : NULL;
    const char *message = rec_json_text(error, "message");
    /* Errors of downloads come as plain text. */
    const char *type = rec_either(rec_reply_header(&call->reply, "content-type"), "");
    const char *text = rec_buf_text(&call->reply.body);
    if (!call->json && rec_starts_with(type, "text/") && !strchr(text, '<'))
        message = text;
    /* The id of a session's request is the session's secret. */
    const char *id =
        is_session(call) ? NULL : rec_reply_header(&call->reply, "x-guploader-uploadid");
    rec_verdict_quote(&call->decision, rec_json_text(first, "reason"), message, id);
}

static void judge(rec_call *call)
{
    gcs_service *gcs = (gcs_service *)call->service;
    rec_retry_decision *decision = &call->decision;
    long status = call->reply.status;
    bool deletes = strcmp(call->method, "DELETE") == 0;
    if (is_session(call) && status == (deletes ? SESSION_CANCELLED : REC_GCS_RESUME_INCOMPLETE))
        return;
    rec_call_parse_json(call);
    quote_error(call);
    rec_web_judge_status(call);
    if (decision->action == REC_ACCEPT && deletes && call->reply.body.size > 0 && !call->json)
        rec_call_reject(call, "the reply is not the service's");
    if (status == 401 && gcs->credentials) {
        decision->status = REC_IO;
        decision->hint = "the token is expired or invalid: log in again, or give a fresh one";
        if (!is_session(call) && call->mends == 0 &&
            rec_credentials_replace(gcs->credentials, call->credentials_serial))
            decision->action = REC_RETRY_NOW;
    } else if (decision->status == REC_DENIED) {
        decision->hint = "check that these are the credentials you meant, and their roles on the "
                         "bucket; reckit-stores(7) lists the permissions needed";
    }
}

static void describe(const rec_call *call, rec_buf *text)
{
    const gcs_service *gcs = (const gcs_service *)call->service;
    rec_buf_printf(text, ", endpoint %s", gcs->endpoint.url);
    rec_credentials_describe(gcs->credentials, text);
}

static rec_status choose_endpoint(const char *emulator, rec_endpoint *endpoint, rec_error *err)
{
    const char *custom = rec_setting("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE");
    const char *given = rec_either(emulator, rec_either(custom, REC_GCS_ENDPOINT));
    const char *api = strstr(given, "/storage/v1");
    char *base = rec_strndup(given, api ? (size_t)(api - given) : strlen(given));
    rec_status status = rec_endpoint_parse(base, emulator ? "http" : "https", endpoint, err);
    free(base);
    return status;
}

rec_status rec_gcs_service_new(bool anonymous, rec_retry_options retry, rec_service **service,
                               rec_error *err)
{
    static const rec_service_ops ops = {prepare, judge, describe};
    const char *emulator = rec_setting("STORAGE_EMULATOR_HOST");
    rec_endpoint endpoint;
    REC_TRY(choose_endpoint(emulator, &endpoint, err));
    gcs_service *gcs = rec_alloc(1, sizeof *gcs);
    rec_service_init(&gcs->service, &ops, retry, NULL);
    gcs->endpoint = endpoint;
    if (!anonymous && !emulator)
        gcs->credentials = rec_credentials_new(rec_google_find_token, &gcs->service.retry,
                                               RENEW_EARLY_SECONDS, retry.observer);
    *service = &gcs->service;
    return REC_OK;
}

void rec_gcs_service_free(rec_service *service)
{
    gcs_service *gcs = (gcs_service *)service;
    rec_service_destroy(service);
    rec_credentials_free(gcs->credentials);
    rec_endpoint_free(&gcs->endpoint);
    free(gcs);
}

const char *rec_gcs_service_endpoint(const rec_service *service)
{
    return ((const gcs_service *)service)->endpoint.url;
}
