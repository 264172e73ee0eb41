#include "net/google/tokens.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "net/web.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define POD_START_MS 15000
#define POD_POLL_MS 500

static rec_status fetch_token(const rec_service_ops *ops, rec_retry_options retry, rec_call *call,
                              rec_keys *keys, rec_error *err)
{
    rec_service service;
    rec_service_init(&service, ops, retry, NULL);
    call->service = &service;
    call->operation = "get a token from";
    call->expects = "access_token";
    rec_status status = rec_call_run(call, err);
    if (status == REC_OK) {
        uint64_t seconds;
        keys->token = rec_strdup(rec_either(rec_json_text(call->json, "access_token"), ""));
        if (rec_json_count(call->json, "expires_in", &seconds))
            keys->expiry = time(NULL) + (time_t)REC_MIN(seconds, INT32_MAX);
    }
    rec_call_free(call); /* before its service */
    call->service = NULL;
    rec_service_destroy(&service);
    return status;
}

static rec_status service_account_form(json_object *file, rec_call *call, rec_strings *form,
                                       rec_error *err)
{
    rec_buf jwt = {0};
    rec_status status = rec_google_add_assertion(&jwt, file, time(NULL), err);
    rec_query_add(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    rec_query_add(form, "assertion", rec_buf_text(&jwt));
    rec_call_add_secret(call, rec_buf_text(&jwt));
    rec_buf_free(&jwt);
    return status;
}

static rec_status user_form(json_object *file, rec_call *call, rec_strings *form, rec_error *err)
{
    static const char *const members[] = {"client_id", "client_secret", "refresh_token"};
    rec_query_add(form, "grant_type", "refresh_token");
    for (size_t i = 0; i < REC_COUNT(members); i++) {
        const char *value = rec_json_text(file, members[i]);
        if (!value)
            return rec_fail(err, REC_IO, "it lacks %s", members[i]);
        rec_query_add(form, members[i], value);
    }
    rec_call_add_secret(call, rec_json_text(file, "client_secret"));
    rec_call_add_secret(call, rec_json_text(file, "refresh_token"));
    return REC_OK;
}

static rec_status from_document(const rec_retry_options *retry, json_object *file, rec_keys *keys,
                                rec_error *err)
{
    const char *type = rec_either(rec_json_text(file, "type"), "");
    bool is_user = strcmp(type, "authorized_user") == 0;
    if (!is_user && strcmp(type, "service_account") != 0) {
        rec_error_set(err, REC_UNSUPPORTED, "its type \"%s\" is not built in", type);
        return rec_hint(err, "use a service_account or authorized_user file, or put the output of "
                             "\"gcloud auth print-access-token\" in GOOGLE_OAUTH_ACCESS_TOKEN");
    }
    rec_strings form = {0};
    rec_call call = {.name = rec_either(rec_json_text(file, "token_uri"), REC_GOOGLE_TOKEN_URL),
                     .method = "POST"};
    rec_status status = is_user ? user_form(file, &call, &form, err)
                                : service_account_form(file, &call, &form, err);
    if (status == REC_OK) {
        char *body = rec_query_text(&form);
        call.body = rec_view_text(body);
        rec_header_add(&call.headers, "content-type", "application/x-www-form-urlencoded");
        status = fetch_token(&rec_token_server_ops, *retry, &call, keys, err);
        free(body);
    } else {
        rec_call_free(&call);
    }
    rec_strings_free(&form);
    if (status != REC_OK)
        return rec_hint(err, is_user ? "run: gcloud auth application-default login"
                                     : "check that the key is valid, and this machine's clock");
    const char *project = rec_json_text(file, "quota_project_id");
    keys->project = project ? rec_strdup(project) : NULL;
    return REC_OK;
}

static rec_status from_file(const rec_retry_options *retry, const char *path, rec_keys *keys,
                            rec_error *err)
{
    /* Quotes may have come with it, from an env file that no shell read. */
    if (strchr(path, '{') && strchr(path, '"'))
        return rec_fail(err, REC_USAGE,
                        "GOOGLE_APPLICATION_CREDENTIALS must be the name of a "
                        "file, not its content");
    char *text;
    if (rec_read_secret_file(path, &text, err) != REC_OK)
        return rec_hint(err, "GOOGLE_APPLICATION_CREDENTIALS must name a readable key file");
    snprintf(keys->origin, sizeof keys->origin, "\"%s\"", path);
    json_object *file = NULL;
    rec_error unquoted = {0}; /* a parser's message might show a secret */
    rec_status status = rec_json_parse(rec_view_text(text), "", &file, &unquoted) == REC_OK
                            ? from_document(retry, file, keys, err)
                            : rec_fail(err, REC_IO, "it is not a JSON object");
    if (status != REC_OK)
        rec_error_prefix(err, "the credentials in \"%s\"", path);
    json_object_put(file);
    free(text);
    return status;
}

static rec_status ask_metadata_server(const rec_retry_options *retry, rec_keys *keys,
                                      rec_error *err)
{
    snprintf(keys->origin, sizeof keys->origin, "the metadata server");
    char *url =
        rec_format("http://%s/computeMetadata/v1/instance/service-accounts/default/token",
                   rec_either(rec_setting("GCE_METADATA_HOST"), "metadata.google.internal"));
    rec_call call = {.name = url, .method = "GET"};
    rec_header_add(&call.headers, "metadata-flavor", "Google");
    rec_retry_options brief = {.retries = 3, .stall_seconds = 3, .observer = retry->observer};
    rec_status status = fetch_token(&rec_metadata_server_ops, brief, &call, keys, err);
    free(url);
    return status;
}

/* On GKE the metadata server does not serve a pod for its first seconds. */
static rec_status await_metadata_server(const rec_retry_options *retry, rec_keys *keys,
                                        rec_error *err)
{
    if (rec_setting_is("NO_GCE_CHECK", "true"))
        return rec_fail(err, REC_IO, "NO_GCE_CHECK is set");
    uint64_t until_ms = rec_now_ms() + (rec_setting("KUBERNETES_SERVICE_HOST") ? POD_START_MS : 0);
    for (;;) {
        rec_status status = ask_metadata_server(retry, keys, err);
        if (status != REC_IO || rec_now_ms() >= until_ms)
            return status;
        rec_error_clear(err);
        REC_TRY(rec_sleep_ms(POD_POLL_MS, err));
    }
}

static rec_status from_machine(const rec_retry_options *retry, rec_keys *keys, rec_error *err)
{
    rec_status status = await_metadata_server(retry, keys, err);
    if (status == REC_OK || status == REC_CANCELLED)
        return status;
    rec_error_prefix(err, "found no Google credentials in the environment or gcloud's folder, nor "
                          "on a metadata server");
    *err->hint = '\0';
    return rec_hint(err, "set GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth "
                         "application-default login; for a public bucket, give --no-sign-request");
}

static char *gcloud_file(void)
{
    const char *folder = rec_setting("CLOUDSDK_CONFIG");
    return rec_format("%s%s/application_default_credentials.json",
                      rec_either(folder, rec_either(rec_setting("HOME"), "")),
                      folder ? "" : "/.config/gcloud");
}

rec_status rec_google_find_token(const void *context, rec_keys *keys, rec_error *err)
{
    const char *token = rec_either(rec_setting("GOOGLE_OAUTH_ACCESS_TOKEN"),
                                   rec_setting("CLOUDSDK_AUTH_ACCESS_TOKEN"));
    if (token) {
        snprintf(keys->origin, sizeof keys->origin, "the environment");
        keys->token = rec_trim(rec_strdup(token));
        return REC_OK;
    }
    const char *token_file = rec_setting("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE");
    if (token_file) {
        snprintf(keys->origin, sizeof keys->origin, "\"%s\"", token_file);
        return rec_read_secret_file(token_file, &keys->token, err);
    }
    const char *named = rec_setting("GOOGLE_APPLICATION_CREDENTIALS");
    char *usual = gcloud_file();
    rec_status status = named || access(usual, F_OK) == 0
                            ? from_file(context, rec_either(named, usual), keys, err)
                            : from_machine(context, keys, err);
    free(usual);
    return status;
}
